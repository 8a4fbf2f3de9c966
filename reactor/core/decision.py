"""A decision is a value: at most one write, and what to say about it."""

from dataclasses import dataclass

from reactor.model.notices import Signal
from reactor.model.objects import (
    Autoscaler,
    Budget,
    Key,
    Node,
    Object,
    Pod,
    Selector,
    Toleration,
    Workload,
)
from reactor.model.reasons import Note
from reactor.model.records import Backoff, Bounds, NodeRecord, Surge


@dataclass(frozen=True, slots=True)
class StartSurge:
    target: Workload
    surge: Surge


@dataclass(frozen=True, slots=True)
class AmendSurge:
    target: Workload
    surge: Surge


@dataclass(frozen=True, slots=True)
class EndSurge:
    target: Workload
    replicas: int | None = None  # None leaves the count as it is
    undo_restart: Surge | None = None


@dataclass(frozen=True, slots=True)
class SetBounds:
    target: Autoscaler
    minimum: int | None
    maximum: int | None
    record: Bounds | None


@dataclass(frozen=True, slots=True)
class SetCost:
    target: Pod
    cost: str | None
    was: str | None


@dataclass(frozen=True, slots=True)
class Evict:
    target: Pod


@dataclass(frozen=True, slots=True)
class BackOff:
    target: Node
    backoff: Backoff


@dataclass(frozen=True, slots=True)
class MarkNode:
    target: Node
    record: NodeRecord | None
    fenced: bool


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


Action = (
    StartSurge
    | AmendSurge
    | EndSurge
    | SetBounds
    | SetCost
    | Evict
    | BackOff
    | MarkNode
    | DropRecord
    | Disown
    | CreateBudget
    | DeleteBudget
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Decision:
    status: Note
    action: Action | None = None
    wake_at: float | None = None
    news: tuple[Note, ...] = ()  # to be told once, when the action has been carried out
    findings: tuple[Note, ...] = ()  # true until something changes
    surge: Surge | None = None
    signal: Signal | None = None  # why a surge is about to start
    together: tuple[Key, ...] = ()  # the workloads that must start with this one
    relies_on: tuple[Pod, ...] = ()  # to be read afresh, and be ready, before the action
    fences: frozenset[str] = frozenset()
    placing: bool = False  # a pod is about to be scheduled, and must avoid other leaving nodes
    tolerations: tuple[Toleration, ...] = ()  # that pod's

    @property
    def makes_a_pod(self) -> bool:
        """Whether the action must wait until the fences stand."""
        raises_bounds = isinstance(self.action, SetBounds) and self.action.record is not None
        return raises_bounds or isinstance(self.action, StartSurge | Evict)
