"""Writes that fail or do not last: when to try again, and what the rules see meanwhile."""

from dataclasses import replace

from reactor.model.decision import Decision
from reactor.model.facts import Failure, LastWrite
from reactor.model.objects import Key, Object, ReplicaSet
from reactor.model.reasons import Note, Reason
from reactor.model.view import View
from reactor.model.writes import STARTING, Write, intent_of

MOST_REPEATS = 3
_QUIET_REPEATS = 5
_LONGEST_PAUSE = 30.0
_LONGEST_PAUSE_WITH_DEADLINE = 10.0
_REMEMBERED_FOR = 600.0


def failure_of(view: View, target: Object, intent: str) -> Failure | None:
    """Whether the last such write failed, however long ago."""
    return view.fact(Failure, _key(target, intent))


def is_failing(view: View, write: Write) -> bool:
    return failure_of(view, write.target, intent_of(write)) is not None


def pausing(view: View, target: Object, intent: str) -> Note | None:
    """Why such a write must not be tried again yet."""
    failure = failure_of(view, target, intent)
    return failure.note if failure and not view.passed(failure.until) else None


def unless_pausing(view: View, decision: Decision) -> Decision:
    write = decision.write
    note = write and pausing(view, write.target, intent_of(write))
    if not note:
        return decision
    return replace(decision, status=note, write=None, news=(), memory_after_write=None)


def after_refusal(view: View, decision: Decision, note: Note) -> Failure:
    write = decision.write
    assert write is not None
    earlier = failure_of(view, write.target, intent_of(write))
    count = earlier.count + 1 if earlier else 1
    doubling = 2.0 ** min(count - 1, 8)
    pause = min(doubling, _LONGEST_PAUSE)
    if intent_of(write) == STARTING:  # each try also fences nodes, so it is rarer
        pause = view.settings.backoff / 10 * doubling
        if decision.record and decision.record.deadline:
            pause = min(pause, _LONGEST_PAUSE_WITH_DEADLINE)
    return _failure(write, note, count, view.now + pause)


def after_success(view: View, last: LastWrite) -> Failure | None:
    """The same write to the same state, again and again, means that something takes it back."""
    if last.times < MOST_REPEATS:
        return None
    count, write = last.times - MOST_REPEATS + 1, last.write
    if isinstance(write.target, ReplicaSet):
        # Until the Deployment controller has seen the move end, it copies the record here again.
        if count <= _QUIET_REPEATS:
            note = Note(Reason.SETTLING, "Its controller has not seen the end of the move yet")
            return _failure(write, note, 0, view.now + 2.0 ** (count - 1))
        count -= _QUIET_REPEATS
    note = Note(Reason.WRITE_UNDONE, f"Something takes back reactor's write to {write.target.key}")
    return _failure(write, note, count, view.now + view.settings.backoff * 2.0 ** min(count - 1, 4))


def _failure(write: Write, note: Note, count: int, until: float) -> Failure:
    key = _key(write.target, intent_of(write))
    return Failure(key=key, note=note, count=count, until=until, expires=until + _REMEMBERED_FOR)


def _key(target: Object, intent: str) -> Key:
    return Key(intent, "", target.uid)
