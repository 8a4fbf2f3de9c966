"""What a node's own state says about its leaving. Events get lost; this does not."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from reactor.model.notices import SPOT_NOTICE_SECONDS, Cause, Signal, earliest
from reactor.model.objects import Node, NodeClaim
from reactor.model.settings import Rules

TAINTS = {
    "karpenter.sh/disrupted": Cause.DRAIN,
    "karpenter.sh/disruption": Cause.DRAIN,
    "ToBeDeletedByClusterAutoscaler": Cause.DRAIN,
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
    "VMEventScheduled": Cause.MAINTENANCE,
    "MaintenancePlanned": Cause.MAINTENANCE,
    "MaintenanceInProgress": Cause.DRAIN,
    "DrainInProgress": Cause.DRAIN,
    "GracefulNodeShutdownInProgress": Cause.DRAIN,
}
# Karpenter deletes a pod that much earlier than this deadline as the pod needs to stop.
GRACE_PERIOD_SOURCES = ("terminationGracePeriod", "TerminationGracePeriodExpiring")

_RANK = {cause: position for position, cause in enumerate(Cause)}


def state_signals(
    node: Node, claim: NodeClaim | None, rules: Rules, now: float
) -> Iterator[Signal]:
    def seen(cause: Cause, source: str) -> Signal:
        # State carries no time, so two minutes from first sight is the latest it can be.
        deadline = now + SPOT_NOTICE_SECONDS if cause is Cause.INTERRUPTION else None
        return Signal(cause, source, now, deadline)

    if node.deleting:
        yield seen(Cause.DRAIN, "Node is being deleted")
    if node.unschedulable:
        yield seen(Cause.CORDON, "spec.unschedulable")
    for taint in node.taints:
        if cause := rules.extra_taints.get(taint.key) or TAINTS.get(taint.key):
            yield seen(cause, f"taint {taint.key}")
    for condition, message in node.conditions:
        if cause := rules.extra_conditions.get(condition) or _condition_cause(condition, message):
            yield seen(cause, f"condition {condition}")
    if node.maintenance_at and now < node.maintenance_at + rules.max_notice_age:
        yield Signal(
            Cause.MAINTENANCE, "scheduled-maintenance-time", now, None, node.maintenance_at
        )
    if claim is None:
        return
    if claim.deadline is not None:
        yield Signal(Cause.DRAIN, GRACE_PERIOD_SOURCES[0], now, claim.deadline)
    elif claim.deleting or claim.chosen:
        yield seen(Cause.DRAIN, "NodeClaim is being disrupted")
    if claim.drifted_since is not None:
        yield seen(Cause.DRIFT, "NodeClaim is Drifted")


def _condition_cause(condition: str, message: str) -> Cause | None:
    if condition == "VMEventScheduled":
        if "freeze" in message.lower():  # a pause of seconds, after which the node goes on
            return None
        if "preempt" in message.lower():
            return Cause.INTERRUPTION
    return CONDITIONS.get(condition)


def due_at(signal: Signal, rules: Rules) -> float:
    return signal.starts - rules.maintenance_lead if signal.starts else 0.0


def most_pressing(signals: Iterable[Signal], pod_grace: float = 0.0) -> Signal | None:
    """One signal that stands for all: the most pressing cause, with the earliest deadline."""
    ranked = sorted(signals, key=lambda signal: (_RANK[signal.cause], not signal.heard))
    if not ranked:
        return None
    deadlines = (
        signal.deadline - (pod_grace if signal.source in GRACE_PERIOD_SOURCES else 0.0)
        for signal in ranked
        if signal.deadline is not None
    )
    return replace(ranked[0], deadline=earliest(*deadlines))
