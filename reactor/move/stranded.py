"""The spare's node is leaving too: one of the two pods is evicted, so that a third is tried."""

from reactor.leaving.signals import most_pressing
from reactor.model.notices import Signal, Urgency
from reactor.model.objects import Pod
from reactor.move.methods.method import may_evict
from reactor.move.progress import Move


def pod_to_replace(move: Move) -> Pod | None:
    pods = move.pods
    pair = [pods.old, *pods.stranded[:1]] if pods.old and pods.node else pods.stranded[:2]
    if pods.has_all_spares or not pods.stranded or len(pair) < 2:
        return None
    first, second = pair
    if (
        pods.goes_first(first, second)
        and pods.can_take_over(first)
        and not pods.can_take_over(second)
    ):
        return None  # the spare will outlive the old pod, so it is worth waiting for
    first_is_worse = pods.goes_first(first, second) or not pods.can_take_over(first)
    leaver = first if pods.can_take_over(second) and first_is_worse else second
    keeps_serving = pods.can_do_without(leaver) or not pods.serves(leaver)
    must_stay = leaver is pods.old and (pods.on_offer or pods.protection_of_old())
    return leaver if keeps_serving and not must_stay and may_evict(move, leaver) else None


def signal_behind(move: Move, pod: Pod) -> Signal:
    """Why that pod cannot stay where it is. The move's own notice may have expired by now."""
    record = move.record
    own = Signal(record.cause, "", record.noticed, record.deadline)
    return most_pressing(move.snapshot.signals_for(pod), pod.grace) or own


def urgency_of(move: Move, leaver: Pod) -> Urgency:
    """Replacing a spare is no more urgent than moving the pod that it stands in for."""
    own = signal_behind(move, leaver).urgency
    old = signal_behind(move, move.pods.old).urgency if move.pods.old else own
    return min(old, max(own, Urgency.EVICTING))
