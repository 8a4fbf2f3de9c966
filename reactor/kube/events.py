"""Reads Kubernetes Events: those about nodes, and those that reactor has recorded."""

from collections.abc import AsyncIterator, Callable
from dataclasses import replace

from reactor.kinds.registry import EVENT
from reactor.kinds.resource import Json
from reactor.kube.client import Client
from reactor.kube.watch import Watch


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
