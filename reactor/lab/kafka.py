"""Apache Kafka in KRaft mode, or librdkafka's embedded broker where that cannot be had."""

import os
import secrets
import subprocess
from collections.abc import Mapping
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

from confluent_kafka import KafkaException, Producer
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from reactor.lab.certificates import Authority
from reactor.lab.processes import LOOPBACK, Process, free_port, is_listening, wait_for
from reactor.lab.programs import KAFKA_VERSION, LabError, java, kafka_jars, say

USER = "reactor"
_CHOICE = "REACTOR_LAB_KAFKA"  # "apache" forbids the fallback, "embedded" forces it
_QUIET = {"log_level": 0}
_SECURITY = "org.apache.kafka.common.security"


class Broker:
    description = "librdkafka's embedded broker"
    address: str

    def wait(self) -> None:
        """Until it answers."""

    @cached_property
    def producer(self) -> Producer:
        return self.new_producer()

    def new_producer(self, **options: Any) -> Producer:
        settings = {"bootstrap.servers": self.address, "linger.ms": 0, "socket.nagle.disable": True}
        return Producer({**settings, **_QUIET, "reconnect.backoff.max.ms": 300, **options})

    def create_topic(self, name: str, partitions: int = 1) -> None:
        self.producer.list_topics(name, timeout=30)  # the embedded broker makes it when asked

    def publish(
        self,
        topic: str,
        value: bytes | None,
        headers: Mapping[str, str] | None = None,
        partition: int = -1,
    ) -> None:
        self.producer.produce(topic, value, headers=dict(headers or {}), partition=partition)
        if self.producer.flush(60):
            raise LabError(f"the lab's broker did not take a message for {topic}")


class EmbeddedBroker(Broker):
    def __init__(self) -> None:
        self._host = Producer({"test.mock.num.brokers": 1, **_QUIET})
        broker = next(iter(self._host.list_topics(timeout=10).brokers.values()))
        self.address = f"{broker.host}:{broker.port}"


class ApacheKafka(Broker):
    """One listener for each way in which Kafka is secured."""

    description = f"Apache Kafka {KAFKA_VERSION}"

    def __init__(
        self, folder: Path, authority: Authority, stack: ExitStack, host: str = LOOPBACK
    ) -> None:
        self._host = host
        self.data, self.password = folder / "kafka-data", secrets.token_hex(12)
        self._ports = {n: free_port() for n in ("PLAIN", "TLS", "MTLS", "SASL", "CONTROLLER")}
        self.listeners = {name: f"{host}:{port}" for name, port in self._ports.items()}
        self.address = self.listeners["PLAIN"]
        properties = folder / "kafka.properties"
        settings = self._settings() | self._security(folder, authority)
        properties.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))

        jvm = [
            java(),
            "-Xmx512m",
            "-XX:+UseSerialGC",
            "-XX:TieredStopAtLevel=1",
            "-XX:-UsePerfData",
        ]
        jvm += ["-Djava.net.preferIPv4Stack=true", f"-Djava.io.tmpdir={folder}"]
        jvm += ["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", f"{kafka_jars()}/*"]
        storage = ["kafka.tools.StorageTool", "format", "-c", str(properties), "-t", "A" * 21 + "g"]
        for mechanism in ("SCRAM-SHA-256", "SCRAM-SHA-512"):
            storage += ["--add-scram", f"{mechanism}=[name={USER},password={self.password}]"]
        result = subprocess.run([*jvm, *storage], capture_output=True, text=True, check=False)
        if result.returncode:
            raise LabError(f"Kafka's storage tool failed: {result.stderr[-300:]}")
        self.process = Process([*jvm, "kafka.Kafka", str(properties)], folder / "kafka.log")
        stack.callback(self.process.kill)

    def wait(self) -> None:
        port = self._ports["PLAIN"]
        self.process.wait_until(lambda: is_listening(port, self._host) and self._answers())

    @cached_property
    def admin(self) -> AdminClient:
        return AdminClient(
            {"bootstrap.servers": self.address, "reconnect.backoff.max.ms": 300, **_QUIET}
        )

    def create_topic(self, name: str, partitions: int = 1) -> None:
        self.admin.create_topics([NewTopic(name, partitions, 1)])[name].result(60)
        wait_for(lambda: name in self.admin.list_topics(timeout=30).topics, f"the topic {name}")

    def _answers(self) -> bool:
        try:
            return bool(self.admin.list_topics(timeout=2).brokers)
        except KafkaException:
            return False

    def _settings(self) -> dict[str, object]:
        public = {n: address for n, address in self.listeners.items() if n != "CONTROLLER"}
        return {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{self.listeners['CONTROLLER']}",
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "PLAIN",
            "listeners": ",".join(f"{n}://{address}" for n, address in self.listeners.items()),
            "advertised.listeners": ",".join(f"{n}://{address}" for n, address in public.items()),
            "log.dirs": self.data,
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "log.cleaner.dedupe.buffer.size": 4 << 20,
            "message.max.bytes": 8 << 20,
            # A restarted broker may register only once its earlier self has timed out.
            "broker.session.timeout.ms": 4000,
            "broker.heartbeat.interval.ms": 500,
        }

    def _security(self, folder: Path, authority: Authority) -> dict[str, object]:
        keystore = folder / "kafka.pem"
        keystore.write_text("".join(path.read_text() for path in authority.issue("kafka")[::-1]))
        scram = f"{_SECURITY}.scram.ScramLoginModule required;"
        logins = {
            "plain": f'{_SECURITY}.plain.PlainLoginModule required user_{USER}="{self.password}";',
            "scram-sha-256": scram,
            "scram-sha-512": scram,
            "oauthbearer": f"{_SECURITY}.oauthbearer.OAuthBearerLoginModule required "
            'unsecuredLoginStringClaim_sub="broker";',
        }
        return {
            "listener.security.protocol.map": "PLAIN:PLAINTEXT,TLS:SSL,MTLS:SSL,SASL:SASL_SSL,"
            "CONTROLLER:PLAINTEXT",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": keystore,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": authority.certificate,
            "listener.name.mtls.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": ",".join(logins).upper(),
            **{f"listener.name.sasl.{m}.sasl.jaas.config": line for m, line in logins.items()},
        }


def start_broker(folder: Path, authority: Authority, stack: ExitStack) -> Broker:
    choice = os.environ.get(_CHOICE, "")
    try:
        if choice == "embedded":
            raise LabError(f"{_CHOICE} says so")
        kafka_jars()
        java()
    except LabError as error:
        if choice == "apache":
            raise
        say(f"Using librdkafka's embedded broker in place of Apache Kafka: {error}")
        return EmbeddedBroker()
    return ApacheKafka(folder, authority, stack)
