"""Writes a record as the text of an annotation, and reads it back.

`encode` writes JSON with a format version and a checksum. The checksum is no secret. It only shows
that a record was edited or cut short, so that reactor never scales a workload down to a number
that it did not write itself. `pack` writes compressed JSON in base64, for the Lease.
"""

import base64
import json
import zlib
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

import msgspec

from reactor.model.record_base import Record
from reactor.model.text import quoted

FORMAT = 3
_READABLE_FORMATS = (1, 2, 3)
_MOST_BYTES_UNPACKED = 32 * 2**20

SomeRecord = TypeVar("SomeRecord", bound=Record)


@dataclass(frozen=True, slots=True)
class Damaged:
    """Stands in for a record that is there, but cannot be read."""

    why: str


def encode(record: Record) -> str:
    """Return the record's text, in the current format."""
    body = {"v": FORMAT, **msgspec.to_builtins(record)}
    return _canonical({**body, "sum": _checksum(body)})


# A move's record comes again with every change to its workload and to its ReplicaSets.
@lru_cache(maxsize=512)
def decode(kind: type[SomeRecord], text: str | None) -> SomeRecord | Damaged | None:
    """Read a record that any release has written. Return None if there is no text."""
    if text is None:
        return None
    try:
        body = json.loads(text)
        if body["v"] not in _READABLE_FORMATS:
            return Damaged(f"it has the unknown format version {quoted(str(body['v']))}")
        if body.pop("sum") != _checksum(body):
            return Damaged("it was edited after reactor wrote it")
        if body.get("restart") is True:  # how releases up to 0.3.0 wrote this method
            body["method"] = "restart"
        return msgspec.convert(body, kind)
    except (ValueError, TypeError, KeyError, RecursionError):
        return Damaged("it is not a record that reactor wrote")


def pack(record: Record) -> str:
    """Return a compressed text of a large record. The compression has a checksum of its own."""
    packed = zlib.compress(msgspec.json.encode((FORMAT, record)), level=1)
    return base64.b64encode(packed).decode()


def unpack(kind: type[SomeRecord], text: str) -> SomeRecord | Damaged:
    """Read a record that `pack` has written."""
    try:
        data = zlib.decompressobj().decompress(base64.b64decode(text), _MOST_BYTES_UNPACKED)
        version, body = msgspec.json.decode(data, type=tuple[int, msgspec.Raw])
        if version not in _READABLE_FORMATS:
            return Damaged(f"it has the unknown format version {version}")
        return msgspec.json.decode(body, type=kind)
    except (ValueError, zlib.error, RecursionError):
        return Damaged("it is not a record that reactor wrote")


def _canonical(body: dict[str, Any]) -> str:
    return json.dumps(body, sort_keys=True, separators=(",", ":"))


def _checksum(body: dict[str, Any]) -> str:
    return f"{zlib.crc32(_canonical(body).encode()):08x}"
