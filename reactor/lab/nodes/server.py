"""The HTTP server that runs in a pod, as python3 -c SOURCE PORT START-UP ON-SIGTERM.

On SIGTERM it will "finish" its requests, "exit" at once, or "ignore" it and print the time until
it is killed. A path that ends in /stream gets an answer that takes 20 seconds.
"""

import os
import signal
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_FAREWELL = 0.5  # seconds in which open connections are still answered, and told to close

_STREAM_SECONDS = 20
_stopping = threading.Event()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self) -> None:
        if self.path.endswith("/stream"):
            self._stream()
            return
        self.send_response_only(204)
        if _stopping.is_set():
            self.send_header("Connection", "close")
        self.end_headers()

    def _stream(self) -> None:
        self.send_response_only(200)
        self.send_header("Content-Type", "text/event-stream")  # so that a proxy does not buffer it
        self.send_header("Content-Length", str(2 * _STREAM_SECONDS))
        self.end_headers()
        for _ in range(2 * _STREAM_SECONDS):
            time.sleep(0.5)
            self.wfile.write(b".")


class _Server(ThreadingHTTPServer):
    request_queue_size = 128  # the usual 5 drops connections on a busy machine


def _linger() -> None:
    while True:
        print(time.time(), flush=True)
        time.sleep(0.1)


def _serve(port: int, startup: float, on_sigterm: str) -> None:
    reactions = {"finish": _stopping.set, "exit": lambda: os._exit(0), "ignore": _linger}
    signal.signal(signal.SIGTERM, lambda *_: reactions[on_sigterm]())
    if _stopping.wait(startup):
        return
    with _Server(("", port), _Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        _stopping.wait()
        server.shutdown()
    time.sleep(_FAREWELL)


if __name__ == "__main__":
    _serve(int(sys.argv[1]), float(sys.argv[2]), sys.argv[3])
