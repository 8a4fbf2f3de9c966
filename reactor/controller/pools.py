"""Karpenter's NodePool disruption budgets."""

from datetime import UTC, datetime

from cronsim import CronSim, CronSimError

from reactor.model.notices import Cause
from reactor.model.objects import Key, Node, NodePool, PoolBudget, share_of
from reactor.model.store import Cluster

_REASONS = {Cause.DRIFT: "Drifted", Cause.BLOCKED: "Underutilized"}
_MACROS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}


def pool_of(cluster: Cluster, node: Node) -> NodePool | None:
    return cluster.get(Key("NodePool", "", node.pool), NodePool)


def is_active(budget: PoolBudget, now: float) -> bool:
    if not budget.schedule:
        return True
    schedule = _MACROS.get(budget.schedule, budget.schedule)
    try:
        start = next(CronSim(schedule, datetime.fromtimestamp(now - budget.duration, UTC)), None)
    except CronSimError:
        return True
    return start is not None and start.timestamp() <= now


def allowed_disruptions(pool: NodePool, size: int, cause: Cause, now: float) -> int | None:
    """How many of its nodes may be in disruption at once; None if no budget applies."""
    budgets = (b for b in pool.budgets if not b.reasons or _REASONS.get(cause) in b.reasons)
    return min((allowance(b, size) for b in budgets if is_active(b, now)), default=None)


def allowance(budget: PoolBudget, size: int) -> int:
    try:
        return share_of(budget.nodes, size)
    except ValueError:
        return 0  # as Karpenter does with a budget that it cannot read


def in_disruption(cluster: Cluster, nodes: list[Node]) -> set[str]:
    def is_disrupted(node: Node) -> bool:
        claim = cluster.claim_of(node)
        return node.deleting or not node.ready or bool(claim and (claim.deleting or claim.chosen))

    return {node.name for node in nodes if is_disrupted(node)}
