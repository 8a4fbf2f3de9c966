"""`scale` for a StatefulSet, which always removes its highest ordinal, and that is the spare.

So the old pod is evicted, and its successor must be available before the count is lowered.
"""

from reactor.model.notices import Cause
from reactor.model.objects import Pod
from reactor.model.reasons import Note, Reason
from reactor.move.methods.method import Step, evict, handing_over, may_evict, moved
from reactor.move.methods.scale import Scale
from reactor.move.progress import Move

_DRAINERS_RETRY = 12.0  # kubectl waits 5 s between tries, and others up to 10 s


class ScaleByOrdinal(Scale):
    def keeps_the_spare(self) -> bool:
        return False

    def has_spare(self, move: Move) -> bool:
        return move.record.ready_at is not None

    def hand_over(self, move: Move) -> Step:
        pods, highest = move.pods, _highest_ordinal(move)
        if pods.old:
            if pods.can_do_without(pods.old) and may_evict(move, pods.old):
                if _is_left_to_drainer(move, pods.old):
                    return Step(handing_over(f"The drain may evict pod {pods.old.name} now"))
                return evict(move, pods.old)
            return Step(handing_over(f"Its budget does not let pod {pods.old.name} go yet"))
        if not pods.can_do_without(highest):
            return Step(handing_over(f"Too few pods would be left: {pods.why_no_spare()}"))
        successors = [pod for pod in pods.new if pod is not highest]
        return self._lower(move, moved(move, successors), highest)

    def undo(self, move: Move, outcome: Note) -> Step:
        highest = _highest_ordinal(move)
        if highest and move.pods.serving(highest) and not move.pods.can_do_without(highest):
            message = f"Scaling back would remove pod {highest.name}, which is needed"
            return Step(Note(Reason.STUCK, message))
        return self._lower(move, outcome, highest)


def _is_left_to_drainer(move: Move, old: Pod) -> bool:
    """kubectl retries an eviction by name, and would go on against the pod's successor."""
    is_refused = any(cause is Cause.EVICTION for cause, _ in old.asks)
    if not is_refused and not (move.pods.node and move.pods.node.unschedulable):
        return False
    until = (move.timer_ends or 0.0) + min(_DRAINERS_RETRY, move.policy.timeout / 2)
    deadline = move.record.deadline
    return not move.view.passed(until if deadline is None else min(until, deadline - old.grace))


def _highest_ordinal(move: Move) -> Pod | None:
    name = f"{move.workload.name}-{(move.workload.first_ordinal or 0) + move.record.baseline}"
    return next((pod for pod in move.pods.peers if pod.name == name), None)
