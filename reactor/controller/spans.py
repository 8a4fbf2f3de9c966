"""A surge as a trace: one span for the whole, and under it one for each step.

The record holds the whole's id and the steps' times, so whichever process sees a step end can
export it into the same trace.
"""

from dataclasses import replace

from reactor.core.decision import Decision, EndSurge, StartSurge
from reactor.model.objects import Key
from reactor.model.reasons import OUTCOMES, Note, Reason
from reactor.model.records import Surge
from reactor.telemetry.span_context import Attributes
from reactor.telemetry.traces import Tracer

_TICK = 1e-5  # keeps a step that took no time in its place, since viewers sort by start


class SurgeSpans:
    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._fencing_since: dict[Key, float] = {}
        self._scaled_at: dict[Key, float] = {}
        self._timer_ends: dict[Key, float] = {}

    def prepared(self, key: Key, decision: Decision, timer: float) -> Decision:
        """Give a surge that is about to start its trace."""
        action, surge = decision.action, decision.surge
        if isinstance(action, EndSurge) and surge and surge.ready_at is not None:
            self._timer_ends[key] = surge.ready_at + timer
        if not isinstance(action, StartSurge):
            return decision
        surge = replace(action.surge, trace=self._tracer.new_span(action.surge.parent_trace))
        return replace(decision, action=replace(action, surge=surge), surge=surge)

    def waiting(self, key: Key, decision: Decision, now: float) -> None:
        if decision.status.reason is Reason.FENCING and decision.signal:
            self._fencing_since.setdefault(key, now)
        else:
            self._fencing_since.pop(key, None)

    def started(self, key: Key, decision: Decision, now: float) -> None:
        surge, signal = decision.surge, decision.signal
        assert surge is not None
        fencing = self._fencing_since.pop(key, surge.started - _TICK)
        self._scaled_at[key] = now
        source = {
            "reactor.cause": surge.cause.value,
            "reactor.source": signal.source if signal else "",
        }
        fenced: Attributes = {"k8s.node.name": surge.node, "reactor.fenced": bool(decision.fences)}
        emit = self._tracer.emit
        emit("notice", surge.trace, min(surge.noticed, fencing), fencing, source)
        emit("fence", surge.trace, fencing, surge.started, fenced)
        emit("scale-up", surge.trace, surge.started, now, {"reactor.replicas": surge.replicas})

    def noted(self, key: Key, note: Note, surge: Surge, now: float) -> None:
        emit = self._tracer.emit
        scaled_at = self._scaled_at.get(key, surge.started + _TICK)
        said = {"reactor.reason": note.reason.value, "reactor.message": note.message}
        if note.reason.is_warning:
            said["error"] = note.message
        if note.reason is Reason.SPARE_READY:
            emit("wait", surge.trace, scaled_at, surge.ready_at or now, said)
        elif note.reason in (Reason.DOWNTIME, Reason.DEADLINE_MISSED):
            emit("miss", surge.trace, now - note.seconds, now, said)
        elif note.reason in OUTCOMES:
            timer_ends = min(now, self._timer_ends.pop(key, now) + _TICK)
            self._scaled_at.pop(key, None)
            if surge.ready_at is None:
                emit("wait", surge.trace, scaled_at, now, said)
            else:
                emit("timer", surge.trace, surge.ready_at, timer_ends, {})
            last_step = "hand-over" if note.reason is Reason.MOVED else "scale-back"
            emit(last_step, surge.trace, timer_ends, now, said)
            whole = said | {
                "k8s.namespace.name": key.namespace,
                f"k8s.{key.kind.lower()}.name": key.name,
                "k8s.node.name": surge.node,
                "reactor.cause": surge.cause.value,
            }
            emit("surge", surge.parent_trace, surge.noticed, now, whole, own=surge.trace)
