"""Runs the rules: it feeds them the cluster's state, and carries their decisions out.

The rules, in `reactor.move` and `reactor.fleet`, are pure functions of the store. `engine` runs
them as *tasks*, such as deciding for one workload. It notes in `wake` what each task has read, and
wakes the task when any of that changes.

`reconcile` is the leader's main loop. It takes the woken tasks from a `queue`, the most urgent
first, and has the engine run them. `writer` sends a decision's write to the API server, and
`reactor.report` tells the user. `rehearsal` runs the same engine and writes nothing, so that a
command can say what the service would do.

Two more jobs of the leader put facts into the store. `intake` takes in the notices about nodes that
come from Kafka and from Events. `reach` checks that the API server reaches the webhook.
"""
