"""Exports a move as a trace: one span for the whole move, and a child for each part of it.

A span is exported once it has ended. The move's record has the id of the whole and the times of the
parts, so whichever process sees a part end can export it into the same trace.
"""

from dataclasses import replace

from reactor.model.account import Account
from reactor.model.objects import Key
from reactor.model.reasons import Note, Reason
from reactor.model.records import MoveRecord
from reactor.model.writes import StartMove
from reactor.move.decision import Decision, EndedMove
from reactor.report.accounts import stages_in
from reactor.telemetry.span_context import Attributes
from reactor.telemetry.traces import Tracer

_TICK = 1e-5  # keeps a span that took no time in its place, since viewers sort by start


class MoveSpans:
    """Exports the spans of the moves that the reporter is told of."""

    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._scaled_at: dict[Key, float] = {}

    def with_trace(self, decision: Decision) -> Decision:
        """Return the decision, with a new trace id in its record if it starts a move.

        The rules cannot add the id themselves, since they are pure and it is random.
        """
        write = decision.write
        if not isinstance(write, StartMove):
            return decision
        record = write.record.with_fields(trace=self._tracer.new_span(write.record.parent_trace))
        action = replace(decision.action, write=replace(write, record=record))
        return replace(decision, action=action, record=record)

    def started(self, key: Key, decision: Decision, fenced: bool, now: float) -> None:
        """Export the spans up to a move's start: the notice, the fence and the scale-up."""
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
        if record.makes_spare:
            replicas = {"reactor.replicas": record.replicas}
            emit("scale-up", record.trace, record.started, now, replicas)

    def noted(self, key: Key, note: Note, record: MoveRecord, now: float) -> None:
        """Export the span that this event of a running move completes, if any."""
        emit, said = self._tracer.emit, _attributes_of_note(note)
        if note.reason is Reason.SPARE_READY:
            self._emit_wait(key, record, record.ready_at or now, said)
        elif note.reason is Reason.PLACE_READY:
            emit("place", record.trace, record.started, now, said)
        elif note.reason in (Reason.DOWNTIME, Reason.DEADLINE_MISSED):
            emit("miss", record.trace, now - note.seconds, now, said)

    def ended(self, key: Key, record: MoveRecord, ended: EndedMove, account: Account) -> None:
        """Export the last parts of a move, and the span of the whole."""
        emit, said, end = self._tracer.emit, _attributes_of_note(ended.outcome), ended.at
        timer_ends = min(end, (ended.timer_ends or end) + _TICK)
        if not record.makes_spare:
            timer_ends = record.place_ready_at or record.started  # the hand-over begins then
            for name, began, over in stages_in(record, end):
                emit(name, record.trace, began, over, {})
        elif record.ready_at is None:
            self._emit_wait(key, record, end, said)
        else:
            emit("timer", record.trace, record.ready_at, timer_ends, {})
        self._scaled_at.pop(key, None)
        isolations = [(began, min(end, over or end)) for began, over in record.isolations]
        for began, over in isolations:
            emit("isolate", record.trace, began, over, {})
        last_step = "hand-over" if ended.outcome.reason is Reason.MOVED else "scale-back"
        last_began = max(timer_ends, isolations[0][1]) if isolations else timer_ends
        emit(last_step, record.trace, last_began, end, said)
        subject = {
            "k8s.namespace.name": key.namespace,
            f"k8s.{key.kind.lower()}.name": key.name,
            "k8s.node.name": record.node,
            "reactor.cause": account["cause"],
        }
        whole: Attributes = {**said, **_attributes_of(account), **subject}
        emit("surge", record.parent_trace, record.noticed, end, whole, own=record.trace)

    def _emit_wait(self, key: Key, record: MoveRecord, end: float, said: Attributes) -> None:
        """Export the wait for the current spare, with a child for each stage of it."""
        since = record.spare_lost_at or self._scaled_at.get(key, record.started + _TICK)
        wait = self._tracer.new_span(record.trace)
        self._tracer.emit("wait", record.trace, since, end, said, own=wait)
        for position, (name, began, over) in enumerate(stages_in(record, end), 1):
            self._tracer.emit(name, wait, max(since, began) + position * _TICK, over, {})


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
