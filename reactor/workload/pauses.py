"""Says whether reactor is paused for a workload, by a label or for the whole cluster.

A full pause stops every move and every hold. An *optional* pause stops only the moves that are
not required; see `causes.is_required`.
"""

from reactor.model.policy import PauseScope, Policy
from reactor.model.reasons import Note, Reason
from reactor.store.facts import CLUSTER, Pause
from reactor.store.view import View


def pause_for(view: View, policy: Policy) -> Note | None:
    """Return a note if reactor is fully paused for this policy, and otherwise None."""
    if policy.paused is PauseScope.EVERYTHING:
        message = "It or its namespace has the label reactor/paused=true"
        return Note(Reason.PAUSED, _with_reason(message, policy.pause_reason))
    pause = _pause_of_cluster(view)
    if pause is None or pause.is_optional:
        return None
    message = _with_reason("reactor is paused for the whole cluster", pause.reason)
    return Note(Reason.PAUSED, f"{message}; see reactor resume")


def optional_pause_for(policy: Policy) -> Note | None:
    """Return a note if this policy's own label pauses its optional moves, and otherwise None."""
    if policy.paused is not PauseScope.OPTIONAL_MOVES:
        return None
    message = "It or its namespace has the label reactor/paused=optional"
    return Note(Reason.PAUSED_OPTIONAL, _with_reason(message, policy.pause_reason))


def why_no_optional_move(view: View, policy: Policy) -> Note | None:
    """Return a note if optional moves are paused, by a label or for the whole cluster."""
    pause = _pause_of_cluster(view)
    if pause is None or not pause.is_optional:
        return optional_pause_for(policy)
    message = _with_reason("Optional moves are paused for the whole cluster", pause.reason)
    return Note(Reason.PAUSED_OPTIONAL, f"{message}; see reactor resume")


def _pause_of_cluster(view: View) -> Pause | None:
    pause = view.fact(Pause, CLUSTER)
    return pause if pause and not view.has_passed(pause.until) else None


def _with_reason(message: str, reason: str) -> str:
    return f"{message} ({reason})" if reason else message
