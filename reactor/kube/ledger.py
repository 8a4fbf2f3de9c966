"""The evictions that the webhook has just allowed, kept on the Lease for all of its processes.

Two pods of one workload may each be let go because the other serves. So a pod passes only once its
entry has been written against the version of the Lease that was read, as with a budget's list of
disrupted pods. All the evictions that are waiting share one read and one write.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import orjson

from reactor.kinds.resource import Json, annotations_of
from reactor.kube.client import Client
from reactor.kube.errors import ConflictError
from reactor.kube.lease import object_in
from reactor.model import names
from reactor.model.objects import Key, Pod
from reactor.store.facts import AllowedEviction
from reactor.store.store import Store

_COUNTS_FOR = 15.0  # by then the pod is being deleted, or a budget has refused the eviction
_CLOCK_SKEW = 5.0
_RECENT = 3.0  # another process has entered the same eviction, and this one need not
_MOST_BYTES = 48 * 1024  # of the 256 KiB that the Lease's annotations may have


class LedgerFullError(Exception):
    """So many evictions have just been allowed that this one has to wait."""


class _Applicant(NamedTuple):
    pod: Pod
    may_go: Callable[[], bool]
    is_dry_run: bool
    answer: asyncio.Future[bool]


class Ledger:
    def __init__(self, client: Client, lease_path: str, store: Store) -> None:
        self._client, self._path, self._store = client, lease_path, store
        self._waiting: list[_Applicant] = []
        self._writer: asyncio.Task[None] | None = None

    async def enter(self, pod: Pod, may_go: Callable[[], bool], is_dry_run: bool) -> bool:
        """Enters the pod's eviction if `may_go` still holds once all earlier entries are known."""
        answer = asyncio.get_running_loop().create_future()
        self._waiting.append(_Applicant(pod, may_go, is_dry_run, answer))
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._work_off())
        return bool(await answer)

    async def _work_off(self) -> None:
        while self._waiting:
            try:
                with suppress(ConflictError):
                    await self._write_once()
            except Exception as error:  # each applicant's own ruling deals with it
                for applicant in self._waiting:
                    if not applicant.answer.done():
                        applicant.answer.set_exception(error)
            self._waiting = [one for one in self._waiting if not one.answer.done()]

    async def _write_once(self) -> None:
        lease = await self._client.get(self._path)
        stored = _live_entries(lease)
        self._store.replace_all(AllowedEviction, map(_fact, stored, stored.values()))
        entries, admitted = dict(stored), []
        until, is_full = time.time() + _COUNTS_FOR, len(orjson.dumps(stored)) > _MOST_BYTES
        for pod, may_go, is_dry_run, answer in self._waiting:
            if answer.done():
                continue
            is_entered = pod.uid in stored and stored[pod.uid][2] > until - _RECENT
            if not (is_allowed := may_go()) or is_dry_run or is_entered:
                answer.set_result(is_allowed)
            elif is_full:
                answer.set_exception(LedgerFullError())
            else:
                entries[pod.uid] = [pod.key.namespace, pod.name, until]
                self._store.put(_fact(pod.uid, entries[pod.uid]))
                admitted.append(answer)
                is_full = len(orjson.dumps(entries)) > _MOST_BYTES
        if not admitted:
            return
        own = {names.ALLOWED_EVICTIONS: orjson.dumps(entries).decode()}
        metadata = lease["metadata"] | {"annotations": annotations_of(lease) | own}
        try:
            await self._client.call("PUT", self._path, lease | {"metadata": metadata})
        except ConflictError:
            self._store.replace_all(AllowedEviction, map(_fact, stored, stored.values()))
            raise
        for answer in admitted:
            if not answer.done():
                answer.set_result(True)


def _live_entries(lease: Json) -> Json:
    entries, now = {}, time.time()
    for uid, entry in object_in(annotations_of(lease), names.ALLOWED_EVICTIONS).items():
        match entry:
            case [str(), str(), float(until)] if now - _CLOCK_SKEW < until < now + 2 * _COUNTS_FOR:
                entries[uid] = entry
    return entries


def _fact(uid: str, entry: tuple[str, str, float]) -> AllowedEviction:
    namespace, name, until = entry
    return AllowedEviction(key=Key("Pod", namespace, name), pod_uid=uid, until=until)
