"""Slim forms of the objects that limit what may be evicted or created: budgets and quotas."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from reactor.model.names import HASH_LABEL
from reactor.model.objects import Object, Pod
from reactor.model.placement import Selector


@dataclass(frozen=True, slots=True, kw_only=True)
class Budget(Object):
    """A PodDisruptionBudget."""

    selector: Selector | None = None
    min_available: int | str | None = None
    max_unavailable: int | str | None = None
    disruptions_allowed: int = 0
    current_healthy: int = 0
    always_allows_unhealthy: bool = False  # its unhealthyPodEvictionPolicy is AlwaysAllow
    managed_for: str = ""  # uid of the workload, if reactor made this budget

    def desired_healthy(self, pods: int) -> int:
        """Return how many pods must stay ready if the budget covers this many."""
        if self.max_unavailable is not None:
            return max(0, pods - share_of(self.max_unavailable, pods))
        return share_of(self.min_available or 0, pods)

    def allows_eviction_with(self, pods: int) -> bool:
        """Say whether a pod may be evicted if the budget covers this many, and all are ready."""
        return self.desired_healthy(pods) < pods

    @property
    def forbids_all_disruption(self) -> bool:
        """Whether it allows no eviction however many pods there are, so that no spare helps."""
        return self.max_unavailable in (0, "0%") or self.min_available == "100%"

    @property
    def selectors_on_hash(self) -> tuple[Selector, ...]:
        """Its selector, if that uses pod-template-hash, a label that a detached pod loses."""
        return (self.selector,) if self.selector and self.selector.mentions(HASH_LABEL) else ()

    def blocks_eviction_of(self, pod: Pod) -> bool:
        """Say whether its current status would refuse the eviction of a pod that it covers."""
        return self.disruptions_allowed <= 0 and (pod.ready or not self.always_allows_unhealthy)


@dataclass(frozen=True, slots=True, kw_only=True)
class Quota(Object):
    """A ResourceQuota."""

    room: Mapping[str, float] = field(default_factory=dict)  # what is left of each resource
    scope: Selector = field(default_factory=Selector)  # its scopes, with their names as the keys

    def lacks_for(self, pod: Pod) -> list[str]:
        """Return the resources of which too little is left for one more such pod."""
        return [name for name, room in self.room.items() if pod.resources.get(name, 0) > room]

    def counts(self, pod: Pod) -> bool:
        """Say whether the pod is within the quota's scopes.

        The pod of a workload has no activeDeadlineSeconds, and so is never Terminating.
        """
        has_requests = any(name.endswith((".cpu", ".memory")) for name in pod.resources)
        scopes = {"NotTerminating": "", "NotBestEffort" if has_requests else "BestEffort": ""}
        if pod.priority_class:
            scopes["PriorityClass"] = pod.priority_class
        return self.scope.matches(scopes)


def share_of(amount: int | str, total: int) -> int:
    """Return the number that a count, or a percentage of the total, stands for.

    A percentage is rounded up, as Kubernetes and Karpenter do it.
    """
    if isinstance(amount, str) and amount.endswith("%"):
        return math.ceil(int(amount[:-1]) * total / 100)
    return int(amount)
