"""Everything that a decision about one workload may depend on."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from reactor.model.notices import Cause, Signal
from reactor.model.objects import (
    Autoscaler,
    Budget,
    Claim,
    Key,
    Node,
    Pod,
    Quota,
    ReplicaSet,
    Selector,
    Workload,
)
from reactor.model.policy import Policy
from reactor.model.reasons import Note
from reactor.model.records import Surge
from reactor.model.settings import Rules


@dataclass(frozen=True, slots=True)
class Prospect:
    """Whether surging would free a node that nothing is removing yet."""

    obstacle: Note | None = None
    together: tuple[Key, ...] = ()  # the workloads whose budgets hold it


@dataclass(frozen=True, slots=True, kw_only=True)
class Snapshot:
    workload: Workload
    policy: Policy
    rules: Rules
    pods: tuple[Pod, ...] = ()  # without those that are terminating
    nodes: Mapping[str, Node] = field(default_factory=dict)
    signals: Mapping[str, tuple[Signal, ...]] = field(default_factory=dict)  # those due, by node
    prospects: Mapping[tuple[str, Cause], Prospect] = field(default_factory=dict)
    replica_sets: tuple[ReplicaSet, ...] = ()
    autoscaler: Autoscaler | None = None
    budgets: tuple[Budget, ...] = ()  # all that select its pods
    managed_budget: Budget | None = None
    selector: Selector | None = None
    selector_is_covered: bool = False  # a budget selects some other pod that its selector matches
    claims: tuple[Claim, ...] = ()
    quotas: tuple[Quota, ...] = ()
    fellow_offers: tuple[Surge, ...] = ()
    vanished: Surge | None = None  # a surge whose marks someone else removed

    @property
    def record_holders(self) -> tuple[Workload | ReplicaSet, ...]:
        return (self.workload, *self.replica_sets)

    def signals_on(self, node: str) -> list[Signal]:
        """The signals that this workload has not switched off."""
        return [s for s in self.signals.get(node, ()) if s.cause in self.policy.causes]

    def serving(self, pod: Pod) -> bool:
        # A pod stays Ready in the API for a while after its node has died.
        node = self.nodes.get(pod.node)
        return pod.ready and node is not None and node.ready

    def available_at(self, pod: Pod) -> float | None:
        """The latest moment at which it can have become available: the API rounds times down."""
        if pod.ready_since is None or not self.serving(pod):
            return None
        return pod.ready_since + 1 + self.workload.min_ready

    def available(self, pod: Pod, now: float) -> bool:
        at = self.available_at(pod)
        return at is not None and (not self.workload.min_ready or at <= now)
