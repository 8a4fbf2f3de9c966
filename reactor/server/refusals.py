"""Notes a refused eviction on its pod, which is how the leader learns of it and starts a move."""

import asyncio
import time

import structlog
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from reactor.kinds.resource import Json
from reactor.kube.caches import Caches
from reactor.kube.client import Client
from reactor.kube.errors import ApiError, DeniedError, UnavailableError
from reactor.kube.writes import set_trigger
from reactor.model.notices import Cause
from reactor.model.objects import Pod
from reactor.store.facts import RefusedEviction

log = structlog.get_logger()

_IN_FLIGHT = 4  # each further one would open a connection, while more evictions are waiting


class RefusalNotes:
    def __init__(self, client: Client, caches: Caches) -> None:
        self._client, self._caches, self._store = client, caches, caches.store
        self._writes: dict[str, asyncio.Task[None]] = {}  # by the pod's uid
        self._in_flight = asyncio.Semaphore(_IN_FLIGHT)

    def note(self, pod: Pod, is_new: bool) -> None:
        """Remembers the refusal at once, and writes it to the pod in the background."""
        if is_new:
            self._store.put(RefusedEviction(key=pod.key, pod_uid=pod.uid, at=time.time()))
        self._forget_pods_that_have_gone()
        unwritten = self._store.table(RefusedEviction).get(pod.key)
        if unwritten and pod.uid not in self._writes:
            self._writes[pod.uid] = asyncio.create_task(self._write(pod, unwritten.at))

    def _forget_pods_that_have_gone(self) -> None:
        for key, refusal in list(self._store.table(RefusedEviction).items()):
            pod = self._store.get(key)
            if pod is None or pod.uid != refusal.pod_uid:
                self._store.remove(key, RefusedEviction)

    async def _write(self, pod: Pod, refused_at: float) -> None:
        """If it fails the pod stays held, and the next refusal tries again."""
        try:
            written: Json = await AsyncRetrying(
                # An API server that is starting denies everything for a moment.
                retry=retry_if_exception_type((UnavailableError, DeniedError)),
                wait=wait_exponential(multiplier=0.1),
                stop=stop_after_attempt(8),
                reraise=True,
            )(self._patch, pod, refused_at)
            self._caches.learn(pod.key, written)
            self._store.remove(pod.key, RefusedEviction)
        except ApiError as error:
            log.warning("cannot note a refused eviction", pod=str(pod.key), error=str(error))
        finally:
            del self._writes[pod.uid]

    async def _patch(self, pod: Pod, refused_at: float) -> Json:
        async with self._in_flight:
            await self._client.background.give_way()
            return await set_trigger(self._client, pod, Cause.EVICTION, refused_at)
