"""Publishes the cluster's relevant Events to Kafka."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass

import orjson
import structlog
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, wait_random

from reactor.causes import rules_for
from reactor.config import KafkaSettings, NoticeSettings
from reactor.decode import Decoder, UnreadableError
from reactor.kafka.producer import Producer, open_producer
from reactor.kinds.resource import Json
from reactor.model.errors import ReactorError
from reactor.model.karpenter import NodeClaim
from reactor.model.notices import Cause, Notice
from reactor.model.objects import Key
from reactor.store.store import Store
from reactor.telemetry import metrics
from reactor.telemetry.logs import Throttle
from reactor.telemetry.span_context import trace_id
from reactor.telemetry.traces import Tracer

log = structlog.get_logger()

MOST_WAITING = 20_000
_AT_ONCE = 200
_PROBE_EVERY = 10.0
_KEPT_FIELDS = ("reason", "type", "count", "series", "involvedObject", "source")
_KEPT_TIMES = ("firstTimestamp", "lastTimestamp", "eventTime")


@dataclass(frozen=True, slots=True)
class Parcel:
    notice: Notice
    value: bytes
    seen: float
    expires: float


class Outbox:
    """What waits for Kafka: the newest Event per subject and cause, the most pressing first."""

    def __init__(self, capacity: int = MOST_WAITING) -> None:
        self._capacity = capacity
        self._shelves: dict[Cause, dict[tuple[str, str], Parcel]] = {cause: {} for cause in Cause}

    def __len__(self) -> int:
        return sum(map(len, self._shelves.values()))

    def put(self, parcel: Parcel) -> None:
        shelf, slot = self._place(parcel)
        if slot not in shelf or parcel.expires >= shelf[slot].expires:
            shelf.pop(slot, None)
            shelf[slot] = parcel
        if len(self) > self._capacity:
            self._expire(parcel.seen)
        if len(self) > self._capacity:
            least = next(shelf for shelf in reversed(self._shelves.values()) if shelf)
            del least[next(iter(least))]
            metrics.BRIDGE_EVENTS.labels("dropped").inc()

    def due(self, now: float, most: int) -> list[Parcel]:
        self._expire(now)
        return [parcel for shelf in self._shelves.values() for parcel in shelf.values()][:most]

    def sent(self, parcel: Parcel) -> None:
        shelf, slot = self._place(parcel)
        if shelf.get(slot) is parcel:
            del shelf[slot]

    def _place(self, parcel: Parcel) -> tuple[dict[tuple[str, str], Parcel], tuple[str, str]]:
        subject = parcel.notice.subject
        return self._shelves[parcel.notice.cause], (subject.kind, subject.name)

    def _expire(self, now: float) -> None:
        for shelf in self._shelves.values():
            for slot in [slot for slot, parcel in shelf.items() if now >= parcel.expires]:
                del shelf[slot]
                metrics.BRIDGE_EVENTS.labels("expired").inc()


class Bridge:
    def __init__(
        self, kafka: KafkaSettings, settings: NoticeSettings, store: Store, tracer: Tracer
    ) -> None:
        self._kafka, self._settings, self._store, self._tracer = kafka, settings, store, tracer
        self._decoder = Decoder(dict(settings.extra_event_reasons))
        self._outbox = Outbox()
        self._arrived, self._throttle = asyncio.Event(), Throttle()
        metrics.BRIDGE_WAITING.set_function(lambda: len(self._outbox))

    def take(self, event: Json) -> None:
        try:
            notices = self._decoder.read([event]).notices
        except UnreadableError:
            return
        now = time.time()
        for notice in notices:
            expires = max(notice.time or now, notice.starts or 0) + self._settings.max_notice_age
            if now < expires:
                self._outbox.put(Parcel(notice, self._message(event), now, expires))
                self._arrived.set()

    async def run(self) -> None:
        metrics.KAFKA_EXPECTED.set(1)
        await AsyncRetrying(
            retry=retry_if_exception_type(ReactorError),
            wait=wait_random(0.5, 1.5),
            before_sleep=self._report_outage,
        )(self._session)

    async def _session(self) -> None:
        async with open_producer(self._kafka) as producer:
            metrics.KAFKA_CONNECTED.set(1)
            log.info("publishing to Kafka", topic=producer.topic)
            await self._keep_publishing(producer)

    def _report_outage(self, attempt: RetryCallState) -> None:
        problem = str(attempt.outcome.exception() if attempt.outcome else "")
        metrics.KAFKA_CONNECTED.set(0)
        if self._throttle.allows(problem[:40]):
            log.error(problem, waiting=len(self._outbox))

    async def _keep_publishing(self, producer: Producer) -> None:
        while True:
            self._arrived.clear()
            if parcels := self._outbox.due(time.time(), _AT_ONCE):
                sending = (self._publish(producer, parcel) for parcel in parcels)
                for failure in filter(None, await asyncio.gather(*sending, return_exceptions=True)):
                    raise failure
                continue
            with suppress(TimeoutError):
                await asyncio.wait_for(self._arrived.wait(), _PROBE_EVERY)
                continue
            await producer.probe()

    async def _publish(self, producer: Producer, parcel: Parcel) -> None:
        notice, span = parcel.notice, self._tracer.new_span()
        claim = self._store.get(Key(notice.subject.kind, "", notice.subject.name))
        node = claim.node if isinstance(claim, NodeClaim) and claim.node else notice.subject.name
        await producer.publish(node, parcel.value, span)
        self._outbox.sent(parcel)
        metrics.BRIDGE_EVENTS.labels("published").inc()
        about = {"k8s.node.name": node, "reactor.source": notice.source}
        self._tracer.emit("publish", "", parcel.seen, time.time(), about, own=span)
        write = log.debug if not rules_for(notice.cause).must_leave else log.info
        write("published", cause=notice.cause, node=node, trace_id=trace_id(span))

    def _message(self, event: Json) -> bytes:
        """A core/v1 Event without what no reader needs, so that any consumer can use the topic."""
        meta = event["metadata"]
        body = {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {f: meta.get(f) for f in ("name", "namespace", "uid", "creationTimestamp")},
            "message": event.get("message", "")[:1024],
            "clusterName": self._settings.cluster_name or "",
        }
        return orjson.dumps(
            body | {f: event[f] for f in _KEPT_FIELDS + _KEPT_TIMES if event.get(f)}
        )
