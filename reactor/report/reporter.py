"""The one place where a decision becomes logs, Events, metrics and spans."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import structlog

from reactor.model.account import Account
from reactor.model.objects import Key, Object
from reactor.model.reasons import OUTCOMES, UNPROTECTED, Note, Reason
from reactor.model.records import MoveRecord
from reactor.model.writes import CreatePlaceholder, DeletePlaceholder, MarkNode, StartMove
from reactor.move.decision import Decision
from reactor.move.losses import Loss
from reactor.move.permission import passes_shortly
from reactor.report.accounts import account_of, account_of_loss
from reactor.report.spans import MoveSpans
from reactor.report.trouble import INCIDENTS, Trouble
from reactor.store.facts import WriteFailure
from reactor.telemetry import metrics
from reactor.telemetry.span_context import trace_id
from reactor.telemetry.traces import Tracer

log = structlog.get_logger()

# Creates a Kubernetes Event about an object, with the account if there is one.
RecordEvent = Callable[[Object | None, Note, Account | None], None]

# These findings get no Event of their own. Each is either true for a moment in every rollout, or
# may have been dealt with in a way that reactor cannot see.
_FINDINGS_WITHOUT_EVENT = (
    Reason.ROLLOUT_IN_PROGRESS,
    Reason.CRASH_LOOPING,
    Reason.NO_QUOTA,
    Reason.NO_ROOM,
    Reason.ROOM_UNKNOWN,
    Reason.NO_SPARE,
    Reason.PAUSED,
    Reason.LAST_MOVE_FAILED,
    Reason.COUNT_IN_GIT,
    Reason.HPA_REMEMBERS,
    Reason.GAP_AT_HAND_OVER,
    Reason.NO_READINESS_PROBE,
    Reason.NO_READINESS_GATE,
    Reason.CANNOT_ISOLATE,
    Reason.NO_METHOD_WORKS,
    Reason.CANNOT_TAINT,
    Reason.CANNOT_RETURN,
    Reason.PAUSED_OPTIONAL,
)
# A workload with one of these statuses counts as neither protected nor unprotected.
_UNCOUNTED = (Reason.NOT_OPTED_IN, Reason.NO_PODS, Reason.ENOUGH_REPLICAS, Reason.SETTLING)
_NOT_WORKLOADS = ("Node", "Placeholder")  # the other kinds of task that have decisions
# The seconds for which a warning about a budget is put off. A budget is often applied just after
# its workload, and its status lags after a move.
_BUDGET_FOLLOWS = 10.0


class Reporter:
    """Reports the leader's decisions, and remembers enough not to repeat itself.

    A `key` names the workload or the node that a decision is for. `about` is that object, to which
    Events are attached, or None if it has been deleted.
    """

    def __init__(self, record_event: RecordEvent, tracer: Tracer) -> None:
        self._record_event, self.spans = record_event, MoveSpans(tracer)
        self.trouble = Trouble()
        self._reported: dict[Key, set[tuple[Reason, str]]] = {}  # the notes not to repeat
        self._status: dict[Key, Reason] = {}  # the status that was last logged
        self._protection: dict[Key, Reason] = {}  # the latest `protection_status`
        self._ended: dict[Key, float] = {}  # when a recent move ended
        self._tally: Counter[Reason] = Counter()  # how many workloads have each protection status

    def waiting(
        self, key: Key, about: Object | None, decision: Decision, now: float
    ) -> float | None:
        """Report a decision that has nothing to write.

        The status is logged when it changes, and a finding is reported once for as long as it
        lasts. If a warning about a budget has been put off, return the time at which to call again.
        """
        status, signal = decision.status, decision.signal
        self._tell_all(key, about, decision, now)
        if decision.ending or decision.ended:
            return None  # the next decision follows at once, and has the workload's new status
        if about is None or status.reason is Reason.NOT_OPTED_IN:
            self._status.pop(key, None)
        elif key.kind not in _NOT_WORKLOADS and self._status.get(key) is not status.reason:
            self._status[key] = status.reason
            notable = decision.record or status.reason is Reason.BACKING_OFF
            (log.info if notable else log.debug)(
                status.message, **_fields(key, status, decision.record)
            )
        if key.kind not in _NOT_WORKLOADS:
            self._count(key, decision)

        notes = [note for note in decision.findings if note.reason not in _FINDINGS_WITHOUT_EVENT]
        warn_at = max(about.created if about else 0.0, self._ended.get(key, 0.0)) + _BUDGET_FOLLOWS
        if now >= warn_at:
            self._ended.pop(key, None)
        doubtful = (Reason.NO_BUDGET, *[Reason.BUDGET_HOLDS_NOTHING] * (key in self._ended))
        put_off = [one for one in notes if now < warn_at and not signal and one.reason in doubtful]
        notes = [note for note in notes if note not in put_off]
        if signal and not passes_shortly(status):
            notes.append(status)
        for note in notes:
            if self._is_new(key, note):
                self._tell(key, about, note, decision.record)
        if decision.record is None and status.reason not in (Reason.SETTLING, Reason.BACKING_OFF):
            self._reported.pop(key, None)
            if notes:
                self._reported[key] = {(note.reason, note.message) for note in notes}
        return warn_at if put_off else None

    def carried_out(
        self, key: Key, about: Object | None, decision: Decision, fenced: bool, now: float
    ) -> None:
        """Report a decision whose write has landed. `fenced` says if the move's node is fenced."""
        if isinstance(decision.write, StartMove):
            self.spans.started(key, decision, fenced, now)
        if isinstance(decision.write, CreatePlaceholder | DeletePlaceholder):
            log.info(decision.status.message, **_fields(key, decision.status, None))
        elif isinstance(decision.write, MarkNode):
            log.info(decision.status.message, **_fields(key, decision.status, decision.record))
            metrics.REPORTS.labels(decision.status.reason).inc()
        elif not decision.action.events:
            log.debug(decision.status.message, **_fields(key, decision.status, decision.record))
        self._tell_all(key, about, decision, now)

    def report_gap(self, key: Key, about: Object | None, down: Note, decision: Decision) -> None:
        """Report that the workload has just lost its last ready pod."""
        self._tell(key, about, down, decision.record)
        self._count(key, decision)

    def report_lost_pod(self, key: Key, about: Object | None, loss: Loss, now: float) -> None:
        """Report the account of a pod that was disrupted with no move."""
        account = account_of_loss(key, loss, now)
        note = Note(Reason.LET_GO, account["message"])
        self._tell(key, about, note, None, account)
        metrics.LET_GO_DOWNTIME.inc(account["downSeconds"])

    def would_do(self, key: Key, decision: Decision) -> None:
        """Log, once, what a dry run would have done."""
        status = decision.status
        if key.kind not in _NOT_WORKLOADS:
            self._count(key, decision)
        if self._is_new(key, Note(status.reason, f"dry run: {status.message}")):
            log.info(f"dry run: {status.message}", **_fields(key, status, decision.record))

    def failed(
        self, key: Key, about: Object | None, failure: WriteFailure, decision: Decision
    ) -> None:
        """Report a failed write, but only for the first failure in a row."""
        if failure.count == 1:
            self._tell(key, about, failure.note, decision.record)

    def clear(self) -> None:
        """Set the gauges of workloads to zero, since only the leader may export them."""
        self._tally.clear()
        self.trouble.clear()
        metrics.RESERVE_WHOLE.clear()
        self._export()

    def _is_new(self, key: Key, note: Note) -> bool:
        """Say whether the note has yet to be reported, and remember it as reported."""
        said = self._reported.setdefault(key, set())
        is_new = (note.reason, note.message) not in said
        said.add((note.reason, note.message))
        return is_new

    def _tell_all(self, key: Key, about: Object | None, decision: Decision, now: float) -> None:
        """Report the decision's events, and the end of its move if that has come."""
        record, ended = decision.record, decision.ended
        for note in decision.action.events:
            self._tell(key, about, note, record)
            if record:
                self._measure(note, record)
                self.spans.noted(key, note, record, now)
        if record and ended:
            account = account_of(key, record, ended)
            self._tell(
                key, about, replace(ended.outcome, message=account["message"]), record, account
            )
            self._measure(ended.outcome, record)
            self.spans.ended(key, record, ended, account)
            if about is not None:
                self._ended[key] = now

    def _tell(
        self,
        key: Key,
        about: Object | None,
        note: Note,
        record: MoveRecord | None,
        account: Account | None = None,
    ) -> None:
        """Report one thing in the log, in the metrics and as an Event."""
        write = log.warning if note.reason.is_warning else log.info
        write(str(note), **_fields(key, note, record), **({"account": account} if account else {}))
        if not (record and _is_false_alarm(note, record)):
            metrics.REPORTS.labels(note.reason).inc()
            did_no_harm = note.reason is Reason.LET_GO and account and not account["downSeconds"]
            if note.reason in INCIDENTS and not did_no_harm:
                self.trouble.note_incident(key, note.reason, time.time())
        if account:
            cause = "drill" if account["drill"] else account["cause"]
            labels = account["namespace"], cause, account["outcome"]
            metrics.MOVES.labels(*labels, "true" if account["downSeconds"] else "false").inc()
            metrics.MOVE_DOWNTIME.labels(*labels).inc(account["downSeconds"])
        self._record_event(about, note, account)

    def _measure(self, note: Note, record: MoveRecord) -> None:
        """Update the metrics that this event of a move counts towards."""
        if _is_false_alarm(note, record):
            return
        if note.reason in OUTCOMES:
            metrics.SURGES.labels(note.reason).inc()
            metrics.EXTRA_REPLICA.inc(max(0.0, note.seconds) if record.makes_spare else 0.0)
        elif note.reason is Reason.SURGE_STARTED:
            metrics.NOTICE_TO_SCALE.observe(note.seconds)
        elif note.reason is Reason.SPARE_READY and record.spare_lost_at is None:
            metrics.NOTICE_TO_READY.observe(note.seconds)
        elif note.reason is Reason.DOWNTIME:
            metrics.DOWNTIME.inc(note.seconds)
        elif note.reason is Reason.DEADLINE_MISSED:
            metrics.MISSED_DEADLINES.inc()

    def _count(self, key: Key, decision: Decision) -> None:
        """Update the gauges with the workload's protection status, and with whether it is down."""
        standing, before = protection_status(decision), self._protection.get(key)
        if decision.status.reason is Reason.SETTLING:
            standing = before
        wrong = {standing, Reason.DOWN if decision.is_down else None} - {Reason.PROTECTED}
        self.trouble.set_reasons(key, set(filter(None, wrong)))
        if standing is before:
            return
        if before:
            self._tally[self._protection.pop(key)] -= 1
        if standing:
            self._protection[key] = standing
            self._tally[standing] += 1
        self._export()

    def _export(self) -> None:
        metrics.PROTECTED.set(self._tally[Reason.PROTECTED])
        metrics.STUCK_SURGES.set(self._tally[Reason.STUCK])
        for reason in UNPROTECTED:
            metrics.UNPROTECTED_WORKLOADS.labels(reason).set(self._tally[reason])


def protection_status(decision: Decision) -> Reason | None:
    """Return Protected, or the first reason why the workload is not.

    Return None for a workload that is not reactor's concern, as when it has not opted in.
    """
    for note in decision.findings:
        if note.removes_protection or note.reason is Reason.STUCK:
            return note.reason
    return None if decision.status.reason in _UNCOUNTED else Reason.PROTECTED


def _is_false_alarm(note: Note, record: MoveRecord) -> bool:
    """Say whether this is a drill's warning, which must stay out of the counters that alerts use.

    Downtime is real even in a drill, and so is counted.
    """
    return (
        record.is_drill
        and note.reason.is_warning
        and note.reason not in (Reason.DOWN, Reason.DOWNTIME)
    )


def _fields(key: Key, note: Note, record: MoveRecord | None) -> dict[str, str]:
    """Return the structured fields of a log line about this note."""
    fields = {"reason": note.reason.value, "kind": key.kind, "name": key.name}
    if key.namespace:
        fields["namespace"] = key.namespace
    if record and record.trace:
        fields["trace_id"] = trace_id(record.trace)
    return fields
