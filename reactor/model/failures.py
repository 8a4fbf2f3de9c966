"""Writes that fail or do not last: when to try again, and what the rules see meanwhile."""

from dataclasses import replace

from reactor.model import delays
from reactor.model.decision import Decision
from reactor.model.facts import Failure, LastWrite
from reactor.model.objects import Key, Object, ReplicaSet
from reactor.model.reasons import Note, Reason
from reactor.model.view import View
from reactor.model.writes import STARTING, Write, intent_of

_REMEMBERED_FOR = 600.0


def failure_of(view: View, target: Object, intent: str) -> Failure | None:
    """Whether the last such write failed, however long ago."""
    return view.fact(Failure, _key(target, intent))


def is_failing(view: View, write: Write) -> bool:
    return failure_of(view, write.target, intent_of(write)) is not None


def pausing(view: View, target: Object, intent: str) -> Failure | None:
    """Why such a write must not be tried again yet."""
    failure = failure_of(view, target, intent)
    return failure if failure and not view.passed(failure.until) else None


def unless_pausing(view: View, decision: Decision) -> Decision:
    write = decision.write
    failure = write and pausing(view, write.target, intent_of(write))
    if not failure:
        return decision
    return replace(decision, status=failure.note, write=None, news=(), memory_after_write=None)


def after_refusal(view: View, decision: Decision, note: Note) -> Failure:
    write = decision.write
    assert write is not None
    earlier = failure_of(view, write.target, intent_of(write))
    count = earlier.count + 1 if earlier else 1
    delay = delays.STARTING_WRITE if intent_of(write) == STARTING else delays.WRITE
    deadline = decision.record.deadline if decision.record else None
    pause = delays.wait(delay, count, view.settings.backoff, deadline and deadline - view.now)
    return _failure(write, note, count, view.now + (pause or 0.0))


def after_success(view: View, last: LastWrite) -> Failure | None:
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


def _failure(write: Write, note: Note, count: int, until: float) -> Failure:
    key = _key(write.target, intent_of(write))
    return Failure(key=key, note=note, count=count, until=until, expires=until + _REMEMBERED_FOR)


def _key(target: Object, intent: str) -> Key:
    return Key(intent, "", target.uid)
