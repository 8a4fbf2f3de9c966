"""Every write that reactor makes, as a value. Each names its target as it was read."""

from dataclasses import dataclass

from reactor.model.notices import Cause
from reactor.model.objects import Autoscaler, Budget, Key, Node, Object, Pod, Workload
from reactor.model.placement import SHUNNING, Pairs, Selector, Taint
from reactor.model.records import BoundsRecord, MoveRecord, NodeRecord


@dataclass(frozen=True, slots=True)
class Replicas:
    count: int


@dataclass(frozen=True, slots=True)
class RestartedAt:
    text: str | None


@dataclass(frozen=True, slots=True)
class Detach:
    owner: Key
    owner_uid: str


@dataclass(frozen=True, slots=True)
class Attach:
    owner: Key
    owner_uid: str
    pod_hash: str


Change = Replicas | RestartedAt | Detach | Attach | None


@dataclass(frozen=True, slots=True)
class StartMove:
    target: Workload | Pod
    record: MoveRecord
    change: Change


@dataclass(frozen=True, slots=True)
class AmendMove:
    target: Workload | Pod
    record: MoveRecord
    change: Change = None


@dataclass(frozen=True, slots=True)
class EndMove:
    target: Workload | Pod
    change: Change = None


@dataclass(frozen=True, slots=True)
class SetBounds:
    target: Autoscaler
    minimum: int | None
    maximum: int | None
    record: BoundsRecord | None


@dataclass(frozen=True, slots=True)
class SetCost:
    target: Pod
    cost: str | None
    was: str | None


@dataclass(frozen=True, slots=True)
class SetHints:
    target: Pod
    values: Pairs  # with none, all of reactor's are removed


@dataclass(frozen=True, slots=True)
class DropTrigger:
    target: Pod
    cause: Cause | None
    held_since: float | None  # what that annotation is to say afterwards


@dataclass(frozen=True, slots=True)
class Evict:
    target: Pod


@dataclass(frozen=True, slots=True)
class MarkNode:
    target: Node
    record: NodeRecord | None
    fenced: bool
    fence: Taint
    shunned: bool = False

    @property
    def taints(self) -> list[Taint]:
        if self.fenced:
            return [self.fence]
        return [self.fence._replace(effect=SHUNNING)] if self.shunned else []


@dataclass(frozen=True, slots=True)
class DropRecord:
    target: Object


@dataclass(frozen=True, slots=True)
class Disown:
    """Give up field ownership, on which a later server-side apply would fail."""

    target: Object


@dataclass(frozen=True, slots=True)
class CreateBudget:
    target: Workload
    selector: Selector


@dataclass(frozen=True, slots=True)
class DeleteBudget:
    target: Budget


Write = (
    StartMove
    | AmendMove
    | EndMove
    | SetBounds
    | SetCost
    | SetHints
    | DropTrigger
    | Evict
    | MarkNode
    | DropRecord
    | Disown
    | CreateBudget
    | DeleteBudget
)

FENCING, UNFENCING, STARTING, SETTING_COST = "fence", "lift the fence", "start", "lower the cost"
MARKING = (FENCING, UNFENCING, MarkNode.__name__)


def intent_of(write: Write) -> str:
    """Writes with one intent fail together. Setting a mark and removing it are two intents."""
    match write:
        case MarkNode(fenced=fenced, target=node) if fenced != node.fenced:
            return FENCING if fenced else UNFENCING
        case StartMove() | SetBounds(record=BoundsRecord()):
            return STARTING
        case SetCost(was=str()):
            return SETTING_COST
        case SetHints(values=()):
            return "remove the hints"
        case AmendMove(change=Replicas()) | EndMove(change=Replicas()):
            return "lower the count"
    return type(write).__name__


def removes_a_record(write: Write) -> bool:
    """Say whether the write deletes a record that the next leader may still need to know of."""
    match write:
        case EndMove():
            return True
        case Evict(target=pod):
            return pod.record is not None
        case MarkNode(target=node):
            return bool(node.own_record.backoffs)
    return False
