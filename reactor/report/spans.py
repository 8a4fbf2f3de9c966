"""A move as a trace: one span for the whole, and under it one for each step.

The record holds the whole's id and the steps' times, so whichever process sees a step end can
export it into the same trace.
"""

from dataclasses import replace

from reactor.model.account import Account
from reactor.model.objects import Key
from reactor.model.reasons import Note, Reason
from reactor.model.records import MoveRecord
from reactor.model.writes import StartMove
from reactor.move.decision import Decision, EndedMove
from reactor.telemetry.span_context import Attributes
from reactor.telemetry.traces import Tracer

_TICK = 1e-5  # keeps a step that took no time in its place, since viewers sort by start


class MoveSpans:
    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._scaled_at: dict[Key, float] = {}

    def with_trace(self, decision: Decision) -> Decision:
        """Give a move that is about to start its trace. The rules cannot, as its id is random."""
        write = decision.write
        if not isinstance(write, StartMove):
            return decision
        record = write.record.with_fields(trace=self._tracer.new_span(write.record.parent_trace))
        action = replace(decision.action, write=replace(write, record=record))
        return replace(decision, action=action, record=record)

    def started(self, key: Key, decision: Decision, fenced: bool, now: float) -> None:
        record, signal, request = decision.record, decision.signal, decision.request
        assert record is not None
        asked = min(record.started - _TICK, (request and request.waiting_since) or now)
        self._scaled_at[key] = now
        source = {
            "reactor.cause": record.cause.value,
            "reactor.source": signal.source if signal else "",
        }
        fence: Attributes = {"k8s.node.name": record.node, "reactor.fenced": fenced}
        emit = self._tracer.emit
        emit("notice", record.trace, min(record.noticed, asked - _TICK), asked, source)
        emit("fence", record.trace, asked, record.started, fence)
        emit("scale-up", record.trace, record.started, now, {"reactor.replicas": record.replicas})

    def noted(self, key: Key, note: Note, record: MoveRecord, now: float) -> None:
        """Export the span that this event of a running move completes, if any."""
        emit, said = self._tracer.emit, _attributes_of_note(note)
        if note.reason is Reason.SPARE_READY:
            emit(
                "wait", record.trace, self._waiting_since(key, record), record.ready_at or now, said
            )
        elif note.reason in (Reason.DOWNTIME, Reason.DEADLINE_MISSED):
            emit("miss", record.trace, now - note.seconds, now, said)

    def ended(self, key: Key, record: MoveRecord, ended: EndedMove, account: Account) -> None:
        """Export the last steps of a move, and the span of the whole."""
        emit, said, end = self._tracer.emit, _attributes_of_note(ended.outcome), ended.at
        timer_ends = min(end, (ended.timer_ends or end) + _TICK)
        if record.ready_at is None:
            emit("wait", record.trace, self._waiting_since(key, record), end, said)
        else:
            emit("timer", record.trace, record.ready_at, timer_ends, {})
        self._scaled_at.pop(key, None)
        last_step = "hand-over" if ended.outcome.reason is Reason.MOVED else "scale-back"
        emit(last_step, record.trace, timer_ends, end, said)
        subject = {
            "k8s.namespace.name": key.namespace,
            f"k8s.{key.kind.lower()}.name": key.name,
            "k8s.node.name": record.node,
            "reactor.cause": record.cause.value,
        }
        whole: Attributes = {**said, **_attributes_of(account), **subject}
        emit("surge", record.parent_trace, record.noticed, end, whole, own=record.trace)

    def _waiting_since(self, key: Key, record: MoveRecord) -> float:
        return record.spare_lost_at or self._scaled_at.get(key, record.started + _TICK)


def _attributes_of_note(note: Note) -> dict[str, str]:
    said = {"reactor.reason": note.reason.value, "reactor.message": note.message}
    return said | {"error": note.message} if note.reason.is_warning else said


def _attributes_of(account: Account) -> dict[str, str | int | float | bool]:
    margin = account["marginSeconds"]
    return {
        "reactor.source": account["source"],
        "reactor.drill": account["drill"],
        "reactor.method": account["method"],
        "reactor.outcome": account["outcome"],
        "reactor.to_nodes": ",".join(account["toNodes"]),
        "reactor.overlap_seconds": account["overlapSeconds"],
        "reactor.down_seconds": account["downSeconds"],
        **({} if margin is None else {"reactor.margin_seconds": margin}),
    }
