"""What a Service does for the webhook: each new connection goes to a replica that is ready."""

import socket
import threading
from contextlib import suppress
from itertools import chain
from socketserver import BaseRequestHandler, ThreadingTCPServer

from reactor.lab.processes import LOOPBACK, free_port


class _Forwarder(BaseRequestHandler):
    def handle(self):
        replicas = self.server.replicas()
        ready = (port for port, service in replicas if service.is_ready())
        # A kubelet takes 10 s or more to notice that the last one is not ready.
        alive = (port for port, service in replicas if service.fetch("/healthz")[0] == 200)
        port = next(chain(ready, alive), None)
        if port is None:
            return
        with suppress(OSError), socket.create_connection((LOOPBACK, port)) as upstream:
            threading.Thread(target=_pump, args=(self.request, upstream), daemon=True).start()
            _pump(upstream, self.request)


def _pump(source, sink):
    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


class Balancer(ThreadingTCPServer):
    daemon_threads = allow_reuse_address = True

    def __init__(self, world, takes_turns=False):
        super().__init__((LOOPBACK, world.webhook.port), _Forwarder)
        self._world, self._replicas, self._takes_turns = world, [], takes_turns
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        world.cleanups += [self.server_close, self.shutdown]

    def replicas(self):
        """The newest first, so that a standby answers while there is one."""
        if self._takes_turns:
            self._replicas = self._replicas[::-1]
        return self._replicas[::-1]

    def add(self, *flags, **options):
        port = free_port()
        service = self._world.start_standby(*self._world.webhook.flags(port), *flags, **options)
        self._replicas.append((port, service))
        return service
