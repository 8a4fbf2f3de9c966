"""What reactor knows beside the cluster's objects.

Each kind of fact has one author, which is named first in its description, and a fact's key is that
of the object that it is about. What the webhook needs of the leader's facts is posted on the Lease.
"""

from dataclasses import dataclass
from typing import NamedTuple

from reactor.model.notices import Cause, Signal, Urgency
from reactor.model.objects import Key, Node, Pod
from reactor.model.phases import Phase
from reactor.model.placement import Placement
from reactor.model.reasons import Note
from reactor.model.records import Backoff, MoveRecord
from reactor.model.writes import Write


@dataclass(frozen=True, slots=True, kw_only=True)
class Fact:
    key: Key


@dataclass(frozen=True, slots=True, kw_only=True)
class ExpiringFact(Fact):
    """Its author never looks at it again, so the resync clears it away."""

    expires: float


@dataclass(frozen=True, slots=True, kw_only=True)
class UnwatchedKind(Fact):
    """The caches: this kind is installed, but cannot be listed now."""


@dataclass(frozen=True, slots=True, kw_only=True)
class WebhookUnreachable(Fact):
    """The prober: for this namespace's pods, the API server does not reach the webhook."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Pause(Fact):
    """The Lease: somebody has paused reactor for the whole cluster."""

    since: float
    until: float  # infinite, if only `reactor resume` ends it


CLUSTER = Key("Cluster", "", "")


def kind_key(kind: str) -> Key:
    return Key("Kind", "", kind)


@dataclass(frozen=True, slots=True, kw_only=True)
class NodeNotices(ExpiringFact):
    """The intake: the notices that have come about a node."""

    node_uid: str
    notices: tuple[Signal, ...]
    withdrawals: tuple[Signal, ...] = ()
    backoffs: tuple[Backoff, ...] = ()  # from the Lease: those that the leader has yet to store


@dataclass(frozen=True, slots=True, kw_only=True)
class NodeSignals(Fact):
    """`leaving`: all the evidence about one node."""

    node: Node
    signals: tuple[Signal, ...]
    due: tuple[Signal, ...]  # those less the maintenance that is still far off
    is_leaving: bool  # one of those means that its pods have to leave
    draining: bool  # its own state shows a cordon or a drain
    uncordoned_at: float | None  # when that last ended

    @property
    def is_shown_by_node_state(self) -> bool:
        """Whether the node's own state says so, and not only a notice."""
        return any(not signal.is_notice for signal in self.due)


def market_key(market: str) -> Key:
    return Key("Market", "", market)


@dataclass(frozen=True, slots=True, kw_only=True)
class MarketInterruptions(ExpiringFact):
    """`leaving`: a market's latest interruptions."""

    times: dict[str, float]  # by the node's uid


@dataclass(frozen=True, slots=True, kw_only=True)
class Wave(ExpiringFact):
    """`leaving`: more nodes of this market are likely to go. It outlives a term."""

    node: str  # whose loss started it
    since: float


@dataclass(frozen=True, slots=True, kw_only=True)
class EarlyMove(ExpiringFact):
    """`move`: this workload has made its early move of the hour. It outlives a term."""


@dataclass(frozen=True, slots=True, kw_only=True)
class MoveRequest(Fact):
    """`move`: what one workload's move needs of the fleet."""

    phase: Phase
    node: str
    cause: Cause
    can_wait: bool  # by its cause
    deadline: float | None
    enabled_causes: frozenset[Cause]
    placement: Placement
    template_pod: Pod | None = None  # its next pod will need what this one needs
    is_early: bool = False
    market: str = ""  # that its spare has to leave
    needs_a_node: bool = False  # it has yet to start, and there is no room outside that market
    started: float | None = None  # of a running move that has to leave one
    node_is_leaving: bool = True
    needs_node_for_pod: bool = True  # one of its pods has no node yet, or is about to be made
    stranded_on: tuple[str, ...] = ()  # leaving nodes that a spare has landed on
    waiting_since: float | None = None  # set while it waits for leave to make a pod

    @property
    def is_paced(self) -> bool:
        return self.can_wait and not self.is_early


class Attempt(NamedTuple):
    """A new pod that reactor asked for, in order to get off a node."""

    pod_uid: str
    node_uid: str
    urgency: Urgency
    at: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Memory(Fact):
    """`move`: what it has to know after the record has gone."""

    workload_uid: str
    running: MoveRecord | None = None  # the record as last seen, in case someone wipes it
    attempts: tuple[Attempt, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class PendingBackoff(Fact):
    """`move`: a back-off that is not stored on its node yet."""

    node: str
    node_uid: str
    backoff: Backoff


@dataclass(frozen=True, slots=True, kw_only=True)
class StartUp(Fact):
    """`move`: the workload's last clean start, as it was first seen. It outlives a term."""

    workload_uid: str
    pod_created: float
    seconds: float
    derivable_from_pod: bool = True  # its pod still shows the same, so nobody has to be told


@dataclass(frozen=True, slots=True, kw_only=True)
class Revert(Fact):
    """`move`: something has put this workload's count back during a move. It outlives a term."""

    workload_uid: str
    by: str  # in the words of that move's outcome


@dataclass(frozen=True, slots=True, kw_only=True)
class ReusedName(Fact):
    """`move`: this pod is being moved off a leaving node, and its successor gets the same name."""

    pod_uid: str
    node: str
    node_uid: str


@dataclass(frozen=True, slots=True, kw_only=True)
class RefusedEviction(Fact):
    """The webhook: a refusal that it has not managed to note on the pod."""

    pod_uid: str
    at: float


@dataclass(frozen=True, slots=True, kw_only=True)
class AllowedEviction(Fact):
    """The webhook: one of its processes has just let this pod go, so it cannot be counted on."""

    pod_uid: str
    until: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Outliving(Fact):
    """`move`: the record on a detached pod that stops before the move ends. It outlives a term."""

    record: MoveRecord


class Resident(NamedTuple):
    """A pod as it was when it last served, and what has become of it."""

    pod: Pod
    capacity_type: str
    status: Note  # of its workload, which says why no move was made
    is_moving: bool = False  # a move runs, whose own account has the time down
    stopped_at: float | None = None
    gone_at: float | None = None
    cause: str = ""  # empty while nothing shows that it was disrupted


@dataclass(frozen=True, slots=True, kw_only=True)
class Residents(Fact):
    """`move`: the pods of a workload, so that none can go untold."""

    pods: tuple[Resident, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Disruption(ExpiringFact):
    """The engine: Kubernetes has marked this pod, which may be gone before a rule sees that."""

    pod_uid: str
    reason: str


class NodeVerdict(NamedTuple):
    obstacle: Note | None = None
    together: tuple[Key, ...] = ()  # the workloads whose budgets hold the node


@dataclass(frozen=True, slots=True, kw_only=True)
class Assessment(Fact):
    """`fleet`: whether moves would free a node that nothing is removing yet."""

    verdicts: dict[Cause, NodeVerdict]


@dataclass(frozen=True, slots=True, kw_only=True)
class Permission(Fact):
    """`fleet`: the answer to a request that asks for leave. With no `refusal`, it has it."""

    request: MoveRequest
    refusal: Note | None = None
    has_turn: bool = False
    own_node_is_closed: bool = True
    warning: Note | None = None
    shunning_since: float | None = None  # when nodes were first shunned for it


@dataclass(frozen=True, slots=True, kw_only=True)
class Fence(Fact):
    """`fleet`: this node is to be fenced now."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Shun(Fact):
    """`fleet`: the scheduler is to prefer other nodes to this one now."""


@dataclass(frozen=True, slots=True, kw_only=True)
class FenceChange(Fact):
    """`fleet`: a write that fences this node, or lifts its fence, may land at any moment."""

    fenced: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class LastWrite(ExpiringFact):
    """The reconciler: the latest write for a workload or a node, and how often in a row."""

    write: Write
    times: int


@dataclass(frozen=True, slots=True, kw_only=True)
class WriteFailure(ExpiringFact):
    """The reconciler: a write does not succeed, or does not last. Its key names intent and uid."""

    note: Note
    count: int
    until: float  # when to try again
