"""What would stop a move, and what would weaken one. Both are known before any node leaves."""

from collections.abc import Iterator

from reactor.model.durations import format_duration
from reactor.model.objects import Claim, Key, Pod
from reactor.model.reasons import Note, Reason
from reactor.model.records import MethodName
from reactor.model.room import can_add_nodes, room_in
from reactor.move.holds import budget
from reactor.move.methods import method_for
from reactor.move.snapshot import Snapshot
from reactor.move.wishes import wish_to_stay

_GITOPS = ("argocd-controller", "kustomize-controller", "helm-controller")


def findings_of(snapshot: Snapshot) -> tuple[Note, ...]:
    policy, pods = snapshot.policy, snapshot.pods
    if (
        not policy.enabled
        or not pods
        or not 0 < snapshot.workload.replicas <= policy.up_to_replicas
    ):
        return policy.problems
    # One pod stands for each revision that serves: one that has a node, if any has.
    placed_last = sorted(snapshot.active_pods or pods, key=lambda pod: bool(pod.node))
    judged = {pod.owner_uid: pod for pod in placed_last}.values()
    found = (one for pod in judged for one in (*refusals(snapshot, pod), *_warnings(snapshot, pod)))
    return (*filter(None, [snapshot.pause]), *dict.fromkeys(found), *policy.problems)


def refusals(snapshot: Snapshot, pod: Pod) -> Iterator[Note]:
    workload, view = snapshot.workload, snapshot.view
    if kind := snapshot.unwatched_kind:
        yield cannot_watch(kind)
    for name in pod.claims:
        claim = view.get(Key("PersistentVolumeClaim", pod.key.namespace, name), Claim)
        if claim and claim.single_node and not name.startswith(workload.own_claims):
            yield Note(Reason.READ_WRITE_ONCE, f"The claim {name} attaches to one node only")
    if pod.exclusive:
        yield Note(Reason.READ_WRITE_ONCE, f"{pod.exclusive} attaches to one node only")
    if workload.no_overlap and not snapshot.policy.allow_overlap:
        yield Note(Reason.OVERLAP_NOT_ALLOWED, f"It has {workload.no_overlap}")
    if workload.pinned or pod.pinned:
        yield Note(Reason.PINNED_TO_NODE, f"Pod {pod.name} is tied to its node by name")
    if pod.placement.tolerates(fence := view.settings.fence):
        yield Note(Reason.TOLERATES_FENCE, f"Pod {pod.name} tolerates the taint {fence.key}")
    method = method_for(snapshot.policy.method, workload)
    yield from method.refusals(snapshot, pod)
    if wish := wish_to_stay(snapshot, pod):
        yield Note(Reason.DO_NOT_DISRUPT, wish)
    if pod.failing:
        yield Note(Reason.CRASH_LOOPING, f"Pod {pod.name} is failing: {pod.trouble}")
    if not workload.scales_mid_rollout and len({one.owner_uid for one in snapshot.pods}) > 1:
        yield Note(Reason.ROLLOUT_IN_PROGRESS, "Pods of more than one revision are running")
    for quota in view.quotas_in(pod.key.namespace):
        short = [name for name, room in quota.room.items() if pod.resources.get(name, 0) > room]
        if short:
            message = f"The quota {quota.name} has too little {', '.join(short)} for one more pod"
            yield Note(Reason.NO_QUOTA, message)
    # Once its spare has taken the only place, a StatefulSet can neither go on nor go back.
    if method.pods_needed() > 1 and (shortage := _shortage(snapshot, pod, method.pods_needed())):
        yield shortage


def _shortage(snapshot: Snapshot, pod: Pod, needed: int) -> Note | None:
    view, node = snapshot.view, snapshot.nodes.get(pod.node)
    if node is None or pod.pinned or snapshot.workload.pinned or can_add_nodes(view, node):
        return None
    fitting = room_in(view).copies_that_fit(pod, snapshot.revision_of(pod), needed)
    if fitting == needed:
        return None
    rules = f", given its {' and '.join(pod.constraints)}" if pod.constraints else ""
    if fitting:
        return Note(Reason.NO_ROOM, f"A move needs two new pods, and only one would fit{rules}")
    return Note(Reason.NO_ROOM, f"A spare would fit on no other node{rules}")


def cannot_watch(kind: str) -> Note:
    return Note(Reason.CANNOT_WATCH, f"The cluster's {kind}s cannot be listed")


def _warnings(snapshot: Snapshot, pod: Pod) -> Iterator[Note]:
    if shortage := _shortage(snapshot, pod, needed=1):
        yield shortage
    yield from budget.weaknesses(snapshot, pod)
    yield from _doubts_about_readiness(snapshot, pod)
    of_bounds = (name for autoscaler in snapshot.scalers for name in autoscaler.bound_managers)
    managers = (*snapshot.workload.replica_managers, *of_bounds)
    tool = next((manager for manager in managers if manager in _GITOPS), None)
    if tool and snapshot.policy.method is MethodName.SCALE:
        yield Note(Reason.COUNT_IN_GIT, f"{tool} declares its count")
    for autoscaler in snapshot.scalers if snapshot.policy.method is MethodName.SCALE else ():
        if autoscaler.remembers_peaks and (autoscaler.maximum or 0) > snapshot.workload.replicas:
            yield Note(Reason.HPA_REMEMBERS, f"{autoscaler.key} has no spec.behavior")
    start_up, margin = snapshot.start_up_of(pod), snapshot.margin_of(pod)
    if start_up is not None and margin is not None and margin < 0:
        yield Note(Reason.SLOW_START, f"Pod {pod.name} took {format_duration(start_up)} to start")


def _doubts_about_readiness(snapshot: Snapshot, pod: Pod) -> Iterator[Note]:
    """A timer gives the spare time of its own, whatever Ready is worth."""
    if snapshot.policy.scale_down_after or snapshot.workload.min_ready or pod.is_gated:
        return
    if not pod.is_probed:
        yield Note(Reason.NO_READINESS_PROBE, "None of its containers has a readiness probe")
    for service in snapshot.view.balanced_services_in(pod.key.namespace):
        if service.selector and service.selector.matches(pod.labels):
            message = f"The load balancer of {service.key} targets it, with no readiness gate"
            yield Note(Reason.NO_READINESS_GATE, message)
