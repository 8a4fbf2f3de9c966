"""Finds notices by shape. Whatever is not a known content is an envelope, and is looked into."""

import base64
import codecs
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import orjson

from reactor.core.notice import SPOT_NOTICE_SECONDS, Cause, Notice
from reactor.core.text import quoted, timestamp
from reactor.decode import aws, otlp
from reactor.decode.events import REASONS, read_event
from reactor.decode.result import Decoded, UnreadableError, subject_of, text_of
from reactor.decode.times import first_time, parse_time

MOST_BYTES = 4 * 1024 * 1024
DEEPEST = 64
MOST_VALUES = 200_000
MOST_NOTICES = 10_000

_OWN_FORMAT = "reactor/v1"
_DELETIONS = ("DELETED", "DELETE")
_NOT_THE_EVENT = frozenset({"old_event", "oldBody", "oldObject", "schema", "managedFields"})
_TIME_FIELDS = (
    "time",
    "Time",
    "createdAt",
    "EventTimestamp",
    "timestamp",
    "@timestamp",
    "Timestamp",
)
_NESTED_TEXT = re.compile(
    r'[\s\ufeff]{0,64}(?:([{\["])|(e[wy]|W[3wy]|I[nl]|77u/)[A-Za-z0-9+/]{12})'
)
_SPACE = re.compile(r"\s*")
_LENIENT = json.JSONDecoder(strict=False)

Path = tuple[dict[str, Any], ...]  # the envelopes around a value, innermost first


def encode_notice(node: str, cause: Cause, time: float, cluster: str = "") -> bytes:
    """reactor's own message, which `reactor notify` publishes."""
    subject = {"kind": "Node", "name": subject_of("Node", node).name}
    body = {"apiVersion": _OWN_FORMAT, "kind": "Notice", "cause": cause, "subject": subject}
    return orjson.dumps(body | {"time": timestamp(time), "clusterName": cluster})


class Decoder:
    def __init__(self, extra_reasons: Mapping[str, Cause] | None = None) -> None:
        self._reasons = {**REASONS, **(extra_reasons or {})}

    def decode(self, data: bytes | None, headers: Mapping[str, str] | None = None) -> Decoded:
        if not data:
            return Decoded(ignored=["the message is empty (a tombstone)"])
        if len(data) > MOST_BYTES:
            raise UnreadableError(
                "limit", f"the message is over {MOST_BYTES >> 20} MiB; send smaller batches"
            )
        try:
            documents = [orjson.loads(data)]
        except orjson.JSONDecodeError:
            documents = _other_documents(data)
        outer = {"type": headers.get("ce_type"), "time": headers.get("ce_time")} if headers else {}
        if outer and _is_deletion(outer):
            return Decoded(ignored=[_EXPIRED])
        return self.read(documents, (outer,))

    def read(self, documents: list[Any], path: Path = ()) -> Decoded:
        """The notices in values that have been parsed already."""
        walk = _Walk(self._reasons)
        for document in documents:
            if isinstance(document, UnreadableError):
                walk.found.unreadable = document
            else:
                walk.visit(document, path, 0)
        found = walk.found
        if found.notices:
            return found
        if found.unreadable:
            raise found.unreadable
        if not found.ignored:
            if documents and all(isinstance(document, str) for document in documents):
                raise UnreadableError(
                    "raw-message",
                    "the message is bare text with no node or reason, as the OpenTelemetry "
                    "Collector's k8s_events receiver gives with encoding: raw; use otlp_proto",
                )
            found.ignore("there is no Kubernetes Event or AWS notice in it")
        return found


_EXPIRED = "it reports the deletion of an Event, which happens when one expires"


class _Walk:
    __slots__ = ("_bytes_left", "_reasons", "_values_left", "found")

    def __init__(self, reasons: Mapping[str, Cause]) -> None:
        self._reasons = reasons
        self._values_left, self._bytes_left = MOST_VALUES, 4 * MOST_BYTES
        self.found = Decoded()

    def visit(self, value: Any, path: Path, depth: int) -> None:
        self._values_left -= 1
        if depth > DEEPEST:
            raise UnreadableError("limit", f"the message is nested more than {DEEPEST} deep")
        if self._values_left < 0 or self._bytes_left < 0 or len(self.found.notices) > MOST_NOTICES:
            raise UnreadableError("limit", "the message has too many parts; send smaller batches")
        if isinstance(value, dict):
            self._visit_object(value, path, depth + 1)
        elif isinstance(value, list):
            for item in value:
                self.visit(item, path, depth + 1)
        elif isinstance(value, str):
            if value.startswith(aws.WEBHOOK_MARK):
                self._take(aws.read_webhook(value, _time_of(path)), path)
            for document in self._nested_documents(value):
                self.visit(document, path, depth + 1)

    def _visit_object(self, value: dict[str, Any], outer: Path, depth: int) -> None:
        path = (value, *outer)
        try:
            content = self._content(value, path)
        except UnreadableError as error:  # one bad item must not cost a batch its other notices
            self.found.unreadable = self.found.unreadable or error
            return
        if content is not None:
            self._take(content, path)
        elif _is_deletion(value):
            self.found.ignore(_EXPIRED)
        elif "resourceLogs" in value:
            for record in otlp.log_records(value):
                self.visit(record, path, depth)
        else:
            for name, item in value.items():
                if name not in _NOT_THE_EVENT:
                    self.visit(item, path, depth)

    def _content(self, value: dict[str, Any], path: Path) -> list[Notice] | str | None:
        """Its notices, or why it has none, or None if it is not a content."""
        reason = value.get("reason")
        if isinstance(reason, str):
            about = value.get("involvedObject") or value.get("regarding")
            if about is None and "kind" in value and "name" in value:
                about = value  # kubernetes-event-exporter's flat layouts
            if isinstance(about, dict):
                cause = self._reasons.get(reason)
                if cause is None:
                    return f"the reason {quoted(reason)} does not mean that a node is leaving"
                notice = read_event(value, about, cause, _time_of(path))
                return notice if isinstance(notice, str) else [notice]
        if detail_type := value.get("detail-type") or value.get("detailType"):
            return aws.read_eventbridge(detail_type, value.get("detail"), _time_of(path))
        if "LifecycleTransition" in value:
            return aws.read_lifecycle(value, _time_of(path))
        if value.get("kind") == "Notice" and "cause" in value:
            return [_read_own(value)]
        if value.get("kind") == "Event" and "name" in value and len(value) <= 4:
            raise UnreadableError(
                "reference-mode",
                "the message only points to an Event, as Knative's ApiServerSource does in "
                "Reference mode; set mode: Resource",
            )
        return None

    def _take(self, content: list[Notice] | str, path: Path) -> None:
        if isinstance(content, str):
            self.found.ignore(content)
            return
        cluster = next(filter(None, (text_of(part.get("clusterName")) for part in path)), "")
        self.found.notices += [replace(notice, cluster=cluster) for notice in content]

    def _nested_documents(self, text: str) -> list[Any]:
        """JSON inside a string, plain or in base64. Text that only looks like it is left alone."""
        looks = _NESTED_TEXT.match(text)
        if not looks:
            return []
        self._bytes_left -= len(text)
        self._values_left -= 10  # a parse that fails costs much more than a value
        try:
            data = text.encode() if looks[1] else base64.b64decode(text)
            try:
                return [orjson.loads(data)]
            except orjson.JSONDecodeError:
                return list(_json_stream(data.decode("utf-8-sig")))
        except (ValueError, RecursionError):
            return []


def _other_documents(data: bytes) -> list[Any]:
    """Everything that is not one plain JSON value."""
    if data[0] == 0x0A and (request := otlp.from_protobuf(data)):
        return [request]
    if data[0] == 0 or data.startswith(b"Obj\x01"):
        raise UnreadableError(
            "avro", "the message looks like Avro, which needs its schema; publish JSON instead"
        )
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        # A stray byte in an Event's message is no reason to lose the notice.
        return list(_json_stream(data.decode("utf-16" if wide else "utf-8-sig", "replace")))
    except RecursionError:
        raise UnreadableError("limit", f"the message is nested more than {DEEPEST} deep") from None
    except ValueError as error:
        why = f"the message is neither JSON nor OTLP protobuf: {text_of(str(error))}"
        return [*_whole_lines(data), UnreadableError("malformed", why)]


def _whole_lines(data: bytes) -> Iterator[Any]:
    """What can be saved of JSON Lines in which some line is cut."""
    for line in data.removeprefix(codecs.BOM_UTF8).split(b"\n", MOST_NOTICES):
        if line.startswith(b"{"):
            with suppress(orjson.JSONDecodeError):
                yield orjson.loads(line)


def _json_stream(text: str) -> Iterator[Any]:
    """Values that follow one another: JSON Lines, or indented documents."""
    position = 0
    for _ in range(MOST_VALUES + 1):
        space = _SPACE.match(text, position)
        if space is None or space.end() == len(text):
            return
        document, position = _LENIENT.raw_decode(text, space.end())
        yield document


def _is_deletion(envelope: Mapping[str, Any]) -> bool:
    verb = envelope.get("type") or envelope.get("verb")
    return isinstance(verb, str) and (verb in _DELETIONS or verb.endswith(".delete"))


def _time_of(path: Path) -> float | None:
    return first_time(*(part[field] for part in path for field in _TIME_FIELDS if field in part))


def _read_own(value: dict[str, Any]) -> Notice:
    subject = value.get("subject")
    if value.get("apiVersion") != _OWN_FORMAT:
        version = quoted(text_of(value.get("apiVersion")))
        raise UnreadableError("malformed", f"a Notice has the unknown apiVersion {version}")
    if value["cause"] not in list(Cause) or not isinstance(subject, dict):
        raise UnreadableError("malformed", "a Notice has an unknown cause or no subject")
    kind = subject.get("kind")
    if kind not in ("Node", "NodeClaim", "Instance"):
        raise UnreadableError("malformed", "a Notice's subject is no Node, NodeClaim or Instance")
    cause, time = Cause(value["cause"]), parse_time(value.get("time"))
    deadline = time + SPOT_NOTICE_SECONDS if time and cause is Cause.INTERRUPTION else None
    return Notice(cause, subject_of(kind, subject.get("name")), "reactor notify", time, deadline)
