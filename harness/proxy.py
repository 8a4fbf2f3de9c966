"""A loopback proxy before the lab's real API server, through which tests inject faults."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import urllib3

from reactor.lab.processes import LOOPBACK

_PASSED_ON = ("Authorization", "Content-Type", "Accept", "User-Agent")


class Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    @property
    def is_watch(self):
        return "watch=true" in self.path

    @property
    def resource(self):
        parts = self.path.partition("?")[0].strip("/").split("/")
        parts = parts[2:] if parts[0] == "api" else parts[3:]
        return parts[2] if parts[:1] == ["namespaces"] and len(parts) > 2 else "".join(parts[:1])

    @property
    def is_write(self):
        return self.command != "GET" and self.resource not in (
            "leases",
            "events",
            "selfsubjectaccessreviews",
            "selfsubjectreviews",
        )

    def forward(self):
        headers = {name: self.headers[name] for name in _PASSED_ON if name in self.headers}
        proxy = self.server
        return proxy.pool.request(
            self.command,
            proxy.upstream + self.path,
            self.body,
            headers=headers,
            preload_content=False,
        )

    def relay(self, response, passes=lambda: True):
        """`passes` is asked before each part of a watch; while it says no, the watch is silent."""
        if not self.is_watch or response.status != 200:
            self.answer(response.status, response.read())
            return
        self.send_response(200)
        self.send_header("Connection", "close")
        self.end_headers()
        self.close_connection = True
        for chunk in response.stream():
            if not passes():
                self.server.closed.wait()
                return
            self.wfile.write(chunk)

    def answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)

    def refuse(self, status, **headers):
        self.answer(
            status, json.dumps({"kind": "Status", "message": "injected"}).encode(), **headers
        )

    def hang_up(self):
        self.close_connection = True

    def _serve(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0))) or None
        try:
            if not self.server.intercept(self):
                self.relay(self.forward())
        except (OSError, urllib3.exceptions.HTTPError):
            self.hang_up()

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve  # noqa: N815

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass


class Proxy(ThreadingHTTPServer):
    """`intercept(request)` returns True if it has dealt with the request itself."""

    request_queue_size = 128
    block_on_close = False

    def __init__(self, lab):
        super().__init__((LOOPBACK, 0), Request)
        self.url = f"http://{LOOPBACK}:{self.server_port}"
        self.upstream = lab.control_plane.url
        self.pool = urllib3.PoolManager(
            ca_certs=str(lab.authority.certificate), maxsize=64, retries=False
        )
        self.intercept = lambda request: False
        self.closed = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self.closed.set()
        self.shutdown()
        self.server_close()
