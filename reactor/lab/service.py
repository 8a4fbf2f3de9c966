"""reactor itself, as a subprocess."""

import json
import signal
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import urllib3

from reactor.lab.api import Json
from reactor.lab.processes import LOOPBACK, Process, free_port

COMMAND = (sys.executable, "-m", "reactor")


class Service(Process):
    def __init__(
        self, arguments: Sequence[str], folder: Path, environment: Mapping[str, str] | None = None
    ) -> None:
        port = free_port()
        self.address = f"{LOOPBACK}:{port}"
        command = [*COMMAND, *arguments, f"--http-address={self.address}"]
        super().__init__(command, folder / f"reactor-{arguments[0]}-{port}.log", environment)

    def fetch(self, route: str) -> tuple[int, str]:
        try:
            response = urllib3.request(
                "GET", f"http://{self.address}{route}", timeout=5, retries=False
            )
        except urllib3.exceptions.HTTPError:
            return 0, ""
        return response.status, response.data.decode()

    def is_ready(self) -> bool:
        return self.fetch("/readyz")[0] == 200

    def metrics(self) -> dict[str, float]:
        lines = (line for line in self.fetch("/metrics")[1].splitlines() if line[:1] != "#")
        return {series: float(value) for series, _, value in (x.rpartition(" ") for x in lines)}

    def metric(self, series: str) -> float:
        return self.metrics().get(series, 0.0)

    def wait_for_kafka(self) -> None:
        self.wait_until(lambda: self.metric("reactor_kafka_connected"))

    def entries(self) -> list[Json]:
        lines = self.output().splitlines()
        return [json.loads(line) for line in lines if line.startswith("{") and line.endswith("}")]

    def stop(self) -> int:
        self.signal(signal.SIGTERM)
        return self.wait()

    def peak_memory_mib(self) -> float:
        return self._memory("VmHWM")

    def memory_mib(self) -> float:
        return self._memory("VmRSS")

    def _memory(self, field: str) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0]) / 1024
