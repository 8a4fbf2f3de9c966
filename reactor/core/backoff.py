"""How long a workload waits after a surge off a node has failed."""

from reactor.core.decision import BackOff
from reactor.model.notices import Cause, Signal
from reactor.model.objects import Node
from reactor.model.reasons import Reason
from reactor.model.records import Backoff, Surge
from reactor.model.settings import Rules

FIRST_AFTER_OFFER = 3600.0
LONGEST_AFTER_OFFER = 24 * 3600.0
MOST_REVERTS = 3
_MOST_DOUBLINGS = 4


def backoff_of(node: Node, workload_uid: str) -> Backoff | None:
    return next((b for b in node.marks.backoffs if b.workload_uid == workload_uid), None)


def back_off(node: Node, surge: Surge, reason: Reason, rules: Rules, now: float) -> BackOff | None:
    """The write that remembers this failure, or None if it is on the node already."""
    last = backoff_of(node, surge.workload_uid)
    if last and last.surge_started == surge.started:
        return None
    same_kind = last and (last.cause is Cause.BLOCKED) == (surge.cause is Cause.BLOCKED)
    count = last.count + 1 if last and same_kind else 1
    wait = _wait(reason, surge.cause, count, rules)
    backoff = Backoff(
        workload_uid=surge.workload_uid,
        reason=reason,
        cause=surge.cause,
        had_deadline=surge.deadline is not None,
        surge_started=surge.started,
        count=count,
        at=now,
        until=None if wait is None else now + wait,
    )
    return BackOff(node, backoff)


def _wait(reason: Reason, cause: Cause, count: int, rules: Rules) -> float | None:
    if cause is Cause.BLOCKED:
        return min(FIRST_AFTER_OFFER * 2.0 ** min(count - 1, 10), LONGEST_AFTER_OFFER)
    if reason in (Reason.OVERRIDDEN, Reason.CALLED_OFF):
        return None
    if reason is Reason.REVERTED:
        # One sync may have been chance, and a spot notice leaves no time for a long wait.
        return rules.backoff / 10 * count if count < MOST_REVERTS else None
    if reason is Reason.WRITE_DENIED:
        # An API server that has just started denies everything for a moment.
        return rules.backoff / 10 * 2.0 ** min(count - 1, 2 * _MOST_DOUBLINGS)
    return rules.backoff * 2.0 ** min(count - 1, _MOST_DOUBLINGS)


def holds_back(backoff: Backoff | None, signal: Signal, now: float) -> bool:
    """A back-off never holds back a signal that is more pressing than the one that failed."""
    if backoff is None or (backoff.until is not None and now >= backoff.until):
        return False
    if backoff.cause is Cause.BLOCKED:
        return signal.cause is Cause.BLOCKED
    if backoff.reason is Reason.CALLED_OFF:
        return signal.heard and signal.cause is Cause.DRAIN and signal.time <= backoff.at
    if signal.deadline is not None and not backoff.had_deadline:
        return False
    return signal.cause.paced or not backoff.cause.paced
