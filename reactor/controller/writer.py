"""Makes one write: it checks that the decision still holds, sends it, and updates the caches."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from reactor.kube.caches import Caches
from reactor.kube.client import Client
from reactor.kube.errors import ApiError, ConflictError, NotFoundError
from reactor.kube.writes import send
from reactor.model.objects import Pod, Workload
from reactor.model.writes import (
    AmendMove,
    CreateBudget,
    CreatePlaceholder,
    EndMove,
    Evict,
    Replicas,
    SetBounds,
    StartMove,
    Write,
)
from reactor.store.store import Store

# The seconds to let an HPA finish a sync. One that began while its minimum was still raised would
# undo the lowered count.
_AUTOSCALER_PASS = 0.25


class Writer:
    """Sends writes to the API server, so that the next decision already sees their effect."""

    def __init__(self, client: Client, caches: Caches) -> None:
        self._client, self._caches, self._store = client, caches, caches.store

    async def write(
        self, write: Write, relies_on: tuple[Pod, ...], may_write: Callable[[], bool]
    ) -> bool:
        """Make the write, and say whether it was sent.

        Return False if its target or one of the pods in `relies_on` has changed since the decision,
        or if `may_write` says that this process no longer leads. Raise `ConflictError` if the API
        server finds the target changed or gone, and another `ApiError` for any other failure.
        """
        if self._lowers_under_keda(write):
            await asyncio.sleep(_AUTOSCALER_PASS)
        # The cache may be behind, so the API server itself is asked about the pods that are left.
        await asyncio.gather(*map(self._caches.refresh, relies_on))
        target, latest = write.target, self._store.get(write.target.key)
        if latest != target or any(self._store.get(pod.key) != pod for pod in relies_on):
            return False
        if not may_write():
            return False
        try:
            # `latest` may have a newer resourceVersion. As it equals the target, it differs in
            # nothing that the rules read, so the write can be made against it.
            written = await send(self._client, replace(write, target=latest))  # type: ignore[arg-type]
        except (ConflictError, NotFoundError) as error:
            await self._caches.refresh(target)
            raise ConflictError(str(error)) from None
        except ApiError as error:
            if isinstance(write, Evict):
                error.retry_after = 0.0  # a closed budget asks for 10 s, but may open at once
            raise
        if written is not None:
            self._caches.learn(target.key, written)
        elif isinstance(write, CreateBudget):
            await _await_watch(lambda: self._has_managed_budget(write.target))
        elif isinstance(write, CreatePlaceholder):
            await _await_watch(lambda: self._store.get(write.spec.key) is not None)
        else:
            await self._caches.refresh(target)
        if isinstance(write, SetBounds) and write.record is None:
            await asyncio.sleep(_AUTOSCALER_PASS)
        return True

    def _lowers_under_keda(self, write: Write) -> bool:
        """Say whether the write lowers the count of a workload that KEDA's HPA scales."""
        is_lowering = isinstance(write, AmendMove | EndMove) and isinstance(write.change, Replicas)
        autoscalers = self._store.find(("scales", write.target.key)).values()
        return is_lowering and any(autoscaler.is_owned_by_keda for autoscaler in autoscalers)

    def _has_managed_budget(self, workload: Workload) -> bool:
        marked = self._store.find(("marks under", workload.uid))
        return any(key.kind == "PodDisruptionBudget" for key in marked)


async def _await_watch(is_shown: Callable[[], bool]) -> None:
    """Wait up to a second for the watch to show an object that has just been created."""
    for _ in range(50):
        if is_shown():
            return
        await asyncio.sleep(0.02)


def has_landed(write: Write, store: Store) -> bool | None:
    """Say whether a write whose reply was lost has landed. Return None if the caches cannot tell.

    Only evictions and the writes of a move's record are recognised, since those have something to
    report. Any other write gives False once its target has changed.
    """
    latest = store.get(write.target.key)
    if latest is not None and latest.version == write.target.version:
        return None
    match write:
        case StartMove() | AmendMove():
            return isinstance(latest, Workload | Pod) and latest.record == write.record
        case EndMove():
            return isinstance(latest, Workload | Pod) and latest.record is None
        case Evict():
            return latest is None or latest.deleting or latest.uid != write.target.uid
    return False
