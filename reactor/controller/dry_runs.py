"""Finds out beforehand, by dry runs, whether the cluster would deny a write that RBAC allows.

OpenShift does not let reactor change a pod's owner, which `detach` needs. AKS Automatic lets nobody
taint a node. The leader tries both from time to time, and so does `reactor check`.
"""

import asyncio
import time
from collections.abc import Iterable
from contextlib import suppress

from reactor.controller.engine import Engine
from reactor.kube.client import Client
from reactor.kube.errors import ApiError, DeniedError
from reactor.kube.writes import send_as_dry_run
from reactor.model.objects import Key, Node, Workload
from reactor.model.reasons import Note, Reason
from reactor.model.records import MethodName
from reactor.model.writes import MarkNode, Write
from reactor.move.queued import first_write_of_detach
from reactor.retries.failed_methods import after_dry_run
from reactor.scheduling.node_autoscalers import fence_for
from reactor.store.facts import CLUSTER, MayNotTaintNodes
from reactor.workload.snapshot import take_snapshot

_ROUNDS_PER_BACKOFF = 5  # by default a round every minute, which tries only what is new or due
_TRY_AGAIN_AFTER = 1800.0


class DryRuns:
    """Tries the writes, and stores what comes of them for the rules to read."""

    def __init__(self, client: Client, engine: Engine) -> None:
        self._client, self._engine = client, engine
        self._due_at: dict[Key, float] = {}

    async def run(self) -> None:
        """Try the writes until cancelled."""
        while True:
            await asyncio.sleep(max(1.0, self._engine.settings.backoff / _ROUNDS_PER_BACKOFF))
            view = self._engine.view(time.time())
            await self.try_for(one for one in view.all(Workload) if view.policy_of(one).enabled)

    async def try_for(self, workloads: Iterable[Workload]) -> None:
        """Try the taint on one node, and the detach of each workload that would be detached."""
        now = time.time()
        self._due_at = {key: at for key, at in self._due_at.items() if at > now}
        keys = [workload.key for workload in workloads]
        for key in (CLUSTER, *keys) if keys else ():
            if key in self._due_at:
                continue
            await self._client.background.give_way()
            with suppress(ApiError):  # no answer, or the object has changed; the next round asks
                await (self._try_taint() if key == CLUSTER else self._try_detach(key))
                self._due_at[key] = now + _TRY_AGAIN_AFTER

    async def _try_taint(self) -> None:
        view = self._engine.view(time.time())
        node = next((one for one in view.all(Node) if not one.fenced), None)
        if node is None:
            return
        why = await self._why_denied(MarkNode(node, None, True, fence_for(view, node)))
        denials = [MayNotTaintNodes(key=CLUSTER, why=why)] if why else []
        self._engine.store.replace_all(MayNotTaintNodes, denials)

    async def _try_detach(self, key: Key) -> None:
        view = self._engine.view(time.time())
        workload = view.get(key, Workload)
        write = first_write_of_detach(take_snapshot(view, workload)) if workload else None
        if write is None:
            return
        why = await self._why_denied(write)
        denial = Note(Reason.WRITE_DENIED, f"A dry run was refused: {why}") if why else None
        self._engine.amend_state(
            key, lambda state: after_dry_run(state, MethodName.DETACH, denial, view.now)
        )

    async def _why_denied(self, write: Write) -> str:
        try:
            await send_as_dry_run(self._client, write)
        except DeniedError as error:
            return str(error)
        return ""
