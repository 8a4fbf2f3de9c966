"""Spans, written after the fact from stored times and ids, so that they outlive a restart."""

import os
import secrets
from typing import Protocol

from reactor.telemetry.span_context import Attributes, trace_id, valid_traceparent

_ENDPOINTS = {
    "OTEL_EXPORTER_OTLP_ENDPOINT": "otlp",
    "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "otlp",
    "OTEL_EXPORTER_ZIPKIN_ENDPOINT": "zipkin",
}


class Backend(Protocol):
    def samples(self, trace: str, parent: str) -> bool: ...

    def emit(
        self, name: str, own: str, parent: str, start: float, end: float, attributes: Attributes
    ) -> None: ...

    def close(self) -> None: ...


class Tracer:
    """A span is named by its W3C traceparent. With tracing off, ids still go into the logs."""

    def __init__(self, service: str) -> None:
        self._backend: Backend | None = None
        if exporters := _chosen_exporters():
            from reactor.telemetry.otel import Sdk  # costly, and of no use with tracing off

            self._backend = Sdk(service, exporters)

    def new_span(self, parent: str = "") -> str:
        trace = trace_id(parent) or secrets.token_hex(16)
        sampled = self._backend is None or self._backend.samples(trace, parent)
        return f"00-{trace}-{secrets.token_hex(8)}-0{int(sampled)}"

    def emit(
        self,
        name: str,
        parent: str,
        start: float,
        end: float,
        attributes: Attributes,
        own: str = "",
    ) -> None:
        """Export a finished span. An `error` attribute marks it as failed."""
        if self._backend:
            own = valid_traceparent(own)
            parent = valid_traceparent(parent)
            span = own or self.new_span(parent)
            self._backend.emit(name, span, parent, start, max(start, end), attributes)

    def close(self) -> None:
        if self._backend:
            self._backend.close()


def _chosen_exporters() -> list[str]:
    if os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return []
    implied = next((kind for name, kind in _ENDPOINTS.items() if os.environ.get(name)), "")
    names = (os.environ.get("OTEL_TRACES_EXPORTER") or implied).lower().split(",")
    return [name.strip() for name in names if name.strip() not in ("", "none")]
