"""Works out which nodes are leaving, and why. Nothing here does I/O.

A *signal* is one piece of evidence that a node is leaving. It comes from one of two places.

- A *notice* is a message from Kafka or a Kubernetes Event, which `reactor.decode` has read.
  `accept` checks that it is fresh and about a node of this cluster, and files it under that node.
- The node's own state can show the same: a cordon, a taint, a condition, or its NodeClaim.
  `node_state` reads that.

`node_signals` combines both into one `NodeSignals` fact for each node, without the notices that
have expired, were withdrawn, or were ended by an uncordon. The rest of reactor reads that fact.
"""
