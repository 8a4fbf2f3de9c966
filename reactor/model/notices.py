"""A notice is a fact about a node, never a command."""

from collections.abc import Iterable
from enum import IntEnum, StrEnum
from typing import NamedTuple

import msgspec

from reactor.model.record_base import Record, Time

SPOT_NOTICE_SECONDS = 120.0
DRILL = "reactor notify, a drill"
AWS_HEALTH = "AWS Health Event"
WITHDRAWABLE = (DRILL, AWS_HEALTH)  # the sources that can take a notice back
SHUTTING_DOWN = "Ready=False: node is shutting down"  # stands among the conditions that are True
MOST_WINDOWS = 8  # of maintenance, for one node; the nearest are kept


class Cause(StrEnum):
    """Why a pod has to leave its node, most pressing first. `reactor.causes` has their rules."""

    INTERRUPTION = "interruption"
    DRAIN = "drain"
    CORDON = "cordon"
    EVICTION = "eviction"
    REQUEST = "request"
    MAINTENANCE = "maintenance"
    DRIFT = "drift"
    REBALANCE = "rebalance"
    WAVE = "wave"
    BLOCKED = "blocked"

    @property
    def rank(self) -> int:
        """Its position in the list above, so that a lower rank is more pressing."""
        return _RANKS[self]


_RANKS = {cause: position for position, cause in enumerate(Cause)}


class Urgency(IntEnum):
    """How urgent a move is. The wait after a failed move never delays a more urgent one."""

    PACED = 0  # nothing is removing the pod yet
    PRESSING = 1  # something is about to remove it
    EVICTING = 2  # a real drain: an eviction was refused on a leaving node
    DEADLINE = 3  # the node goes at a known time


class Subject(NamedTuple):
    kind: str  # Node, NodeClaim, Instance, or Pod for the Events in which Karpenter names no node
    name: str
    uid: str = ""
    namespace: str = ""


class Notice(NamedTuple):
    """What a message says, before its subject has been looked up in the cluster."""

    cause: Cause
    subject: Subject
    source: str
    time: float | None
    deadline: float | None = None
    starts: float | None = None
    cluster: str = ""
    event: str = ""  # the same in every update about one maintenance
    warned: float | None = None  # set where the deadline is only this plus the usual notice
    withdraws: bool = False  # it takes back what its source has said about the subject


class Signal(Record, frozen=True):
    """One piece of evidence that a node is leaving: a notice about it, or its own state."""

    cause: Cause
    source: str
    time: Time
    deadline: Time | None = None
    starts: Time | None = None  # of maintenance
    # None if it was read from the node's state.
    received_at: Time | None = msgspec.field(default=None, name="heard_at")
    trace: str = ""
    event: str = ""
    evicting: bool = False  # only ever set for one pod, and so never stored

    @property
    def is_notice(self) -> bool:
        return self.received_at is not None

    def expires(self, max_age: float) -> float:
        return max(self.time, self.starts or 0.0) + max_age

    def takes_back(self, notice: "Signal") -> bool:
        """Whether this withdrawal is of that notice. Their times are whole seconds."""
        is_later = (self.time, self.received_at or 0.0) > (notice.time, notice.received_at or 0.0)
        return is_later and (notice.source, notice.event) == (self.source, self.event)

    def merged(self, other: "Signal") -> "Signal":
        """Two notices of one event as one. Their order changes none of the facts."""
        # Times have whole seconds. Of two that tie, the earlier start is the safer to believe.
        newer, older = sorted((self, other), key=lambda one: (-one.time, one.starts or 0.0))
        return newer.with_fields(
            deadline=earliest(self.deadline, other.deadline),
            trace=newer.trace or older.trace,
        )


def merge(notices: Iterable[Signal]) -> tuple[Signal, ...]:
    """One notice for each cause, and for each window of maintenance."""
    events: dict[tuple[float | str, Cause, bool], Signal] = {}
    for notice in notices:
        # A drill stays apart, so that cancelling it can never cancel a real notice.
        event = notice.event or notice.starts or 0.0, notice.cause, notice.source == DRILL
        events[event] = events[event].merged(notice) if event in events else notice
    merged = sorted(events.values(), key=lambda one: (one.starts or 0.0, one.cause, one.source))
    windows = [notice for notice in merged if notice.starts]
    return (*(notice for notice in merged if not notice.starts), *windows[:MOST_WINDOWS])


def earliest(*times: float | None) -> float | None:
    return min((time for time in times if time is not None), default=None)
