"""The evidence that a node is leaving.

A `Notice` is what a message from Kafka or a Kubernetes Event says. It is a fact about a node, never
a command. Once it has been matched to a node of this cluster it becomes a `Signal`, as does
anything in the node's own state that shows the same, such as a cordon.
"""

from collections.abc import Iterable
from enum import IntEnum, StrEnum
from typing import NamedTuple

import msgspec

from reactor.model.record_base import Record, Time

SPOT_NOTICE_SECONDS = 120.0  # how long AWS warns of a spot interruption
# Two values of `source`. A drill is a notice that somebody has sent as an exercise.
DRILL = "reactor notify, a drill"
AWS_HEALTH = "AWS Health Event"
WITHDRAWABLE = (DRILL, AWS_HEALTH)  # the sources that can take a notice back
# A made-up entry in `Node.conditions`, which otherwise has only the conditions that are True.
SHUTTING_DOWN = "Ready=False: node is shutting down"
MOST_WINDOWS = 8  # how many maintenance windows are kept for one node, the nearest first


class Cause(StrEnum):
    """Why a pod has to leave its node, most pressing first. `reactor.causes` has their rules."""

    INTERRUPTION = "interruption"
    NODE_LOST = "node-lost"
    DRAIN = "drain"
    CORDON = "cordon"
    EVICTION = "eviction"
    REQUEST = "request"
    MAINTENANCE = "maintenance"
    DRIFT = "drift"
    REBALANCE = "rebalance"
    WAVE = "wave"
    RETURN = "return"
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
    DEADLINE = 3  # the node goes at a known time, or has gone


class Subject(NamedTuple):
    """What a notice is about, as its message names it."""

    kind: str  # Node, NodeClaim, Instance, or Pod for the Events in which Karpenter names no node
    name: str
    uid: str = ""
    namespace: str = ""


class Notice(NamedTuple):
    """What a message says, before its subject has been looked up in the cluster."""

    cause: Cause
    subject: Subject
    source: str  # what kind of message it was, such as the reason of an Event
    time: float | None  # when it was issued, if the message says
    deadline: float | None = None  # when the node will be gone
    starts: float | None = None  # when maintenance begins
    cluster: str = ""  # the name of the cluster, if the message gives one
    event: str = ""  # an id that is the same in every update about one maintenance
    # When the cloud gave its warning. It is set only if the message states no deadline, so that
    # `deadline` is just this plus the usual length of a notice.
    warned: float | None = None
    withdraws: bool = False  # it takes back what its source has said about the subject


class Signal(Record, frozen=True):
    """One piece of evidence that a node is leaving: a notice about it, or its own state."""

    cause: Cause
    source: str  # what showed it, such as the reason of an Event or "taint <key>"
    time: Time  # when the notice was issued, or when reactor first saw the state
    deadline: Time | None = None  # when the node will be gone
    starts: Time | None = None  # when maintenance begins
    # When the notice reached reactor. It is None if the signal was read from the node's state.
    received_at: Time | None = msgspec.field(default=None, name="heard_at")
    trace: str = ""  # the W3C traceparent of the message
    event: str = ""  # see `Notice.event`
    # An eviction has been refused. This is only ever set for one pod, and so is never stored.
    evicting: bool = False

    @property
    def is_notice(self) -> bool:
        """Whether it came in a message, and not from the node's own state."""
        return self.received_at is not None

    def expires(self, max_age: float) -> float:
        """Return when the notice stops counting: `max_age` after its time, or after its start."""
        return max(self.time, self.starts or 0.0) + max_age

    def takes_back(self, notice: "Signal") -> bool:
        """Say whether this signal, which is a withdrawal, cancels that notice.

        It cancels an earlier notice with the same source and event. Their own times are whole
        seconds, so within one second the order of arrival decides.
        """
        is_later = (self.time, self.received_at or 0.0) > (notice.time, notice.received_at or 0.0)
        return is_later and (notice.source, notice.event) == (self.source, self.event)

    def merged(self, other: "Signal") -> "Signal":
        """Combine two notices of one event into the newer one, with the earlier deadline.

        The order in which they came changes none of the facts.
        """
        # Times have whole seconds. Of two that tie, the earlier start is the safer to believe.
        newer, older = sorted((self, other), key=lambda one: (-one.time, one.starts or 0.0))
        return newer.with_fields(
            deadline=earliest(self.deadline, other.deadline),
            trace=newer.trace or older.trace,
        )


def merge(notices: Iterable[Signal]) -> tuple[Signal, ...]:
    """Combine the notices into one for each cause, and one for each window of maintenance."""
    events: dict[tuple[float | str, Cause, bool], Signal] = {}
    for notice in notices:
        # A drill stays apart, so that cancelling it can never cancel a real notice.
        event = notice.event or notice.starts or 0.0, notice.cause, notice.source == DRILL
        events[event] = events[event].merged(notice) if event in events else notice
    merged = sorted(events.values(), key=lambda one: (one.starts or 0.0, one.cause, one.source))
    windows = [notice for notice in merged if notice.starts]
    return (*(notice for notice in merged if not notice.starts), *windows[:MOST_WINDOWS])


def earliest(*times: float | None) -> float | None:
    """Return the earliest of the times that are not None, if there is any."""
    return min((time for time in times if time is not None), default=None)
