"""Ends every surge and removes every mark. It is the service's own loop with nothing opted in."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace

from reactor.config import LeaseSettings
from reactor.controller.planner import Planner
from reactor.controller.reconcile import Reconciler
from reactor.controller.report import Reporter
from reactor.kinds.registry import LEASE
from reactor.kinds.resource import Json
from reactor.kube.caches import Caches
from reactor.kube.client import Client
from reactor.kube.errors import ApiError
from reactor.kube.lease import DURATION, NOTICED_WITHIN, Lease
from reactor.model.objects import Key, Object
from reactor.model.reasons import Note, Reason
from reactor.model.settings import Rules
from reactor.operations.view import describe_key, describe_note
from reactor.telemetry.traces import Tracer

_QUIET_FOR = 1.0  # the Deployment controller may yet copy an annotation that it saw earlier


async def release(
    client: Client, rules: Rules, settings: LeaseSettings, wait: float, hold: float
) -> Json:
    rules = replace(rules, releasing=True)
    leases = [
        Lease(client, namespace, settings.lease_name, role="release_")
        for namespace in await _lease_namespaces(client, settings)
    ]
    duration = int(wait + hold) + DURATION
    was_running = any([await lease.seize(duration) for lease in leases])
    try:
        if was_running:
            await asyncio.sleep(NOTICED_WITHIN)
        result = await _clear(client, rules, wait)
    finally:
        for lease in leases:
            await lease.leave(hold, remove=not was_running)
    return result | {"serviceIsRunning": was_running and not hold}


async def _lease_namespaces(client: Client, settings: LeaseSettings) -> list[str]:
    """The service would undo the release, so it must be made to stand by, wherever it runs."""
    if settings.lease_namespace:
        return [settings.lease_namespace]
    named = replace(LEASE, field_selector=f"metadata.name={settings.lease_name}")
    with suppress(ApiError):
        pages = client.pages(named)
        return [item["metadata"]["namespace"] async for page in pages for item in page["items"]]
    return []


async def _clear(client: Client, rules: Rules, wait: float) -> Json:
    caches, told = Caches(client), list[Json]()

    def record(about: Object, note: Note) -> None:
        if note.reason is not Reason.BAD_LABEL:
            told.append(describe_key(about.key) | describe_note(note))

    await caches.fill()
    before = _unfinished(caches, rules)
    tracer = Tracer("reactor")
    reconciler = Reconciler(client, caches, rules, Reporter(record, tracer), lambda: True)
    reconciler.prime()
    async with asyncio.TaskGroup() as tasks:
        running = [tasks.create_task(caches.run()), tasks.create_task(reconciler.run())]
        left, quiet_since, give_up = before, time.monotonic(), time.monotonic() + wait
        while (now := time.monotonic()) < give_up and before and now - quiet_since < _QUIET_FOR:
            await asyncio.sleep(0.25)
            if left := _unfinished(caches, rules):
                quiet_since = time.monotonic()
        for task in running:
            task.cancel()
    tracer.close()
    return {
        "ok": not left,
        "cleaned": [describe_key(key) for key in before if key not in left],
        "reports": told,
        "left": [describe_key(key) | describe_note(note) for key, note in left.items()],
    }


def _unfinished(caches: Caches, rules: Rules) -> dict[Key, Note]:
    decisions = Planner(caches.cluster, rules).survey(time.time())
    return {
        key: decision.status
        for key, decision in decisions.items()
        if decision.action or decision.surge or decision.status.reason is Reason.SETTLING
    }
