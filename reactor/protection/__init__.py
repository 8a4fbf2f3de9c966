"""Judges whether a pod could be moved, and so whether its workload is protected.

A workload is *protected* if a drain that began now would leave it with a serving pod throughout.
The code here reads a `Snapshot`, and writes nothing.

`obstacles` lists what keeps a move from starting, such as a volume that only one node can attach.
`verdict.judge_move` combines those with a pause and with the wait after a failed move. Its answer
is the one that the controller, the webhook and the commands all use.

`room` judges whether its new pods would find a node, and `gaps` estimates the downtime of a
workload that can have no spare.

`findings.check_protection` asks for that verdict about an imagined drain, and adds warnings, such
as a missing readiness probe. This is how users hear of a problem before any node leaves.
"""
