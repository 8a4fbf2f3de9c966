"""Recognises an Event that only repeats the one before, so that it need not be decoded again.

A flood of messages consists mostly of such repeats.
"""

from typing import Any

from reactor.decode.times import parse_time
from reactor.model.notices import Notice

_WHOLE_SECONDS = len("2026-01-01T00:00:00")


class Repeats:
    """Remembers, for each Event reason, the last Event that gave notices."""

    def __init__(self) -> None:
        self._last: dict[str, tuple[dict[str, Any], list[Notice]]] = {}

    def notices_of(self, document: Any) -> list[Notice] | None:
        """Return the remembered notices if the document repeats that Event, and None otherwise."""
        reason = document.get("reason") if isinstance(document, dict) else None
        last = self._last.get(reason) if isinstance(reason, str) else None
        return last[1] if last and last[0] == _comparable(document) else None

    def remember(self, document: Any, notices: list[Notice]) -> None:
        """Keep the notices that the document gave, if it is an Event with a lastTimestamp."""
        is_event = isinstance(document, dict) and isinstance(document.get("reason"), str)
        # Any other Event may take its time from its metadata or its envelope, which are not
        # compared.
        if is_event and parse_time(document.get("lastTimestamp")):
            self._last[document["reason"]] = _comparable(document), notices


def _comparable(event: dict[str, Any]) -> dict[str, Any]:
    """Return the Event without what differs between repeats in one second."""
    time = event.get("lastTimestamp")
    second = time[:_WHOLE_SECONDS] if isinstance(time, str) and time.endswith("Z") else time
    return {**event, "metadata": None, "count": None, "lastTimestamp": second}
