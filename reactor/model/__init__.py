"""The data that the rest of reactor works with. Nothing here does I/O or decides on a move.

A *move* replaces a pod on a leaving node: reactor gets a second pod, the *spare*, on another node,
and removes the *old pod* once the spare serves.

What reactor reads:

- `objects` has its own slim forms of Kubernetes objects, and `placement` their selectors, taints
  and tolerations. `storage` and `karpenter` have those of volumes and of Karpenter's kinds.
  `limits` has budgets and quotas, `node_groups` Cluster Autoscaler's groups, and `markets` the
  names of spot markets.
- `notices` has the evidence that a node is leaving, and the causes that it can name.
- `policy` has what a workload's labels ask for, and `settings` what the service's flags do.

What reactor decides and writes:

- `phases` lists the phases of a move, and `delays` the waits after a failure.
- `writes` describes each API write as a value, and `actions` pairs a write with its explanation.
- `placeholders` describes the pods with which reactor asks for room.
- `records` has what is kept in annotations. `record_base` is their base class, and `codec` their
  text format. `names` has the keys of the annotations, labels and taints.

What reactor tells people:

- `reasons` is the vocabulary of Events, logs and commands, and `account` the summary of a move.
- `errors`, `durations` and `text` are helpers for reading from and writing to people.
"""
