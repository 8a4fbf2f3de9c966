"""Writes beside the count: autoscaler bounds, marks with no more use, and the managed budget."""

from reactor.core.decision import (
    Action,
    CreateBudget,
    Decision,
    DeleteBudget,
    Disown,
    DropRecord,
    SetBounds,
    SetCost,
)
from reactor.core.snapshot import Snapshot
from reactor.model.objects import Autoscaler, Pod
from reactor.model.reasons import LASTING_REFUSALS, Note, Reason
from reactor.model.records import Bounds, Damaged


def upkeep(s: Snapshot, findings: tuple[Note, ...]) -> Decision | None:
    if leftover := leftover_mark(s):
        status = Note(Reason.CLEANED_UP, f"Removed a mark from {leftover.target.key}")
        return Decision(status=status, action=leftover)
    return _keep_budget(s, findings)


def restore_cost(pod: Pod) -> SetCost:
    return SetCost(pod, pod.cost_was or None, None)


def raise_bounds(scaler: Autoscaler, baseline: int) -> SetBounds:
    original = Bounds(baseline=baseline, minimum=scaler.minimum, maximum=scaler.maximum)
    return SetBounds(scaler, *_raised(original, scaler), original)


def restore_bounds(scaler: Autoscaler) -> SetBounds:
    """Put back each bound that still has reactor's value; another value is somebody's edit."""
    minimum, maximum, original = scaler.minimum, scaler.maximum, scaler.record
    if isinstance(original, Bounds):
        raised_minimum, raised_maximum = _raised(original, scaler)
        if minimum == raised_minimum:
            minimum = original.minimum
        if maximum == raised_maximum and (minimum or 0) <= _ceiling(original, scaler):
            maximum = original.maximum
    return SetBounds(scaler, minimum, maximum, None)


def _ceiling(bounds: Bounds, scaler: Autoscaler) -> int:
    return scaler.default_maximum if bounds.maximum is None else bounds.maximum


def _raised(original: Bounds, scaler: Autoscaler) -> tuple[int, int | None]:
    floor = max(original.baseline + 1, original.minimum or 0)
    return floor, original.maximum if _ceiling(original, scaler) >= floor else floor


def leftover_mark(s: Snapshot) -> Action | None:
    # `kubectl rollout undo` would copy a ReplicaSet's record back to its Deployment.
    for holder in s.record_holders:
        if holder.record is not None:
            return DropRecord(holder)
    for pod in s.pods:
        if pod.cost_was is not None:
            return restore_cost(pod)
    scalers = [s.autoscaler] if s.autoscaler and s.autoscaler.record is None else []
    return next((Disown(item) for item in (s.workload, *scalers, *s.pods) if item.owned), None)


def _keep_budget(s: Snapshot, findings: tuple[Note, ...]) -> Decision | None:
    own = s.managed_budget
    unwanted = _why_no_budget(s, findings)
    if own and (unwanted or own.selector != s.selector):
        why = unwanted or "the selector changed"
        note = Note(Reason.BUDGET_REMOVED, f"Removed the budget {own.name}: {why}")
        return Decision(status=note, action=DeleteBudget(own), news=(note,))
    if not own and not unwanted and s.pods and s.selector and not s.selector_is_covered:
        note = Note(Reason.BUDGET_CREATED, "Created a budget of minAvailable: 1")
        return Decision(status=note, action=CreateBudget(s.workload, s.selector), news=(note,))
    return None


def _why_no_budget(s: Snapshot, findings: tuple[Note, ...]) -> str:
    if not (s.policy.enabled and s.policy.pdb):
        return "it is no longer asked for"
    if any(note.reason in LASTING_REFUSALS for note in findings):
        return "it would block drains that reactor cannot resolve"
    own = s.managed_budget
    for other in s.budgets:
        # Of two managed budgets that overlap, the one with the first name stays.
        if own is None or not other.managed_for or other.name < own.name:
            return f"the budget {other.name} selects the same pods"
    return ""


def without_bounds(s: Snapshot) -> Decision | None:
    if s.autoscaler is None or s.autoscaler.record is None:
        return None
    if isinstance(s.autoscaler.record, Damaged):
        message = f"The record on {s.autoscaler.key} cannot be used; check its bounds"
        note = Note(Reason.RECORD_DAMAGED, message)
        return Decision(status=note, action=restore_bounds(s.autoscaler), news=(note,))
    note = Note(Reason.CLEANED_UP, f"Restored the bounds of {s.autoscaler.key}")
    return Decision(status=note, action=restore_bounds(s.autoscaler))
