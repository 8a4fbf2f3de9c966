"""From messages and Events to notices about this cluster's nodes."""

import time
from collections.abc import Mapping, Sequence

import structlog

from reactor.controller.planner import Planner
from reactor.decode import Decoder, UnreadableError
from reactor.kafka.consumer import Record
from reactor.kinds.resource import Json
from reactor.model.notices import SPOT_NOTICE_SECONDS, Cause, Notice, Signal
from reactor.model.objects import Key, Node, NodeClaim, Object, Pod
from reactor.telemetry import metrics
from reactor.telemetry.logs import Throttle
from reactor.telemetry.metrics import NoticeOutcome
from reactor.telemetry.span_context import valid_traceparent

log = structlog.get_logger()

_CLOCK_SKEW = 300.0
_FURTHEST_START = 90 * 24 * 3600.0
_HEADERS = frozenset({"traceparent", "ce_type", "ce_time"})


class Intake:
    def __init__(self, planner: Planner, decoder: Decoder) -> None:
        self._planner, self._decoder = planner, decoder
        self._one_by_one, self._set_ups = Throttle(per_minute=60), Throttle()

    def all_stored(self) -> bool:
        return not self._planner.unstored_notices

    def take(self, records: Sequence[Record]) -> None:
        irrelevant = 0
        for record in records:
            headers = _headers(record) if record.headers else {}
            try:
                decoded = self._decoder.decode(record.value, headers)
            except UnreadableError as error:
                metrics.MESSAGES.labels("unreadable").inc()
                self._complain(error, record)
                continue
            except Exception:  # a bug in the decoder must not let one message wedge the partition
                metrics.MESSAGES.labels("unreadable").inc()
                log.exception("cannot decode", partition=record.partition, offset=record.offset)
                continue
            if not decoded.notices:
                irrelevant += 1
                continue
            metrics.MESSAGES.labels("notice").inc()
            if decoded.unreadable:
                self._complain(decoded.unreadable, record)
            trace = valid_traceparent(headers.get("traceparent", ""))
            for notice in decoded.notices:
                self._hear(notice, record.timestamp / 1000, trace)
        metrics.MESSAGES.labels("irrelevant").inc(irrelevant)

    def take_event(self, event: Json) -> None:
        try:
            notices = self._decoder.read([event]).notices
        except UnreadableError:
            metrics.MESSAGES.labels("unreadable").inc()
            return
        metrics.MESSAGES.labels("notice" if notices else "irrelevant").inc()
        for notice in notices:
            self._hear(notice, time.time(), "")

    def _complain(self, error: UnreadableError, record: Record) -> None:
        # A set-up that cannot work fails on every message, and saying so once is enough.
        throttle = self._one_by_one if error.kind in ("malformed", "limit") else self._set_ups
        if throttle.allows(error.kind):
            where = {"topic": record.topic, "partition": record.partition, "offset": record.offset}
            log.warning("skipping an unreadable message", problem=str(error), **where)

    def _hear(self, notice: Notice, sent: float, trace: str) -> None:
        outcome, node = accept(self._planner, notice, sent, trace, time.time())
        metrics.NOTICES.labels(notice.cause, outcome).inc()
        notable = outcome is NoticeOutcome.ACCEPTED and notice.cause is not Cause.BLOCKED
        (log.info if notable else log.debug)(
            "notice",
            cause=notice.cause,
            source=notice.source,
            subject=f"{notice.subject.kind}/{notice.subject.name}",
            node=node.name if node else "",
            outcome=outcome,
            **({"trace_id": trace[3:35]} if trace else {}),
        )


def accept(
    planner: Planner, notice: Notice, sent: float, trace: str, now: float
) -> tuple[NoticeOutcome, Node | None]:
    """Hand a notice to the planner if it is fresh and is about one of this cluster's nodes."""
    rules, when = planner.rules, notice.time or sent
    deadline = notice.deadline
    if deadline is None and notice.cause is Cause.INTERRUPTION:
        deadline = when + SPOT_NOTICE_SECONDS
    signal = Signal(notice.cause, notice.source, when, deadline, notice.starts, now, trace)
    if now >= signal.expires(rules.max_notice_age):
        return NoticeOutcome.STALE, None
    if when > now + _CLOCK_SKEW or (notice.starts or 0) > now + _FURTHEST_START:
        return NoticeOutcome.FUTURE, None
    if notice.cluster and rules.cluster_name and notice.cluster != rules.cluster_name:
        return NoticeOutcome.OTHER_CLUSTER, None
    subject, node = _look_up(planner, notice)
    if subject is None or node is None:
        return NoticeOutcome.UNKNOWN_NODE, None
    if when < max(node.created, subject.created):
        return NoticeOutcome.STALE, node
    # Names such as ip-10-0-1-17 recur from cluster to cluster; uids do not.
    if notice.subject.uid not in ("", subject.uid):
        return NoticeOutcome.OTHER_CLUSTER, node
    if not planner.hear(node, signal, now):
        return NoticeOutcome.DUPLICATE, node
    heeded = any(notice.cause in policy.causes for _, policy in planner.observer.opted_in_on(node))
    return NoticeOutcome.ACCEPTED if heeded else NoticeOutcome.NO_WORKLOAD, node


def _look_up(planner: Planner, notice: Notice) -> tuple[Object | None, Node | None]:
    cluster, subject = planner.cluster, notice.subject
    if subject.kind == "Instance":
        node = cluster.node_of_instance(subject.name)
        return node, node
    found = cluster.get(Key(subject.kind, subject.namespace, subject.name), Object)
    if isinstance(found, NodeClaim):
        return found, cluster.node_of_claim(found)
    if isinstance(found, Pod):
        return found, cluster.node(found.node)
    return found, found if isinstance(found, Node) else None


def _headers(record: Record) -> Mapping[str, str]:
    wanted = ((name, value) for name, value in record.headers if name in _HEADERS and value)
    return {name: value[:200].decode(errors="replace") for name, value in wanted}
