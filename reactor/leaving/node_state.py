"""What a node's own state says about its leaving. Events get lost; this does not."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from reactor.decode import azure
from reactor.model.names import SCALE_DOWN_TAINT
from reactor.model.notices import DRILL, SHUTTING_DOWN, Cause, Signal, earliest
from reactor.model.objects import Node
from reactor.scheduling.timing import notice_of
from reactor.store.view import View

TAINTS = {
    "karpenter.sh/disrupted": Cause.DRAIN,
    "karpenter.sh/disruption": Cause.DRAIN,
    SCALE_DOWN_TAINT: Cause.DRAIN,
    "cloud.google.com/impending-node-termination": Cause.DRAIN,
    "remediator.kubernetes.azure.com/unschedulable": Cause.DRAIN,
    "aws-node-termination-handler/spot-itn": Cause.INTERRUPTION,
    "aws-node-termination-handler/asg-lifecycle-termination": Cause.DRAIN,
    # The handler sets this only two minutes before the start, and drains at once.
    "aws-node-termination-handler/scheduled-maintenance": Cause.DRAIN,
    "aws-node-termination-handler/rebalance-recommendation": Cause.REBALANCE,
}
CONDITIONS = {
    "PreemptionScheduled": Cause.INTERRUPTION,
    SHUTTING_DOWN: Cause.INTERRUPTION,
    "VMEventScheduled": Cause.MAINTENANCE,
    "MaintenancePlanned": Cause.MAINTENANCE,
    "MaintenanceInProgress": Cause.DRAIN,
    "DrainInProgress": Cause.DRAIN,
    "GracefulNodeShutdownInProgress": Cause.DRAIN,
}
# Karpenter deletes a pod that much earlier than this deadline as the pod needs to stop.
GRACE_PERIOD_SOURCES = ("terminationGracePeriod", "TerminationGracePeriodExpiring")


def state_signals(
    view: View, node: Node, first_seen: Mapping[tuple[str, Cause], float]
) -> Iterator[Signal]:
    """State carries no time, so a signal dates from when its source first gave that cause."""
    settings, claim = view.settings, view.claim_of(node)

    def seen(cause: Cause, source: str) -> Signal:
        time = first_seen.get((source, cause), view.now)
        deadline = time + notice_of(settings, node) if cause is Cause.INTERRUPTION else None
        return Signal(cause, source, time, deadline)

    if node.deleting:
        yield seen(Cause.DRAIN, "Node is being deleted")
    if node.unschedulable:
        yield seen(Cause.CORDON, "spec.unschedulable")
    for taint in node.taints:
        if cause := settings.extra_taints.get(taint.key) or TAINTS.get(taint.key):
            yield seen(cause, f"taint {taint.key}")
    for condition, message in node.conditions:
        cause, stated = settings.extra_conditions.get(condition), None
        if cause is None:
            cause, stated = _read_condition(condition, message)
        if cause:
            signal = seen(cause, f"condition {condition}")
            if cause is Cause.MAINTENANCE:
                signal = replace(signal, starts=stated)
            yield replace(signal, deadline=stated) if stated and not cause.paced else signal
    if node.maintenance_at and not view.has_passed(node.maintenance_at + settings.max_notice_age):
        planned = seen(Cause.MAINTENANCE, "scheduled-maintenance-time")
        yield replace(planned, starts=node.maintenance_at)
    if claim is None:
        return
    if claim.deadline is not None:
        yield replace(seen(Cause.DRAIN, GRACE_PERIOD_SOURCES[0]), deadline=claim.deadline)
    elif claim.deleting or claim.is_being_disrupted:
        yield seen(Cause.DRAIN, "NodeClaim is being disrupted")
    if claim.drifted_since is not None:
        yield seen(Cause.DRIFT, "NodeClaim is Drifted")


def _read_condition(condition: str, message: str) -> tuple[Cause | None, float | None]:
    """Its cause, and the time that its text states."""
    if condition in azure.CONDITIONS and (event := azure.read_scheduled_event(condition, message)):
        return event
    if condition == "VMEventScheduled":
        if "freeze" in message.lower():  # a pause of seconds, after which the node goes on
            return None, None
        if "preempt" in message.lower():
            return Cause.INTERRUPTION, None
    return CONDITIONS.get(condition), None


def most_pressing(signals: Iterable[Signal], pod_grace: float = 0.0) -> Signal | None:
    """One signal that stands for all: the most pressing cause, with the earliest deadline."""
    ranked = sorted(
        signals, key=lambda one: (one.cause.rank, one.source == DRILL, not one.is_notice)
    )
    if not ranked:
        return None
    deadlines = (
        signal.deadline - (pod_grace if signal.source in GRACE_PERIOD_SOURCES else 0.0)
        for signal in ranked
        if signal.deadline is not None
    )
    evicting = any(signal.evicting for signal in ranked)
    return replace(ranked[0], deadline=earliest(*deadlines), evicting=evicting)
