"""Finds notices by shape. Whatever is not a known content is an envelope, and is looked into."""

import base64
import re
from collections.abc import Mapping
from typing import Any

from reactor.decode import aws, drill, limits, logs, otlp
from reactor.decode.documents import documents_in, nested_documents
from reactor.decode.events import REASONS, read_event
from reactor.decode.repeats import Repeats
from reactor.decode.result import Decoded, UnreadableError, text_of
from reactor.decode.spellings import EVENT, SUBJECT, read_logfmt, respelled
from reactor.decode.times import first_time
from reactor.model.notices import Cause, Notice
from reactor.model.text import quoted

_EXPIRED = "it reports the deletion of an Event, which happens when one expires"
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
_INNER_OBJECTS = ("metadata", "series")
_FLAT = tuple(zip(SUBJECT["kind"], SUBJECT["name"], strict=True))
_LENT_FIELDS = frozenset({*_TIME_FIELDS, "clusterName"})
_NESTED_TEXT = re.compile(
    r'[\s\ufeff]{0,64}(?:([{\["])|(?:e[wy]|W[3wy]|I[nl]|77u/)[A-Za-z0-9+/]{12})'
)
# What is slow counts as several parts, so that the limit on parts is a limit on time.
_COST_OF_A_PARSE, _COST_OF_A_CONTENT = 10, 20


class Decoder:
    def __init__(self, extra_reasons: Mapping[str, Cause] | None = None) -> None:
        self._reasons = {**REASONS, **(extra_reasons or {})}

    def decode(
        self,
        data: bytes | None,
        headers: Mapping[str, str] | None = None,
        repeats: Repeats | None = None,
    ) -> Decoded:
        """With `repeats`, an Event that is repeated within a second gives the very same notice."""
        if not data:
            return Decoded(ignored=["the message is empty (a tombstone)"])
        if not headers:
            return self.read(documents_in(data), None, repeats)
        outer = {"type": headers.get("ce_type"), "time": headers.get("ce_time")}
        if _is_deletion(outer):
            return Decoded(ignored=[_EXPIRED])
        return self.read(documents_in(data), _Place(outer, None), repeats)

    def read(
        self, documents: list[Any], place: "_Place | None" = None, repeats: Repeats | None = None
    ) -> Decoded:
        """The notices in values that have been parsed already."""
        walk = _Walk(self._reasons)
        found = walk.found
        for document in documents:
            if isinstance(document, UnreadableError):
                found.unreadable = document
            elif repeats is None:
                walk.visit(document, place, 0)
            elif isinstance(document, list):
                for item in document:
                    walk.visit_once(item, place, 1, repeats)
            else:
                walk.visit_once(document, place, 0, repeats)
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


class _Place:
    """An object and the envelopes around it, which lend it a time and a cluster if it has none."""

    __slots__ = ("facts", "outer", "value")

    def __init__(self, value: dict[str, Any], outer: "_Place | None") -> None:
        self.value, self.outer = value, outer
        self.facts: tuple[float | None, str] | None = None


class _Walk:
    __slots__ = ("_bytes_left", "_parts_left", "_reasons", "found")

    def __init__(self, reasons: Mapping[str, Cause]) -> None:
        self._reasons = reasons
        self._parts_left, self._bytes_left = limits.MOST_PARTS, 4 * limits.MOST_BYTES
        self.found = Decoded()

    def visit_once(self, value: Any, place: _Place | None, depth: int, repeats: Repeats) -> None:
        notices = self.found.notices
        if known := repeats.notices_of(value):
            self._take(known, None)
            return
        before = len(notices)
        self.visit(value, place, depth)
        if len(notices) > before:
            repeats.remember(value, notices[before:])

    def visit(self, value: Any, place: _Place | None, depth: int) -> None:
        self._spend(1)
        if depth > limits.DEEPEST:
            raise limits.too_deep()
        if isinstance(value, dict):
            self._visit_object(_Place(value, place), depth + 1)
        elif isinstance(value, list):
            for item in value:
                self.visit(item, place, depth + 1)
        elif isinstance(value, str):
            if value.startswith(aws.WEBHOOK_MARK):
                self._take(aws.read_webhook(value, self._facts(place)[0]), place)
            for document in self._nested(value) or self._in_log_line(value):
                self.visit(document, place, depth + 1)

    def _spend(self, parts: int) -> None:
        self._parts_left -= parts
        if self._parts_left < 0 or self._bytes_left < 0:
            raise limits.too_many_parts()

    def _visit_object(self, place: _Place, depth: int) -> None:
        value = place.value
        try:
            content = self._content(place)
        except UnreadableError as error:  # one bad item must not cost a batch its other notices
            self.found.unreadable = self.found.unreadable or error
            self._spend(_COST_OF_A_CONTENT)
            return
        if content is not None:
            self._take(content, place)
        elif _is_deletion(value):
            self.found.ignore(_EXPIRED)
        elif "resourceLogs" in value:
            for record in otlp.log_records(value):
                self.visit(record, place, depth)
        else:
            for name, item in value.items():
                if name not in _NOT_THE_EVENT:
                    self.visit(item, place, depth)

    def _content(self, place: _Place) -> list[Notice] | str | None:
        """Its notices, or why it has none, or None if it is not a content."""
        value = place.value
        reason = value.get("reason") or value.get("Reason")
        if isinstance(reason, str) and (about := self._subject_in(place)) is not None:
            cause = self._reasons.get(reason)
            if cause is None:
                return f"the reason {quoted(reason)} does not mean that a node is leaving"
            if "delete" in (value.get("Type"), value.get("type")):  # Botkube's word for it
                return _EXPIRED
            inner = {name: self._object(value[name]) for name in _INNER_OBJECTS if name in value}
            event, about = respelled(value | inner, EVENT), respelled(about, SUBJECT)
            notice = read_event(event, about, cause, self._facts(place)[0])
            return notice if isinstance(notice, str) else [notice]
        if "messageKind" in value:
            return logs.read_karpenter_line(value, self._facts(place)[0])
        if isinstance(payload := value.get("protoPayload"), dict):
            return logs.read_google_entry(payload, self._facts(place)[0])
        if detail_type := value.get("detail-type") or value.get("detailType"):
            return aws.read_eventbridge(detail_type, value.get("detail"), self._facts(place)[0])
        if "LifecycleTransition" in value:
            return aws.read_lifecycle(value, self._facts(place)[0])
        if value.get("kind") in drill.KINDS and "cause" in value:
            return [drill.read_drill(value)]
        if value.get("kind") == "Event" and "name" in value and len(value) <= 4:
            raise UnreadableError(
                "reference-mode",
                "the message only points to an Event, as Knative's ApiServerSource does in "
                "Reference mode; set mode: Resource",
            )
        return None

    def _take(self, content: list[Notice] | str, place: _Place | None) -> None:
        self._spend(_COST_OF_A_CONTENT)
        if isinstance(content, str):
            self.found.ignore(content)
            return
        if len(self.found.notices) + len(content) > limits.MOST_NOTICES:
            raise limits.too_many_parts()
        cluster = self._facts(place)[1]
        self.found.notices += (
            [one._replace(cluster=cluster) for one in content] if cluster else content
        )

    def _facts(self, place: _Place | None) -> tuple[float | None, str]:
        if place is None:
            return None, ""
        if place.facts is None:
            value, (time, cluster) = place.value, self._facts(place.outer)
            if not _LENT_FIELDS.isdisjoint(value):
                times = [value[field] for field in _TIME_FIELDS if field in value]
                self._parts_left -= _COST_OF_A_PARSE * len(times)
                time, cluster = (
                    first_time(*times) or time,
                    text_of(value.get("clusterName")) or cluster,
                )
            place.facts = time, cluster
        return place.facts

    def _in_log_line(self, text: str) -> list[Any]:
        """Grafana Alloy's logfmt, or Karpenter's fields behind a prefix of plain text."""
        if "reason=" in text and "kind=" in text:
            self._spend(_COST_OF_A_CONTENT + text.count("=", 0, 4000))
            return [read_logfmt(text)]
        if logs.KARPENTER_DELETES in text and "{" in text:
            fields = self._nested(text[text.index("{") :])
            return [{"message": text} | one for one in fields if isinstance(one, dict)]
        return []

    def _nested(self, text: str) -> list[Any]:
        """JSON inside a string, plain or in base64."""
        looks = _NESTED_TEXT.match(text)
        if not looks:
            return []
        try:
            data = text.encode() if looks[1] else base64.b64decode(text)
        except ValueError:
            return []
        self._bytes_left -= len(data)
        self._spend(_COST_OF_A_PARSE + limits.count_parts(data, limits.JSON_MARKS))
        return nested_documents(data)

    def _object(self, value: Any) -> Any:
        """Data Prepper writes each of an Event's inner objects as JSON in a string."""
        return next(iter(self._nested(value)), None) if isinstance(value, str) else value

    def _subject_in(self, place: _Place) -> dict[str, Any] | None:
        """What a value with a reason is about, if it is an Event."""
        value = place.value
        about = (
            value.get("involvedObject") or value.get("regarding") or value.get("involved_object")
        )
        if about is None and any(kind in value and name in value for kind, name in _FLAT):
            about = value
        if about is None and place.outer and "messages" in value:
            about = place.outer.value.get("meta")  # Botkube's webhook, before its plugins
        about = self._object(about)
        return about if isinstance(about, dict) else None


def _is_deletion(envelope: Mapping[str, Any]) -> bool:
    verb = envelope.get("type") or envelope.get("verb")
    return isinstance(verb, str) and (verb in ("DELETED", "DELETE") or verb.endswith(".delete"))
