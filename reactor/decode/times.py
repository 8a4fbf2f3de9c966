"""Parses a time in any of the ways in which the programs that publish to Kafka write one."""

import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

_EARLIEST, _LATEST = 1e9, 1e10  # the years 2001 and 2286, which rules out Go's zero time
_NUMBER = re.compile(r"[0-9]{1,20}(\.[0-9]{1,12})?")
_GO = re.compile(r"(\S+) (\S+) ([+-][0-9]{4})( .*)?")


def parse_time(value: Any) -> float | None:
    """Return the value as seconds since the epoch, or None if it is not a plausible time."""
    if isinstance(value, str):
        if seconds := _parse_usual(value):
            return seconds
        text = value.strip()
        if len(text) > 80:
            return None
        if not _NUMBER.fullmatch(text):
            return _in_range(_parse_date(text))
        value = float(text)
    if type(value) not in (int, float) or not 0 < value < 1e20:
        return None
    # Seconds, or milli-, micro- or nanoseconds: only one of them lands in a plausible year.
    return next(filter(None, (_in_range(value / 1000**power) for power in range(4))), None)


def first_time(*values: Any) -> float | None:
    """Return the first of the values that is a time, as seconds since the epoch."""
    for value in values:
        if value and (seconds := parse_time(value)):
            return seconds
    return None


def _parse_usual(text: str) -> float | None:
    """Parse an RFC 3339 time in UTC, and return None for anything else.

    This is the fast path. Nearly every time has that form, and a flood of notices has 100,000 of
    them.
    """
    try:
        return _in_range(datetime.fromisoformat(text).timestamp()) if text[-1:] == "Z" else None
    except (ValueError, OverflowError):
        return None


def _in_range(seconds: float | None) -> float | None:
    return seconds if seconds is not None and _EARLIEST <= seconds < _LATEST else None


def _parse_date(text: str) -> float | None:
    """Parse ISO 8601, Go's default format or an HTTP date. A time with no zone is in UTC."""
    go = _GO.fullmatch(text)
    try:
        try:
            moment = datetime.fromisoformat(f"{go[1]}T{go[2]}{go[3]}" if go else text.upper())
        except ValueError:
            moment = parsedate_to_datetime(text)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError, IndexError):
        return None
