"""Knows an Event that only repeats the one before, which is what a flood consists of."""

from typing import Any

from reactor.decode.times import parse_time
from reactor.model.notices import Notice

_WHOLE_SECONDS = len("2026-01-01T00:00:00")


class Repeats:
    """For each reason, the last Event that was a notice."""

    def __init__(self) -> None:
        self._last: dict[str, tuple[dict[str, Any], list[Notice]]] = {}

    def notices_of(self, document: Any) -> list[Notice] | None:
        reason = document.get("reason") if isinstance(document, dict) else None
        last = self._last.get(reason) if isinstance(reason, str) else None
        return last[1] if last and last[0] == _essence(document) else None

    def remember(self, document: Any, notices: list[Notice]) -> None:
        is_event = isinstance(document, dict) and isinstance(document.get("reason"), str)
        # Without a time of its own, it takes one from its metadata or its envelope.
        if is_event and parse_time(document.get("lastTimestamp")):
            self._last[document["reason"]] = _essence(document), notices


def _essence(event: dict[str, Any]) -> dict[str, Any]:
    time = event.get("lastTimestamp")
    second = time[:_WHOLE_SECONDS] if isinstance(time, str) and time.endswith("Z") else time
    return {**event, "metadata": None, "count": None, "lastTimestamp": second}
