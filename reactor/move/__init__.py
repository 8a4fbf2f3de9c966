"""Decides the next step for one workload. Start reading at `decide.py`.

A *move* replaces a pod on a leaving node. reactor first gets a second pod, the *spare*, on another
node, and removes the *old pod* only once the spare serves. If two copies must not run, it gets
only a *place* ready for the next pod.

Every decision has three steps.

1. Observe. `workload.observe` gathers the workload, its pods, and the signals about them.
2. Classify. `classify` works out from the snapshot which phase the workload is in. The webhook and
   the commands use the same answer.
3. Act. The code for that phase returns a `Decision`, which has at most one write. `at_rest` and
   `queued` deal with a workload that is not moving. For one that is, `handlers.HANDLERS` has an
   entry for each phase, and `running` turns the handler's step into the decision.

The controller carries the write out, guarded by the object's resourceVersion, and then asks again.
No phase is stored: it follows from the move's record and the pods. So a crash between two writes,
a lost reply and a stale cache all lead to the same next step.

Before any step removes a pod, `isolation` takes that pod out of its Services.

What a step writes is up to the move's method, in `methods`. Whether a pod may be created just now
is up to `fleet`, which `permission` asks. `demand` works out how much room the move needs.
What has to be remembered afterwards is in `state`.
"""
