"""The means to emit logs, metrics and traces. `reactor.report` decides what to say of a move.

`logs` sets up structured logging on standard error, and `metrics` defines every Prometheus metric.

`traces` exports each span after it has ended, from stored times and ids, so that a trace outlives a
restart. `span_context` has the ids and attributes of spans, whatever exports them. `otel` sets up
the OpenTelemetry SDK so that a dead collector holds nothing up.
"""
