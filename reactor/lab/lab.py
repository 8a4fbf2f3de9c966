"""The whole lab, as a context manager."""

import signal
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

from reactor.lab.api import Feed
from reactor.lab.certificates import Authority
from reactor.lab.control_plane import ControlPlane
from reactor.lab.history import History
from reactor.lab.jaeger import Jaeger
from reactor.lab.kafka import start_broker
from reactor.lab.kubelets import Kubelets
from reactor.lab.processes import Process
from reactor.lab.service import Service


class Lab:
    service_type = Service

    def __init__(self, stack: ExitStack, controllers: bool) -> None:
        self._stack = stack
        temporary = tempfile.TemporaryDirectory(prefix="reactor-lab-", ignore_cleanup_errors=True)
        self.folder = Path(stack.enter_context(temporary))
        self.authority = Authority(self.folder)
        self.kafka = start_broker(self.folder, self.authority, stack)
        self.control_plane = ControlPlane(self.folder, self.authority, stack)
        self.control_plane.start(controllers)
        self.api = self.control_plane.api
        self.stopped = threading.Event()
        stack.callback(self.stopped.set)

        self.kubelets, self.history = Kubelets(self.api), History()
        self.feeds: dict[str, Feed] = {}
        if controllers:
            self.feed("Pod").subscribers += [self.history.see_pod, self.kubelets.see]
            for kind in ("Deployment", "StatefulSet"):
                self.feed(kind).subscribers.append(self.history.see_workload)
        self.kafka.wait()

    @cached_property
    def jaeger(self) -> Jaeger:
        jaeger = Jaeger(self.folder, self._stack)
        jaeger.wait()
        return jaeger

    @cached_property
    def service_kubeconfig(self) -> Path:
        plane = self.control_plane
        return plane.write_kubeconfig("reactor", {"token": plane.tokens["reactor"]})

    def feed(self, kind: str) -> Feed:
        if kind not in self.feeds:
            self.feeds[kind] = Feed(self.api, kind, self.stopped)
        return self.feeds[kind]

    def spawn(
        self, name: str, command: Sequence[str], environment: Mapping[str, str] | None = None
    ) -> Process:
        process = Process(command, self.folder / f"{name}.log", environment)
        self._stack.callback(process.kill)
        return process

    def reactor(self, *arguments: str, environment: Mapping[str, str] | None = None) -> Service:
        """Start `reactor run` or `reactor bridge`. A later --kubeconfig overrides the lab's."""
        command = [arguments[0], f"--kubeconfig={self.service_kubeconfig}", *arguments[1:]]
        service = self.service_type(command, self.folder, environment)
        self._stack.callback(service.kill)
        return service


@contextmanager
def open_lab(controllers: bool = True) -> Iterator[Lab]:
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            interrupt_on_signals(stack)
        yield Lab(stack, controllers)


def interrupt_on_signals(stack: ExitStack) -> None:
    """Make SIGTERM and SIGHUP unwind as Ctrl-C does, until the stack closes.

    SIGINT is among them because a shell's background job starts with it ignored.
    """
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        before = signal.signal(number, signal.default_int_handler)
        stack.callback(signal.signal, number, before)
