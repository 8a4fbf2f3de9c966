"""OpenTelemetry log records, as plain values that the rest of the decoder understands."""

from collections.abc import Iterator
from typing import Any

from reactor.decode import limits
from reactor.decode.result import UnreadableError

_DEEPEST = 32


def from_protobuf(data: bytes) -> dict[str, Any] | None:
    """Return OTLP logs in protobuf as OTLP's JSON has them, or None if the data is not that."""
    # Imported here because few topics need it, and it doubles the start-up of `reactor decode`.
    from google.protobuf.json_format import MessageToDict
    from google.protobuf.message import DecodeError
    from opentelemetry.proto.logs.v1.logs_pb2 import LogsData

    limits.check_parts(data, limits.PROTOBUF_MARKS)
    try:
        request: dict[str, Any] = MessageToDict(LogsData.FromString(data))
    except (DecodeError, ValueError, RecursionError):
        return None
    return request if "resourceLogs" in request else None


def log_records(request: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield each log record as a plain object with its times, its cluster's name and its body."""
    for resource_logs in _items(request, "resourceLogs"):
        resource = _pairs(resource_logs.get("resource"), "attributes", 0)
        for scope_logs in _items(resource_logs, "scopeLogs"):
            for record in _items(scope_logs, "logRecords"):
                attributes = _pairs(record, "attributes", 0)
                body = _plain(record.get("body"), 0)
                if "k8s.event.reason" in attributes:
                    body = _event(body, attributes, resource)
                yield {
                    "time": record.get("timeUnixNano"),
                    "timestamp": attributes.get("k8s.event.start_time"),
                    "@timestamp": record.get("observedTimeUnixNano"),
                    "clusterName": resource.get("k8s.cluster.name"),
                    "body": body,
                }


def _event(message: Any, attributes: dict[str, Any], resource: dict[str, Any]) -> dict[str, Any]:
    """Put a Kubernetes Event together again from the attributes of a log record.

    The Collector's k8s_events receiver spreads an Event over the record and its resource.
    """

    def attribute(name: str) -> Any:
        return attributes.get(name, resource.get(name))

    about = {field: attribute(f"k8s.object.{field}") for field in ("kind", "name", "uid")}
    about["namespace"] = attribute("k8s.namespace.name")
    return {"reason": attributes["k8s.event.reason"], "message": message, "involvedObject": about}


def _items(parent: Any, field: str) -> list[dict[str, Any]]:
    """Return the objects in the list `parent[field]`, and skip whatever has another shape."""
    found = parent.get(field) if isinstance(parent, dict) else None
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def _pairs(parent: Any, field: str, depth: int) -> dict[str, Any]:
    """Return OTLP's list of keys and values in `parent[field]` as a dict."""
    pairs = (pair for pair in _items(parent, field) if isinstance(pair.get("key"), str))
    return {pair["key"]: _plain(pair.get("value"), depth + 1) for pair in pairs}


def _plain(value: Any, depth: int) -> Any:
    """Unwrap an OTLP AnyValue, such as `{"stringValue": "x"}`, into a plain value."""
    if depth > _DEEPEST:
        raise UnreadableError("limit", f"an OTLP value is nested more than {_DEEPEST} deep")
    if not isinstance(value, dict) or not value:
        return None
    if "kvlistValue" in value:
        return _pairs(value["kvlistValue"], "values", depth)
    if "arrayValue" in value:
        return [_plain(item, depth + 1) for item in _items(value["arrayValue"], "values")]
    return next(iter(value.values()))
