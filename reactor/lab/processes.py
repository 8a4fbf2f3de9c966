"""Child processes that bind loopback ports and never outlive the lab."""

import ctypes
import os
import random
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from reactor.lab.programs import LabError

LOOPBACK = "127.0.0.1"

T = TypeVar("T")

_PR_SET_PDEATHSIG = 1
_FOREIGN = ("KUBERNETES_", "KUBECONFIG", "REACTOR_", "OTEL_", "HELM_", "ETCD_", "AWS_")
_libc = ctypes.CDLL(None)
_reservations: list[socket.socket] = []


def free_port() -> int:
    """Below the range that the kernel hands out, and reserved against other labs by a name."""
    while True:
        port, claim = random.SystemRandom().randrange(15000, 32000), socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0reactor-lab-{port}")
            with socket.socket() as probe:
                probe.bind((LOOPBACK, port))
        except OSError:
            claim.close()
            continue
        _reservations.append(claim)
        return port


def clean_environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """The user's environment, less whatever could lead a program to another cluster or host."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(_FOREIGN) and not name.lower().endswith("_proxy")
    }
    return {**kept, "AWS_EC2_METADATA_DISABLED": "true", **(extra or {})}


def wait_for(condition: Callable[[], T | None], what: str, seconds: float = 60.0) -> T:
    give_up = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > give_up:
            raise LabError(f"waited {seconds:g}s in vain for {what}")
        time.sleep(0.05)
    return result


def is_listening(port: int, host: str = LOOPBACK) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


class Process:
    """Start it from a thread that lasts: the kernel kills it when that thread ends."""

    def __init__(
        self, command: Sequence[str], log: Path, environment: Mapping[str, str] | None = None
    ) -> None:
        self.command, self.log, self._environment = list(command), log, environment
        self.start()

    def start(self) -> None:
        with self.log.open("ab") as output:
            self._child = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                env=clean_environment(self._environment),
                cwd=self.log.parent,
                start_new_session=True,  # Ctrl-C is the lab's to handle
                preexec_fn=lambda: _libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL),
            )

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def running(self) -> bool:
        return self._child.poll() is None

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def signal(self, number: int) -> None:
        self._child.send_signal(number)

    def wait(self, seconds: float = 30.0) -> int:
        return self._child.wait(seconds)

    def kill(self) -> None:
        self._child.kill()
        self._child.wait()

    def wait_until(self, is_up: Callable[[], object], seconds: float = 120.0) -> None:
        name = self.log.stem
        wait_for(lambda: not self.running or is_up(), f"{name} to start", seconds)
        if not self.running:
            raise LabError(f"{name} stopped: {' | '.join(self.output().splitlines()[-3:])}")
