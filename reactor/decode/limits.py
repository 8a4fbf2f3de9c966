"""Limits that bound the time and the memory of one message, far above what real bridges send."""

from reactor.decode.result import UnreadableError

MOST_BYTES = 4 * 1024 * 1024
DEEPEST = 64
MOST_PARTS = 300_000
MOST_NOTICES = 10_000

# The bytes with which a part can begin, so that parts can be counted before any is built.
JSON_MARKS = b"{[,"
PROTOBUF_MARKS = bytes(tag << 3 | 2 | more for tag in range(1, 8) for more in (0, 0x80))


def count_parts(data: bytes, marks: bytes) -> int:
    """Estimate how many values parsing the data would build, by counting these bytes in it."""
    return len(data) - len(data.translate(None, marks))


def too_many_parts() -> UnreadableError:
    """Return the error to raise for a message that has too many values or notices."""
    return UnreadableError("limit", "the message has too many parts; send smaller batches")


def too_deep() -> UnreadableError:
    """Return the error to raise for a message that is nested too deeply."""
    return UnreadableError("limit", f"the message is nested more than {DEEPEST} deep")


def check_parts(data: bytes, marks: bytes) -> None:
    """Raise `UnreadableError` if parsing the data could build more than `MOST_PARTS` values."""
    if len(data) > MOST_PARTS and count_parts(data, marks) > MOST_PARTS:
        raise too_many_parts()
