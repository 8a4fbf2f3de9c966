"""Lists what would keep a move from starting. All of it can be known before any node leaves."""

from collections.abc import Iterator

from reactor.causes import rules_for
from reactor.methods import next_method
from reactor.methods.method import Method
from reactor.model.names import SET_REVISION_LABEL
from reactor.model.notices import SPOT_NOTICE_SECONDS, Signal
from reactor.model.objects import Pod
from reactor.model.reasons import Note, Reason
from reactor.scheduling.filters import needs_colocated_pod, needs_its_own_node
from reactor.scheduling.node_autoscalers import can_add_nodes, fence_for
from reactor.scheduling.room import room_in
from reactor.workload.do_not_disrupt import why_not_to_disrupt
from reactor.workload.second_copy import objections_to_a_spare
from reactor.workload.snapshot import Snapshot


def obstacles_to_moving(snapshot: Snapshot, pod: Pod, signal: Signal) -> Iterator[Note]:
    """Yield each reason why the pod cannot be moved for this signal now.

    Some last, such as a volume that only one node can attach. Others pass, such as a rollout.
    """
    workload, view = snapshot.workload, snapshot.view
    if kind := snapshot.unwatched_kind:
        yield cannot_watch(kind)
    yield from objections_to_a_spare(snapshot, pod, workload.replicas)
    if workload.pinned or pod.pinned:
        yield Note(Reason.PINNED_TO_NODE, f"Pod {pod.name} is tied to its node by name")
    elif needs_its_own_node(view.untracked(), pod):
        yield Note(Reason.PINNED_TO_NODE, f"Pod {pod.name} has a required affinity to its own pods")
    if pod.placement.tolerates(fence := fence_for(view, snapshot.nodes.get(pod.node))):
        yield Note(Reason.TOLERATES_FENCE, f"Pod {pod.name} tolerates the taint {fence.key}")
    method = next_method(snapshot)
    yield from method.refusals(snapshot, pod)
    if snapshot.policy.waits_for_lock and (why := _why_no_hand_over(snapshot, pod, method)):
        yield Note(Reason.CANNOT_HAND_OVER, why)
    protection = why_not_to_disrupt(
        snapshot, pod, signal.evicting or rules_for(signal.cause).evicts_pod
    )
    if protection and not (method.can_overlap() and _deadline_is_near(snapshot, signal)):
        yield Note(Reason.DO_NOT_DISRUPT, protection)
    if pod.fails_to_run:
        yield Note(Reason.CRASH_LOOPING, f"Pod {pod.name} is failing: {pod.why_not_running}")
    if _is_mid_rollout(snapshot, pod):
        yield Note(Reason.ROLLOUT_IN_PROGRESS, "A rollout is replacing its pods")
    for quota in view.quotas_in(pod.key.namespace):
        short = [name for name, room in quota.room.items() if pod.resources.get(name, 0) > room]
        if short:
            message = f"The quota {quota.name} has too little {', '.join(short)} for one more pod"
            yield Note(Reason.NO_QUOTA, message)
    # Once its spare has taken the only place, a StatefulSet can neither go on nor go back.
    if not method.spare_replaces_old_pod() and (note := no_room_for_move(snapshot, pod)):
        yield note


def _is_mid_rollout(snapshot: Snapshot, pod: Pod) -> bool:
    workload = snapshot.workload
    is_outdated = workload.update_revision not in ("", "?", pod.labels.get(SET_REVISION_LABEL))
    has_two_revisions = len(snapshot.revisions) > 1 and not workload.scales_mid_rollout
    return has_two_revisions or (is_outdated and bool(pod.uid))


def no_room_for_move(snapshot: Snapshot, pod: Pod) -> Note | None:
    """Return the note NoRoom if the new pods that a move needs would not all find a node.

    Where a node autoscaler can add nodes there is taken to be room, unless the pod has to run
    beside another one.
    """
    view, node, replicas = (
        snapshot.view,
        snapshot.nodes.get(pod.node),
        snapshot.pods_of_same_revision(pod),
    )
    if node is None or pod.pinned or snapshot.workload.pinned:
        return None
    if can_add_nodes(view, node) and not needs_colocated_pod(view.untracked(), pod):
        return None
    room, placed = room_in(view), [one for one in replicas if one.node]
    new_pods = next_method(snapshot).new_pods(snapshot, pod)
    fitting = room.copies_that_fit(new_pods, placed)
    if fitting == len(new_pods):
        return None
    broken = room.why_no_fit(new_pods[fitting], placed)
    rules = list(dict.fromkeys((*broken, *(pod.constraints if fitting else ()))))[:5]
    because = f" ({'; '.join(rules)})" if rules else ""
    if fitting:
        return Note(Reason.NO_ROOM, f"A move needs two new pods, and only one would fit{because}")
    return Note(Reason.NO_ROOM, f"A spare would fit on no other node{because}")


def _why_no_hand_over(snapshot: Snapshot, pod: Pod, method: Method) -> str:
    """Say why the old pod could not be stopped before its spare is ready. Return "" if it could.

    With `reactor/ready=started` it has to be, since the spare waits for a lock that it holds.
    """
    if not method.can_overlap():
        return "A rolling update stops the old pod only once the new one is ready"
    if not method.spare_replaces_old_pod():
        return (
            "A StatefulSet would have to hand its lock over twice, and waits for Ready in between"
        )
    replicas = snapshot.workload.replicas
    counted = replicas + method.raises_count()
    closed = (
        one
        for one in snapshot.budgets_of(pod)
        if not one.managed_for and one.desired_healthy(counted) >= replicas
    )
    return next(
        (f"The budget {one.name} keeps the old pod until another is ready" for one in closed), ""
    )


def _deadline_is_near(snapshot: Snapshot, signal: Signal) -> bool:
    """Say whether it is time to start a spare for a pod that asks not to be disrupted.

    Such a pod stays until its node's deadline, which can be hours away. A spare that started at
    once would run beside it for all that time.
    """
    lead = max(snapshot.policy.timeout, SPOT_NOTICE_SECONDS)
    return signal.deadline is not None and snapshot.view.has_passed(signal.deadline - lead)


def cannot_watch(kind: str) -> Note:
    """Return the note that says that reactor cannot list this kind of object."""
    return Note(Reason.CANNOT_WATCH, f"The cluster's {kind}s cannot be listed")
