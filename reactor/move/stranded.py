"""Deals with a spare that is *stranded*: it has landed on a node that is leaving too.

One of the two pods is then evicted, so that its controller creates a third, which may do better.
"""

from reactor.causes import most_pressing, urgency_of
from reactor.methods.method import may_evict
from reactor.model.notices import Signal, Urgency
from reactor.model.objects import Pod
from reactor.workload.running_move import RunningMove


def pod_to_replace(move: RunningMove) -> Pod | None:
    """Return the pod to evict because a spare is stranded, or None if none should be evicted now.

    That is usually the stranded spare. It is the old pod if the spare can take over, and the old
    pod either cannot or is on the node that goes first. If the old pod has gone, two stranded pods
    are compared in the same way. A pod that is needed to serve is never chosen.
    """
    pods = move.pods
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
    return leaver if keeps_serving and not must_stay and may_evict(move, leaver) else None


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
