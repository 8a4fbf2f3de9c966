"""Slim forms of Karpenter's objects."""

from dataclasses import dataclass
from typing import NamedTuple

from reactor.model.objects import Object


@dataclass(frozen=True, slots=True, kw_only=True)
class NodeClaim(Object):
    """Karpenter's NodeClaim, which stands for one machine from its launch to its deletion."""

    node: str = ""
    instance: str = ""  # as in `Node.instance`
    initialized_at: float | None = None
    drifted_since: float | None = None
    is_being_disrupted: bool = False  # it has the condition DisruptionReason
    consolidatable: bool = False
    has_grace_period: bool = False  # it has a terminationGracePeriod
    deadline: float | None = None  # when that period ends, once the claim is being deleted


class PoolBudget(NamedTuple):
    """One of a NodePool's disruption budgets."""

    nodes: str  # a number or a percentage
    reasons: tuple[str, ...] = ()
    schedule: str = ""
    # None if it is missing or unreadable. The budget then counts as always active.
    duration: float | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class NodePool(Object):
    """A NodePool of Karpenter's, of which only its disruption settings and limits are kept."""

    setting_against_consolidation: str = (
        ""  # the setting that rules consolidation out, if there is one
    )
    consolidate_after: float = 0.0
    budgets: tuple[PoolBudget, ...] = ()
    is_static: bool = False  # it has a fixed number of replicas
    # What its limits leave of each resource. The keys are those of `Node.capacity`, and `nodes`.
    headroom: tuple[tuple[str, float], ...] = ()
