"""Bytes to parsed values, however they were written."""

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
    """The values in a message. One of them may be an UnreadableError for a part that is lost."""
    if len(data) > limits.MOST_BYTES:
        why = f"the message is over {limits.MOST_BYTES >> 20} MiB; send smaller batches"
        raise UnreadableError("limit", why)
    limits.check_parts(data, limits.JSON_MARKS)
    try:
        return [orjson.loads(data)]
    except orjson.JSONDecodeError:
        pass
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
        if data.startswith(b"name=") and b" reason=" in data:  # Grafana Alloy's lines, bare
            return list(data.decode("utf-8", "replace").split("\n", limits.MOST_NOTICES))
        why = f"the message is neither JSON nor OTLP protobuf: {text_of(str(error))}"
        return [*_whole_lines(data), UnreadableError("malformed", why)]


def nested_documents(data: bytes) -> list[Any]:
    """The JSON that was inside a string. Text that only looked like it gives nothing."""
    with suppress(orjson.JSONDecodeError):
        return [orjson.loads(data)]
    with suppress(ValueError, RecursionError):
        return list(_json_stream(data.decode("utf-8-sig")))
    return []


def _whole_lines(data: bytes) -> Iterator[Any]:
    """What can be saved of JSON Lines in which some line is cut."""
    for line in data.removeprefix(codecs.BOM_UTF8).split(b"\n", limits.MOST_NOTICES):
        if line.startswith(b"{"):
            with suppress(orjson.JSONDecodeError):
                yield orjson.loads(line)


def _json_stream(text: str) -> Iterator[Any]:
    """Values that follow one another: JSON Lines, or indented documents."""
    position = 0
    for _ in range(limits.MOST_NOTICES + 1):
        space = _SPACE.match(text, position)
        if space is None or space.end() == len(text):
            return
        document, position = _LENIENT.raw_decode(text, space.end())
        yield document
    raise limits.too_many_parts()
