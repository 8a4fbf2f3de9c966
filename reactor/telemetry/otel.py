"""The OpenTelemetry SDK, set up so that a dead collector holds nothing up."""

import os
import threading
from importlib.metadata import entry_points

from opentelemetry.context import Context
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import Decision
from opentelemetry.trace import StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from reactor import __version__
from reactor.config.options import SettingError
from reactor.model.text import quoted
from reactor.telemetry.span_context import Attributes, trace_id

_EXIT_WAIT = 1.5
_FLUSH_MILLIS = 200  # a crash loses what has not been sent


class _GivenIds(IdGenerator):
    traceparent = ""

    def generate_trace_id(self) -> int:
        return int(trace_id(self.traceparent), 16)

    def generate_span_id(self) -> int:
        return int(self.traceparent[36:52], 16)


class Sdk:
    def __init__(self, service: str, exporters: list[str]) -> None:
        ours = Resource.create({"service.name": service, "service.version": __version__})
        self._ids = _GivenIds()
        self._provider = TracerProvider(
            resource=ours.merge(OTELResourceDetector().detect()),
            id_generator=self._ids,
            shutdown_on_exit=False,
        )
        delay = None if "OTEL_BSP_SCHEDULE_DELAY" in os.environ else _FLUSH_MILLIS
        queue = None if "OTEL_BSP_MAX_QUEUE_SIZE" in os.environ else 8192
        for name in exporters:
            self._provider.add_span_processor(BatchSpanProcessor(_exporter(name), queue, delay))
        self._tracer = self._provider.get_tracer("reactor", __version__)

    def samples(self, trace: str, parent: str) -> bool:
        verdict = self._provider.sampler.should_sample(_context(parent), int(trace, 16), "surge")
        return verdict.decision is Decision.RECORD_AND_SAMPLE

    def emit(
        self, name: str, own: str, parent: str, start: float, end: float, attributes: Attributes
    ) -> None:
        self._ids.traceparent = own
        plain = {key: value for key, value in attributes.items() if key != "error"}
        # Times must be integers: one float makes the exporter drop the whole batch.
        span = self._tracer.start_span(
            name, _context(parent), attributes=plain, start_time=int(start * 1e9)
        )
        if "error" in attributes:
            span.set_status(StatusCode.ERROR, str(attributes["error"]))
        span.end(int(end * 1e9))

    def close(self) -> None:
        # The SDK's own shutdown waits up to 30 s for a collector that does not answer.
        closing = threading.Thread(target=self._provider.shutdown, daemon=True)
        closing.start()
        closing.join(_EXIT_WAIT)


def _context(traceparent: str) -> Context:
    return TraceContextTextMapPropagator().extract({"traceparent": traceparent}, Context())


def _exporter(name: str) -> SpanExporter:
    protocol = os.environ.get("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or os.environ.get(
        "OTEL_EXPORTER_OTLP_PROTOCOL"
    )
    otlp = "otlp_proto_grpc" if protocol == "grpc" else "otlp_proto_http"
    wanted = {"otlp": otlp, "zipkin": "zipkin_json"}.get(name, name)
    for entry in entry_points(group="opentelemetry_traces_exporter", name=wanted):
        exporter: SpanExporter = entry.load()()
        return exporter
    if wanted == "otlp_proto_grpc":
        raise SettingError(
            "OTLP over gRPC needs opentelemetry-exporter-otlp-proto-grpc; install it, or set "
            "OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf and use port 4318"
        )
    raise SettingError(f"OTEL_TRACES_EXPORTER is {quoted(name)}; use otlp, zipkin, console or none")
