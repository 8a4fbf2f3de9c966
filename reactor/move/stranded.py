"""Deals with a spare that is *stranded*: it has landed on a node that is leaving too.

One of the two pods is then evicted, so that its controller creates a third, which may do better.
"""

from reactor.causes import most_pressing, urgency_of
from reactor.causes.node_lost import are_too_many_lost
from reactor.methods.method import may_evict
from reactor.model.notices import Signal, Urgency
from reactor.model.objects import Pod
from reactor.model.writes import FENCING
from reactor.retries.backoff import has_room
from reactor.workload.running_move import RunningMove


def pod_to_replace(move: RunningMove) -> Pod | None:
    """Return the pod to evict because a spare is stranded, or None if none should be evicted now.

    That is usually the stranded spare. It is the old pod if the spare can take over, and the old
    pod either cannot or is on the node that goes first. If the old pod has gone, two stranded pods
    are compared in the same way. A pod that is needed to serve is never chosen.
    """
    pods = move.pods
    if dead := _spare_on_dead_node(move):
        return dead
    pair = (
        [pods.old, *pods.on_leaving_nodes[:1]]
        if pods.old and pods.node
        else pods.on_leaving_nodes[:2]
    )
    if pods.has_all_spares or not pods.on_leaving_nodes or len(pair) < 2:
        return None
    first, second = pair
    if (
        pods.node_goes_first(first, second)
        and pods.can_take_over(first)
        and not pods.can_take_over(second)
    ):
        return None  # the spare will outlive the old pod, so it is worth waiting for
    first_is_worse = pods.node_goes_first(first, second) or not pods.can_take_over(first)
    leaver = first if pods.can_take_over(second) and first_is_worse else second
    keeps_serving = pods.enough_pods_without(leaver) or not pods.is_serving(leaver)
    must_stay = leaver is pods.old and (pods.on_offer or pods.why_not_to_disrupt_old())
    is_worth_it = keeps_serving and not must_stay and _would_land_elsewhere(move, second)
    return leaver if is_worth_it and may_evict(move, leaver) else None


def _spare_on_dead_node(move: RunningMove) -> Pod | None:
    """Return a new pod whose node has died, which Kubernetes would replace only minutes later.

    A StatefulSet's pod is not returned. It would keep its name until its node confirmed the end.
    """
    view, pods = move.view, move.pods
    dead = next((pod for pod in pods.on_leaving_nodes if view.is_dead(pod.node)), None)
    if dead is None or pods.has_all_spares or move.workload.first_ordinal is not None:
        return None
    # A budget that is not met keeps even a pod that is not ready, if that has begun to run.
    is_kept = dead.running_since and any(
        not one.always_allows_unhealthy
        and one.current_healthy < one.desired_healthy(move.record.replicas)
        for one in move.snapshot.budgets_of(dead)
    )
    return dead if not (is_kept or are_too_many_lost(view)) and may_evict(move, dead) else None


def _would_land_elsewhere(move: RunningMove, stranded: Pod) -> bool:
    """Say whether the next pod is likely to do better than the stranded one.

    It does better unless the cluster denies the fence on that node. The scheduler then gets one
    more try if another node has room, and after that none until something else closes the node.
    """
    view, node = move.view, move.snapshot.nodes.get(stranded.node)
    failure = view.write_failure_of(node, FENCING) if node else None
    if node is None or failure is None or node.fenced or node.repels(stranded.placement):
        return True
    is_first_try = all(
        one.at <= move.record.started or one.pod_uid == move.record.pod_uid
        for one in move.snapshot.state.attempts
    )
    return is_first_try and has_room(move.snapshot, stranded)


def signal_behind(move: RunningMove, pod: Pod) -> Signal:
    """Return the most pressing signal that says why the pod cannot stay where it is.

    If it has none, one is made from the record, since the move's own notice may have expired.
    """
    record = move.record
    own = Signal(record.cause, "", record.noticed, record.deadline)
    return most_pressing(move.snapshot.signals_for(pod), pod.termination_grace) or own


def urgency_of_replacing(move: RunningMove, leaver: Pod) -> Urgency:
    """Return how urgent it is to replace `leaver`, which the guard against loops goes by.

    It counts as at least a drain, but never as more urgent than the move of the old pod itself.
    """
    own = urgency_of(signal_behind(move, leaver))
    old = urgency_of(signal_behind(move, move.pods.old)) if move.pods.old else own
    return min(old, max(own, Urgency.EVICTING))
