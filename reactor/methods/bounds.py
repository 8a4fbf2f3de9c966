"""An autoscaler undoes a count outside its bounds, so they are raised and restored before it."""

from collections.abc import Iterable

from reactor.model.objects import Autoscaler
from reactor.model.records import BoundsRecord, MoveRecord
from reactor.model.writes import SetBounds


def raise_next(autoscalers: Iterable[Autoscaler], record: MoveRecord) -> SetBounds | None:
    for autoscaler in autoscalers:
        if autoscaler.record is None and not autoscaler.paused:
            return raise_bounds(
                autoscaler, record.baseline, record.workload_uid, record.spares, record.started
            )
    return None


def restore_next(autoscalers: Iterable[Autoscaler]) -> SetBounds | None:
    return next((restore_bounds(one) for one in autoscalers if one.record is not None), None)


def raise_bounds(
    autoscaler: Autoscaler, baseline: int, workload_uid: str, spares: int = 1, now: float = 0.0
) -> SetBounds:
    original = BoundsRecord(
        baseline=baseline,
        minimum=autoscaler.minimum,
        maximum=autoscaler.maximum,
        workload_uid=workload_uid,
        spares=spares,
        raised_at=now,
    )
    return SetBounds(autoscaler, *_raised(original, autoscaler), original)


def restore_bounds(autoscaler: Autoscaler) -> SetBounds:
    """Put back each bound that still has reactor's value; another value is somebody's edit."""
    minimum, maximum, original = autoscaler.minimum, autoscaler.maximum, autoscaler.record
    if isinstance(original, BoundsRecord):
        raised_minimum, raised_maximum = _raised(original, autoscaler)
        if minimum == raised_minimum:
            minimum = original.minimum
        if maximum == raised_maximum and (minimum or 0) <= _ceiling(original, autoscaler):
            maximum = original.maximum
    return SetBounds(autoscaler, minimum, maximum, None)


def floor_of(autoscalers: Iterable[Autoscaler]) -> int:
    return max((autoscaler.minimum or 0 for autoscaler in autoscalers), default=0)


def _ceiling(bounds: BoundsRecord, autoscaler: Autoscaler) -> int:
    return autoscaler.default_maximum if bounds.maximum is None else bounds.maximum


def _raised(original: BoundsRecord, autoscaler: Autoscaler) -> tuple[int, int | None]:
    floor = max(original.baseline + original.spares, original.minimum or 0)
    return floor, original.maximum if _ceiling(original, autoscaler) >= floor else floor
