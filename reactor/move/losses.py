"""Pods that go with no move. A deploy, a scale-down and a person's delete are not losses."""

from collections.abc import Sequence
from dataclasses import replace

from reactor.model.decision import Arrival, Decision, Loss
from reactor.model.facts import Disruption, Resident, Residents
from reactor.model.objects import Pod
from reactor.move.snapshot import Snapshot

NODE_LOST = "node-lost"
_CAUSES = {"EvictionByEvictionAPI": "eviction", "PreemptionByScheduler": "preemption"}


def arrival_of(snapshot: Snapshot, successors: Sequence[Pod]) -> Arrival:
    """A rollout may have a further pod that will never serve."""
    arrived = [pod for pod in successors if snapshot.serves(pod)] or successors
    names = tuple(sorted({pod.node for pod in arrived if pod.node}))
    types = (snapshot.nodes[name].capacity_type for name in names if name in snapshot.nodes)
    return Arrival(
        names, min(types, default="unknown"), next(iter((*arrived, *snapshot.pods)), None)
    )


def with_losses(snapshot: Snapshot, decision: Decision, is_moving: bool) -> Decision:
    if not snapshot.policy.enabled:
        return decision
    view, serving = snapshot.view, list(filter(snapshot.serves, snapshot.active_pods))
    known, present = view.fact(Residents, snapshot.workload.key), {pod.uid for pod in snapshot.pods}
    residents = [
        Resident(pod, snapshot.nodes[pod.node].capacity_type, decision.status)
        for pod in serving
        if not is_moving  # a move has an account of its own
    ]
    losses = []
    for earlier in known.pods if known else ():
        uid = earlier.pod.uid
        if any(pod.uid == uid for pod in serving) or (is_moving and uid in present):
            continue
        since = earlier.stopped_at or view.now
        resident = earlier._replace(
            stopped_at=since, cause=earlier.cause or _cause(snapshot, earlier)
        )
        is_over = serving or is_moving or not snapshot.workload.replicas
        is_overdue = bool(resident.cause) and view.passed(since + snapshot.policy.timeout)
        if not (is_over or is_overdue):
            residents.append(resident)
        elif resident.cause:
            losses.append(Loss(resident, view.now - since, arrival_of(snapshot, serving)))
    return replace(decision, residents=tuple(residents), losses=tuple(losses))


def _cause(snapshot: Snapshot, resident: Resident) -> str:
    pod, view = resident.pod, snapshot.view
    mark = view.fact(Disruption, pod.key)
    if mark and mark.pod_uid == pod.uid:
        is_kubelets = mark.reason == "TerminationByKubelet"
        return _CAUSES.get(mark.reason, "kubelet" if is_kubelets else NODE_LOST)
    node = view.node(pod.node)
    return NODE_LOST if node is None or not node.ready else ""
