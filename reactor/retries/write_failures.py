"""Writes that fail or do not last: when to try them again, and what the rules see meanwhile.

Failures are counted for each target and each *intent*, such as "fence this node". So a pod that
takes no annotation can still be evicted, and a rule can choose another way when one keeps failing.
"""

from reactor.model import delays
from reactor.model.actions import Action
from reactor.model.objects import Object, ReplicaSet
from reactor.model.reasons import Note, Reason
from reactor.model.writes import STARTING, CreatePlaceholder, Write, intent_of
from reactor.store.facts import LastWrite, WriteFailure, write_failure_key
from reactor.store.view import View

_REMEMBERED_FOR = 600.0  # after the wait, so that the next failure doubles it


def is_write_failing(view: View, write: Write) -> bool:
    """Say whether the last write like this one failed."""
    return view.write_failure_of(write.target, intent_of(write)) is not None


def write_backing_off(view: View, target: Object, intent: str) -> WriteFailure | None:
    """Return the failure if such a write must not be tried again yet."""
    failure = view.write_failure_of(target, intent)
    return failure if failure and not view.has_passed(failure.until) else None


def why_write_must_wait(view: View, write: Write | None) -> Note | None:
    """Return what went wrong with this write, if it must not be tried again yet."""
    failure = write_backing_off(view, write.target, intent_of(write)) if write else None
    return failure.note if failure else None


def skip_if_write_backing_off(view: View, action: Action) -> Action:
    """Return the action, or a wait in its place if its write must not be tried again yet."""
    why = why_write_must_wait(view, action.write)
    return Action(why) if why else action


def after_refusal(view: View, write: Write, note: Note, deadline: float | None) -> WriteFailure:
    """Return the failure to store for a write that did not succeed. `deadline` is its move's."""
    earlier = view.write_failure_of(write.target, intent_of(write))
    count = earlier.count + 1 if earlier else 1
    delay = delays.STARTING_WRITE if intent_of(write) in STARTING else delays.WRITE
    pause = delays.wait(delay, count, view.settings.backoff, deadline and deadline - view.now)
    return _failure(write, note, count, view.now + (pause or 0.0))


def after_success(view: View, last: LastWrite) -> WriteFailure | None:
    """Return a failure if the write succeeded, but has had to be made several times in a row.

    Something is then undoing it, such as a mutating webhook. On a ReplicaSet that is expected for
    a while, since the Deployment controller copies the move's record there until it sees the end.
    It is also expected of a placeholder, which any other pod can preempt.
    """
    times, write, backoff = last.times, last.write, view.settings.backoff
    if isinstance(write, CreatePlaceholder):
        pause = delays.wait(delays.LOST_PLACEHOLDER, times, backoff)
        note = Note(Reason.WAITING_FOR_PLACE, "Its placeholder keeps losing its room")
        return _failure(write, note, 0, view.now + pause) if pause else None
    if isinstance(write.target, ReplicaSet):
        if (pause := delays.wait(delays.COPIED_RECORD, times, backoff)) is not None:
            note = Note(Reason.SETTLING, "Its controller has not seen the end of the move yet")
            return _failure(write, note, 0, view.now + pause) if pause else None
        # Those tries are used up. From here on, count as if the first real failure were now.
        times -= (delays.COPIED_RECORD.tries or 0) - delays.UNDONE_WRITE.free - 1
    if not (pause := delays.wait(delays.UNDONE_WRITE, times, backoff)):
        return None
    note = Note(Reason.WRITE_UNDONE, f"Something takes back reactor's write to {write.target.key}")
    return _failure(write, note, times - delays.UNDONE_WRITE.free, view.now + pause)


def _failure(write: Write, note: Note, count: int, until: float) -> WriteFailure:
    key = write_failure_key(write.target, intent_of(write))
    return WriteFailure(
        key=key, note=note, count=count, until=until, expires=until + _REMEMBERED_FOR
    )
