"""Tells the user what reactor has decided and done.

The rules only return decisions. The controller passes each one to `reporter.Reporter`, which turns
it into log lines, Kubernetes Events and metrics, and keeps from repeating itself.

Each move, and each pod that was disrupted with no move, ends in one *account*: a summary of its
cause, its times and any downtime. `accounts` builds it. `spans` exports a move as a trace, and
`pending` puts a write that has not been made yet into words, for `reactor status`. `trouble` and
`reserve` keep the metrics that name a workload or a reserve.
"""
