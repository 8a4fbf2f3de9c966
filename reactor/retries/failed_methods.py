"""Remembers which methods have failed for a workload, so that `auto` can take another.

One failure is enough to prefer another method that makes a spare. The workload is left with no
spare only after several in a row, since the error may pass. Every failure is forgotten in the end.
"""

from reactor.model.reasons import Note, Reason
from reactor.model.records import MethodName, MoveRecord
from reactor.store.workload_state import FailedMethod, WorkloadState
from reactor.workload.snapshot import Snapshot

TRIES_BEFORE_RECREATING = 3
_REMEMBERED_FOR = 3600.0


def failure_of(snapshot: Snapshot, method: MethodName) -> FailedMethod | None:
    """Return how this method has failed lately, or None if it has not."""
    return next((one for one in remembered(snapshot) if one.method is method), None)


def remembered(snapshot: Snapshot) -> tuple[FailedMethod, ...]:
    """Return the workload's failures that have not been forgotten yet."""
    failures = snapshot.state.failed_methods
    return tuple(one for one in failures if not snapshot.view.has_passed(one.until))


def with_failure(
    failures: tuple[FailedMethod, ...], method: MethodName, why: Note, now: float
) -> tuple[FailedMethod, ...]:
    """Return the failures with one more of this method counted."""
    count = sum(one.count for one in failures if one.method is method) + 1
    failure = FailedMethod(method=method, why=why, count=count, until=now + _REMEMBERED_FOR)
    return (*without(failures, method), failure)


def without(failures: tuple[FailedMethod, ...], method: MethodName) -> tuple[FailedMethod, ...]:
    """Return the failures without that of this method."""
    return tuple(one for one in failures if one.method is not method)


def after_move(
    failures: tuple[FailedMethod, ...], record: MoveRecord, outcome: Note, now: float
) -> tuple[FailedMethod, ...]:
    """Return the failures once a move has ended with this outcome.

    After a move has succeeded, the other methods get all their tries again in the next one.
    """
    if outcome.reason is Reason.REVERTED:
        return with_failure(failures, record.method, outcome, now)
    if outcome.reason is Reason.MOVED:
        return tuple(one.with_fields(count=0) for one in without(failures, record.method))
    return failures


def after_dry_run(
    state: WorkloadState, method: MethodName, denial: Note | None, now: float
) -> WorkloadState:
    """Return the state once the method's first write has been tried as a dry run.

    A denial is remembered, but uses up none of the tries of a real move. A dry run that passes
    takes back earlier denials, and says nothing about a revert.
    """
    known = next((one for one in state.failed_methods if one.method is method), None)
    others = without(state.failed_methods, method)
    if known and known.why.reason is Reason.REVERTED:
        return state
    if denial is None:
        return state.with_fields(failed_methods=others)
    count = known.count if known else 0
    failure = FailedMethod(method=method, why=denial, count=count, until=now + _REMEMBERED_FOR)
    return state.with_fields(failed_methods=(*others, failure))
