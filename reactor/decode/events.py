"""Reads Kubernetes Events. `REASONS` lists those that mean that a node is leaving."""

import re
from collections.abc import Mapping
from typing import Any

from reactor.causes import rules_for
from reactor.decode import azure
from reactor.decode.result import subject_of, text_of
from reactor.decode.times import first_time, parse_time
from reactor.model.notices import SPOT_NOTICE_SECONDS, Cause, Notice, Subject
from reactor.model.text import quoted

REASONS = {
    # Karpenter
    "FailedDraining": Cause.DRAIN,
    "NodeFailedToDrain": Cause.DRAIN,
    "DisruptionTerminating": Cause.DRAIN,
    "DeprovisioningTerminating": Cause.DRAIN,
    "TerminationGracePeriodExpiring": Cause.DRAIN,
    "DisruptionBlocked": Cause.BLOCKED,
    "DeprovisioningBlocked": Cause.BLOCKED,
    # Karpenter's AWS provider
    "SpotInterrupted": Cause.INTERRUPTION,
    "CapacityReservationInstanceInterrupted": Cause.INTERRUPTION,
    "SpotRebalanceRecommendation": Cause.REBALANCE,
    "InstanceStopping": Cause.DRAIN,
    "InstanceTerminating": Cause.DRAIN,
    "InstanceUnhealthy": Cause.DRAIN,
    "TerminatingOnInterruption": Cause.DRAIN,
    # aws-node-termination-handler
    "SpotInterruption": Cause.INTERRUPTION,
    "RebalanceRecommendation": Cause.REBALANCE,
    "ScheduledEvent": Cause.MAINTENANCE,
    "StateChange": Cause.DRAIN,
    "ASGLifecycle": Cause.DRAIN,
    "SQSTermination": Cause.DRAIN,
    # Cluster Autoscaler
    "ScaleDown": Cause.DRAIN,
    # AKS
    "PreemptScheduled": Cause.INTERRUPTION,
    "TerminateScheduled": Cause.DRAIN,
    "RedeployScheduled": Cause.MAINTENANCE,
    "RebootScheduled": Cause.MAINTENANCE,
    "VMEventScheduled": Cause.MAINTENANCE,
    "PreemptionScheduled": Cause.INTERRUPTION,
    "Drain": Cause.DRAIN,
}
_AZURE_SPOT_SECONDS = 30.0

# The fields that can say when an Event last occurred, the best first.
_OCCURRENCES = (
    "lastTimestamp",
    "deprecatedLastTimestamp",
    "eventTime",
    "firstTimestamp",
    "deprecatedFirstTimestamp",
)
_DELETING = re.compile(r"marked for deletion|in the process of deletion")
_BUDGET = re.compile(r"\bpdb (\S+ )?prevents pod evictions")
_STATED_TIME = re.compile(
    r"(?:will be interrupted at|will be deleted by|between) ([0-9T:.Z+-]{20,40})"
)
# In queue mode the termination handler gives every notice one reason.
_QUEUE_WORDS = (
    ("rebalance", Cause.REBALANCE),
    ("spot interruption", Cause.INTERRUPTION),
    ("scheduled change", Cause.MAINTENANCE),
)


def read_event(
    event: Mapping[str, Any], about: Mapping[str, Any], cause: Cause, outer_time: float | None
) -> Notice | str:
    """Return the notice in an Event, or a sentence on why it has none.

    `about` is the Event's involvedObject. `cause` is what its reason usually means, which its
    message can overrule. `outer_time` is the time of the envelope, for an Event that has none of
    its own.
    """
    reason, kind = text_of(event["reason"], 80), about.get("kind")
    message = text_of(event["message"], 1000)
    if kind not in ("Node", "NodeClaim"):
        return f"{reason} is about {quoted(text_of(kind))}, not a Node or a NodeClaim"
    if (
        event["reason"] in ("DisruptionBlocked", "DeprovisioningBlocked")
        and not rules_for(cause).must_leave
    ):
        if _DELETING.search(message):
            cause = Cause.DRAIN
        elif not _BUDGET.search(message.lower()):
            return (
                f"{reason} names no obstacle that a second replica would remove: {quoted(message)}"
            )
    elif "ASG Lifecycle Launch" in message:
        return f"{reason} tells of a node that has just started"
    elif reason == "SQSTermination":
        cause = next((c for words, c in _QUEUE_WORDS if words in message.lower()), cause)

    time = _latest_occurrence(event) or outer_time
    stated = _STATED_TIME.search(message) if message else None
    stated_time = parse_time(stated[1].rstrip(".")) if stated else None
    if reason in azure.REASONS and cause is REASONS.get(reason):
        scheduled = azure.read_scheduled_event(reason, message)
        if scheduled and scheduled.cause:
            cause, stated_time = scheduled.cause, scheduled.time
        elif scheduled or reason in azure.CONDITIONS:
            return f"{reason} tells of nothing that takes the node away: {quoted(message)}"
    deadline = starts = warned = None
    if rules_for(cause).has_start_time:
        starts = stated_time
    elif stated_time is not None and not rules_for(cause).can_wait:
        deadline = stated_time
    elif rules_for(cause).reclaims_node and time is not None and reason in REASONS:
        # A repeat of the warning does not put the interruption off.
        first = first_time(event.get("firstTimestamp"), event.get("deprecatedFirstTimestamp"))
        notice = _AZURE_SPOT_SECONDS if reason in azure.REASONS else SPOT_NOTICE_SECONDS
        warned = first if first and 0 <= time - first < notice else time
        deadline = warned + notice
    return Notice(
        cause, _subject(kind, about, message), reason, time, deadline, starts, warned=warned
    )


def _subject(kind: str, about: Mapping[str, Any], message: str) -> Subject:
    """Return what the Event is about, which can be a pod although it claims to be a Node."""
    name, namespace = about.get("name"), about.get("namespace")
    # Up to v1.5 Karpenter reports a refused eviction on a made-up Node that has the pod's name.
    named = isinstance(name, str) and isinstance(namespace, str) and f"{namespace}/{name}"
    if named and named in message and "evicting pod" in message and not about.get("uid"):
        return subject_of("Pod", name, namespace=namespace)
    return subject_of(kind, name, about.get("uid"))


def _latest_occurrence(event: Mapping[str, Any]) -> float | None:
    """Return when the Event last occurred, in either version of the Events API."""
    series, meta = event.get("series"), event.get("metadata")
    if isinstance(series, dict) and (seconds := parse_time(series.get("lastObservedTime"))):
        return seconds
    for field in _OCCURRENCES:
        if field in event and (seconds := parse_time(event[field])):
            return seconds
    return parse_time(meta.get("creationTimestamp")) if isinstance(meta, dict) else None
