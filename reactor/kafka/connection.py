"""Credentials, and a probe that says what is wrong: aiokafka calls every fault a bad connection."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from aiokafka import errors
from aiokafka.abc import AbstractTokenProvider
from aiokafka.conn import create_conn
from aiokafka.protocol.metadata import MetadataRequest

from reactor.config import KafkaSettings, parse_address
from reactor.config.options import SettingError
from reactor.model.errors import ReactorError
from reactor.model.text import printable

REQUEST_TIMEOUT = 10.0
_PROBE_TIMEOUT = 5.0
_FAULTS = (errors.KafkaError, errors.IllegalStateError, TimeoutError, OSError)


class KafkaError(ReactorError):
    pass


class _FileToken(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, path: Path) -> None:
        self._path = path

    async def token(self) -> str:
        return _secret(self._path)


class MskToken(AbstractTokenProvider):  # type: ignore[misc]
    def __init__(self, region: str) -> None:
        if not find_spec("aws_msk_iam_sasl_signer"):
            raise SettingError("--kafka-aws-region needs reactor's msk extra; install '.[msk]'")
        self._region = region

    async def token(self) -> str:
        return await asyncio.to_thread(self._sign)

    def _sign(self) -> str:
        from aws_msk_iam_sasl_signer import MSKAuthTokenProvider

        try:
            return str(MSKAuthTokenProvider.generate_auth_token(self._region)[0])
        except Exception as error:  # botocore's errors share no base with those of its transports
            raise errors.KafkaError(f"cannot sign a token for MSK IAM: {error}") from None


def _secret(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig").rstrip("\r\n")


def client_options(settings: KafkaSettings) -> dict[str, Any]:
    """Keyword arguments for aiokafka. Files are read each time, so rotated secrets are used."""
    protocol = settings.kafka_security_protocol
    options: dict[str, Any] = {
        "client_id": "reactor",
        "security_protocol": protocol,
        "request_timeout_ms": int(REQUEST_TIMEOUT * 1000),
    }
    if protocol.endswith("SSL"):
        options["ssl_context"] = _ssl_context(settings)
    if protocol.startswith("SASL"):
        options["sasl_mechanism"] = settings.kafka_sasl_mechanism
        if settings.kafka_sasl_mechanism != "OAUTHBEARER":
            file = settings.kafka_password_file
            options["sasl_plain_username"] = settings.kafka_username
            options["sasl_plain_password"] = _secret(file) if file else settings.kafka_password
        elif settings.kafka_token_file:
            options["sasl_oauth_token_provider"] = _FileToken(settings.kafka_token_file)
        else:
            options["sasl_oauth_token_provider"] = MskToken(settings.kafka_aws_region or "")
    return options


def _ssl_context(settings: KafkaSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.kafka_ca_file)
        if settings.kafka_cert_file:
            context.load_cert_chain(settings.kafka_cert_file, settings.kafka_key_file, password="")
    except OSError as error:
        raise SettingError(
            f"cannot load Kafka's certificates ({error.strerror}); --kafka-ca-file, "
            "--kafka-cert-file and --kafka-key-file take PEM files with no passphrase"
        ) from None
    return context


async def find_partitions(settings: KafkaSettings) -> tuple[dict[str, list[int]], list[str]]:
    """The partitions of each topic that can be used, and what is wrong with the other topics."""
    problem = KafkaError("no Kafka brokers are set; name them with --kafka-brokers")
    for broker in settings.kafka_brokers:
        try:
            async with asyncio.timeout(_PROBE_TIMEOUT):
                return _read_metadata(await _metadata(broker, settings))
        except _FAULTS as error:
            problem = KafkaError(_explain(broker, settings, error))
    raise problem


async def _metadata(broker: str, settings: KafkaSettings) -> Any:
    connection = await create_conn(*parse_address(broker), **client_options(settings))
    try:
        # aiokafka's own request lets the broker create a mistyped topic.
        request = MetadataRequest(list(settings.kafka_topic), allow_auto_topic_creation=False)
        return await connection.send(request)
    finally:
        connection.close()


def _read_metadata(metadata: Any) -> tuple[dict[str, list[int]], list[str]]:
    found, problems = {}, []
    for code, topic, *_, partitions in metadata.topics:
        fault = errors.for_code(code)
        if fault is errors.NoError:
            found[topic] = sorted(partition[1] for partition in partitions)
        elif fault is errors.UnknownTopicOrPartitionError:
            problems.append(
                f"the topic {topic} does not exist; create it, or correct --kafka-topic"
            )
        elif fault is errors.TopicAuthorizationFailedError:
            problems.append(f"this Kafka user may not use the topic {topic}; add an ACL for it")
        else:
            problems.append(f"the topic {topic} is not usable now: {fault.__name__}")
    return found, problems


def _explain(broker: str, settings: KafkaSettings, error: Exception) -> str:
    mechanism = settings.kafka_sasl_mechanism
    if isinstance(error, errors.SaslAuthenticationFailed):
        what = "token" if mechanism == "OAUTHBEARER" else "user name or password"
        return f"Kafka at {broker} refused the authentication: the {what} is wrong"
    if isinstance(error, errors.UnsupportedSaslMechanismError | errors.IllegalSaslStateError):
        return f"Kafka at {broker} does not take SASL {mechanism}; correct --kafka-sasl-mechanism"
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"Kafka at {broker} is not trusted ({error.verify_message}); set --kafka-ca-file"
    if isinstance(error, errors.KafkaConnectionError | ssl.SSLError | ConnectionResetError):
        return (
            f"Kafka at {broker} closed the connection; check that it expects "
            f"{settings.kafka_security_protocol}, and whether it wants a client certificate"
        )
    return f"cannot reach Kafka at {broker} ({_words(error)}); check --kafka-brokers"


def _words(error: Exception) -> str:
    return printable(str(error)) or "no answer in time"


@asynccontextmanager
async def bounded(what: str, seconds: float = REQUEST_TIMEOUT) -> AsyncIterator[None]:
    """Several of aiokafka's calls retry for ever, so each gets a deadline."""
    try:
        async with asyncio.timeout(seconds):
            yield
    except _FAULTS as error:
        raise KafkaError(f"cannot {what}: {_words(error)}") from None


async def close_quickly(stopping: Awaitable[None]) -> None:
    # In a task of its own, since aiokafka's stop can hang, or raise CancelledError by itself.
    task = asyncio.ensure_future(stopping)
    await asyncio.wait([task], timeout=0.5)
    if task.done():
        with suppress(asyncio.CancelledError):
            task.exception()
