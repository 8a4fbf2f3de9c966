"""Kubernetes Events: reading those about nodes, and writing reactor's own."""

import asyncio
import socket
import time
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import replace

import orjson
import structlog
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from reactor.kinds.registry import BY_KIND, EVENT
from reactor.kinds.resource import Json
from reactor.kube.client import Client
from reactor.kube.errors import ApiError, ConflictError, UnavailableError, or_as_asked
from reactor.kube.watch import Watch
from reactor.model import names
from reactor.model.account import Account, in_words
from reactor.model.objects import Object
from reactor.model.reasons import Note
from reactor.model.text import printable, timestamp

log = structlog.get_logger()

_MOST_WAITING = 5000
_TRIES = 4
_LONGEST_WAIT = 1.0  # for the writes of moves, which come first


class _Occurrences:
    """Hands on each Event when it is made and whenever it repeats, which is an update."""

    def __init__(self, handle: Callable[[Json], None]) -> None:
        self._handle = handle
        self._version = 0

    async def replace(self, pages: AsyncIterator[Json]) -> None:
        since, newest = self._version, self._version
        async for page in pages:
            newest = int(page["metadata"]["resourceVersion"])
            for raw in page["items"] or ():
                if int(raw["metadata"]["resourceVersion"]) > since or newest < since:
                    self._handle(raw)
        self._version = newest

    def update(self, raw: Json) -> None:
        self._version = int(raw["metadata"]["resourceVersion"])
        self._handle(raw)

    def delete(self, raw: Json) -> None:
        """An Event that expires says nothing about its node."""

    def set_current(self, current: bool) -> None:
        """Events that were missed come with the next list."""


def node_event_watches(client: Client, handle: Callable[[Json], None]) -> list[Watch]:
    selectors = (f"involvedObject.kind={kind}" for kind in ("Node", "NodeClaim"))
    return [
        Watch(client, replace(EVENT, field_selector=selector), _Occurrences(handle))
        for selector in selectors
    ]


async def own_events(
    client: Client, namespace: str = "", about: tuple[str, str] | None = None
) -> list[Json]:
    """Those that reactor has recorded and that still exist, oldest first, about a kind and name."""
    selector = "source=reactor"
    if about:
        selector += ",involvedObject.kind={},involvedObject.name={}".format(*about)
    pages = client.pages(replace(EVENT, field_selector=selector), namespace)
    events = [event async for page in pages for event in page["items"] or ()]
    # An Event's own times are whole seconds, but its name ends in the nanosecond.
    return sorted(events, key=lambda event: event["metadata"]["name"].rpartition(".")[2])


class Recorder:
    """Sends Events in the background, so that none delays a move."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._host = socket.gethostname()
        self._waiting: deque[tuple[float, Json]] = deque()  # each with when it is due
        self._arrived = asyncio.Event()

    def record(self, about: Object, note: Note, account: Account | None) -> None:
        key, now = about.key, timestamp(time.time())
        event: Json = {
            "metadata": {
                "name": f"{key.name[:200].rstrip('.-')}.{time.time_ns():x}",
                "namespace": key.namespace or "default",
            },
            "involvedObject": {
                "apiVersion": self._client.api_version(BY_KIND[key.kind]),
                "kind": key.kind,
                "namespace": key.namespace,
                "name": key.name,
                "uid": about.uid,
            },
            "type": "Warning" if note.reason.is_warning else "Normal",
            "reason": note.reason.value,
            "message": printable(str(note), 1000),
            "source": {"component": "reactor"},
            "reportingComponent": "reactor",
            "reportingInstance": self._host,
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        if account:
            event["message"] = f"{printable(str(note), 700)} {in_words(account)}"
            event["metadata"]["annotations"] = {names.ACCOUNT: orjson.dumps(account).decode()}
        if len(self._waiting) >= _MOST_WAITING:
            log.warning("dropping an Event: too many are waiting to be sent")
        else:
            self._waiting.append((time.monotonic() + _LONGEST_WAIT, event))
            self._arrived.set()

    async def run(self, is_busy: Callable[[], bool]) -> None:
        while True:
            while not self._waiting:
                self._arrived.clear()
                await self._arrived.wait()
            due, event = self._waiting[0]
            while is_busy() and time.monotonic() < due:
                await asyncio.sleep(0.05)
            await self._send(event)
            self._waiting.popleft()

    async def flush(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._waiting:
                    await self._send(self._waiting.popleft()[1])

    async def _send(self, event: Json) -> None:
        path = self._client.path(EVENT, event["metadata"]["namespace"])
        try:
            await AsyncRetrying(
                retry=retry_if_exception_type(UnavailableError),
                wait=or_as_asked(wait_exponential()),
                stop=stop_after_attempt(_TRIES),
                reraise=True,
            )(self._client.create, path, event)
        except ConflictError:
            pass  # an earlier try landed without a reply
        except ApiError as error:
            log.warning("cannot record an Event", error=str(error))
