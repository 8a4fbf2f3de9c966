"""The cluster as the service would see it now."""

import asyncio
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace

from reactor.controller.engine import survey
from reactor.controller.reach import namespaces_to_probe
from reactor.kinds.resource import Json
from reactor.kube.caches import Caches
from reactor.kube.client import Client
from reactor.kube.probe import reaches_webhook
from reactor.leaving.departures import departure_of
from reactor.model.decision import Decision
from reactor.model.facts import Inbox, Unreached
from reactor.model.notices import Signal
from reactor.model.objects import Key, Node, namespace_key
from reactor.model.reasons import Note
from reactor.model.records import MoveRecord
from reactor.model.settings import Settings
from reactor.model.text import timestamp
from reactor.model.view import View


@dataclass(frozen=True)
class Look:
    caches: Caches
    view: View
    decisions: dict[Key, Decision]
    reach: dict[str, bool | None]  # whether the API server reaches the webhook, by namespace

    def signals_of(self, node: Node) -> tuple[Signal, ...]:
        departure = departure_of(self.view, node)
        return departure.signals if departure else ()

    def with_notices(self, inboxes: Iterable[Inbox]) -> "Look":
        store, view = self.caches.store, self.view
        return replace(self, decisions=survey(store, view.settings, view.now, inboxes))


async def look_at(client: Client, settings: Settings) -> Look:
    caches = Caches(client)
    await caches.fill()
    store, now = caches.store, time.time()
    reach = await _probe(client, namespaces_to_probe(View(store, settings, now)))
    settings = replace(settings, has_webhook=settings.has_webhook or any(reach.values()))
    for namespace in (name for name, reached in reach.items() if reached is False):
        store.put(Unreached(key=namespace_key(namespace)))
    return Look(caches, View(store, settings, now), survey(store, settings, now), reach)


async def _probe(client: Client, namespaces: list[str]) -> dict[str, bool | None]:
    in_flight = asyncio.Semaphore(16)

    async def probe(namespace: str) -> bool | None:
        async with in_flight:
            return await reaches_webhook(client, namespace)

    return dict(zip(namespaces, await asyncio.gather(*map(probe, namespaces)), strict=True))


def describe_key(key: Key) -> Json:
    return {"kind": key.kind, "namespace": key.namespace, "name": key.name}


def describe_note(note: Note) -> Json:
    return {"reason": note.reason.value, "message": note.message, "fix": note.reason.fix}


def describe_signal(signal: Signal) -> Json:
    times = {"deadline": _when(signal.deadline), "starts": _when(signal.starts)}
    return {"cause": signal.cause.value, "source": signal.source, **times}


def describe_move(record: MoveRecord) -> Json:
    return {
        "node": record.node,
        "pod": record.pod,
        "cause": record.cause.value,
        "baseline": record.baseline,
        "started": _when(record.started),
        "deadline": _when(record.deadline),
        "traceId": record.trace[3:35],
    }


def _when(moment: float | None) -> str | None:
    return None if moment is None else timestamp(moment)
