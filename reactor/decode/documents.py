"""Parses a message's bytes: JSON, JSON Lines, OTLP protobuf, or lines of logfmt."""

import codecs
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import orjson

from reactor.decode import limits, otlp
from reactor.decode.result import UnreadableError, text_of

_REGISTRY_PREFIX = 5  # a schema registry's zero byte and schema id
_SPACE = re.compile(r"\s*")
_LENIENT = json.JSONDecoder(strict=False)


def documents_in(data: bytes) -> list[Any]:
    """Return the top-level values in a message, which must not be empty.

    If it is malformed, the list has the lines that could be saved, and then an `UnreadableError`
    for the rest. That error is raised instead for Avro, and for a message that is over a limit.
    """
    if len(data) > limits.MOST_BYTES:
        why = f"the message is over {limits.MOST_BYTES >> 20} MiB; send smaller batches"
        raise UnreadableError("limit", why)
    limits.check_parts(data, limits.JSON_MARKS)
    try:
        return [orjson.loads(data)]
    except orjson.JSONDecodeError:
        pass
    # OTLP protobuf begins with this tag, that of its field `resource_logs`.
    if data[0] == 0x0A and (request := otlp.from_protobuf(data)):
        return [request]
    if data[0] == 0 and data[_REGISTRY_PREFIX:].lstrip().startswith((b"{", b"[")):
        with suppress(orjson.JSONDecodeError):
            return [orjson.loads(data[_REGISTRY_PREFIX:])]
    if data[0] == 0 or data.startswith(b"Obj\x01"):
        raise UnreadableError(
            "avro", "the message looks like Avro, which needs its schema; publish JSON instead"
        )
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        # A stray byte in an Event's message is no reason to lose the notice.
        return list(_json_stream(data.decode("utf-16" if wide else "utf-8-sig", "replace")))
    except RecursionError:
        raise limits.too_deep() from None
    except ValueError as error:
        # Grafana Alloy's logfmt, with no JSON around it.
        if data.startswith(b"name=") and b" reason=" in data:
            return list(data.decode("utf-8", "replace").split("\n", limits.MOST_NOTICES))
        why = f"the message is neither JSON nor OTLP protobuf: {text_of(str(error))}"
        return [*_whole_lines(data), UnreadableError("malformed", why)]


def nested_documents(data: bytes) -> list[Any]:
    """Parse JSON that was found inside a string. Return no values if it only looked like JSON."""
    with suppress(orjson.JSONDecodeError):
        return [orjson.loads(data)]
    with suppress(ValueError, RecursionError):
        return list(_json_stream(data.decode("utf-8-sig")))
    return []


def _whole_lines(data: bytes) -> Iterator[Any]:
    """Yield the objects that can be saved from JSON Lines in which some line is cut short."""
    for line in data.removeprefix(codecs.BOM_UTF8).split(b"\n", limits.MOST_NOTICES):
        if line.startswith(b"{"):
            with suppress(orjson.JSONDecodeError):
                yield orjson.loads(line)


def _json_stream(text: str) -> Iterator[Any]:
    """Yield JSON values that follow one another, as JSON Lines or as indented documents."""
    position = 0
    for _ in range(limits.MOST_NOTICES + 1):
        space = _SPACE.match(text, position)
        if space is None or space.end() == len(text):
            return
        document, position = _LENIENT.raw_decode(text, space.end())
        yield document
    raise limits.too_many_parts()
