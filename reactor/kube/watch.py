"""List, then watch, for ever."""

import asyncio
import random
import time
from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Protocol

import structlog

from reactor.kinds.resource import Json, Resource
from reactor.kube.client import Client
from reactor.kube.errors import ApiError, DeniedError, ExpiredError, NotFoundError

log = structlog.get_logger()

_CRD_POLL = 10.0
_LONGEST_PAUSE = 4.0
_SHORT_WATCH = 1.0


class Sink(Protocol):
    async def replace(self, pages: AsyncIterator[Json]) -> None: ...

    def update(self, raw: Json) -> None: ...

    def delete(self, raw: Json) -> None: ...


class Watch:
    def __init__(self, client: Client, resource: Resource, sink: Sink) -> None:
        self.resource, self._client, self._sink = resource, client, sink
        self._version: str | None = None
        self.installed = True
        self.current = False  # whether the sink can be taken to show the cluster as it is

    async def start(self) -> None:
        """Fill the sink for the first time. A missing permission is raised, not retried."""
        try:
            await self._list()
        except DeniedError as error:
            raise DeniedError(
                f"{error}; grant list and watch on {self.resource.plural}, as the Helm chart does"
            ) from None
        except ApiError as error:
            if not self.resource.custom:
                raise
            # A broken conversion webhook of someone's CRD must not stop all protection.
            log.warning("cannot list", kind=self.resource.kind, error=str(error))

    async def run(self) -> None:
        failures = 0
        while True:
            began, pause = time.monotonic(), 0.0
            try:
                if not self.installed:
                    await asyncio.sleep(_CRD_POLL)
                if self._version is None:
                    await self._list()
                if self._version is not None:
                    await self._follow(self._version)
            except (ExpiredError, NotFoundError):
                self._version, self.current = None, False
            except ApiError as error:
                self.current, pause = False, error.retry_after
                log.warning("cannot watch", kind=self.resource.kind, error=str(error))
            failures = failures + 1 if time.monotonic() - began < _SHORT_WATCH else 0
            if failures:
                backoff = min(_LONGEST_PAUSE, 0.05 * 2 ** min(failures, 10))
                pause = max(pause, backoff * random.uniform(0.5, 1.0))
            await asyncio.sleep(pause)

    async def _list(self) -> None:
        version = None

        async def pages() -> AsyncIterator[Json]:
            nonlocal version
            try:
                async for page in self._client.pages(self.resource):
                    version = page["metadata"]["resourceVersion"]
                    yield page
            except NotFoundError:
                if not self.resource.custom:
                    raise

        await self._sink.replace(pages())
        self._version, self.installed, self.current = version, version is not None, True

    async def _follow(self, since: str) -> None:
        async with aclosing(self._client.watch(self.resource, since)) as events:
            async for change, raw in events:
                if change == "OPENED":
                    self.current = True
                    continue
                if change == "DELETED":
                    self._sink.delete(raw)
                elif change != "BOOKMARK":
                    self._sink.update(raw)
                self._version = raw["metadata"]["resourceVersion"]
