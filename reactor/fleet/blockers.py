"""Lists all that keeps Karpenter from disrupting a node. Karpenter names only the first."""

from collections.abc import Iterator
from dataclasses import dataclass

from reactor.causes import enabled_causes, rules_for
from reactor.causes.node_pools import allowance, is_active, why_no_consolidation
from reactor.methods.choice import next_method
from reactor.model.durations import format_duration
from reactor.model.notices import Cause, Signal
from reactor.model.objects import Key, Node, Pod
from reactor.model.text import printable
from reactor.protection.verdict import judge_move
from reactor.store.view import View
from reactor.workload.budgets import blocking_despite_spares
from reactor.workload.observe import take_snapshot


@dataclass(frozen=True, slots=True)
class Obstacle:
    """One thing that keeps Karpenter from disrupting a node, or that may do so."""

    kind: str
    subject: Key  # the node, pod or NodePool that it is about
    detail: str  # words that follow the subject's name
    liftable: bool = False  # reactor would remove it, by moving the pod
    holds_now: bool | None = True  # whether it blocks now; None if that depends on room elsewhere
    pod: Pod | None = None  # set if the obstacle is this pod's PodDisruptionBudget

    def __str__(self) -> str:
        return f"{self.subject} {self.detail}"


def obstacles_on(view: View, node: Node, cause: Cause) -> Iterator[Obstacle]:
    """Yield the obstacles that come from the node and its pods.

    `cause` is the one for which reactor would move a pod, which decides what is `liftable`.
    """
    if node.do_not_disrupt:
        yield Obstacle("do-not-disrupt", node.key, "has the annotation karpenter.sh/do-not-disrupt")
    for pod in sorted(view.pods_on(node.name), key=lambda pod: pod.key):
        if pod.do_not_disrupt_annotation.startswith("karpenter.sh/") and not view.has_passed(
            pod.do_not_disrupt_until
        ):
            yield Obstacle(
                "do-not-disrupt", pod.key, f"has the annotation {pod.do_not_disrupt_annotation}"
            )
        if pod.belongs_to_node:
            continue
        yield from _budget_obstacles(view, pod, cause)
        if pod.pinned:
            yield Obstacle("pinned", pod.key, "is pinned to this node's hostname")
        for constraint in pod.constraints:
            yield Obstacle("constraint", pod.key, f"has {constraint}", holds_now=None)


def _budget_obstacles(view: View, pod: Pod, cause: Cause) -> Iterator[Obstacle]:
    """Yield an obstacle if the pod has a budget that allows no eviction now, or has two budgets."""
    budgets = view.budgets_for(pod.key.namespace, pod.labels)
    if len(budgets) > 1 or any(one.blocks_eviction_of(pod) for one in budgets):
        names = " and ".join(one.name for one in budgets)
        what = f"the budgets {names}" if len(budgets) > 1 else f"the closed budget {names}"
        why_not = _why_not_moved(view, pod, cause)
        detail = f"is held by {what}" + (f"; {why_not}" if why_not else "")
        yield Obstacle("budget", pod.key, detail, liftable=not why_not, pod=pod)


def _why_not_moved(view: View, pod: Pod, cause: Cause) -> str:
    """Say why reactor would not move this pod for that cause. Return "" if it would."""
    workload = view.workload_of(pod)
    if workload is None:
        return "it belongs to no workload that reactor can scale"
    policy = view.policy_of(workload)
    if not policy.enabled:
        return f"{workload.key} has not opted in"
    if view.is_moving(workload):
        return ""
    if cause not in enabled_causes(policy):
        return f"{workload.key} has reactor/on-{cause} off"
    snapshot = take_snapshot(view, workload)
    if why_not := judge_move(snapshot, pod, [Signal(cause, "", view.now)]).why_not:
        return f"{why_not.reason}: {why_not.message}"
    can_overlap = next_method(snapshot).can_overlap()
    if not rules_for(cause).must_leave and (
        len(snapshot.budgets_of(pod)) > 1
        or not can_overlap
        or blocking_despite_spares(snapshot, pod, spares=1)
    ):
        return "a second pod would not make its budget allow an eviction"
    return ""


def pool_obstacles(view: View, node: Node) -> Iterator[Obstacle]:
    """Yield the NodePool's setting that forbids consolidation, and each of its disruption budgets.

    A budget is listed even if it blocks nothing now, and `holds_now` says whether it does.
    """
    pool = view.pool_of(node)
    if pool is None:
        return
    if policy := why_no_consolidation(view, pool, node):
        yield Obstacle("policy", pool.key, policy)
    for budget in pool.budgets:
        detail = f"allows {budget.nodes} nodes"
        if budget.reasons:
            detail += f" for {', '.join(budget.reasons)}"
        active = is_active(view, budget)
        if budget.schedule:
            span = format_duration(budget.duration or 0.0)
            detail += f" at '{budget.schedule}' for {span} ({'active' if active else 'not active'})"
        closed = active and allowance(budget, view.pool_size(pool.name)) == 0
        yield Obstacle("pool-budget", pool.key, printable(detail), holds_now=closed)
