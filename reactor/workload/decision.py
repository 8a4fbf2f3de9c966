"""A decision is a value: at most one write, what to say about it, and what to remember."""

from dataclasses import dataclass, field
from typing import NamedTuple

from reactor.model.notices import Signal
from reactor.model.objects import Pod
from reactor.model.phases import Phase
from reactor.model.reasons import OUTCOMES, Note
from reactor.model.records import MoveRecord
from reactor.model.writes import Write
from reactor.store.facts import Memory, MoveRequest, PendingBackoff, Resident, ReusedName, StartUp
from reactor.workload.arrival import Arrival


class Loss(NamedTuple):
    """A pod that went with no move."""

    resident: Resident
    down: float
    arrival: Arrival


@dataclass(frozen=True, slots=True, kw_only=True)
class Decision:
    status: Note
    phase: Phase = Phase.RESTING
    write: Write | None = None
    relies_on: tuple[Pod, ...] = ()  # to be read afresh, and be unchanged, before the write
    events: tuple[Note, ...] = ()  # to be told once, when the write has been carried out
    findings: tuple[Note, ...] = ()  # true until something changes
    record: MoveRecord | None = None  # of the move that runs, or is about to
    arrival: Arrival = field(default_factory=Arrival)
    residents: tuple[Resident, ...] = ()
    losses: tuple[Loss, ...] = ()  # to be told at once, whatever becomes of the write
    signal: Signal | None = None  # why a move is called for
    timer_ends: float | None = None
    request: MoveRequest | None = None
    start_up: StartUp | None = None
    reused_names: tuple[ReusedName, ...] = ()
    pending_backoff: PendingBackoff | None = None
    memory: Memory | None = None
    memory_after_write: Memory | None = None

    @property
    def ends_a_move(self) -> bool:
        return any(note.reason in OUTCOMES for note in self.events)
