"""Karpenter's NodePool disruption budgets."""

from datetime import UTC, datetime

from cronsim import CronSim, CronSimError

from reactor.model.durations import format_duration
from reactor.model.notices import Cause
from reactor.model.objects import Node, NodePool, PoolBudget, share_of
from reactor.store.view import View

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


def is_active(view: View, budget: PoolBudget) -> bool:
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


def allowed_disruptions(view: View, pool: NodePool, cause: Cause) -> int | None:
    """How many of its nodes may be in disruption at once; None if no budget applies."""
    reason, size = _REASONS.get(cause), view.pool_size(pool.name)
    budgets = (budget for budget in pool.budgets if not budget.reasons or reason in budget.reasons)
    return min((allowance(one, size) for one in budgets if is_active(view, one)), default=None)


def why_no_consolidation(view: View, pool: NodePool, node: Node) -> str:
    claim = view.claim_of(node)
    if pool.never_consolidates:
        return f"has {pool.never_consolidates}"
    if pool.consolidate_after and claim and not claim.consolidatable:
        return f"waits {format_duration(pool.consolidate_after)} after the node's last pod change"
    return ""


def allowance(budget: PoolBudget, size: int) -> int:
    try:
        return share_of(budget.nodes, size)
    except ValueError:
        return 0  # as Karpenter does with a budget that it cannot read
