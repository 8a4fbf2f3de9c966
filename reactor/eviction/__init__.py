"""Decides whether a pod may be evicted. This is the story of an eviction that is refused.

reactor is a validating webhook on pods/eviction. It *holds* the last serving pod of a workload that
has opted in: it refuses the eviction, as a PodDisruptionBudget would, and uses the time to start a
second pod, the *spare*, on another node. The rules are in `rulings.py`, which does no I/O. The
paths below are relative to the package `reactor`.

1. A drainer, such as `kubectl drain`, creates an Eviction. The API server sends an AdmissionReview
   to any replica of reactor. `server/evictions.py` receives it, and `server/reviews.py` parses it.
2. `server/gate.py` finds the pod and calls `rulings.rule_on`. The ruling is to hold the pod unless
   an `AllowReason` applies. An error or a timeout holds it too, unless the pod is known to be
   exempt.
3. The drainer gets the status 429 with the reason, as it would from a budget, and tries again every
   few seconds. Each try is ruled on afresh.
4. `server/refusals.py` writes the annotation `reactor/eviction-refused` on the pod. That is how the
   leader, which may be another replica, hears of the refusal. A dry run writes nothing.
5. The leader's watch sees the annotation, and `workload/snapshot.py` reads it as a signal with the
   cause `eviction`. `move/candidates.py` picks the pod, `fleet/plan.py` has the leaving nodes
   tainted, and `move/queued.py` starts the move, usually by raising spec.replicas. If a cordon or a
   notice came first, the move may be running already.
6. While the move runs, the handler of its phase in `move/handlers.py` says why the old pod is still
   held.
7. Once the spare serves, `move/isolation.py` takes the old pod out of its Services, and the move's
   method in `methods/` removes the old pod. It lowers the count,
   or evicts a detached pod; the webhook lets reactor's own evictions pass. The drainer's next try
   finds that the pod has gone. For a StatefulSet, the drainer's own eviction is allowed now, and
   reactor evicts the pod only if that does not come.
8. `move/upkeep.py` removes the annotation from a pod that is still there when the refusal has
   lapsed, or when the node has been uncordoned.

A workload that can have no spare is moved by `methods/recreate.py`. Its pod is held in the same
way, but only until another node has room and has pulled its images. The drainer's own eviction then
passes.

If no spare comes, the hold still ends: after `reactor/timeout`, or when the pod needs the remaining
time to shut down before its node's deadline. The drainer's next try then passes.

A refusal can be corrected at the next try, but an eviction cannot be undone. So before the gate
allows one, it reads again from the API server the objects that the ruling relies on. If the ruling
relies on another pod, `kube/ledger.py` also records the eviction on the Lease, so that two pods
cannot each be evicted because the other serves.
"""
