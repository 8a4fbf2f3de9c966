"""The spare's node is leaving too: one of the two pods is evicted, so that a third is tried."""

from reactor.causes import most_pressing, urgency_of
from reactor.methods.method import may_evict
from reactor.model.notices import Signal, Urgency
from reactor.model.objects import Pod
from reactor.workload.running_move import RunningMove


def pod_to_replace(move: RunningMove) -> Pod | None:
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
    """Why that pod cannot stay where it is. The move's own notice may have expired by now."""
    record = move.record
    own = Signal(record.cause, "", record.noticed, record.deadline)
    return most_pressing(move.snapshot.signals_for(pod), pod.termination_grace) or own


def urgency_of_replacing(move: RunningMove, leaver: Pod) -> Urgency:
    """Replacing a spare is no more urgent than moving the pod that it stands in for."""
    own = urgency_of(signal_behind(move, leaver))
    old = urgency_of(signal_behind(move, move.pods.old)) if move.pods.old else own
    return min(old, max(own, Urgency.EVICTING))
