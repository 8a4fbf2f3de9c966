"""Requests at a steady rate, half on new connections and half on kept ones, with no retry."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

import urllib3

RATE = 50  # requests a second

_TIMEOUT = 2.0
_IN_FLIGHT = int(RATE * _TIMEOUT) + 10  # so that requests which hang delay no others
_LONGEST = 600  # seconds


@dataclass
class Tally:
    sent: int = 0
    failures: list[str] = field(default_factory=list)


@contextmanager
def traffic(address: str, port: int) -> Iterator[Tally]:
    """The tally is complete once the block has ended."""
    tally, stopped = Tally(), threading.Event()
    kept = urllib3.HTTPConnectionPool(address, port, maxsize=_IN_FLIGHT)

    def ask(number: int) -> None:
        if number % 2:
            failure = write_failure_of(kept)
        else:
            with urllib3.HTTPConnectionPool(address, port) as new:
                failure = write_failure_of(new)
        if failure:
            tally.failures.append(f"at {number / RATE:.2f} s: {failure}")

    def send() -> None:
        began = time.monotonic()
        with ThreadPoolExecutor(_IN_FLIGHT) as pool:
            for number in range(RATE * _LONGEST):
                if stopped.wait(began + number / RATE - time.monotonic()):
                    return
                tally.sent += 1
                pool.submit(ask, number)

    sender = threading.Thread(target=send, daemon=True)
    sender.start()
    try:
        yield tally
    finally:
        stopped.set()
        sender.join()
        kept.close()


def write_failure_of(connections: urllib3.HTTPConnectionPool) -> str:
    """Why one request failed, or nothing if it did not."""
    try:
        status = connections.request("GET", "/", timeout=_TIMEOUT, retries=False).status
    except urllib3.exceptions.HTTPError as error:
        return type(error).__name__
    return "" if status == 204 else f"status {status}"
