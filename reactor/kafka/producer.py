"""Publishing with acknowledgement."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from aiokafka import AIOKafkaProducer

from reactor.config import KafkaSettings
from reactor.kafka.connection import (
    KafkaError,
    bounded,
    client_options,
    close_quickly,
    find_partitions,
)


class Producer:
    def __init__(self, client: Any, topic: str) -> None:
        self._client, self.topic = client, topic

    async def publish(self, key: str, value: bytes, traceparent: str) -> None:
        """Returns once every in-sync replica has the message."""
        headers = [("traceparent", traceparent.encode())] if traceparent else []
        headers.append(("content-type", b"application/json"))
        async with bounded(f"publish to {self.topic}"):
            await self._client.send_and_wait(self.topic, value, key.encode(), headers=headers)

    async def probe(self) -> None:
        async with bounded("reach Kafka", 5.0):
            if not await self._client.client.force_metadata_update():
                raise KafkaError("cannot reach Kafka: no broker answers")


@asynccontextmanager
async def open_producer(settings: KafkaSettings) -> AsyncIterator[Producer]:
    topic = settings.kafka_topic[0]
    topics, problems = await find_partitions(settings)
    if topic not in topics:
        raise KafkaError("; ".join(problems))
    client = AIOKafkaProducer(
        bootstrap_servers=list(settings.kafka_brokers), acks="all", **client_options(settings)
    )
    try:
        async with bounded("connect to Kafka"):
            await client.start()
        yield Producer(client, topic)
    finally:
        await close_quickly(client.stop())
