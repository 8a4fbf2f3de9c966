"""AWS's own notices, which name an instance and not a node."""

import re
import zlib
from collections.abc import Mapping
from typing import Any

from reactor.causes import rules_for
from reactor.decode import limits
from reactor.decode.result import subject_of, text_of
from reactor.decode.times import parse_time
from reactor.model.notices import AWS_HEALTH, SPOT_NOTICE_SECONDS, Cause, Notice
from reactor.model.text import quoted

_LIFECYCLE = "EC2 Instance-terminate Lifecycle Action"
_STATE_CHANGE = "EC2 Instance State-change Notification"
_DETAIL_TYPES = {
    "EC2 Spot Instance Interruption Warning": Cause.INTERRUPTION,
    "EC2 Capacity Reservation Instance Interruption Warning": Cause.INTERRUPTION,
    "EC2 Instance Rebalance Recommendation": Cause.REBALANCE,
    _STATE_CHANGE: Cause.DRAIN,
    _LIFECYCLE: Cause.DRAIN,
    AWS_HEALTH: Cause.MAINTENANCE,
}
_GOING = ("stopping", "stopped", "shutting-down", "terminated")

WEBHOOK_MARK = "[NTH][Instance Interruption]"
_WEBHOOK = re.compile(r"Kind: ([A-Z_]{1,40}) - Instance: (i-[0-9a-f]{1,32})")
_WEBHOOK_KINDS = {
    "SPOT_ITN": Cause.INTERRUPTION,
    "REBALANCE_RECOMMENDATION": Cause.REBALANCE,
    "SCHEDULED_EVENT": Cause.MAINTENANCE,
}


def read_eventbridge(detail_type: Any, detail: Any, time: float | None) -> list[Notice] | str:
    """Return the notices in an EventBridge event, or a sentence on why it has none."""
    source = text_of(detail_type, 80)
    cause = _DETAIL_TYPES.get(source)
    if cause is None:
        return f"the EventBridge event {quoted(source)} is not about a leaving instance"
    detail = detail if isinstance(detail, dict) else {}
    if source == _LIFECYCLE:
        return read_lifecycle(detail, time)
    if source == AWS_HEALTH:
        return _read_health(detail, time)
    if source == _STATE_CHANGE and detail.get("state") not in _GOING:
        return f"the instance's state is {quoted(text_of(detail.get('state')))}"
    deadline = time + SPOT_NOTICE_SECONDS if time and rules_for(cause).reclaims_node else None
    subject = subject_of("Instance", detail.get("instance-id"))
    return [Notice(cause, subject, source, time, deadline, warned=deadline and time)]


def read_lifecycle(detail: Mapping[str, Any], time: float | None) -> list[Notice] | str:
    """Return the notice in an Auto Scaling lifecycle action, or a sentence on why it has none."""
    if detail.get("LifecycleTransition") != "autoscaling:EC2_INSTANCE_TERMINATING":
        return "the lifecycle action is not a termination"
    subject = subject_of("Instance", detail.get("EC2InstanceId"))
    return [Notice(Cause.DRAIN, subject, _LIFECYCLE, time)]


def read_webhook(text: str, time: float | None) -> list[Notice] | str:
    """Return the notice in aws-node-termination-handler's default webhook text, or why not."""
    found = _WEBHOOK.search(text[:2000])
    if not found:
        return "the termination handler's webhook names no instance"
    if "LAUNCH" in found[1] or "ASG Lifecycle Launch" in text[:2000]:
        return "the termination handler's webhook tells of an instance that has just started"
    cause = _WEBHOOK_KINDS.get(found[1], Cause.DRAIN)
    starts = parse_time(text[:4000].partition("Start Time: ")[2].partition('"')[0])
    deadline = starts if rules_for(cause).reclaims_node else None
    return [Notice(cause, subject_of("Instance", found[2]), found[1], time, deadline)]


def _read_health(detail: Mapping[str, Any], time: float | None) -> list[Notice] | str:
    """Return a maintenance notice for each instance that an AWS Health event affects.

    If the event is closed, or is resolved for an instance, the notice is a withdrawal.
    """
    if (detail.get("service"), detail.get("eventTypeCategory")) != ("EC2", "scheduledChange"):
        return "the AWS Health event is not a scheduled change to EC2"
    entities = detail.get("affectedEntities")
    arn, is_closed = text_of(detail.get("eventArn"), 1600), detail.get("statusCode") == "closed"
    if (is_closed and not arn) or not isinstance(entities, list):
        return "the AWS Health event is closed, or affects nothing"
    if len(entities) > limits.MOST_NOTICES:
        raise limits.too_many_parts()
    starts = parse_time(detail.get("startTime"))
    event, notices = f"{zlib.crc32(arn.encode()):08x}" if arn else "", []
    for entity in entities:
        name = text_of(entity.get("entityValue")) if isinstance(entity, dict) else ""
        if name.startswith("i-"):
            is_over = is_closed or entity.get("status") == "RESOLVED"
            notice = Notice(Cause.MAINTENANCE, subject_of("Instance", name), AWS_HEALTH, time)
            notices.append(notice._replace(starts=starts, event=event, withdraws=is_over))
    return notices or "the AWS Health event affects no instance"
