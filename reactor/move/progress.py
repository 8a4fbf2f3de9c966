"""The answers that `classify` can give: where a workload stands, and why."""

from dataclasses import dataclass

from reactor.methods.method import Method
from reactor.model.notices import Signal
from reactor.model.objects import Pod
from reactor.model.phases import Phase
from reactor.model.reasons import Note
from reactor.model.records import Backoff, BoundsRecord, MoveRecord
from reactor.workload.running_move import RunningMove


@dataclass(frozen=True, slots=True)
class Resting:
    """No move runs, and none is to start."""

    status: Note  # why not
    signal: Signal | None = None  # set if a pod should leave, but cannot be moved
    findings: tuple[Note, ...] = ()
    backoff: Backoff | None = None  # a new one, if that is why
    is_settling: bool = False  # its controller is still at work, and reactor touches nothing


@dataclass(frozen=True, slots=True)
class Queued:
    """This pod is to be moved, as soon as `fleet` permits it."""

    pod: Pod
    signal: Signal
    other_old_pods: tuple[Pod, ...] = ()  # further replicas that leave in the same move
    # Set if reactor raised an autoscaler's bounds and the autoscaler has added the spare already.
    # The move has then begun, and only its record is missing.
    raised_bounds: BoundsRecord | None = None


@dataclass(frozen=True, slots=True)
class Running:
    """A move runs, and is in this phase."""

    phase: Phase
    move: RunningMove
    method: Method
    why: Note | None = None  # in Undoing, the move's outcome; in Stuck, what it is stuck on
    is_overruled: bool = False  # it is undone because another writer has changed what reactor set
    can_write: bool = True  # False if it is stuck since reactor cannot read or write what it must


@dataclass(frozen=True, slots=True)
class Ended:
    """A move's record has gone, and the move has yet to be reported."""

    record: MoveRecord
    outcome: Note
    was_wiped: bool  # somebody else removed the record, as `kubectl replace` does


@dataclass(frozen=True, slots=True)
class Unreadable:
    """A move runs, but its record is damaged, so reactor does not know what to go back to."""

    why: str


Progress = Resting | Queued | Running | Ended | Unreadable
