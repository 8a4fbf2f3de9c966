"""The account of a finished move, as it goes into the Event, the log, the span and the topic."""

from typing import Any, TypedDict, cast, get_origin, get_type_hints

from reactor.model.decision import Decision
from reactor.model.objects import Key
from reactor.model.reasons import OUTCOMES, Note, Reason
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
    overlapSeconds: float  # from asking for the spare to the end: the time at two
    downSeconds: float
    marginSeconds: float | None  # from the available spare to the deadline; negative if late
    outcome: str
    message: str
    traceId: str


_TYPES = {
    name: list if get_origin(kind) is list else kind
    for name, kind in get_type_hints(Account).items()
}


def account_of(key: Key, note: Note, decision: Decision, now: float) -> Account | None:
    """None unless the note is the outcome of a move."""
    record = decision.record
    if record is None or note.reason not in OUTCOMES:
        return None
    is_still_down = record.dark_since is not None and note.reason is not Reason.OVERRIDDEN
    down = record.down + (now - (record.dark_since or now) if is_still_down else 0.0)
    margin = record.deadline - record.ready_at if record.deadline and record.ready_at else None
    return Account(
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
        toNodes=list(decision.arrived_on) if note.reason is Reason.MOVED else [],
        noticed=timestamp(record.noticed),
        started=timestamp(record.started),
        spareReady=timestamp(record.ready_at) if record.ready_at else None,
        ended=timestamp(now),
        deadline=timestamp(record.deadline) if record.deadline else None,
        overlapSeconds=round(max(0.0, now - record.started), 1),
        downSeconds=round(max(0.0, down), 1),
        marginSeconds=None if margin is None else round(margin, 1),
        outcome=note.reason.value,
        message=note.message,
        traceId=record.trace[3:35],
    )


def read_account(value: Any) -> Account | None:
    """Anyone who may write to the topic, or create an Event, can have made the value."""
    if not isinstance(value, dict) or (value.get("apiVersion"), value.get("type")) != (
        _FORMAT,
        _KIND,
    ):
        return None
    is_whole = all(name in value and isinstance(value[name], kind) for name, kind in _TYPES.items())
    return cast(Account, value) if is_whole else None


def in_words(account: Account) -> str:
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
