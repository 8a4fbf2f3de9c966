"""Ends every move and removes every mark. It is the service's own loop with nothing opted in."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial

from reactor.config import LeaseSettings
from reactor.controller.reconcile import Reconciler
from reactor.controller.rehearsal import decide_everything
from reactor.kinds.registry import LEASE
from reactor.kinds.resource import Json, annotations_of
from reactor.kube import leader_state
from reactor.kube.caches import Caches
from reactor.kube.client import Client
from reactor.kube.errors import ApiError
from reactor.kube.lease import RELEASE_ROLE, USUAL_DURATION, Annotations, Lease, LeaseTimes
from reactor.model.account import Account
from reactor.model.objects import Key, Object
from reactor.model.reasons import Note, Reason
from reactor.model.settings import Settings
from reactor.move.decision import Decision
from reactor.operations.look import describe_key, describe_note
from reactor.protection.obstacles import cannot_watch
from reactor.report.reporter import Reporter
from reactor.store.facts import kind_key
from reactor.store.store import Store
from reactor.telemetry.traces import Tracer

_QUIET_FOR = 1.0  # the Deployment controller may yet copy an annotation that it saw earlier
_UNFINISHED = (Reason.SETTLING, Reason.WRITE_DENIED, Reason.WRITE_FAILED, Reason.WRITE_UNDONE)


async def release(
    client: Client, settings: Settings, lease_settings: LeaseSettings, wait: float, hold: float
) -> Json:
    settings = replace(settings, releasing=True)
    leases = [
        Lease(client, namespace, lease_settings.lease_name, role=RELEASE_ROLE)
        for namespace in await _lease_namespaces(client, lease_settings)
    ]
    duration = int(wait + hold) + USUAL_DURATION
    for lease in leases:  # or the service would go on to report the moves that end here
        lease.annotations = partial(_state_after_release, lease, settings)
    was_running = any([await lease.seize(duration) for lease in leases])
    try:
        if was_running:
            await asyncio.sleep(LeaseTimes().noticed_within)
        result = await _clear(client, settings, wait)
    finally:
        for lease in leases:
            await lease.leave(hold, remove=not was_running)
    return result | {"serviceIsRunning": was_running and not hold}


def _state_after_release(lease: Lease, settings: Settings) -> Annotations:
    """Return the leader's state without what it says about the workloads that are released."""
    state = leader_state.read(annotations_of(lease.last) if lease.last else {}, Store())
    others = tuple(one for one in state.workloads if not settings.serves(one.key.namespace))
    notices = state.notices if settings.namespaces else ()
    kept = state.with_fields(workloads=others, notices=notices, is_complete=False)
    return leader_state.annotations_for(kept)


async def _lease_namespaces(client: Client, settings: LeaseSettings) -> list[str]:
    """The service would undo the release, so it must be made to stand by, wherever it runs."""
    if settings.lease_namespace:
        return [settings.lease_namespace]
    named = replace(LEASE, field_selector=f"metadata.name={settings.lease_name}")
    with suppress(ApiError):
        pages = client.pages(named)
        return [item["metadata"]["namespace"] async for page in pages for item in page["items"]]
    return []


async def _clear(client: Client, settings: Settings, wait: float) -> Json:
    caches, told = Caches(client), list[Json]()

    def record(about: Object | None, note: Note, _: Account | None) -> None:
        if about and note.reason is not Reason.BAD_LABEL:
            told.append(describe_key(about.key) | describe_note(note))

    await caches.fill()
    latest = decide_everything(caches.store, settings, time.time())
    before = _unfinished(latest)
    tracer = Tracer("reactor")
    reconciler = Reconciler(client, caches, settings, Reporter(record, tracer), lease=None)
    reconciler.decisions = latest
    async with asyncio.TaskGroup() as tasks:
        running = [tasks.create_task(caches.run()), tasks.create_task(reconciler.run())]
        left, quiet_since, give_up = before, time.monotonic(), time.monotonic() + wait
        while (now := time.monotonic()) < give_up and before and now - quiet_since < _QUIET_FOR:
            await asyncio.sleep(0.25)
            if left := _unfinished(latest):
                quiet_since = time.monotonic()
        for task in running:
            task.cancel()
    tracer.close()
    left |= {kind_key(kind): cannot_watch(kind) for kind in caches.unwatched}
    return {
        "ok": not left,
        "cleaned": [describe_key(key) for key in before if key not in left],
        "reports": told,
        "left": [describe_key(key) | describe_note(note) for key, note in left.items()],
    }


def _unfinished(decisions: dict[Key, Decision]) -> dict[Key, Note]:
    return {
        key: decision.status
        for key, decision in decisions.items()
        if decision.write or decision.record or decision.status.reason in _UNFINISHED
    }
