"""Requests at a steady rate, half on new connections and half on kept ones, with no retry."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import cycle

import urllib3

RATE = 50  # requests a second

_TIMEOUT = 2.0
_LONGEST = 600  # seconds
_MOST_IN_FLIGHT = 200  # enough that requests which hang delay no others


@dataclass
class Tally:
    sent: int = 0
    failures: list[str] = field(default_factory=list)


@contextmanager
def traffic(address: str, port: int) -> Iterator[Tally]:
    """Send requests for as long as the block runs. The tally is complete once it has ended."""
    with kept_connections(address, port) as kept:
        ways = cycle((partial(failure_on_new_connection, address, port), partial(failure_of, kept)))
        with steadily(lambda: next(ways)(), RATE) as tally:
            yield tally


@contextmanager
def steadily(
    request: Callable[[], str], rate: float, stopped: threading.Event | None = None
) -> Iterator[Tally]:
    """Make a request this many times a second. It returns why it failed, or "" if it did not.

    Several of these end together if they share the event `stopped`.
    """
    tally, stopped = Tally(), stopped or threading.Event()

    def ask(number: int) -> None:
        if failure := request():
            tally.failures.append(f"at {number / rate:.2f} s: {failure}")

    def send() -> None:
        began = time.monotonic()
        with ThreadPoolExecutor(_MOST_IN_FLIGHT) as pool:
            for number in range(int(rate * _LONGEST)):
                if stopped.wait(began + number / rate - time.monotonic()):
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


def kept_connections(address: str, port: int) -> urllib3.HTTPConnectionPool:
    """Return a pool whose connections stay open between requests."""
    return urllib3.HTTPConnectionPool(address, port, maxsize=_MOST_IN_FLIGHT)


def failure_on_new_connection(address: str, port: int, path: str = "/") -> str:
    """Make one request on a connection of its own, and return what `failure_of` does."""
    with urllib3.HTTPConnectionPool(address, port) as connection:
        return failure_of(connection, path)


def failure_of(connections: urllib3.HTTPConnectionPool, path: str = "/") -> str:
    """Make one request and read its whole answer. Return why it failed, or "" if it did not."""
    try:
        status = connections.request("GET", path, timeout=_TIMEOUT, retries=False).status
    except urllib3.exceptions.HTTPError as error:
        return type(error).__name__
    return "" if status in (200, 204) else f"status {status}"
