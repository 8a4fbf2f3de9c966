"""Turning foreign text and numbers into something safe and short to show."""

from datetime import UTC, datetime


def printable(text: str, limit: int = 300) -> str:
    """Escape control and invisible characters, so that text cannot steer a terminal or a log."""
    if len(text) > limit:
        text = text[:limit] + "..."
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def quoted(text: str) -> str:
    return f'"{printable(text, 80)}"'


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
