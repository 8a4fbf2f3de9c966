"""Durations as people write them in labels and settings."""

import re

from reactor.model.text import quoted

LONGEST = 30 * 24 * 3600.0

_SECONDS = {"h": 3600.0, "m": 60.0, "s": 1.0, "ms": 0.001}
_NUMBER = r"[0-9]{1,9}(?:\.[0-9]{1,9})?"
_PART = re.compile(rf"({_NUMBER})(ms|h|m|s)")
_WHOLE = re.compile(rf"(?:{_PART.pattern}){{1,4}}")
_GO_SECONDS = {**_SECONDS, "us": 1e-6, "\u00b5s": 1e-6, "\u03bcs": 1e-6, "ns": 1e-9}
_GO_PART = re.compile(r"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)([mnu\u00b5\u03bc]?s|h|m)")
_LONGEST_IN_GO = 2**63 / 1e9


def parse_duration(text: str) -> float:
    """Return the seconds in a text such as `45`, `45s`, `2m15s` or `1h`.

    Raise ValueError for any other spelling, and for more than `LONGEST`.
    """
    spelling = text.strip().lower()
    if re.fullmatch(_NUMBER, spelling):
        spelling += "s"
    if not _WHOLE.fullmatch(spelling):
        raise ValueError(f"{quoted(text)} is not a duration; write it like 45s, 2m15s or 1h")
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in _PART.findall(spelling))
    if seconds > LONGEST:
        raise ValueError(f"{quoted(text)} is too long; the limit is {format_duration(LONGEST)}")
    return seconds


def parse_positive_duration(text: str) -> float:
    """Parse like `parse_duration`, but refuse zero too."""
    seconds = parse_duration(text)
    if seconds == 0:
        raise ValueError(f"{quoted(text)} is too short; write a duration above zero, like 10m")
    return seconds


def parse_age(text: str) -> float:
    """Return the seconds in a duration above zero, which may also be whole days, as in `7d`."""
    days = re.fullmatch(r"([1-9][0-9]{0,3})d", text.strip().lower())
    return int(days[1]) * 86400.0 if days else parse_positive_duration(text)


def format_duration(seconds: float) -> str:
    """Return a text such as `4.5s` or `2m15s`. A negative duration is shown as `0s`."""
    if seconds < 59.95:
        return f"{round(max(seconds, 0.0), 1):g}s"
    minutes, rest = divmod(round(seconds), 60)
    parts = zip((*divmod(minutes, 60), rest), "hms", strict=True)
    return "".join(f"{number}{unit}" for number, unit in parts if number)


def parse_go_duration(text: str) -> float | None:
    """Return the seconds in a duration in Go's syntax, or None if it cannot be read.

    Such a text is meant for another program, such as Karpenter, so none of reactor's limits apply.
    """
    if not re.fullmatch(rf"[-+]?(0|({_GO_PART.pattern})+)", text):
        return None
    seconds = sum(float(number) * _GO_SECONDS[unit] for number, unit in _GO_PART.findall(text))
    return min(-seconds if text.startswith("-") else seconds, _LONGEST_IN_GO)
