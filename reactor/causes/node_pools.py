"""Reads a Karpenter NodePool's disruption settings as Karpenter does."""

from datetime import UTC, datetime

from cronsim import CronSim, CronSimError

from reactor.model.durations import format_duration
from reactor.model.karpenter import NodePool, PoolBudget
from reactor.model.limits import share_of
from reactor.model.objects import Node
from reactor.store.view import View

_MACROS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}


def is_active(view: View, budget: PoolBudget) -> bool:
    """Say whether the budget applies now. One whose schedule cannot be read always does."""
    if not budget.schedule or budget.duration is None:
        return True
    schedule = _MACROS.get(budget.schedule, budget.schedule).replace("?", "*")
    window_opened_after = datetime.fromtimestamp(max(0.0, view.now - budget.duration), UTC)
    try:
        start = next(CronSim(schedule, window_opened_after), None)
    except CronSimError:
        return True
    if start is None or not view.has_passed(start.timestamp()):
        return False
    return not view.has_passed(start.timestamp() + budget.duration)


def allowed_disruptions(view: View, pool: NodePool, reason: str) -> int | None:
    """Return how many of its nodes may be disrupted at once, or None if no budget applies.

    `reason` is Karpenter's, such as `Drifted`.
    """
    size = view.pool_size(pool.name)
    budgets = (budget for budget in pool.budgets if not budget.reasons or reason in budget.reasons)
    return min((allowance(one, size) for one in budgets if is_active(view, one)), default=None)


def why_no_consolidation(view: View, pool: NodePool, node: Node) -> str:
    """Return the pool's setting that keeps this node from being consolidated, in words."""
    claim = view.node_claim_of(node)
    if pool.setting_against_consolidation:
        return f"has {pool.setting_against_consolidation}"
    if pool.consolidate_after and claim and not claim.consolidatable:
        return f"waits {format_duration(pool.consolidate_after)} after the node's last pod change"
    return ""


def allowance(budget: PoolBudget, size: int) -> int:
    """Return how many nodes the budget allows in a pool of that size."""
    try:
        return share_of(budget.nodes, size)
    except ValueError:
        return 0  # as Karpenter does with a budget that it cannot read
