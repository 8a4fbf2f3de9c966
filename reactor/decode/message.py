"""Searches a parsed message for notices, which it knows by their shape.

An object of a known shape, such as a Kubernetes Event or an EventBridge event, is *content*. Any
other object is taken for an *envelope* that a bridge has put around content, and is searched in
turn. So are lists, and strings that hold JSON.
"""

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
# The keys that are not searched, since they hold an earlier version of the Event or describe it.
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
# The pairs of keys by which a flattened Event, with no involvedObject, names its subject.
_FLAT_SUBJECT_KEYS = tuple(zip(SUBJECT["kind"], SUBJECT["name"], strict=True))
# The keys of an envelope whose values apply to the content inside it.
_INHERITED_FIELDS = frozenset({*_TIME_FIELDS, "clusterName"})
# How a string begins that holds JSON, either plainly (the group) or in base64.
_NESTED_TEXT = re.compile(
    r'[\s\ufeff]{0,64}(?:([{\["])|(?:e[wy]|W[3wy]|I[nl]|77u/)[A-Za-z0-9+/]{12})'
)
# What is slow counts as several parts, so that the limit on parts is a limit on time.
_COST_OF_A_PARSE, _COST_OF_A_CONTENT = 10, 20


class Decoder:
    """Turns messages into notices. `extra_reasons` adds Event reasons to the built-in ones."""

    def __init__(self, extra_reasons: Mapping[str, Cause] | None = None) -> None:
        self._reasons = {**REASONS, **(extra_reasons or {})}

    def decode(
        self,
        data: bytes | None,
        headers: Mapping[str, str] | None = None,
        repeats: Repeats | None = None,
    ) -> Decoded:
        """Return the notices in one Kafka message, or raise `UnreadableError`.

        `headers` may have the type and the time of a CloudEvent. With `repeats`, an Event that is
        repeated within a second gives the very same `Notice` object, and is not decoded again.
        """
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
        """Return the notices in values that have been parsed already.

        An unreadable part raises its `UnreadableError` only if no other part has a notice.
        """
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
    """An object and the chain of envelopes around it, which can supply its time and cluster."""

    __slots__ = ("outer", "time_and_cluster", "value")

    def __init__(self, value: dict[str, Any], outer: "_Place | None") -> None:
        self.value, self.outer = value, outer
        self.time_and_cluster: tuple[float | None, str] | None = None  # once worked out


class _Walk:
    """One search through one message. It collects what it finds, and limits its own work."""

    __slots__ = ("_bytes_left", "_parts_left", "_reasons", "found")

    def __init__(self, reasons: Mapping[str, Cause]) -> None:
        self._reasons = reasons
        self._parts_left, self._bytes_left = limits.MOST_PARTS, 4 * limits.MOST_BYTES
        self.found = Decoded()

    def visit_once(self, value: Any, place: _Place | None, depth: int, repeats: Repeats) -> None:
        """Visit the value, unless it repeats an Event whose notices can be used again."""
        notices = self.found.notices
        if known := repeats.notices_of(value):
            self._collect(known, None)
            return
        before = len(notices)
        self.visit(value, place, depth)
        if len(notices) > before:
            repeats.remember(value, notices[before:])

    def visit(self, value: Any, place: _Place | None, depth: int) -> None:
        """Search the value and everything inside it, and add the results to `found`."""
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
                self._collect(aws.read_webhook(value, self._time_and_cluster(place)[0]), place)
            for document in self._json_in_string(value) or self._in_log_line(value):
                self.visit(document, place, depth + 1)

    def _spend(self, parts: int) -> None:
        """Count this much work, and raise `UnreadableError` if the message is over its limit."""
        self._parts_left -= parts
        if self._parts_left < 0 or self._bytes_left < 0:
            raise limits.too_many_parts()

    def _visit_object(self, place: _Place, depth: int) -> None:
        value = place.value
        try:
            content = self._read_content(place)
        except UnreadableError as error:  # one bad item must not cost a batch its other notices
            self.found.unreadable = self.found.unreadable or error
            self._spend(_COST_OF_A_CONTENT)
            return
        if content is not None:
            self._collect(content, place)
        elif _is_deletion(value):
            self.found.ignore(_EXPIRED)
        elif "resourceLogs" in value:
            for record in otlp.log_records(value):
                self.visit(record, place, depth)
        else:
            for name, item in value.items():
                if name not in _NOT_THE_EVENT:
                    self.visit(item, place, depth)

    def _read_content(self, place: _Place) -> list[Notice] | str | None:
        """Read the object if it has a known shape, and return None if it is only an envelope.

        The result for a known shape is its notices, or a sentence on why it has none.
        """
        value = place.value
        reason = value.get("reason") or value.get("Reason")
        if isinstance(reason, str) and (about := self._subject_in(place)) is not None:
            cause = self._reasons.get(reason)
            if cause is None:
                return f"the reason {quoted(reason)} does not mean that a node is leaving"
            if "delete" in (value.get("Type"), value.get("type")):  # Botkube's word for it
                return _EXPIRED
            inner = {name: self._parsed(value[name]) for name in _INNER_OBJECTS if name in value}
            event, about = respelled(value | inner, EVENT), respelled(about, SUBJECT)
            notice = read_event(event, about, cause, self._time_and_cluster(place)[0])
            return notice if isinstance(notice, str) else [notice]
        if "messageKind" in value:
            return logs.read_karpenter_line(value, self._time_and_cluster(place)[0])
        if isinstance(payload := value.get("protoPayload"), dict):
            return logs.read_google_entry(payload, self._time_and_cluster(place)[0])
        if detail_type := value.get("detail-type") or value.get("detailType"):
            return aws.read_eventbridge(
                detail_type, value.get("detail"), self._time_and_cluster(place)[0]
            )
        if "LifecycleTransition" in value:
            return aws.read_lifecycle(value, self._time_and_cluster(place)[0])
        if value.get("kind") in drill.KINDS and "cause" in value:
            return [drill.read_drill(value)]
        if value.get("kind") == "Event" and "name" in value and len(value) <= 4:
            raise UnreadableError(
                "reference-mode",
                "the message only points to an Event, as Knative's ApiServerSource does in "
                "Reference mode; set mode: Resource",
            )
        return None

    def _collect(self, content: list[Notice] | str, place: _Place | None) -> None:
        """Add the notices to `found`, with their envelope's cluster, or else why there are none."""
        self._spend(_COST_OF_A_CONTENT)
        if isinstance(content, str):
            self.found.ignore(content)
            return
        if len(self.found.notices) + len(content) > limits.MOST_NOTICES:
            raise limits.too_many_parts()
        cluster = self._time_and_cluster(place)[1]
        self.found.notices += (
            [one._replace(cluster=cluster) for one in content] if cluster else content
        )

    def _time_and_cluster(self, place: _Place | None) -> tuple[float | None, str]:
        """Return the time and the cluster's name, each from the nearest object that has it."""
        if place is None:
            return None, ""
        if place.time_and_cluster is None:
            value, (time, cluster) = place.value, self._time_and_cluster(place.outer)
            if not _INHERITED_FIELDS.isdisjoint(value):
                times = [value[field] for field in _TIME_FIELDS if field in value]
                self._parts_left -= _COST_OF_A_PARSE * len(times)
                time, cluster = (
                    first_time(*times) or time,
                    text_of(value.get("clusterName")) or cluster,
                )
            place.time_and_cluster = time, cluster
        return place.time_and_cluster

    def _in_log_line(self, text: str) -> list[Any]:
        """Return the fields of a log line as objects, if it is one that can hold a notice.

        That is Grafana Alloy's logfmt, or Karpenter's JSON behind a prefix of plain text.
        """
        if "reason=" in text and "kind=" in text:
            self._spend(_COST_OF_A_CONTENT + text.count("=", 0, 4000))
            return [read_logfmt(text)]
        if logs.KARPENTER_DELETES in text and "{" in text:
            fields = self._json_in_string(text[text.index("{") :])
            return [{"message": text} | one for one in fields if isinstance(one, dict)]
        return []

    def _json_in_string(self, text: str) -> list[Any]:
        """Return the JSON values inside a string, whether they are plain or in base64."""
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

    def _parsed(self, value: Any) -> Any:
        """Return the value, parsed first if it is a string.

        Data Prepper writes each of an Event's inner objects as JSON in a string.
        """
        return next(iter(self._json_in_string(value)), None) if isinstance(value, str) else value

    def _subject_in(self, place: _Place) -> dict[str, Any] | None:
        """Return the involvedObject of a value that has a reason, or None if it is no Event."""
        value = place.value
        about = (
            value.get("involvedObject") or value.get("regarding") or value.get("involved_object")
        )
        if about is None and any(
            kind in value and name in value for kind, name in _FLAT_SUBJECT_KEYS
        ):
            about = value
        if about is None and place.outer and "messages" in value:
            about = place.outer.value.get("meta")  # Botkube's webhook, before its plugins
        about = self._parsed(about)
        return about if isinstance(about, dict) else None


def _is_deletion(envelope: Mapping[str, Any]) -> bool:
    """Say whether the envelope reports that the object inside it was deleted."""
    verb = envelope.get("type") or envelope.get("verb")
    return isinstance(verb, str) and (verb in ("DELETED", "DELETE") or verb.endswith(".delete"))
