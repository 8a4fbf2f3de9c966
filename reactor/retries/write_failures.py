"""Writes that fail or do not last: when to try again, and what the rules see meanwhile."""

from dataclasses import replace

from reactor.model import delays
from reactor.model.objects import Key, Object, ReplicaSet
from reactor.model.reasons import Note, Reason
from reactor.model.writes import STARTING, Write, intent_of
from reactor.store.facts import LastWrite, WriteFailure
from reactor.store.view import View
from reactor.workload.decision import Decision

_REMEMBERED_FOR = 600.0


def write_failure_of(view: View, target: Object, intent: str) -> WriteFailure | None:
    """Whether the last such write failed, however long ago."""
    return view.fact(WriteFailure, _key(target, intent))


def is_write_failing(view: View, write: Write) -> bool:
    return write_failure_of(view, write.target, intent_of(write)) is not None


def write_backing_off(view: View, target: Object, intent: str) -> WriteFailure | None:
    """Why such a write must not be tried again yet."""
    failure = write_failure_of(view, target, intent)
    return failure if failure and not view.has_passed(failure.until) else None


def skip_if_write_backing_off(view: View, decision: Decision) -> Decision:
    write = decision.write
    failure = write and write_backing_off(view, write.target, intent_of(write))
    if not failure:
        return decision
    return replace(decision, status=failure.note, write=None, events=(), memory_after_write=None)


def after_refusal(view: View, decision: Decision, note: Note) -> WriteFailure:
    write = decision.write
    assert write is not None
    earlier = write_failure_of(view, write.target, intent_of(write))
    count = earlier.count + 1 if earlier else 1
    delay = delays.STARTING_WRITE if intent_of(write) == STARTING else delays.WRITE
    deadline = decision.record.deadline if decision.record else None
    pause = delays.wait(delay, count, view.settings.backoff, deadline and deadline - view.now)
    return _failure(write, note, count, view.now + (pause or 0.0))


def after_success(view: View, last: LastWrite) -> WriteFailure | None:
    """The same write to the same state, again and again, means that something takes it back."""
    times, write, usual = last.times, last.write, view.settings.backoff
    if isinstance(write.target, ReplicaSet):
        if (pause := delays.wait(delays.COPIED_RECORD, times, usual)) is not None:
            note = Note(Reason.SETTLING, "Its controller has not seen the end of the move yet")
            return _failure(write, note, 0, view.now + pause) if pause else None
        times -= (delays.COPIED_RECORD.tries or 0) - delays.UNDONE_WRITE.free - 1
    if not (pause := delays.wait(delays.UNDONE_WRITE, times, usual)):
        return None
    note = Note(Reason.WRITE_UNDONE, f"Something takes back reactor's write to {write.target.key}")
    return _failure(write, note, times - delays.UNDONE_WRITE.free, view.now + pause)


def _failure(write: Write, note: Note, count: int, until: float) -> WriteFailure:
    key = _key(write.target, intent_of(write))
    return WriteFailure(
        key=key, note=note, count=count, until=until, expires=until + _REMEMBERED_FOR
    )


def _key(target: Object, intent: str) -> Key:
    return Key(intent, "", target.uid)
