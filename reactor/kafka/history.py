"""The history topic: publishing the accounts of moves, and reading them back."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import Any

import orjson
import structlog
from aiokafka import AIOKafkaConsumer, TopicPartition

from reactor.config import KafkaSettings
from reactor.kafka.connection import (
    KafkaError,
    bounded,
    client_options,
    close_quickly,
    find_partitions,
)
from reactor.kafka.producer import open_producer
from reactor.model.account import Account
from reactor.telemetry import metrics
from reactor.telemetry.logs import Throttle

log = structlog.get_logger()

_MOST_WAITING = 5000
_RETRY_AFTER = 3.0
_TRIES = 20  # for each account, so that one which the broker refuses cannot block the rest


def _on_history(settings: KafkaSettings) -> KafkaSettings:
    return replace(settings, kafka_topic=(settings.kafka_history_topic or "",))


class Historian:
    """Publishes in the background, so that a dead broker delays no move."""

    def __init__(self, settings: KafkaSettings, cluster: str) -> None:
        self._settings, self._cluster = settings, cluster
        self._waiting = asyncio.Queue[Account](_MOST_WAITING)
        self._throttle = Throttle()

    def take(self, account: Account) -> None:
        if not self._settings.kafka_history_topic:
            return
        try:
            self._waiting.put_nowait(account)
        except asyncio.QueueFull:
            metrics.ACCOUNTS.labels("dropped").inc()

    async def run(self) -> None:
        while True:
            batch = [await self._waiting.get()]
            for _ in range(_TRIES):
                if await self._publish(batch):
                    break
                await asyncio.sleep(_RETRY_AFTER)
            for _ in batch:
                metrics.ACCOUNTS.labels("dropped").inc()
                self._waiting.task_done()

    async def flush(self, seconds: float) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._waiting.join(), seconds)

    async def _publish(self, batch: list[Account]) -> bool:
        """Sends the batch and whatever else is waiting. What was not sent stays in the batch."""
        try:
            async with open_producer(_on_history(self._settings)) as producer:
                while batch:
                    account = batch[0]
                    value = orjson.dumps({**account, "clusterName": self._cluster})
                    await producer.publish(f"{account['namespace']}/{account['name']}", value, "")
                    metrics.ACCOUNTS.labels("published").inc()
                    self._waiting.task_done()
                    batch[:] = [] if self._waiting.empty() else [self._waiting.get_nowait()]
        except KafkaError as error:
            metrics.ACCOUNTS.labels("failed").inc()
            if self._throttle.allows("history"):
                log.warning("cannot publish to the history topic", error=str(error))
        return not batch


async def read_since(settings: KafkaSettings, since: float) -> list[Any]:
    """The JSON values published since then. It joins no group, and stores no offset."""
    topics, problems = await find_partitions(_on_history(settings))
    if problems:
        raise KafkaError(problems[0].replace("--kafka-topic", "--kafka-history-topic"))
    partitions = [TopicPartition(topic, one) for topic, found in topics.items() for one in found]
    consumer = AIOKafkaConsumer(
        bootstrap_servers=list(settings.kafka_brokers),
        auto_offset_reset="earliest",
        **client_options(settings),
    )
    values = []
    try:
        async with bounded("read the history topic", 120.0):
            await consumer.start()
            consumer.assign(partitions)
            ends = await consumer.end_offsets(partitions)
            starts = await consumer.offsets_for_times(
                dict.fromkeys(partitions, max(0, int(since * 1000)))
            )
            for partition, start in starts.items():
                consumer.seek(partition, start.offset if start else ends[partition])
                while await consumer.position(partition) < ends[partition]:
                    fetched = await consumer.getmany(partition, timeout_ms=1000)
                    for message in fetched.get(partition, ()):
                        with suppress(orjson.JSONDecodeError):
                            values.append(orjson.loads(message.value or b""))
    finally:
        await close_quickly(consumer.stop())
    return values
