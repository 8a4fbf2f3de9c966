"""Everything that keeps Karpenter from disrupting a node. Karpenter itself names only the first."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from reactor.controller.pools import allowance, allowed_disruptions, is_active, pool_of
from reactor.model.durations import format_duration
from reactor.model.notices import Cause
from reactor.model.objects import Key, Node, Pod
from reactor.model.store import Cluster
from reactor.model.text import printable

WhyNot = Callable[[Pod], str]  # why reactor would not surge for this pod; empty if it would


@dataclass(frozen=True, slots=True)
class Holder:
    kind: str
    subject: Key
    detail: str
    liftable: bool = False
    holds_now: bool | None = True  # None: it depends on the room on other nodes
    pod: Pod | None = None

    def __str__(self) -> str:
        return f"{self.subject} {self.detail}"


def holders(cluster: Cluster, node: Node, why_not: WhyNot, now: float) -> Iterator[Holder]:
    if node.do_not_disrupt:
        yield Holder("do-not-disrupt", node.key, "has the annotation karpenter.sh/do-not-disrupt")
    for pod in sorted(cluster.pods_on(node.name), key=lambda pod: pod.key):
        if pod.deleting:
            continue
        if now < pod.keep_until and pod.keep_annotation.startswith("karpenter.sh/"):
            yield Holder("do-not-disrupt", pod.key, f"has the annotation {pod.keep_annotation}")
        if pod.belongs_to_node:
            continue
        yield from _budget_holders(cluster, pod, why_not)
        if pod.pinned:
            yield Holder("pinned", pod.key, "is pinned to this node's hostname")
        for constraint in pod.constraints:
            yield Holder("constraint", pod.key, f"has {constraint}", holds_now=None)


def _budget_holders(cluster: Cluster, pod: Pod, why_not: WhyNot) -> Iterator[Holder]:
    budgets = cluster.budgets_for(pod.key.namespace, pod.labels)
    if len(budgets) > 1 or any(budget.holds(pod) for budget in budgets):
        names = " and ".join(budget.name for budget in budgets)
        what = f"the budgets {names}" if len(budgets) > 1 else f"the closed budget {names}"
        obstacle = why_not(pod)
        detail = f"is held by {what}" + (f"; {obstacle}" if obstacle else "")
        yield Holder("budget", pod.key, detail, liftable=not obstacle, pod=pod)


def pool_holders(cluster: Cluster, node: Node, now: float) -> Iterator[Holder]:
    """What the NodePool says about consolidating this node."""
    pool, claim = pool_of(cluster, node), cluster.claim_of(node)
    if pool is None:
        return
    if pool.never_consolidates:
        yield Holder("policy", pool.key, f"has {pool.never_consolidates}")
    elif pool.consolidate_after and claim and not claim.consolidatable:
        wait = format_duration(pool.consolidate_after)
        yield Holder("policy", pool.key, f"waits {wait} after the node's last pod change")
    size = len(cluster.nodes_in_pool(pool.name))
    for budget in pool.budgets:
        detail = f"allows {budget.nodes} nodes"
        if budget.reasons:
            detail += f" for {', '.join(budget.reasons)}"
        active = is_active(budget, now)
        if budget.schedule:
            state = "active" if active else "not active"
            detail += f" at '{budget.schedule}' for {format_duration(budget.duration)} ({state})"
        closed = active and allowance(budget, size) == 0
        yield Holder("pool-budget", pool.key, printable(detail), holds_now=closed)


def why_no_consolidation(cluster: Cluster, node: Node, now: float) -> str:
    policy = (holder for holder in pool_holders(cluster, node, now) if holder.kind == "policy")
    if holder := next(policy, None):
        return str(holder)
    pool = pool_of(cluster, node)
    size = len(cluster.nodes_in_pool(node.pool)) if pool else 0
    if pool and allowed_disruptions(pool, size, Cause.BLOCKED, now) == 0:
        return f"{pool.key} allows no consolidation now"
    for name, allocatable in node.allocatable.items():
        pods = (pod for pod in cluster.pods_on(node.name) if not pod.deleting)
        if sum(pod.resources.get(f"requests.{name}", 0.0) for pod in pods) > allocatable / 2:
            return f"more than half of its {name} is requested"
    return ""
