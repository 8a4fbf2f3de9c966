"""Turning foreign text and numbers into something safe and short to show."""

from datetime import UTC, datetime


def printable(text: str, limit: int = 300) -> str:
    """Return the text cut to the limit, with control and invisible characters escaped.

    Text from outside can then not steer a terminal or forge a line of a log.
    """
    if len(text) > limit:
        text = text[:limit] + "..."
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def quoted(text: str) -> str:
    """Return the text printable, cut to 80 characters, and in double quotes."""
    return f'"{printable(text, 80)}"'


def timestamp(seconds: float) -> str:
    """Return seconds since the epoch as an RFC 3339 time in UTC, in whole seconds."""
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
