"""The account of a move or of a pod let go, for the Event, the log, the span and the topic."""

from typing import Any, TypedDict, cast, get_origin, get_type_hints

from reactor.model.decision import Decision, Loss
from reactor.model.durations import format_duration
from reactor.model.notices import Cause
from reactor.model.objects import Key, Pod
from reactor.model.reasons import OUTCOMES, Note, Reason
from reactor.model.records import MoveRecord
from reactor.model.requests import Footprint, in_units, requests_of
from reactor.model.text import timestamp

_FORMAT, _KIND = "reactor/v1", "Move"


class Account(TypedDict):
    apiVersion: str
    type: str
    namespace: str
    kind: str
    name: str
    cause: str
    source: str
    drill: bool
    method: str
    pod: str
    fromNode: str
    toNodes: list[str]
    noticed: str
    started: str
    spareReady: str | None
    ended: str
    deadline: str | None
    overlapSeconds: float  # from asking for the spare to the end, less the time down
    downSeconds: float
    marginSeconds: float | None  # from the available spare to the deadline; negative if late
    outcome: str
    message: str
    traceId: str
    cpu: float | None  # that the pod requests
    memoryGiB: float | None
    gpus: float | None
    fromCapacity: str  # spot, on-demand or unknown
    toCapacity: str
    estimatedAvoidedSeconds: float | None  # of downtime


_TYPES = {
    name: list if get_origin(kind) is list else kind
    for name, kind in get_type_hints(Account).items()
}
# What an account of 0.2.0 does not say.
_UNSAID = {
    **dict.fromkeys(("cpu", "memoryGiB", "gpus", "estimatedAvoidedSeconds")),
    **dict.fromkeys(("fromCapacity", "toCapacity"), "unknown"),
}
_WENT = {
    "eviction": "was evicted from node",
    "preemption": "was preempted on node",
    "kubelet": "was stopped by the kubelet of node",
}


def account_of(key: Key, note: Note, decision: Decision, now: float) -> Account | None:
    """None unless the note is the outcome of a move."""
    record = decision.record
    if record is None or note.reason not in OUTCOMES:
        return None
    down = record.down + (now - (record.dark_since or now))
    margin = record.deadline - record.ready_at if record.deadline and record.ready_at else None
    is_moved, arrival, message = note.reason is Reason.MOVED, decision.arrival, note.message
    if is_moved and round(down, 1) > 0:
        message += f", but with a gap of {format_duration(down)}"
    return Account(
        **_footprint(arrival.pod),
        fromCapacity=record.capacity_type,
        toCapacity=arrival.capacity_type if is_moved else "unknown",
        estimatedAvoidedSeconds=_avoided(record, down) if is_moved else 0.0,
        apiVersion=_FORMAT,
        type=_KIND,
        namespace=key.namespace,
        kind=key.kind,
        name=key.name,
        cause=record.cause.value,
        source=record.source,
        drill=record.is_drill,
        method=record.method.value,
        pod=record.pod,
        fromNode=record.node,
        toNodes=list(arrival.nodes) if is_moved else [],
        noticed=timestamp(record.noticed),
        started=timestamp(record.started),
        spareReady=timestamp(record.ready_at) if record.ready_at else None,
        ended=timestamp(now),
        deadline=timestamp(record.deadline) if record.deadline else None,
        overlapSeconds=round(max(0.0, now - record.started - down), 1),
        downSeconds=round(max(0.0, down), 1),
        marginSeconds=None if margin is None else round(margin, 1),
        outcome=note.reason.value,
        message=message,
        traceId=record.trace[3:35],
    )


def _avoided(record: MoveRecord, down: float) -> float:
    """Without the move, the pod would have gone at once and its successor been as slow."""
    is_bet = record.early and record.deadline is None
    if record.is_drill or record.cause is Cause.REQUEST or is_bet or record.ready_at is None:
        return 0.0  # nothing shows that the pod would have gone
    return round(max(0.0, record.ready_at - record.started - down), 1)


def _footprint(pod: Pod | None) -> Footprint:
    found = in_units(requests_of(filter(None, [pod])))
    return Footprint(cpu=found["cpu"], memoryGiB=found["memoryGiB"], gpus=float(found["gpus"]))


def account_of_loss(key: Key, loss: Loss, now: float) -> Account:
    resident, arrival = loss.resident, loss.arrival
    pod, status, went = resident.pod, resident.status, timestamp(resident.stopped_at or now)
    message = f"Pod {pod.name} {_WENT.get(resident.cause, 'was lost with node')} {pod.node}"
    if status.reason is not Reason.PROTECTED:
        message += f", and had not been moved ({status.reason}: {status.message})"
    if not arrival.nodes:
        message += ". No other pod is ready yet"
    return Account(
        **_footprint(pod),
        fromCapacity=resident.capacity_type,
        toCapacity=arrival.capacity_type,
        estimatedAvoidedSeconds=0.0,
        apiVersion=_FORMAT,
        type=_KIND,
        namespace=key.namespace,
        kind=key.kind,
        name=key.name,
        cause=resident.cause,
        source=status.reason.value,
        drill=False,
        method="none",
        pod=pod.name,
        fromNode=pod.node,
        toNodes=list(arrival.nodes),
        noticed=went,
        started=went,
        spareReady=None,
        ended=timestamp(now),
        deadline=None,
        overlapSeconds=0.0,
        downSeconds=round(loss.down, 1),
        marginSeconds=None,
        outcome=Reason.LET_GO.value,
        message=message,
        traceId="",
    )


def read_account(value: Any) -> Account | None:
    """Anyone who may write to the topic, or create an Event, can have made the value."""
    if not isinstance(value, dict) or (value.get("apiVersion"), value.get("type")) != (
        _FORMAT,
        _KIND,
    ):
        return None
    value = value | {name: blank for name, blank in _UNSAID.items() if name not in value}
    is_whole = all(name in value and isinstance(value[name], kind) for name, kind in _TYPES.items())
    return cast(Account, value) if is_whole else None


def in_words(account: Account) -> str:
    if account["outcome"] == Reason.LET_GO:
        return f"It went at {account['started']}, {account['downSeconds']:g}s down."
    margin, source = account["marginSeconds"], account["source"] or "source unknown"
    facts = [
        f"Cause {account['cause']} ({source})",
        f"method {account['method']}",
        f"started {account['started']}",
        f"{account['overlapSeconds']:g}s at two",
        f"{account['downSeconds']:g}s down",
        *([] if margin is None else [f"margin {margin:g}s"]),
        *([f"trace {account['traceId']}"] if account["traceId"] else []),
    ]
    return f"{', '.join(facts)}."
