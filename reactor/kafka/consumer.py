"""Reads every partition, and commits an offset only once its notices are stored.

Only the leader consumes, so partitions are assigned by hand and the group just holds the offsets.
A new leader then waits for no rebalance and for no dead member's session.
"""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Protocol

import structlog
from aiokafka import AIOKafkaConsumer, TopicPartition, errors
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, wait_random

from reactor.config import KafkaSettings
from reactor.kafka.batches import MOST_UNPACKED, STAND_IN_KEY, limit_unpacking
from reactor.kafka.connection import (
    KafkaError,
    bounded,
    client_options,
    close_quickly,
    find_partitions,
)
from reactor.model.errors import ReactorError
from reactor.telemetry import metrics
from reactor.telemetry.logs import Throttle

log = structlog.get_logger()

FIRST_LOOK_BACK = 24 * 3600.0
_BATCH = 500
_COMMIT_EVERY = 0.5
_PROBE_EVERY = 5.0
_STALLED_PROBES = 3
_BAD_BATCH = (errors.CorruptRecordException, errors.UnsupportedCodecError)


class Message(Protocol):
    topic: str
    partition: int
    offset: int
    timestamp: int
    value: bytes | None
    headers: Sequence[tuple[str, bytes | None]]


class Sink(Protocol):
    async def take(self, messages: Sequence[Message]) -> None: ...

    def all_stored(self) -> bool: ...

    def note_problem(self, problem: str) -> None: ...


class _PartitionsChangedError(Exception):
    pass


class Consumer:
    def __init__(self, settings: KafkaSettings, group: str | None, sink: Sink) -> None:
        self._settings, self._group, self._sink = settings, group, sink
        self._throttle, self._one_by_one = Throttle(), Throttle(per_minute=60)
        self._client: Any = None
        self._next: dict[Any, int] = {}
        self._committed: dict[Any, int] = {}

    async def run(self) -> None:
        limit_unpacking()
        metrics.KAFKA_EXPECTED.set(1)
        try:
            await AsyncRetrying(
                retry=retry_if_exception_type((ReactorError, _PartitionsChangedError)),
                wait=wait_random(0.5, 1.5),
                before_sleep=self._report_outage,
            )(self._session)
        finally:
            for gauge in (metrics.KAFKA_EXPECTED, metrics.KAFKA_CONNECTED, metrics.KAFKA_LAG):
                gauge.set(0)

    def _report_outage(self, attempt: RetryCallState) -> None:
        error = attempt.outcome.exception() if attempt.outcome else None
        if isinstance(error, ReactorError):
            self._set_problem(str(error))
            self._complain(str(error))

    def _set_problem(self, problem: str) -> None:
        """Tell the metrics and the sink why Kafka cannot be read, or with "" that it can."""
        metrics.KAFKA_CONNECTED.set(not problem)
        self._sink.note_problem(problem)

    def _complain(self, problem: str) -> None:
        if self._throttle.allows(problem[:40]):
            log.error(problem, consequence="nodes' own state still counts; reactor keeps trying")

    async def _session(self) -> None:
        """One aiokafka consumer's life. Only a new one goes back to the bootstrap brokers."""
        topics, problems = await find_partitions(self._settings)
        if not topics:
            raise KafkaError("; ".join(problems))
        self._next, self._committed = {}, {}
        self._client = AIOKafkaConsumer(
            bootstrap_servers=list(self._settings.kafka_brokers),
            group_id=self._group,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            fetch_max_wait_ms=250,
            fetch_max_bytes=8 * 1024 * 1024,
            **client_options(self._settings),
        )
        try:
            async with bounded("start reading from Kafka"):
                await self._client.start()
                await self._assign(topics)
            log.info("reading from Kafka", topics=",".join(topics), group=self._group or "")
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._read())
                tasks.create_task(self._keep_committing())
                tasks.create_task(self._keep_probing(topics, problems))
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        finally:
            with suppress(KafkaError):
                await self._commit(0.5)
            await close_quickly(self._client.stop())

    async def _assign(self, topics: dict[str, list[int]]) -> None:
        partitions = [
            TopicPartition(topic, n) for topic, numbers in topics.items() for n in numbers
        ]
        self._client.assign(partitions)
        if self._group:
            stored = await asyncio.gather(*map(self._client.committed, partitions))
            self._committed = {
                p: o for p, o in zip(partitions, stored, strict=True) if o is not None
            }
        starts = dict(self._committed)
        if unread := [partition for partition in partitions if partition not in starts]:
            # Far enough back for a maintenance notice, not so far as to read a whole archive.
            since = int((time.time() - FIRST_LOOK_BACK) * 1000)
            first = await self._client.beginning_offsets(unread)
            found = await self._client.offsets_for_times(dict.fromkeys(unread, since))
            starts |= {p: found[p].offset if found[p] else first[p] for p in unread}
        self._next = starts
        self._rewind()

    def _rewind(self) -> None:
        for partition, offset in self._next.items():
            self._client.seek(partition, offset)

    async def _read(self) -> None:
        while True:
            if await self._poll() is None:
                for partition in list(self._next):
                    await self._pass_bad_batch(partition)
            await asyncio.sleep(0)  # with a backlog, getmany never yields

    async def _poll(self, *partitions: Any, most: int = _BATCH) -> int | None:
        """Hand over what has arrived, and say how much; None if a batch could not be unpacked."""
        wait = 1000 if partitions else 5000
        try:
            batches = await self._client.getmany(*partitions, timeout_ms=wait, max_records=most)
        except errors.RecordTooLargeError:
            metrics.MESSAGES.labels("unreadable").inc()
            log.warning("skipping a message that the broker sent cut short")
            return 0
        except Exception as error:  # each codec raises an error of its own on a damaged batch
            if isinstance(error, errors.KafkaError) and not isinstance(error, _BAD_BATCH):
                raise KafkaError(f"cannot read from Kafka: {error}") from None
            # aiokafka has moved on past records of other partitions that it never returned.
            self._rewind()
            return None
        for partition, records in batches.items():
            if records[0].key == STAND_IN_KEY:  # it comes alone
                self._report_too_large(partition, records[0].offset)
            else:
                await self._sink.take(records)
            self._next[partition] = records[-1].offset + 1
        return sum(map(len, batches.values()))

    def _report_too_large(self, partition: Any, last: int) -> None:
        first = self._next[partition]
        metrics.MESSAGES.labels("unreadable").inc(max(1, last - first + 1))
        if self._one_by_one.allows("too large"):
            problem = f"it unpacks to over {MOST_UNPACKED >> 20} MiB; send smaller batches"
            where = {"topic": partition.topic, "partition": partition.partition}
            log.warning("skipping a batch", problem=problem, **where, first=first, last=last)

    async def _pass_bad_batch(self, partition: Any) -> None:
        """The error names no offset, so go record by record until a good one follows a bad one."""
        others = [other for other in self._next if other != partition]
        self._client.pause(*others)
        self._rewind()
        skipped: list[int] = []
        if await self._poll(partition) is None:
            while (count := await self._poll(partition, most=1)) is None or (count and not skipped):
                if count is None:
                    skipped.append(self._next[partition])
                    self._next[partition] += 1
                    self._rewind()
        self._client.resume(*others)
        if skipped:
            metrics.MESSAGES.labels("corrupt").inc(len(skipped))
            where = {"topic": partition.topic, "partition": partition.partition}
            log.error("skipping a corrupt batch", **where, first=skipped[0], last=skipped[-1])

    async def _keep_committing(self) -> None:
        while True:
            await asyncio.sleep(_COMMIT_EVERY)
            try:
                await self._commit()
            except KafkaError as error:  # the cost is a second delivery, which changes nothing
                self._complain(f"{error}; give reactor a --kafka-group of its own")

    async def _commit(self, seconds: float = 5.0) -> None:
        if self._group and self._next != self._committed and self._sink.all_stored():
            offsets = dict(self._next)
            async with bounded("commit offsets", seconds):
                await self._client.commit(offsets)
            self._committed = offsets

    async def _keep_probing(self, topics: dict[str, list[int]], problems: list[str]) -> None:
        """An outage looks just like a quiet topic, so ask the brokers now and then."""
        stalled, last, round_number = 0, dict[Any, int](), 0
        while True:
            for problem in problems:
                self._complain(problem)
            async with bounded("reach Kafka", 5.0):
                ends = await self._client.end_offsets(list(self._next))
                positions = {p: await self._client.position(p) for p in ends}
            lag = sum(max(0, ends[partition] - positions[partition]) for partition in ends)
            metrics.KAFKA_LAG.set(lag)
            self._set_problem("; ".join(problems))
            stalled, last = stalled + 1 if lag and positions == last else 0, positions
            if stalled >= _STALLED_PROBES:
                raise KafkaError("Kafka has messages, but the consumer makes no progress")
            await asyncio.sleep(_PROBE_EVERY)
            round_number += 1
            if problems or round_number % 2 == 0:  # it takes a new connection
                current, problems = await find_partitions(self._settings)
                if current != topics:
                    raise _PartitionsChangedError
