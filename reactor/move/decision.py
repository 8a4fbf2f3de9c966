"""What the rules have decided about a workload or a node, for the controller to carry out."""

from dataclasses import dataclass
from typing import NamedTuple

from reactor.model.actions import Action
from reactor.model.notices import Signal
from reactor.model.phases import Phase
from reactor.model.reasons import Note
from reactor.model.records import Backoff, MoveRecord
from reactor.model.writes import Write
from reactor.store.facts import MoveRequest
from reactor.workload.arrival import Arrival


class EndedMove(NamedTuple):
    """What the account and the trace of a move need, beside its record."""

    outcome: Note
    at: float
    arrival: Arrival
    timer_ends: float | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Decision:
    """The next action, with what is needed to report it and to remember it."""

    action: Action
    phase: Phase = Phase.RESTING
    findings: tuple[Note, ...] = ()  # what weakens its protection, true until something changes
    signal: Signal | None = None  # why a move is called for, while none runs
    record: MoveRecord | None = None  # of the move that runs, is about to start or has just ended
    request: MoveRequest | None = None  # what that move needs from `fleet`
    backoff: Backoff | None = None  # a new one, to be remembered
    is_down: bool = False  # a disruption has left it with no ready pod
    ending: Note | None = None  # the outcome, if this action ends the move
    ended: EndedMove | None = None  # set once the move is over, and its account is due

    @property
    def status(self) -> Note:
        return self.action.status

    @property
    def write(self) -> Write | None:
        return self.action.write
