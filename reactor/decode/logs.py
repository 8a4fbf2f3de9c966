"""Notices that are lines of another program's log."""

from collections.abc import Mapping
from typing import Any

from reactor.decode.result import subject_of, text_of
from reactor.decode.spellings import KARPENTER_LOG, respelled
from reactor.model.notices import Cause, Notice
from reactor.model.text import quoted

KARPENTER_DELETES = "initiating delete from interruption message"
# With that line Karpenter deletes the node at once, so every other kind is a drain.
_INTERRUPTIONS = ("spot_interrupted", "capacity_reservation_interrupted", "SpotInterruptionKind")
_PREEMPTED = "compute.instances.preempted"


def read_karpenter_line(value: Mapping[str, Any], time: float | None) -> list[Notice] | str:
    """Return the notice in a line of Karpenter's log, or a sentence on why it has none."""
    line, kind = respelled(value, KARPENTER_LOG), text_of(value["messageKind"], 60)
    if KARPENTER_DELETES not in text_of(line["message"], 2000):
        return "this line of Karpenter's log does not say that it deletes a node"
    about = "Node" if line["Node"] else "NodeClaim"
    cause = Cause.INTERRUPTION if kind in _INTERRUPTIONS else Cause.DRAIN
    return [Notice(cause, subject_of(about, line[about]), f"Karpenter's log: {kind}", time)]


def read_google_entry(payload: Mapping[str, Any], time: float | None) -> list[Notice] | str:
    """Return the preemption in a Google Cloud log entry's protoPayload, or why it has none."""
    method = text_of(payload.get("methodName"), 80)
    if not method.endswith(_PREEMPTED):
        return f"the Google Cloud log entry {quoted(method)} is not about a preemption"
    instance = text_of(payload.get("resourceName"), 600).rpartition("/")[2]
    return [Notice(Cause.INTERRUPTION, subject_of("Instance", instance), _PREEMPTED, time)]
