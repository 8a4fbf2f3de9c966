"""Jaeger with its UI. This version predates OTLP, and takes Zipkin JSON."""

from contextlib import ExitStack
from pathlib import Path

import urllib3

from reactor.lab.api import Json
from reactor.lab.processes import LOOPBACK, Process, free_port, is_listening
from reactor.lab.programs import program

_LISTENERS = (
    "admin.http.host-port",
    "collector.grpc-server.host-port",
    "collector.http-server.host-port",
    "collector.zipkin.host-port",
    "http-server.host-port",
    "processor.jaeger-binary.server-host-port",
    "processor.jaeger-compact.server-host-port",
    "processor.zipkin-compact.server-host-port",
    "query.grpc-server.host-port",
    "query.http-server.host-port",
)


class Jaeger:
    def __init__(self, folder: Path, stack: ExitStack, host: str = LOOPBACK) -> None:
        self._host = host
        ports = {listener: free_port() for listener in _LISTENERS}
        flags = [f"--{listener}={host}:{port}" for listener, port in ports.items()]
        flags.append(f"--reporter.grpc.host-port={host}:{ports[_LISTENERS[1]]}")
        self._ui_port = ports["query.http-server.host-port"]
        self.url = f"http://{host}:{self._ui_port}"
        zipkin = f"http://{host}:{ports['collector.zipkin.host-port']}/api/v2/spans"
        self.environment = {
            "OTEL_TRACES_EXPORTER": "zipkin",
            "OTEL_EXPORTER_ZIPKIN_ENDPOINT": zipkin,
        }
        self._process = Process(
            [program("jaeger-all-in-one"), *flags],
            folder / "jaeger.log",
            {"JAEGER_DISABLED": "true"},  # or it would send its own spans to the default port
        )
        stack.callback(self._process.kill)

    def wait(self) -> None:
        self._process.wait_until(lambda: is_listening(self._ui_port, self._host))

    def spans(self, trace_id: str) -> list[Json]:
        return fetch_spans(self.url, trace_id)


def fetch_spans(url: str, trace_id: str) -> list[Json]:
    """A trace's spans as Jaeger's API returns them, in order of their start, with their service."""
    traces = urllib3.request("GET", f"{url}/api/traces/{trace_id}").json()["data"] or ()
    spans = (
        span | {"service": trace["processes"][span["processID"]]["serviceName"]}
        for trace in traces
        for span in trace["spans"]
    )
    return sorted(spans, key=lambda span: (span["startTime"], -span["duration"]))
