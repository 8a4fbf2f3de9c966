"""Structured logs on standard error, one line per entry whatever the text holds."""

import logging
import sys
import time
from collections.abc import Hashable, MutableMapping
from typing import Any

import orjson
import structlog

from reactor.model.text import printable


def configure(level: str, style: str) -> None:
    renderer: Any = structlog.dev.ConsoleRenderer(colors=sys.stderr.isatty())
    if style == "json":
        renderer = structlog.processors.JSONRenderer(
            lambda entry, **_: orjson.dumps(entry).decode()
        )
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso", key="timestamp"),
            structlog.processors.format_exc_info,
            _as_text,
            renderer,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    logging.basicConfig(level=logging.WARNING, handlers=[_LibraryLogs()], force=True)
    # reactor names Kafka's problems itself; aiokafka repeats each dozens of times a second.
    logging.getLogger("aiokafka").setLevel(
        logging.WARNING if level == "debug" else logging.CRITICAL
    )


def _as_text(_: Any, __: str, entry: MutableMapping[str, Any]) -> MutableMapping[str, Any]:
    return {key: _made_printable(value) for key, value in entry.items()}


def _made_printable(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _made_printable(part) for key, part in value.items()}
    if isinstance(value, list):
        return [_made_printable(part) for part in value]
    return value if isinstance(value, int | float | None) else printable(str(value), 8000)


class Throttle:
    """Lets a few entries of each kind through per minute. The kinds must be few."""

    def __init__(self, per_minute: int = 1) -> None:
        self._per_minute = per_minute
        self._windows: dict[Hashable, tuple[float, int]] = {}

    def allows(self, kind: Hashable) -> bool:
        now = time.monotonic()
        opened, count = self._windows.get(kind, (now, 0))
        if now - opened >= 60:
            opened, count = now, 0
        self._windows[kind] = opened, count + 1
        return count < self._per_minute


class _LibraryLogs(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._throttle = Throttle()

    def emit(self, record: logging.LogRecord) -> None:
        if self._throttle.allows((record.name, record.lineno)):
            cause = {"error": repr(record.exc_info[1])} if record.exc_info else {}
            structlog.get_logger().warning(record.getMessage(), library=record.name, **cause)
