"""What reactor stores on cluster objects, and its wire form.

A record is JSON with a format version and a checksum. The checksum is no secret: it shows that a
record was edited or cut, so that reactor never scales down to a number that it did not write.
A new field needs a default, and a new meaning needs a new version that still reads the old one.
"""

import json
import zlib
from dataclasses import dataclass, fields, is_dataclass
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from reactor.model.notices import Cause, Signal
from reactor.model.reasons import Reason
from reactor.model.text import quoted

VERSION = 1
_LARGEST = 1e11  # whoever may edit a workload can forge its record, and a time must stay printable


@dataclass(frozen=True, slots=True, kw_only=True)
class Surge:
    """On the workload, written together with the raised count."""

    workload_uid: str
    baseline: int
    cause: Cause
    node: str
    node_uid: str
    pod: str
    pod_uid: str
    revision: str  # uid of the pod's direct owner: only a pod of the same one can be its spare
    keep: int  # how many pods of that revision must be available without the old one
    siblings: tuple[str, ...] = ()  # uids of the pods that were there before, which are no spares
    also_leaving: tuple[str, ...] = ()  # nodes that began to leave with a spare on them
    heard: bool = False  # it rests on a notice, so a quiet node does not call it off
    autoscaled: bool = False
    restart: bool = False
    restarted_before: str | None = None
    noticed: float
    started: float
    deadline: float | None = None
    ready_at: float | None = None
    dark_since: float | None = None
    missed: bool = False
    outcome: Reason | None = None  # stored before an autoscaler is let go, as it may be quicker
    outcome_message: str = ""
    trace: str = ""  # traceparent of the surge's own span
    parent_trace: str = ""  # traceparent of the message that caused it

    @property
    def replicas(self) -> int:
        return self.baseline if self.restart else self.baseline + 1


@dataclass(frozen=True, slots=True, kw_only=True)
class Bounds:
    """On an autoscaler, written together with the raised bounds. None means unset."""

    baseline: int
    minimum: int | None
    maximum: int | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Backoff:
    """A surge off this node that failed. It is kept on the node, so the workload ends clean."""

    workload_uid: str
    reason: Reason
    cause: Cause
    had_deadline: bool
    surge_started: float
    count: int
    at: float
    until: float | None  # None: for as long as the node is leaving


@dataclass(frozen=True, slots=True, kw_only=True)
class NodeRecord:
    node_uid: str
    notices: tuple[Signal, ...] = ()
    backoffs: tuple[Backoff, ...] = ()


@dataclass(frozen=True, slots=True)
class Damaged:
    why: str


Record = TypeVar("Record", Surge, Bounds, NodeRecord)


def encode(record: Surge | Bounds | NodeRecord) -> str:
    body = {"v": VERSION, **_plain(record)}
    return _canonical({**body, "sum": _checksum(body)})


def decode(kind: type[Record], text: str | None) -> Record | Damaged | None:
    if text is None:
        return None
    try:
        body = json.loads(text)
        if body["v"] != VERSION:
            return Damaged(f"it has the unknown format version {quoted(str(body['v']))}")
        if body.pop("sum") != _checksum(body):
            return Damaged("it was edited after reactor wrote it")
        record: Record = _typed(kind, body)
    except (ValueError, TypeError, KeyError, RecursionError):
        return Damaged("it is not a record that reactor wrote")
    return record


def _canonical(body: dict[str, Any]) -> str:
    return json.dumps(body, sort_keys=True, separators=(",", ":"))


def _checksum(body: dict[str, Any]) -> str:
    return f"{zlib.crc32(_canonical(body).encode()):08x}"


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    if is_dataclass(value):
        pairs = ((field, getattr(value, field.name)) for field in fields(value))
        return {field.name: _plain(item) for field, item in pairs if item != field.default}
    return value


_field_types = cache(get_type_hints)


def _typed(kind: Any, value: Any) -> Any:
    if isinstance(kind, UnionType):
        present = next(option for option in get_args(kind) if option is not NoneType)
        return None if value is None else _typed(present, value)
    if get_origin(kind) is tuple:
        return tuple(_typed(get_args(kind)[0], item) for item in value)
    if issubclass(kind, Enum):
        return kind(value)
    if kind in (int, float) and type(value) in (int, kind) and 0 <= value < _LARGEST:
        return value
    if kind in (str, bool) and type(value) is kind:
        return value
    if not isinstance(value, dict) or not _field_types(kind):
        raise TypeError(kind)
    known = _field_types(kind)
    return kind(**{name: _typed(known[name], v) for name, v in value.items() if name in known})
