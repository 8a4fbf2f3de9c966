"""A loopback OTLP/HTTP receiver that decodes what it gets."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from reactor.lab.processes import LOOPBACK


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/v1/traces":
            for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
                self.server.spans += [
                    span for scope in resource.scope_spans for span in scope.spans
                ]
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


class Collector(ThreadingHTTPServer):
    def __init__(self):
        super().__init__((LOOPBACK, 0), _Handler)
        self.spans = []
        self.environment = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://{LOOPBACK}:{self.server_port}"}
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def named(self, name):
        return next((span for span in list(self.spans) if span.name == name), None)

    def close(self):
        self.shutdown()
        self.server_close()
