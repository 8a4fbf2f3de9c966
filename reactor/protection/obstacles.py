"""Lists what would keep a move from starting. All of it can be known before any node leaves."""

from collections.abc import Iterator
from dataclasses import replace

from reactor.causes import is_required, rules_for
from reactor.methods import method_for
from reactor.methods.choice import choose
from reactor.methods.method import Method
from reactor.methods.no_spare import obstacles_to_a_spare
from reactor.model.node_groups import NodeSupply
from reactor.model.notices import SPOT_NOTICE_SECONDS, Signal
from reactor.model.objects import Node, Pod
from reactor.model.reasons import Note, Reason
from reactor.protection.room import no_room_for_move
from reactor.scheduling.node_autoscalers import fence_for, is_removed_by_karpenter, node_supply
from reactor.scheduling.placeholders import may_create_placeholders
from reactor.workload import budgets, webhook_hold
from reactor.workload.do_not_disrupt import why_not_to_disrupt
from reactor.workload.place import has_outlived, is_tied_to_its_node, may_get_room
from reactor.workload.rollout import is_left_to_rollout, is_mid_rollout
from reactor.workload.snapshot import Snapshot


def obstacles_to_moving(snapshot: Snapshot, pod: Pod, signal: Signal) -> Iterator[Note]:
    """Yield each reason why the pod cannot be moved for this signal now.

    Some last, such as a volume that only one node can attach. Others pass, such as a rollout.
    """
    if kind := snapshot.unwatched_kind:
        yield cannot_watch(kind)
    choice = choose(snapshot, signal, pod)
    if choice.why_no_spare:
        yield from _obstacles_to_recreating(snapshot, pod, signal, choice.why_no_spare)
        return
    method = method_for(choice.name, snapshot.workload)
    yield from obstacles_to_a_spare(snapshot, pod, method)
    is_down = rules_for(signal.cause).is_failure
    protection = "" if is_down else _why_not_to_disrupt(snapshot, pod, signal)
    if protection and not (method.can_overlap() and _deadline_is_near(snapshot, signal)):
        yield Note(Reason.DO_NOT_DISRUPT, protection)
    if pod.fails_to_run:
        yield Note(Reason.CRASH_LOOPING, f"Pod {pod.name} is failing: {pod.why_not_running}")
    yield from _obstacles_on_failing_node(snapshot, pod, signal, method)
    if _waits_for_rollout(snapshot, pod, signal, method):
        yield Note(Reason.ROLLOUT_IN_PROGRESS, "A rollout is replacing its pods")
    for quota in snapshot.view.quotas_for(pod):
        if short := quota.lacks_for(pod):
            message = f"The quota {quota.name} has too little {', '.join(short)} for one more pod"
            yield Note(Reason.NO_QUOTA, message)
    # Once its spare has taken the only place, a StatefulSet can neither go on nor go back.
    if not method.spare_replaces_old_pod() and (note := no_room_for_move(snapshot, pod)):
        may_be_evicted = is_required(signal) or webhook_hold.may_be_drained_unseen(
            snapshot, signal.cause
        )
        if note.reason is Reason.NO_ROOM or not may_be_evicted:
            yield note


def _obstacles_to_recreating(
    snapshot: Snapshot, pod: Pod, signal: Signal, why_no_spare: tuple[Note, ...]
) -> tuple[Note, ...]:
    """Return nothing if it is worth finding a place, and otherwise why the pod has no spare.

    A place is worth finding only for a singleton that is going in any case, and whose next pod
    cannot simply take its room on the same node.
    """
    rules, node = rules_for(signal.cause), snapshot.nodes.get(pod.node)
    if node is None or snapshot.workload.replicas > 1:
        return why_no_spare
    is_lone_eviction = rules.evicts_pod and not signal.evicting and not node.repels(pod.placement)
    is_false_alarm = has_outlived(snapshot.view, signal.deadline)
    is_going = is_required(signal) and not (is_lone_eviction or is_false_alarm or rules.is_failure)
    if not (is_going or rules.is_requested_by_person):
        return why_no_spare
    if why := _why_no_place(snapshot, pod, node) or _why_not_evicted(snapshot, pod, signal):
        first, *others = why_no_spare
        return replace(first, message=f"{why}. Nor can it have a spare: {first.message}"), *others
    return ()


def _why_no_place(snapshot: Snapshot, pod: Pod, node: Node) -> str:
    """Say why waiting would bring no place for the next pod. Return "" if it might."""
    view = snapshot.view
    if is_tied_to_its_node(snapshot, pod):
        return "Its next pod could run on no other node"
    if pod.has_device_claims:
        return "A placeholder cannot ask for its devices"
    if is_removed_by_karpenter(view, node):
        return ""
    can_ask = may_create_placeholders(view) and node_supply(view, node) is not NodeSupply.NO
    return "" if can_ask or may_get_room(snapshot, pod) else "No node has room, and none is coming"


def _why_not_evicted(snapshot: Snapshot, pod: Pod, signal: Signal) -> str:
    """Say why the pod would stay although a place is ready. Return "" if it would go."""
    if _deadline_is_near(snapshot, signal):
        return ""
    if budget := budgets.blocking_despite_spares(snapshot, pod, spares=0):
        return f"The budget {budget.name} never lets its pod be evicted"
    fence = fence_for(snapshot.view, snapshot.nodes.get(pod.node))
    if rules_for(signal.cause).is_requested_by_person and pod.placement.tolerates(fence):
        return "Its next pod could land on the same node"
    return _why_not_to_disrupt(snapshot, pod, signal)


def _why_not_to_disrupt(snapshot: Snapshot, pod: Pod, signal: Signal) -> str:
    return why_not_to_disrupt(snapshot, pod, signal.evicting or rules_for(signal.cause).evicts_pod)


def _waits_for_rollout(snapshot: Snapshot, pod: Pod, signal: Signal, method: Method) -> bool:
    """Say whether a rollout is under way that leaves no need, or no way, to give the pod a spare.

    During a rollout, only `detach` yields a spare of the old revision.
    """
    if not is_mid_rollout(snapshot, pod):
        return False
    return not method.detaches_old_pod() or is_left_to_rollout(snapshot, pod, signal.deadline)


def _obstacles_on_failing_node(
    snapshot: Snapshot, pod: Pod, signal: Signal, method: Method
) -> Iterator[Note]:
    """Yield why a spare would gain nothing for a pod whose node has failed or is shutting down."""
    node = snapshot.nodes.get(pod.node)
    if node is None or node.ready:
        return
    if note := rules_for(signal.cause).why_hold_back(snapshot.view, signal):
        yield note
    if snapshot.is_being_shut_down(pod) and not method.detaches_old_pod():
        yield Note(Reason.SETTLING, "Its kubelet is stopping it, and its controller replaces it")
    elif snapshot.workload.starts_pods_in_order:
        message = "It creates no further pod while this one is not ready"
        fix = (
            "Delete the node if it has gone for good. podManagementPolicy: Parallel allows a spare."
        )
        yield Note(Reason.NO_SPARE, message, is_temporary=True, specific_fix=fix)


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
