"""Plans what the moves of all workloads share: room, turns, and taints. Start at `plan.py`.

A workload decides its own move, but may create a pod only with permission. It stores a
`MoveRequest`, and `plan` reads all the requests and answers each one that is waiting. The plan also
chooses the nodes to taint. Nothing here does any I/O.

A *fence* is a NoSchedule taint that keeps a move's new pod, the spare, off a leaving node. `fences`
chooses the nodes that get one, and a move normally starts only once they have it. To *shun* a node
is to give it a PreferNoSchedule taint, because it is likely to go next. `shunning` chooses those.
`node_marks` turns both into the write for each node.

Room goes to the moves that need it most. `room_sharing` decides who waits, who asks for a node with
a placeholder and who gives way, with the help of `next_drain` and `same_node`. `placeholders` turns
that into the write for each placeholder.

A move whose pod nothing is removing yet, as for drift, waits for a *turn*, so that only a few run
at once. `turns` hands those out.

Some moves only open a PodDisruptionBudget, so that Karpenter can take the node. `blockers` lists
what else keeps Karpenter from it, and `assessments` judges from that whether the moves would be of
any use.
"""
