"""From an eviction to its ruling, with the reads and writes that the ruling depends on.

The API server lets a pod go if the webhook answers late or not at all. So every path through here
ends in a ruling within the eviction's time, and whatever goes wrong on the way ends in a refusal,
unless the pod is known to be exempt (see `rulings.exemption`) or nobody leads.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import structlog

from reactor.eviction.rulings import (
    NO_CONCERN,
    AllowReason,
    Answer,
    Ruling,
    allow,
    exemption,
    rule_on,
)
from reactor.kube.caches import Caches
from reactor.kube.client import Client
from reactor.kube.errors import ApiError
from reactor.kube.ledger import Ledger, LedgerFullError
from reactor.model.objects import Key, Pod
from reactor.model.settings import Settings
from reactor.server.refusals import RefusalNotes
from reactor.server.reviews import Eviction
from reactor.store.view import View
from reactor.telemetry.logs import Throttle

log = structlog.get_logger()

UNCONFIRMED = Ruling(Answer.HOLD, "reactor could not confirm that this pod may go")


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
        self._refusals, self._errors = RefusalNotes(client, caches), Throttle(per_minute=6)

    async def rule_on(self, eviction: Eviction, seconds: float) -> Ruling:
        """Returns within that many seconds, and raises nothing."""
        self._client.answered_at = time.monotonic()  # only a running API server asks
        try:
            async with asyncio.timeout(seconds):
                ruling = await self._rule_on(eviction)
        except (ApiError, LedgerFullError, TimeoutError):
            ruling = self._without_confirmation(eviction)
        except Exception:
            if self._errors.allows("ruling"):
                log.exception("cannot judge an eviction", pod=str(eviction.pod))
            ruling = self._without_confirmation(eviction)
        if ruling.answer is Answer.HOLD and (why := self._why_idle()):
            return allow(AllowReason.NO_LEADER, why)
        return ruling

    async def _rule_on(self, eviction: Eviction) -> Ruling:
        if not self._settings.serves(eviction.pod.namespace):
            return NO_CONCERN
        pod = self._cached(eviction)
        if pod is None or not self._caches.usable:
            pod = await self._look_up(eviction)
        if pod is None:
            return NO_CONCERN
        if pod.owner and not self._caches.is_filled:
            return UNCONFIRMED  # its workload may have opted in, and not have been listed yet
        if self._why_idle():
            return self._ruling(pod, eviction)
        pod, ruling = await self._confirmed(pod, eviction)
        if ruling.answer is Answer.HOLD and not eviction.is_dry_run:
            self._refusals.note(pod, ruling.starts_move)
        return ruling

    def _without_confirmation(self, eviction: Eviction) -> Ruling:
        with suppress(Exception):
            if pod := self._cached(eviction):
                return exemption(self._view(), pod) or UNCONFIRMED
        return UNCONFIRMED

    def _cached(self, eviction: Eviction) -> Pod | None:
        pod = self._store.get(eviction.pod)
        return pod if isinstance(pod, Pod) and eviction.pod_uid in ("", pod.uid) else None

    async def _look_up(self, eviction: Eviction) -> Pod | None:
        """Asks the API server. If that fails, what the watch last showed is better than nothing."""
        try:
            pod = await self._caches.look_up_pod(eviction.pod)
        except ApiError:
            if pod := self._cached(eviction):
                return pod
            raise
        return pod if pod and eviction.pod_uid in ("", pod.uid) else None

    def _view(self) -> View:
        return View(self._store, self._settings, time.time())

    def _ruling(self, pod: Pod, eviction: Eviction) -> Ruling:
        latest = self._cached(eviction)
        pod = latest if latest and latest.version >= pod.version else pod
        return rule_on(self._view(), pod, names_uid=bool(eviction.pod_uid))

    async def _confirmed(self, pod: Pod, eviction: Eviction) -> tuple[Pod, Ruling]:
        """A refusal can be taken back at the next try. An eviction cannot, so it is checked."""
        read: set[Key] = set()
        while True:
            ruling = self._ruling(pod, eviction)
            if unread := [one for one in ruling.relies_on if one.key not in read]:
                read.update(one.key for one in unread)
                await asyncio.gather(*map(self._caches.refresh, unread))
                pod = self._cached(eviction) or pod
                continue
            still_stands = partial(self._has_stand_in, pod, eviction, read)
            if not ruling.relies_on_pod or await self._ledger.enter(
                pod, still_stands, eviction.is_dry_run
            ):
                return pod, ruling

    def _has_stand_in(self, pod: Pod, eviction: Eviction, read: set[Key]) -> bool:
        relies_on_pod = self._ruling(pod, eviction).relies_on_pod
        return relies_on_pod is not None and relies_on_pod.key in read
