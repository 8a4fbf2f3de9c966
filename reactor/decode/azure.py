"""Azure's scheduled events, whose type and time are in the text of an Event or a condition."""

import re
from typing import NamedTuple

from reactor.decode.times import parse_time
from reactor.model.notices import Cause

_CAUSES = {
    "Preempt": Cause.INTERRUPTION,
    "Terminate": Cause.DRAIN,
    "Redeploy": Cause.MAINTENANCE,
    "Reboot": Cause.MAINTENANCE,
    "SpotRebalanceRecommendation": Cause.REBALANCE,
    "Freeze": None,  # a pause of seconds, after which the node goes on
}
CONDITIONS = ("VMEventScheduled", "PreemptionScheduled")
REASONS = (*CONDITIONS, *(f"{kind}Scheduled" for kind in _CAUSES))
_TEXT = re.compile(
    rf"(?:\b({'|'.join(_CAUSES)}) |^)(?:Scheduled|Started|Advisory)\b"
    r"(?: ?: ([A-Za-z]{3}, [0-9]{1,2} [A-Za-z]{3} [0-9]{4} [0-9:]{8} GMT))?"
)


class ScheduledEvent(NamedTuple):
    """What Azure is going to do to a node, and when."""

    cause: Cause | None  # None if the node will stay
    time: float | None  # the earliest at which Azure acts; None once it has started


def read_scheduled_event(name: str, text: str) -> ScheduledEvent | None:
    """Return the scheduled event that the text describes, or None if it has another form.

    `name` is the Event's reason or the condition's type. It gives the type of the event where the
    text does not.
    """
    found = _TEXT.search(text)
    kind = found and (found[1] or name.removesuffix("Scheduled").removesuffix("ion"))
    if found is None or kind not in _CAUSES:
        return None
    return ScheduledEvent(_CAUSES[kind], parse_time(found[2]))
