"""Predicts what the scheduler and the node autoscaler would do with one more copy of a pod.

reactor never binds a pod to a node. But before it asks for a *spare*, the copy that replaces a pod
on a leaving node, it wants to know whether that would find a node, and how long it would take.

- `room` says whether and where a copy fits on the nodes that stay. `open_nodes` keeps their free
  capacity, and `trial` places pods on them. `filters` and `spread` supply the rules that depend on
  other pods and on volumes.
- `placeholders` finds the pods with which reactor puts that question to the real scheduler.
- `timing` says how long a pod takes to start, a node takes to launch, and a spot notice lasts.
- `node_autoscalers` says whether anything would add a node, and which taint is safe to use with it.
- `resources` adds requests up for reports.

The *reserve* is the chart's optional set of low-priority pods. They keep room free, which a spare
gets by preempting one of them.
"""
