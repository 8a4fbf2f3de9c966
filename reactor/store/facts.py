"""What reactor knows beside the cluster's objects.

A fact lives in the store like an object does, so a change to it wakes the rules that have read it.
Its key is that of the thing that it is about. Each kind of fact is written by one part of reactor.
What has to be remembered about a workload from one leader to the next is in `workload_state`.
"""

from typing import NamedTuple

from reactor.model.account import Account
from reactor.model.node_groups import NodeSupply
from reactor.model.notices import Cause, Signal
from reactor.model.objects import Key, Node, Object, Pod, Workload
from reactor.model.phases import Phase
from reactor.model.placeholders import PlaceholderWish
from reactor.model.placement import Placement, Taint
from reactor.model.reasons import Note, Reason
from reactor.model.record_base import Record, Time
from reactor.model.records import MoveRecord
from reactor.model.writes import Write

CLUSTER = Key("Cluster", "", "")


def kind_key(kind: str) -> Key:
    """Return the key for facts about a kind of API object."""
    return Key("Kind", "", kind)


def market_key(market: str) -> Key:
    """Return the key for facts about a spot market, which is an instance type in a zone."""
    return Key("Market", "", market)


def placeholder_task(namespace: str, name: str) -> Key:
    """Return the key for facts about the placeholder of this name, and of its task."""
    return Key("Placeholder", namespace, name)


def write_failure_key(target: Object, intent: str) -> Key:
    """Return the key of the `WriteFailure` of writes to this object with this intent."""
    return Key(intent, "", target.uid)


class Fact(Record, frozen=True, kw_only=True):
    """Something that is known about the thing with this key."""

    key: Key


class ExpiringFact(Fact, frozen=True, kw_only=True):
    """A fact that nothing else removes. `Store.forget_expired` does, some time after `expires`."""

    expires: Time


# Written by the watches, the webhook and the commands


class UnwatchedKind(Fact, frozen=True, kw_only=True):
    """This kind is installed in the cluster, but reactor cannot list it now."""


class WebhookUnreachable(Fact, frozen=True, kw_only=True):
    """For this namespace's pods, the API server does not reach reactor's webhook."""


class MayNotMarkUnready(Fact, frozen=True, kw_only=True):
    """The service's account may not patch pods/status, and so cannot isolate a pod."""


class MayNotCreatePlaceholders(Fact, frozen=True, kw_only=True):
    """The service's account may not create and delete pods in the namespace of its Lease."""


class MayNotTaintNodes(Fact, frozen=True, kw_only=True):
    """A dry run has shown that the cluster denies reactor's taint."""

    why: str  # the API server's words


class KafkaProblem(Fact, frozen=True, kw_only=True):
    """The leader cannot read its topics."""

    why: str


class Pause(Fact, frozen=True, kw_only=True):
    """Somebody has paused reactor for the whole cluster."""

    since: float
    until: float  # infinite, if only `reactor resume` ends it
    is_optional: bool = False  # it stops only the optional moves
    reason: str = ""


class RefusedEviction(Fact, frozen=True, kw_only=True):
    """The webhook has refused this pod's eviction, and has yet to write that on the pod."""

    pod_uid: str
    at: float


class AllowedEviction(Fact, frozen=True, kw_only=True):
    """A replica of the webhook has just let this pod be evicted, so it cannot be counted on."""

    pod_uid: str
    until: float


# Written by the store itself, as objects change


class Disruption(ExpiringFact, frozen=True, kw_only=True):
    """Kubernetes has given a pod the condition DisruptionTarget. The key has the pod's uid.

    The pod may be gone before any rule looks at it, so what was known of it then is kept here.
    """

    pod: Pod
    workload: Workload
    was_ready: bool  # until this happened


class RecreatedNode(ExpiringFact, frozen=True, kw_only=True):
    """This node has the name of another one that was deleted before it."""

    node_uid: str


# Written by a standby


class WitnessedGap(ExpiringFact, frozen=True, kw_only=True):
    """A standby has seen this workload with no ready pod during a move."""

    record: MoveRecord  # as it was stored then, which shows whether a leader has counted the gap
    seconds: float = 0.0  # of the gaps that have ended
    since: float | None = None  # of the one that goes on


# About nodes that are leaving


class NodeNotices(ExpiringFact, frozen=True, kw_only=True):
    """The notices that have come about a node, or that the previous leader has passed on."""

    node_uid: str
    notices: tuple[Signal, ...]
    withdrawals: tuple[Signal, ...] = ()  # the messages that take a notice back
    draining: bool = False  # the previous leader saw the node cordoned or being drained


class NodeSignals(Fact, frozen=True, kw_only=True):
    """All the signals about one node, from its own state and from notices."""

    node: Node
    signals: tuple[Signal, ...]
    due: tuple[Signal, ...]  # the same, without maintenance that is still far off
    is_leaving: bool  # one of those means that its pods have to leave
    draining: bool  # its own state shows a cordon or a drain
    uncordoned_at: float | None  # when that last ended
    # Its NoExecute taints, each with the time at which it came. They mean nothing to a pod that
    # tolerates them for good, so they become signals only for one workload; see `tolerations`.
    evicting_taints: tuple[tuple[Taint, float], ...] = ()

    @property
    def is_shown_by_node_state(self) -> bool:
        """Whether the node's own state has a signal, so that reactor need not trust a notice."""
        return any(not signal.is_notice for signal in self.due)


class MarketInterruptions(ExpiringFact, frozen=True, kw_only=True):
    """When this market's nodes were interrupted lately."""

    times: dict[str, float]  # by the node's uid


class Wave(ExpiringFact, frozen=True, kw_only=True):
    """This market has lost nodes, and more of its nodes are likely to go."""

    node: str  # whose loss started it
    since: Time


# Between each workload's move and the plan for all of them


class Demand(NamedTuple):
    """The room that a move has yet to get."""

    new_pods: tuple[Pod, ...] = ()  # as they will be, and in the order of their creation
    replica_nodes: tuple[str, ...] = ()  # of its pods that run meanwhile, for the spread rules
    placed_spares: tuple[Pod, ...] = ()  # whose room it would free if it were called off
    supply: NodeSupply = NodeSupply.UNKNOWN
    # A cordon may be a drain that reactor cannot see, since no webhook is asked.
    may_be_drained_unseen: bool = False
    placeholder: PlaceholderWish | None = None  # a queued move gets it only if no node has room
    # With no spare: the node that is ready for its next pod, and whether the move has claimed it.
    place: str = ""
    has_claimed_place: bool = False


class MoveRequest(Fact, frozen=True, kw_only=True):
    """What one workload's move needs from `fleet`: a turn, room, and taints on leaving nodes."""

    phase: Phase
    node: str  # that the old pod is leaving
    node_is_leaving: bool  # False if only the pod has to go
    cause: Cause
    can_wait: bool  # by its cause
    is_required: bool = True  # see `causes.is_required`
    is_only_a_drill: bool = False  # nothing but a drill makes it required
    deadline: float | None
    makes_spare: bool
    demand: Demand = Demand()
    enabled_causes: frozenset[Cause]  # its spare has to avoid nodes that leave for one of these
    placement: Placement
    template_pod: Pod | None  # its next pod will need the same room as this one
    needs_node_for_pod: bool  # one of its pods has no node yet, or is about to be created
    stranded_on: tuple[str, ...]  # the leaving nodes on which a spare has landed
    waiting_since: float | None  # set while it waits for permission to create a pod

    # For an early move
    is_early: bool
    market: str  # that its spare has to stay out of

    @property
    def is_paced(self) -> bool:
        """Whether it needs one of the turns that --max-paced-surges allows."""
        return self.can_wait and not self.is_early


class Permission(Fact, frozen=True, kw_only=True):
    """Permission to create a pod for a move. It is granted if `refusal` is None."""

    request: MoveRequest  # the one that this answers
    refusal: Note | None = None
    warning: Note | None = None  # to be reported when the move starts
    has_turn: bool = False
    own_node_is_closed: bool = True  # the old pod's node takes no new pods
    shunning_since: float | None = None  # when nodes were first shunned for this move


class GiveWay(Fact, frozen=True, kw_only=True):
    """This workload's move is optional, and has to end because a required one needs its room."""

    to: Key  # the workload of that move


class WantedPlaceholder(Fact, frozen=True, kw_only=True):
    """This placeholder should exist now. Any other is deleted."""

    workload: Key
    wish: PlaceholderWish
    is_optional: bool


class NodeVerdict(NamedTuple):
    """Whether moving a node's workloads would let Karpenter take it."""

    obstacle: Note | None = None  # why not
    together: tuple[Key, ...] = ()  # the workloads that all have to move for that


class Assessment(Fact, frozen=True, kw_only=True):
    """The verdict on this node, for each cause for which a move off it is queued."""

    verdicts: dict[Cause, NodeVerdict]


class Fence(Fact, frozen=True, kw_only=True):
    """This node should have reactor's NoSchedule taint now, so that no spare lands on it."""


class Shun(Fact, frozen=True, kw_only=True):
    """This node should have reactor's PreferNoSchedule taint now, as it is likely to go next."""


class FenceChange(Fact, frozen=True, kw_only=True):
    """A write that adds or removes this node's fence may land at any moment."""

    fenced: bool  # after that write


# Written by the controller, as it carries decisions out


class LastWrite(ExpiringFact, frozen=True, kw_only=True):
    """The latest write for a workload or a node, and how often in a row it has been made."""

    write: Write
    times: int


class WriteFailure(ExpiringFact, frozen=True, kw_only=True):
    """A write fails, or something undoes it. The key has its intent and its target's uid."""

    note: Note
    count: int
    until: float  # when to try again


class UnsentAccount(Fact, frozen=True, kw_only=True):
    """An account whose Event has yet to be created. The key is that of the Event."""

    workload_uid: str
    reason: Reason
    account: Account
