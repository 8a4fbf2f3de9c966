"""What keeps reactor from trying the same thing again and again.

Every try costs the user a new pod, so there are four limits, each for another kind of trouble.

- `backoff`: a move off a node has failed, so the next move off that node waits.
- `loop_guard`: moves keep succeeding, but the workload never ends on a node that stays.
- `failed_methods`: a method is denied or reverted, so the workload takes another.
- `write_failures`: the API server refuses a write, or something undoes it.

The first three are about a workload, and are kept in its `WorkloadState`. The last is about any
object that reactor writes to, and a new leader starts it afresh. `model.delays` has the lengths of
all the waits.
"""
