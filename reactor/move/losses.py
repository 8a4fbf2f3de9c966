"""Pods that go with no move. A deploy, a scale-down and a person's delete are not losses."""

from dataclasses import replace

from reactor.model.objects import Key
from reactor.store.facts import Disruption, Resident, Residents
from reactor.store.view import View
from reactor.workload.arrival import Arrival, arrival_of
from reactor.workload.decision import Decision, Loss
from reactor.workload.snapshot import Snapshot

NODE_LOST = "node-lost"
_CAUSES = {"EvictionByEvictionAPI": "eviction", "PreemptionByScheduler": "preemption"}
_CACHE_LAG = 2.0  # by which the news of a node may follow that of its pod


def with_losses(snapshot: Snapshot, decision: Decision, is_moving: bool) -> Decision:
    if not snapshot.policy.enabled:
        return decision
    view, serving = snapshot.view, list(filter(snapshot.is_serving, snapshot.active_pods))
    is_protected = snapshot.workload.replicas <= snapshot.policy.up_to_replicas
    residents = [
        Resident(pod, snapshot.nodes[pod.node].capacity_type, decision.status, is_moving)
        for pod in serving
        if is_protected or is_moving
    ]
    losses, is_over = [], bool(serving) or not snapshot.workload.replicas
    known = view.fact(Residents, snapshot.workload.key)
    for earlier in known.pods if known else ():
        if any(pod.uid == earlier.pod.uid for pod in serving):
            continue
        resident = _since_it_stopped(snapshot, earlier)
        if is_moving:
            is_told = not earlier.is_moving and bool(earlier.stopped_at or resident.gone_at)
        else:
            is_told = is_over or (bool(resident.cause) and _is_overdue(snapshot, resident))
        if is_told and resident.cause:
            losses.append(_loss(resident, view.now, arrival_of(snapshot, serving)))
        if is_moving and not is_over:  # the move may end before the gap does
            residents.append(
                resident._replace(status=decision.status, is_moving=True, stopped_at=view.now)
            )
        elif not (is_over or is_told):
            residents.append(resident._replace(is_moving=False))
    return replace(decision, residents=tuple(residents), losses=tuple(losses))


def is_awaiting_a_pod(view: View, key: Key) -> bool:
    known = view.fact(Residents, key)
    return known is not None and any(one.stopped_at for one in known.pods)


def untold_losses(known: Residents, now: float) -> list[Loss]:
    """For a leader that resigns, since the next one will know nothing of these pods."""
    return [_loss(one, now, Arrival()) for one in known.pods if one.cause and not one.is_moving]


def _loss(resident: Resident, now: float, arrival: Arrival) -> Loss:
    return Loss(resident, now - (resident.stopped_at or now), arrival)


def _is_overdue(snapshot: Snapshot, resident: Resident) -> bool:
    return snapshot.view.has_passed((resident.stopped_at or 0.0) + snapshot.policy.timeout)


def _since_it_stopped(snapshot: Snapshot, resident: Resident) -> Resident:
    now = snapshot.view.now
    is_present = any(pod.uid == resident.pod.uid for pod in snapshot.pods)
    gone_at = None if is_present else resident.gone_at or now
    # What becomes of its node after it has gone is not why it went.
    is_settled = resident.cause or now - (gone_at or now) > _CACHE_LAG
    cause = resident.cause if is_settled else _cause(snapshot, resident)
    return resident._replace(stopped_at=resident.stopped_at or now, gone_at=gone_at, cause=cause)


def _cause(snapshot: Snapshot, resident: Resident) -> str:
    pod, view = resident.pod, snapshot.view
    mark = view.fact(Disruption, pod.key)
    if mark and mark.pod_uid == pod.uid:
        is_kubelets = mark.reason == "TerminationByKubelet"
        return _CAUSES.get(mark.reason, "kubelet" if is_kubelets else NODE_LOST)
    node = view.node(pod.node)
    return NODE_LOST if node is None or not node.ready else ""
