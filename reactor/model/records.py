"""What reactor stores on cluster objects, and its wire form.

A record is JSON with a format version and a checksum. The checksum is no secret: it shows that a
record was edited or cut, so that reactor never scales down to a number that it did not write.
A new field needs a default. A record has the lowest format that says what it means: 0.1.0 reads
format 1, and 0.2.0 also format 2.
"""

import json
import zlib
from dataclasses import dataclass, fields, is_dataclass
from enum import Enum, StrEnum
from functools import cache, lru_cache
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from reactor.model.notices import DRILL, Cause, Signal
from reactor.model.reasons import Reason
from reactor.model.text import quoted

_FORMATS = (1, 2, 3)
# Keys that were released under another name than their field has now.
_KEYS = {
    "from_notice": "heard",
    "received_at": "heard_at",
    "move_started": "surge_started",
    "other_pods": "siblings",
    "other_old_pods": "fellows",
    "down_since": "dark_since",
    "down_seconds": "down",
    "pods_needed": "keep",
    "hold_opened": "let_go",
    "deadline_missed": "missed",
}
_FIELDS = {key: name for name, key in _KEYS.items()}
_LARGEST = 1e11  # whoever may edit a workload can forge its record, and a time must stay printable


class MethodName(StrEnum):
    AUTO = "auto"  # a setting only: a record has the method that was chosen
    SCALE = "scale"
    RESTART = "restart"
    DETACH = "detach"


_NEW_IN_FORMAT_2 = (
    Reason.NOT_MOVED,
    Reason.LOOPING,
    Reason.NO_ROOM,
    Reason.WRITE_FAILED,
    Reason.WRITE_UNDONE,
    Reason.OFFER_WITHDRAWN,
    MethodName.DETACH,
    Cause.EVICTION,
    Cause.REQUEST,
)


@dataclass(frozen=True, slots=True, kw_only=True)
class MoveRecord:
    """On the workload or a detached pod, written with the change that asks for the spare."""

    workload_uid: str
    baseline: int
    cause: Cause
    node: str
    node_uid: str
    capacity_type: str = "unknown"  # of that node, which may have gone when the move is told
    pod: str
    pod_uid: str
    revision: str  # uid of the pod's direct owner: only a pod of the same one can be its spare
    pods_needed: int  # how many pods of that revision must be available without the old one
    other_pods: tuple[str, ...] = ()  # uids of the pods that were there before, and are no spares
    also_leaving: tuple[str, ...] = ()  # the first release fenced these; nothing does now
    other_old_pods: tuple[str, ...] = ()  # uids of the other old pods, if several move together
    workload: str = ""  # for a detached pod: where it came from, and the label that it had
    replica_set: str = ""
    pod_hash: str = ""
    from_notice: bool = False  # it rests on a notice, so a quiet node does not call it off
    early: bool = False  # its node is only likely to go, so its spare has to leave the market
    autoscaled: bool = False
    method: MethodName = MethodName.SCALE
    by_eviction: bool = False  # a deletion cost has failed to remove this pod before
    restarted_before: str | None = None
    source: str = ""  # of the signal
    noticed: float
    started: float
    deadline: float | None = None
    ready_at: float | None = None
    spare_uid: str = ""  # the pod that the timer runs for
    spare_lost_at: float | None = None  # when a spare first failed after being available
    down_since: float | None = None
    down_seconds: float = 0.0  # seconds with no ready pod, in the gaps that have ended
    deadline_missed: bool = False
    hold_opened: bool = False  # no spare could be in time, so reactor's own holds were opened
    offers_failed: int = 0  # of this workload, before this one
    pool: str = ""  # of a node on offer, and how many nodes that pool had
    pool_size: int = 0
    outcome: Reason | None = None  # stored before the count falls, which an autoscaler may do
    outcome_message: str = ""
    trace: str = ""  # traceparent of the move's own span
    parent_trace: str = ""  # traceparent of the message that caused it

    @property
    def spares(self) -> int:
        return 1 + len(self.other_old_pods)

    @property
    def is_drill(self) -> bool:
        return self.source == DRILL

    @property
    def replicas(self) -> int:
        return self.baseline + self.spares * (self.method is MethodName.SCALE)


@dataclass(frozen=True, slots=True, kw_only=True)
class BoundsRecord:
    """On an autoscaler, written together with the raised bounds. None means unset."""

    baseline: int
    minimum: int | None
    maximum: int | None
    workload_uid: str = ""  # an autoscaler can be pointed at another workload
    spares: int = 1
    raised_at: float = 0.0


@dataclass(frozen=True, slots=True, kw_only=True)
class Backoff:
    """A move off this node that failed. It is kept on the node, so the workload ends clean."""

    workload_uid: str
    reason: Reason
    cause: Cause
    had_deadline: bool
    move_started: float
    count: int
    at: float
    until: float | None  # None: for as long as the node is leaving
    for_room: bool = False  # the spare fitted nowhere, so room ends the wait
    after_spare: bool = False  # the spare came, but the old pod did not go
    pool: str = ""  # after an offer that was taken: the wait ends once this pool is smaller
    pool_size: int = 0
    evicting: bool = False  # it was for a real drain, and so outlives an uncordon
    message: str = ""  # of a write that failed


@dataclass(frozen=True, slots=True, kw_only=True)
class NodeRecord:
    node_uid: str
    notices: tuple[Signal, ...] = ()
    backoffs: tuple[Backoff, ...] = ()
    draining: bool = False  # the node showed the drain that a notice tells of
    shown: tuple[Signal, ...] = ()  # from its state, whose deadline counts from when it was seen


@dataclass(frozen=True, slots=True, kw_only=True)
class ReusedNameRecord:
    namespace: str
    name: str
    pod_uid: str
    node: str
    node_uid: str


@dataclass(frozen=True, slots=True, kw_only=True)
class RevertRecord:
    kind: str
    namespace: str
    name: str
    workload_uid: str
    by: str


@dataclass(frozen=True, slots=True, kw_only=True)
class StartUpRecord:
    kind: str
    namespace: str
    name: str
    workload_uid: str
    pod_created: float
    seconds: float


@dataclass(frozen=True, slots=True, kw_only=True)
class WaveRecord:
    market: str
    node: str
    since: float
    expires: float


@dataclass(frozen=True, slots=True, kw_only=True)
class EarlyMoveRecord:
    kind: str
    namespace: str
    name: str
    expires: float


@dataclass(frozen=True, slots=True, kw_only=True)
class OutlivingRecord:
    namespace: str
    move: MoveRecord


@dataclass(frozen=True, slots=True, kw_only=True)
class LeaderRecord:
    """On the Lease: what a standby, the next leader and the commands have to know of the leader."""

    watching: bool = True
    reused_names: tuple[ReusedNameRecord, ...] = ()
    reverts: tuple[RevertRecord, ...] = ()
    start_ups: tuple[StartUpRecord, ...] = ()
    waves: tuple[WaveRecord, ...] = ()
    early_moves: tuple[EarlyMoveRecord, ...] = ()
    outliving: tuple[OutlivingRecord, ...] = ()


@dataclass(frozen=True, slots=True)
class Damaged:
    why: str


Stored = TypeVar("Stored", MoveRecord, BoundsRecord, NodeRecord, LeaderRecord)


def encode(record: MoveRecord | BoundsRecord | NodeRecord | LeaderRecord) -> str:
    body = {"v": _format_of(record), **_plain(record)}
    if body.get("method") == MethodName.RESTART:  # format 1 spells this method as a flag
        del body["method"]
        body["restart"] = True
    return _canonical({**body, "sum": _checksum(body)})


# A move's record comes again with every change to its workload and ReplicaSets.
@lru_cache(maxsize=128)
def decode(kind: type[Stored], text: str | None) -> Stored | Damaged | None:
    if text is None:
        return None
    try:
        body = json.loads(text)
        if body["v"] not in _FORMATS:
            return Damaged(f"it has the unknown format version {quoted(str(body['v']))}")
        if body.pop("sum") != _checksum(body):
            return Damaged("it was edited after reactor wrote it")
        if body.get("restart") is True:
            body["method"] = MethodName.RESTART
        record: Stored = _typed(kind, body)
    except (ValueError, TypeError, KeyError, RecursionError):
        return Damaged("it is not a record that reactor wrote")
    return record


def _format_of(value: Any) -> int:
    if isinstance(value, tuple):
        return max(map(_format_of, value), default=1)
    if is_dataclass(value):
        moves_several = isinstance(value, MoveRecord | BoundsRecord) and value.spares > 1
        parts = (_format_of(getattr(value, field.name)) for field in fields(value))
        return max(2 if moves_several else 1, *parts)
    if value is Cause.WAVE:
        return 3
    return 2 if isinstance(value, Enum) and value in _NEW_IN_FORMAT_2 else 1


def _canonical(body: dict[str, Any]) -> str:
    return json.dumps(body, sort_keys=True, separators=(",", ":"))


def _checksum(body: dict[str, Any]) -> str:
    return f"{zlib.crc32(_canonical(body).encode()):08x}"


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    if is_dataclass(value):
        pairs = ((field, getattr(value, field.name)) for field in fields(value))
        given = ((field.name, item) for field, item in pairs if item != field.default)
        return {_KEYS.get(name, name): _plain(item) for name, item in given}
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
    named = ((_FIELDS.get(key, key), item) for key, item in value.items())
    return kind(**{name: _typed(known[name], item) for name, item in named if name in known})
