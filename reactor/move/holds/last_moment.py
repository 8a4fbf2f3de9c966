"""When the spare cannot be ready in time, a hold only costs the pod its graceful stop."""

from collections.abc import Iterable

from reactor.leaving.signals import GRACE_PERIOD_SOURCES
from reactor.model.notices import Cause, earliest
from reactor.model.objects import Pod
from reactor.model.records import MoveRecord
from reactor.move.snapshot import Snapshot


def has_come(
    snapshot: Snapshot, pod: Pod, spares: Iterable[Pod] = (), record: MoveRecord | None = None
) -> bool:
    """Whether the deadline is nearer than the pod needs to stop and a spare to start."""
    # At the end of a termination grace period, Karpenter itself stops the pod in good time.
    signals = (one for one in snapshot.signals_for(pod) if one.source not in GRACE_PERIOD_SOURCES)
    remembered = record.deadline if record and record.cause is Cause.INTERRUPTION else None
    deadline = earliest(remembered, *(signal.deadline for signal in signals))
    if deadline is None or not snapshot.view.passed(deadline - pod.grace):
        return False
    start_up = snapshot.start_up_of(pod)
    placed = [spare.scheduled_at or spare.created for spare in spares if spare.node]
    if placed:
        return start_up is not None and min(placed) + start_up > deadline
    return start_up is None or snapshot.view.passed(deadline - start_up)
