"""What the one-off commands do. Each returns plain data, which `reactor.cli` prints.

The commands that ask about the cluster judge it by the service's own rules. `look` reads the
cluster as the service would see it now, and `vicinity` reads only the part that a few workloads
depend on.

    status    the moves and the leaving nodes, now
    explain   why a node or a workload is, or is not, moving
    check     whether the set-up works, and which workloads are protected
    survey    what a drain does to each single-replica workload, and what reactor could do
    advice    which labels would protect a workload
    reserve   how many idle pods would save workloads the wait for a new node
    drill     which workloads would move if a node were said to be leaving
    history   the moves that have ended, which `totals` adds up

Three files change the cluster. `move` asks the service to move one workload. `service` finds out
whether the service runs, and pauses it. `release` ends every move and removes all of reactor's
marks.
"""
