"""Finds out beforehand, by dry runs, whether the cluster would deny a write that RBAC allows.

OpenShift does not let reactor change a pod's owner, which `detach` needs. AKS Automatic lets nobody
taint a node. A policy may cap a count. The leader tries these writes from time to time, and so does
`reactor check`.
"""

import asyncio
import time
from collections.abc import Iterable

import structlog

from reactor.controller.engine import Engine
from reactor.kube.client import Client
from reactor.kube.errors import ApiError, DeniedError
from reactor.kube.writes import send_as_dry_run
from reactor.model.objects import Key, Node, Workload
from reactor.model.reasons import Note, Reason
from reactor.model.writes import MarkNode, Write
from reactor.move.queued import start_to_try
from reactor.retries.failed_methods import after_dry_run
from reactor.scheduling.node_autoscalers import fence_for
from reactor.store.facts import CLUSTER, MayNotTaintNodes
from reactor.workload.observe import take_snapshot

log = structlog.get_logger()

_SHARE_OF_BACKOFF = 0.2  # the time between two rounds, which is a minute by default
_TRY_AGAIN_AFTER = 1800.0


class DryRuns:
    """Tries the writes, and stores what comes of them for the rules to read."""

    def __init__(self, client: Client, engine: Engine) -> None:
        self._client, self._engine = client, engine
        self._due_at: dict[Key, float] = {}

    async def run(self) -> None:
        """Try the writes until cancelled."""
        while True:
            await asyncio.sleep(max(1.0, self._engine.settings.backoff * _SHARE_OF_BACKOFF))
            view = self._engine.view(time.time())
            await self.try_for(one for one in view.all(Workload) if view.policy_of(one).enabled)

    async def try_for(self, workloads: Iterable[Workload]) -> None:
        """Try the taint on one node, and the first write of these workloads' moves."""
        now = time.time()
        self._due_at = {key: at for key, at in self._due_at.items() if at > now}
        keys = [workload.key for workload in workloads]
        for key in (CLUSTER, *keys) if keys else ():
            if key in self._due_at:
                continue
            await self._client.background.give_way()
            try:
                is_settled = await (self._try_taint() if key == CLUSTER else self._try_start(key))
            except ApiError:  # there was no answer, or the object has changed
                continue
            except Exception:  # one workload's surprise must not end the leader's term
                log.exception("cannot make a dry run", object=str(key))
                is_settled = True
            if is_settled:
                self._due_at[key] = now + _TRY_AGAIN_AFTER

    async def _try_taint(self) -> bool:
        """Try the taint, and say whether there was a node to try it on."""
        view = self._engine.view(time.time())
        node = next((one for one in view.all(Node) if not one.fenced), None)
        if node is None:
            return False
        why = await self._why_denied(MarkNode(node, None, True, fence_for(view, node)))
        denials = [MayNotTaintNodes(key=CLUSTER, why=why)] if why else []
        self._engine.store.replace_all(MayNotTaintNodes, denials)
        return True

    async def _try_start(self, key: Key) -> bool:
        """Try the first write of a move. Return False if no pod is at rest to try it on."""
        view = self._engine.view(time.time())
        workload = view.get(key, Workload)
        if workload is None or view.is_moving(workload) or view.state_of(workload).move:
            return False
        snapshot = take_snapshot(view, workload)
        pod = next(filter(snapshot.is_serving, snapshot.pods), None)
        if pod and (write := start_to_try(snapshot, pod)):
            why = await self._why_denied(write)
            denial = Note(Reason.WRITE_DENIED, f"A dry run was refused: {why}") if why else None
            self._engine.amend_state(
                key, lambda state: after_dry_run(state, write.record.method, denial, view.now)
            )
        return pod is not None

    async def _why_denied(self, write: Write) -> str:
        try:
            await send_as_dry_run(self._client, write)
        except DeniedError as error:
            return str(error)
        return ""
