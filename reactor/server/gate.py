"""From an eviction to its ruling, with the reads and writes that the ruling depends on."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import structlog
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from reactor.hold.rulings import NO_CONCERN, Answer, LetGo, Ruling, let_go, rule_on
from reactor.kinds.resource import Json
from reactor.kube.caches import Caches
from reactor.kube.client import Client
from reactor.kube.errors import ApiError, ConflictError, DeniedError, UnavailableError
from reactor.kube.ledger import Ledger
from reactor.kube.writes import set_trigger
from reactor.model.facts import RefusedEviction
from reactor.model.notices import Cause
from reactor.model.objects import Key, Object, Pod
from reactor.model.settings import Settings
from reactor.model.view import View

log = structlog.get_logger()

_PATIENCE = 1.5  # well inside the webhook's timeout, at which the eviction would pass
_UNCONFIRMED = Ruling(Answer.HOLD, "reactor could not confirm that this pod may go; try again")


class Eviction(NamedTuple):
    pod: Key
    pod_uid: str  # empty if it goes by name alone
    is_dry_run: bool


class Gate:
    def __init__(
        self,
        client: Client,
        caches: Caches,
        settings: Settings,
        ledger: Ledger,
        why_idle: Callable[[], str],
    ) -> None:
        """`why_idle` says why nobody would move a pod, if that is so."""
        self._client, self._caches, self._store = client, caches, caches.store
        self._settings, self._ledger, self._why_idle = settings, ledger, why_idle
        self._one_at_a_time = asyncio.Lock()
        self._noting: dict[str, asyncio.Task[None]] = {}  # by the pod's uid

    async def rule_on(self, eviction: Eviction) -> Ruling:
        self._client.answered_at = time.monotonic()  # only a running API server asks
        pod = self._cached(eviction)
        if pod is None or not self._caches.usable:
            pod = await self._look_up(eviction)
        ruling = self._ruling(pod, eviction)
        if why := self._why_idle():
            return let_go(LetGo.NO_LEADER, why) if ruling.answer is Answer.HOLD else ruling
        if pod is None:
            return ruling
        try:
            async with asyncio.timeout(_PATIENCE):
                ruling = await self._confirmed(pod, eviction, ruling)
        except (ApiError, TimeoutError):
            return _UNCONFIRMED
        if ruling.answer is Answer.HOLD and not eviction.is_dry_run:
            self._note(pod, ruling.is_signal)
        return ruling

    def _cached(self, eviction: Eviction) -> Pod | None:
        pod = self._store.get(eviction.pod)
        return pod if isinstance(pod, Pod) and eviction.pod_uid in ("", pod.uid) else None

    async def _look_up(self, eviction: Eviction) -> Pod | None:
        with suppress(ApiError, TimeoutError):
            async with asyncio.timeout(_PATIENCE / 2):
                if self._settings.serves(eviction.pod.namespace):
                    pod = await self._caches.look_up_pod(eviction.pod)
                    return pod if pod and eviction.pod_uid in ("", pod.uid) else None
        return self._cached(eviction)

    def _ruling(self, pod: Pod | None, eviction: Eviction) -> Ruling:
        view = View(self._store, self._settings, time.time())
        return rule_on(view, pod, names_uid=bool(eviction.pod_uid)) if pod else NO_CONCERN

    async def _confirmed(self, pod: Pod, eviction: Eviction, ruling: Ruling) -> Ruling:
        """A refusal can be taken back at the next try. An eviction cannot, so it is checked."""
        if ruling.stand_in is None:
            pod, ruling = await self._afresh(pod, eviction)
        while ruling.stand_in:
            async with self._one_at_a_time:
                await self._ledger.read()
                pod, ruling = await self._afresh(pod, eviction)
                with suppress(ConflictError):
                    if ruling.stand_in and not eviction.is_dry_run:
                        await self._ledger.add(pod)
                    break
        return ruling

    async def _afresh(self, pod: Pod, eviction: Eviction) -> tuple[Pod, Ruling]:
        read: set[Key] = set()
        while True:
            ruling = self._ruling(pod, eviction)
            unread = [one for one in ruling.relies_on if one.key not in read]
            if not unread:
                return pod, ruling
            read.update(one.key for one in unread)
            await asyncio.gather(*map(self._caches.refresh, unread))
            pod = self._cached(eviction) or pod

    def _note(self, pod: Pod, is_new: bool) -> None:
        """The leader may be another process, and learns of the refusal from the pod."""
        if is_new:
            self._store.put(RefusedEviction(key=pod.key, pod_uid=pod.uid, at=time.time()))
        unstored = self._store.table(RefusedEviction)
        for key in [key for key, one in unstored.items() if not _is_pod(self._store.get(key), one)]:
            self._store.remove(key, RefusedEviction)
        if pod.key in unstored and pod.uid not in self._noting:
            self._noting[pod.uid] = asyncio.create_task(self._write(pod, unstored[pod.key].at))

    async def _write(self, pod: Pod, refused_at: float) -> None:
        """If it fails the pod stays held, and the next refusal tries again."""
        try:
            written: Json = await AsyncRetrying(
                # An API server that is starting denies everything for a moment.
                retry=retry_if_exception_type((UnavailableError, DeniedError)),
                wait=wait_exponential(multiplier=0.1),
                stop=stop_after_attempt(8),
                reraise=True,
            )(set_trigger, self._client, pod, Cause.EVICTION, refused_at)
            self._caches.learn(pod.key, written)
            self._store.remove(pod.key, RefusedEviction)
        except ApiError as error:
            log.warning("cannot note a refused eviction", pod=str(pod.key), error=str(error))
        finally:
            del self._noting[pod.uid]


def _is_pod(found: Object | None, refusal: RefusedEviction) -> bool:
    return found is not None and found.uid == refusal.pod_uid
