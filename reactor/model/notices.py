"""A notice is a fact about a node, never a command."""

from dataclasses import dataclass, replace
from enum import StrEnum

SPOT_NOTICE_SECONDS = 120.0


class Cause(StrEnum):
    """Why a node is leaving, most pressing first."""

    INTERRUPTION = "interruption"
    DRAIN = "drain"
    CORDON = "cordon"
    MAINTENANCE = "maintenance"
    DRIFT = "drift"
    REBALANCE = "rebalance"
    BLOCKED = "blocked"

    @property
    def paced(self) -> bool:
        """Whether nothing is removing the node yet, so that the move can wait its turn."""
        return self not in (Cause.INTERRUPTION, Cause.DRAIN, Cause.CORDON)


@dataclass(frozen=True, slots=True)
class Subject:
    kind: str  # Node, NodeClaim, Instance, or Pod for the Events in which Karpenter names no node
    name: str
    uid: str = ""
    namespace: str = ""


@dataclass(frozen=True, slots=True)
class Notice:
    """What a message says, before its subject has been looked up in the cluster."""

    cause: Cause
    subject: Subject
    source: str
    time: float | None
    deadline: float | None = None
    starts: float | None = None
    cluster: str = ""


@dataclass(frozen=True, slots=True)
class Signal:
    """One piece of evidence that a node is leaving: a notice about it, or its own state."""

    cause: Cause
    source: str
    time: float
    deadline: float | None = None
    starts: float | None = None
    heard_at: float | None = None  # None when it was read from the node's state
    trace: str = ""

    @property
    def heard(self) -> bool:
        return self.heard_at is not None

    def expires(self, max_age: float) -> float:
        return max(self.time, self.starts or 0.0) + max_age

    def merged(self, other: "Signal") -> "Signal":
        """Two notices of one cause as one. Their order changes none of the facts."""
        newer, older = (other, self) if other.time > self.time else (self, other)
        return replace(
            newer,
            deadline=earliest(self.deadline, other.deadline),
            starts=earliest(self.starts, other.starts),
            trace=newer.trace or older.trace,
        )


def earliest(*times: float | None) -> float | None:
    return min((time for time in times if time is not None), default=None)
