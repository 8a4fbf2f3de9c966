"""Raises the bounds of an HPA or a KEDA ScaledObject for a move, and restores them.

An autoscaler undoes a count that is outside its bounds. So the bounds are raised before the count
is, and restored before it is lowered. The same write that raises them stores the original bounds on
the autoscaler, in a `BoundsRecord`.
"""

from collections.abc import Iterable

from reactor.methods.method import is_newly_applied
from reactor.model.objects import Autoscaler
from reactor.model.records import BoundsRecord, MoveRecord
from reactor.model.writes import SetBounds


def raise_next(autoscalers: Iterable[Autoscaler], record: MoveRecord) -> SetBounds | None:
    """Return the write for the next autoscaler that is neither raised nor paused, if any."""
    for autoscaler in autoscalers:
        if autoscaler.record is None and not autoscaler.paused:
            return raise_bounds(
                autoscaler, record.baseline, record.workload_uid, record.spares, record.started
            )
    return None


def restore_next(autoscalers: Iterable[Autoscaler]) -> SetBounds | None:
    """Return the write that restores the next autoscaler whose bounds are raised, if any."""
    return next((restore_bounds(one) for one in autoscalers if one.record is not None), None)


def raise_bounds(
    autoscaler: Autoscaler, baseline: int, workload_uid: str, spares: int = 1, now: float = 0.0
) -> SetBounds:
    """Return the write that keeps the autoscaler at `baseline + spares` replicas or more."""
    original = BoundsRecord(
        baseline=baseline,
        minimum=autoscaler.minimum,
        maximum=autoscaler.maximum,
        workload_uid=workload_uid,
        spares=spares,
        raised_at=now,
        applied_bounds=autoscaler.applied_bounds,
    )
    return SetBounds(autoscaler, *_raised(original, autoscaler), original)


def restore_bounds(autoscaler: Autoscaler) -> SetBounds:
    """Return the write that restores the autoscaler's bounds and removes its record.

    Only a bound that still has reactor's value is put back. Any other value is somebody's edit,
    and so is reactor's value if a manifest with it has been applied since.
    """
    minimum, maximum, original = autoscaler.minimum, autoscaler.maximum, autoscaler.record
    if isinstance(original, BoundsRecord):
        raised_minimum, raised_maximum = _raised(original, autoscaler)
        before = original.applied_bounds or autoscaler.applied_bounds
        applied_minimum, applied_maximum = autoscaler.applied_bounds
        if minimum == raised_minimum and not is_newly_applied(minimum, applied_minimum, before[0]):
            minimum = original.minimum
        is_own_maximum = maximum == raised_maximum and not is_newly_applied(
            maximum, applied_maximum, before[1]
        )
        if is_own_maximum and (minimum or 0) <= _ceiling(original, autoscaler):
            maximum = original.maximum
    return SetBounds(autoscaler, minimum, maximum, None)


def floor_of(autoscalers: Iterable[Autoscaler]) -> int:
    """Return the highest minimum that any of the autoscalers has."""
    return max((autoscaler.minimum or 0 for autoscaler in autoscalers), default=0)


def _ceiling(bounds: BoundsRecord, autoscaler: Autoscaler) -> int:
    """Return the original maximum, or the autoscaler's default if none was set."""
    return autoscaler.default_maximum if bounds.maximum is None else bounds.maximum


def _raised(original: BoundsRecord, autoscaler: Autoscaler) -> tuple[int, int | None]:
    """Return the minimum and the maximum that reactor sets in place of the original ones."""
    floor = max(original.baseline + original.spares, original.minimum or 0)
    return floor, original.maximum if _ceiling(original, autoscaler) >= floor else floor
