"""Every write that reactor makes, as a value. `kube.writes` turns each into an API call.

A write's `target` is the object as it was read, so that the call can be made to fail if that object
has changed since the decision.
"""

from dataclasses import dataclass

from reactor.model.isolation import IsolationRecord
from reactor.model.limits import Budget
from reactor.model.notices import Cause
from reactor.model.objects import Autoscaler, Key, Node, Object, Pod, Workload
from reactor.model.placeholders import PlaceholderSpec
from reactor.model.placement import SHUNNING, Pairs, Selector, Taint
from reactor.model.records import BoundsRecord, MethodName, MoveRecord, NodeRecord


@dataclass(frozen=True, slots=True)
class Replicas:
    """Set the workload's spec.replicas."""

    count: int


@dataclass(frozen=True, slots=True)
class RestartedAt:
    """Set the pod template's annotation `restartedAt`, or remove it if `text` is None."""

    text: str | None


@dataclass(frozen=True, slots=True)
class Detach:
    """Take a pod out of its ReplicaSet: remove its pod-template-hash, and give it this owner."""

    owner: Key
    owner_uid: str


@dataclass(frozen=True, slots=True)
class Attach:
    """Give a detached pod back to this ReplicaSet, and restore its pod-template-hash."""

    owner: Key
    owner_uid: str
    pod_hash: str


# What a write does to its target, in the same request that stores or removes the move's record.
Change = Replicas | RestartedAt | Detach | Attach | None


@dataclass(frozen=True, slots=True)
class StartMove:
    """Store the record of a new move, and make the change that brings its spare."""

    target: Workload | Pod
    record: MoveRecord
    change: Change


@dataclass(frozen=True, slots=True)
class AmendMove:
    """Replace the record of a running move."""

    target: Workload | Pod
    record: MoveRecord
    change: Change = None


@dataclass(frozen=True, slots=True)
class EndMove:
    """Remove a move's record, which ends the move."""

    target: Workload | Pod
    change: Change = None


@dataclass(frozen=True, slots=True)
class SetBounds:
    """Set an autoscaler's bounds. With a record this raises them; with None it restores them."""

    target: Autoscaler
    minimum: int | None
    maximum: int | None
    record: BoundsRecord | None


@dataclass(frozen=True, slots=True)
class SetCost:
    """Set a pod's deletion cost, by which a ReplicaSet picks the pod to remove."""

    target: Pod
    cost: str | None  # None removes the annotation
    was: str | None  # the original cost to remember, "" if it had none, or None when it is restored


@dataclass(frozen=True, slots=True)
class SetHints:
    """Set annotations on a pod that speak to node autoscalers, such as do-not-disrupt."""

    target: Pod
    values: Pairs  # if this is empty, all of reactor's hints are removed


@dataclass(frozen=True, slots=True)
class DropTrigger:
    """Remove the annotation that asks for a pod's move for this cause."""

    target: Pod
    cause: Cause | None  # with None, only `held_since` is written
    held_since: float | None  # the new value of reactor/held-since; None removes it


@dataclass(frozen=True, slots=True)
class Isolate:
    """Take a pod out of its Services: remove these labels, or with none, mark it not ready."""

    target: Pod
    record: IsolationRecord
    labels: Pairs = ()


@dataclass(frozen=True, slots=True)
class EndIsolation:
    """Give an isolated pod its labels back, and remove the record of its isolation."""

    target: Pod
    marks_ready: bool  # its condition Ready is set to True again too


@dataclass(frozen=True, slots=True)
class Evict:
    """Evict a pod through the Eviction API."""

    target: Pod


@dataclass(frozen=True, slots=True)
class MarkNode:
    """Set a node's record and reactor's taint on it, or remove them."""

    target: Node
    record: NodeRecord | None
    fenced: bool  # it is to have `fence`, which keeps new pods off
    fence: Taint
    shunned: bool = False  # it is to have that taint as PreferNoSchedule, unless it is fenced

    @property
    def taints(self) -> list[Taint]:
        """The taints of reactor's that the node has after this write."""
        if self.fenced:
            return [self.fence]
        return [self.fence._replace(effect=SHUNNING)] if self.shunned else []


@dataclass(frozen=True, slots=True)
class DropRecord:
    """Remove a leftover move record, such as the copy on a Deployment's ReplicaSet."""

    target: Object


@dataclass(frozen=True, slots=True)
class Disown:
    """Remove reactor's entries from metadata.managedFields.

    Somebody's later server-side apply would otherwise fail on the fields that reactor owns.
    """

    target: Object


@dataclass(frozen=True, slots=True)
class CreateBudget:
    """Create the PodDisruptionBudget that the label reactor/pdb asks for."""

    target: Workload
    selector: Selector


@dataclass(frozen=True, slots=True)
class DeleteBudget:
    """Delete a PodDisruptionBudget that reactor has created."""

    target: Budget


@dataclass(frozen=True, slots=True)
class CreatePlaceholder:
    """Create a placeholder for the pod that will replace the target."""

    target: Pod
    spec: PlaceholderSpec


@dataclass(frozen=True, slots=True)
class DeletePlaceholder:
    """Delete a placeholder at once."""

    target: Pod


Write = (
    StartMove
    | AmendMove
    | EndMove
    | SetBounds
    | SetCost
    | SetHints
    | DropTrigger
    | Isolate
    | EndIsolation
    | Evict
    | MarkNode
    | DropRecord
    | Disown
    | CreateBudget
    | DeleteBudget
    | CreatePlaceholder
    | DeletePlaceholder
)

# The results of `intent_of` that other code asks about.
FENCING, UNFENCING, SETTING_COST = "fence", "remove the taint", "lower the cost"
STARTING_BY = {method: f"start by {method}" for method in MethodName}
STARTING = frozenset(STARTING_BY.values())
REMOVING_LABELS, MARKING_UNREADY = "remove labels", "mark as not ready"
CREATING_PLACEHOLDER = CreatePlaceholder.__name__
MARKING = (FENCING, UNFENCING, MarkNode.__name__)  # every intent that a `MarkNode` can have


def intent_of(write: Write) -> str:
    """Return a name for what the write is meant to achieve.

    Failures are counted by target and intent, since writes with one intent tend to fail together.
    Setting a mark and removing it are two intents, so that a failure of one never delays the other.
    """
    match write:
        case MarkNode(fenced=fenced, target=node) if fenced != node.fenced:
            return FENCING if fenced else UNFENCING
        case StartMove(record=record):
            return STARTING_BY[record.method]
        case SetBounds(record=BoundsRecord()):
            return STARTING_BY[MethodName.SCALE]
        case SetCost(was=str()):
            return SETTING_COST
        case Isolate(labels=labels):
            return REMOVING_LABELS if labels else MARKING_UNREADY
        case SetHints(values=()):
            return "remove the hints"
        case AmendMove(change=Replicas()) | EndMove(change=Replicas()):
            return "scale back"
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
