"""List, then watch, for ever."""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Protocol

import structlog
from tenacity import AsyncRetrying, retry_if_exception_type, wait_random_exponential

from reactor.kinds.resource import Json, Resource
from reactor.kube.client import Client
from reactor.kube.errors import ApiError, DeniedError, ExpiredError, NotFoundError, or_as_asked

log = structlog.get_logger()

_CRD_POLL = 10.0
_RIGHTS_POLL = 300.0
_LONGEST_PAUSE = 4.0
_SHORT_WATCH = 1.0


class Sink(Protocol):
    async def replace(self, pages: AsyncIterator[Json]) -> None: ...

    def update(self, raw: Json) -> None: ...

    def delete(self, raw: Json) -> None: ...

    def set_current(self, current: bool) -> None: ...


class _EndedAtOnceError(ApiError):
    """A proxy's empty answer looks like a watch that has run its time."""


class Watch:
    def __init__(self, client: Client, resource: Resource, sink: Sink) -> None:
        self.resource, self._client, self._sink = resource, client, sink
        self._version: str | None = None
        self.installed = True
        self._current = False
        self.lost_at = -math.inf  # when it last stopped being current
        self.heard_at = -math.inf  # when it last brought a change or a bookmark

    @property
    def current(self) -> bool:
        """Whether the sink can be taken to show the cluster as it is."""
        return self._current

    @current.setter
    def current(self, current: bool) -> None:
        if self._current and not current:
            self.lost_at = time.monotonic()
        self._current = current
        self._sink.set_current(current)

    async def start(self) -> None:
        """Fill the sink for the first time. A missing permission is raised, not retried."""
        try:
            await self._list()
        except ApiError as error:
            if isinstance(error, DeniedError) and not self.resource.optional:
                fix = f"grant list and watch on {self.resource.plural}, as the Helm chart does"
                raise DeniedError(f"{error}; {fix}") from None
            if not self.resource.custom and not self.resource.optional:
                raise
            # A broken conversion webhook of someone's CRD must not stop all protection.
            self.current = False
            log.warning("cannot list", kind=self.resource.kind, error=str(error))

    async def run(self) -> None:
        while True:
            await AsyncRetrying(
                retry=retry_if_exception_type(ApiError),
                wait=or_as_asked(wait_random_exponential(0.1, max=_LONGEST_PAUSE, min=0.05)),
            )(self._watch_once)

    async def _watch_once(self) -> None:
        began = time.monotonic()
        try:
            if not self.installed:
                await asyncio.sleep(_CRD_POLL)
            if self._version is None:
                await self._list()
            if self._version is not None:
                await self._follow(self._version)
        except (ExpiredError, NotFoundError):
            self._version = None
            self._lose_track()
        except ApiError as error:
            self._lose_track(is_denied=isinstance(error, DeniedError))
            log.warning("cannot watch", kind=self.resource.kind, error=str(error))
            if isinstance(error, DeniedError) and self.resource.optional:
                # An API server that is starting denies everything for a moment.
                await asyncio.sleep(min(time.monotonic() - self.lost_at + 1, _RIGHTS_POLL))
            elif error.retry_after or time.monotonic() - began < _SHORT_WATCH:
                raise
        if time.monotonic() - began < _SHORT_WATCH:
            raise _EndedAtOnceError("the watch ended at once")

    def _lose_track(self, is_denied: bool = False) -> None:
        # An optional kind only rules moves out, so its last list serves better than none.
        if is_denied or not self.resource.optional:
            self.current = False

    async def _list(self) -> None:
        version = None

        async def pages() -> AsyncIterator[Json]:
            nonlocal version
            try:
                async for page in self._client.pages(self.resource):
                    version = page["metadata"]["resourceVersion"]
                    await self._client.background.give_way()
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
                self._version, self.heard_at = raw["metadata"]["resourceVersion"], time.monotonic()
