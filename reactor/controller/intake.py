"""Takes in Kafka messages and Kubernetes Events, and stores the notices that they contain.

A *notice* says that a node is leaving, or may be. A node's *inbox* is the `NodeNotices` fact that
holds its notices. Putting that into the store wakes the tasks that read it.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby

import structlog

from reactor.causes import must_leave, rules_for
from reactor.controller.engine import Engine
from reactor.decode import Decoded, Decoder, UnreadableError
from reactor.decode.repeats import Repeats
from reactor.kafka.consumer import Message
from reactor.kinds.resource import Json
from reactor.kube.background import BackgroundWork
from reactor.kube.lease import Lease
from reactor.leaving.accept import Acceptor, NoticeOutcome
from reactor.model.notices import Cause, Notice
from reactor.model.objects import Key
from reactor.model.text import printable
from reactor.store.facts import CLUSTER, KafkaProblem, NodeNotices
from reactor.telemetry import metrics
from reactor.telemetry.logs import Throttle
from reactor.telemetry.span_context import trace_id, valid_traceparent

log = structlog.get_logger()

_HEADERS = frozenset({"traceparent", "ce_type", "ce_time"})
_NOTICES_PER_SLICE = 2000  # accepted at once, before other work gets a chance to run
# The seconds for which repeated notices are collected. Each store of an inbox wakes every workload
# on its node, so repeats are stored together.
_REPEATS_WAIT = 0.5
_LOGGED_PER_MINUTE = 2000


class Intake:
    """Decodes messages, matches their notices to this cluster's nodes, and fills the inboxes."""

    def __init__(
        self, engine: Engine, decoder: Decoder, background: BackgroundWork, lease: Lease | None
    ) -> None:
        self._lease = lease
        self._news_at = 0.0  # when the last notice came that has to be posted on the Lease
        self._engine, self._decoder, self._background = engine, decoder, background
        self._message_errors, self._set_up_errors = Throttle(per_minute=60), Throttle()
        self._notices = Throttle(per_minute=_LOGGED_PER_MINUTE)
        self._inboxes: dict[Key, NodeNotices] = {}  # not in the store yet
        self._unstored: set[str] = set()  # the nodes whose annotation may still lack a notice
        self._flushing: asyncio.TimerHandle | None = None

    def note_problem(self, problem: str) -> None:
        """Store why Kafka cannot be read, for `reactor check`. With "" it can be read again."""
        problems = [KafkaProblem(key=CLUSTER, why=printable(problem, 500))] if problem else []
        self._engine.store.replace_all(KafkaProblem, problems)

    def all_stored(self) -> bool:
        """Say whether every notice so far is on its node or the Lease, safe from a crash.

        The consumer commits its offsets only then.
        """
        if self._lease and not self._lease.has_renewed_since(self._news_at):
            return False
        if not self._inboxes:
            is_stored, now = self._engine.has_stored_notices, time.time()
            self._unstored = {node for node in self._unstored if not is_stored(node, now)}
        return not self._inboxes and not self._unstored

    async def take(self, messages: Sequence[Message]) -> None:
        """Decode a batch of Kafka messages, and accept the notices in them.

        It yields to the event loop now and then, since the webhook has to answer in time however
        much the topic holds.
        """
        kinds: Counter[str] = Counter()
        heard: list[tuple[Notice, float, str]] = []
        repeats = Repeats()
        for message in messages:
            headers = _headers(message) if message.headers else {}
            decoded = self._decode(message, headers, repeats)
            if decoded and decoded.notices:
                kinds["notice"] += 1
                trace = valid_traceparent(headers.get("traceparent", "")) if headers else ""
                heard += [(notice, message.timestamp / 1000, trace) for notice in decoded.notices]
            else:
                kinds["irrelevant" if decoded else "unreadable"] += 1
            while self._background.must_give_way or len(heard) > _NOTICES_PER_SLICE:
                self._accept(heard[:_NOTICES_PER_SLICE])
                del heard[:_NOTICES_PER_SLICE]
                await self._background.give_way()
        self._accept(heard)
        for kind, count in kinds.items():
            metrics.MESSAGES.labels(kind).inc(count)

    def take_event(self, event: Json) -> None:
        """Accept the notices in one Kubernetes Event."""
        try:
            notices = self._decoder.read([event]).notices
        except UnreadableError:
            metrics.MESSAGES.labels("unreadable").inc()
            return
        metrics.MESSAGES.labels("notice" if notices else "irrelevant").inc()
        self._accept((notice, time.time(), "") for notice in notices)

    def close(self) -> None:
        """Cancel the timer that would store the repeated notices."""
        if self._flushing:
            self._flushing.cancel()

    def _decode(
        self, message: Message, headers: Mapping[str, str], repeats: Repeats
    ) -> Decoded | None:
        """Return the decoded message, or None if it cannot be read."""
        try:
            decoded = self._decoder.decode(message.value, headers, repeats)
        except UnreadableError as error:
            self._complain(error, message)
            return None
        except Exception:  # a bug in the decoder must not let one message wedge the partition
            log.exception("cannot decode", partition=message.partition, offset=message.offset)
            return None
        if decoded.unreadable:
            self._complain(decoded.unreadable, message)
        return decoded

    def _complain(self, error: UnreadableError, message: Message) -> None:
        """Log that a message cannot be read, unless too many like it have been logged."""
        # A set-up that cannot work fails on every message, and saying so once is enough.
        throttle = (
            self._message_errors if error.kind in ("malformed", "limit") else self._set_up_errors
        )
        if throttle.allows(error.kind):
            where = {name: getattr(message, name) for name in ("topic", "partition", "offset")}
            log.warning("skipping an unreadable message", problem=str(error), **where)

    def _accept(self, heard: Iterable[tuple[Notice, float, str]]) -> None:
        """Add the notices to their nodes' inboxes. Each comes with when it was sent, and its trace.

        An inbox with a new cause is stored at once. One that has only repeats waits for `_flush`.
        """
        acceptor = Acceptor(self._engine.view(time.time()), self._inboxes)
        outcomes: Counter[tuple[Cause, NoticeOutcome]] = Counter()
        for _, run in groupby(heard, key=lambda one: id(one[0])):
            first, *repeats = run
            # Of a run of identical notices, only the first can change anything. So the second is
            # accepted too, and its outcome is counted for all the rest.
            for (notice, sent, trace), count in zip(
                (first, *repeats[:1]), (1, len(repeats)), strict=False
            ):
                outcome, node = acceptor.accept(notice, sent, trace)
                is_echo = outcome is NoticeOutcome.DUPLICATE and outcomes[notice.cause, outcome]
                outcomes[notice.cause, outcome] += count
                if not is_echo and self._notices.allows(outcome):
                    _log(notice, outcome, node.name if node else "", trace)
        for labels, count in outcomes.items():
            metrics.NOTICES.labels(*labels).inc(count)
        for inbox in list(self._inboxes.values()):
            if not _is_repeat(inbox, self._engine.store.table(NodeNotices).get(inbox.key)):
                self._put(inbox)
        if self._inboxes and self._flushing is None:
            self._flushing = asyncio.get_running_loop().call_later(_REPEATS_WAIT, self._flush)

    def _flush(self) -> None:
        self._flushing = None
        for inbox in list(self._inboxes.values()):
            self._put(inbox)

    def _put(self, inbox: NodeNotices) -> None:
        del self._inboxes[inbox.key]
        self._unstored.add(inbox.key.name)
        self._engine.store.put(inbox)
        if self._lease and any(map(must_leave, inbox.notices)):
            self._news_at = time.monotonic()


def _is_repeat(inbox: NodeNotices, stored: NodeNotices | None) -> bool:
    """Say whether the inbox has only causes that the stored inbox of the same node already has."""
    if stored is None or stored.node_uid != inbox.node_uid or stored.expires <= time.time():
        return False
    return {one.cause for one in inbox.notices} <= {one.cause for one in stored.notices}


def _log(notice: Notice, outcome: NoticeOutcome, node: str, trace: str) -> None:
    notable = outcome is NoticeOutcome.ACCEPTED and rules_for(notice.cause).must_leave
    (log.info if notable else log.debug)(
        "notice",
        cause=notice.cause,
        source=notice.source,
        subject=f"{notice.subject.kind}/{notice.subject.name}",
        node=node,
        outcome=outcome,
        **({"trace_id": trace_id(trace)} if trace else {}),
    )


def _headers(message: Message) -> Mapping[str, str]:
    """Return the headers that reactor reads, as text of a limited length."""
    wanted = ((name, value) for name, value in message.headers if name in _HEADERS and value)
    return {name: value[:200].decode(errors="replace") for name, value in wanted}
