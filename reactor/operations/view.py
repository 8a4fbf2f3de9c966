"""The cluster as the service would see it now."""

import time
from dataclasses import dataclass

from reactor.controller.planner import Planner
from reactor.core.decision import Decision
from reactor.kinds.resource import Json
from reactor.kube.caches import Caches
from reactor.kube.client import Client
from reactor.model.notices import Signal
from reactor.model.objects import Key
from reactor.model.reasons import Note
from reactor.model.records import Surge
from reactor.model.settings import Rules
from reactor.model.text import timestamp


@dataclass(frozen=True)
class View:
    caches: Caches
    planner: Planner
    decisions: dict[Key, Decision]
    now: float


async def look(client: Client, rules: Rules) -> View:
    caches = Caches(client)
    await caches.fill()
    planner, now = Planner(caches.cluster, rules), time.time()
    return View(caches, planner, planner.survey(now), now)


def describe_key(key: Key) -> Json:
    return {"kind": key.kind, "namespace": key.namespace, "name": key.name}


def describe_note(note: Note) -> Json:
    return {"reason": note.reason.value, "message": note.message, "fix": note.reason.fix}


def describe_signal(signal: Signal) -> Json:
    times = {"deadline": _when(signal.deadline), "starts": _when(signal.starts)}
    return {"cause": signal.cause.value, "source": signal.source, **times}


def describe_surge(surge: Surge) -> Json:
    return {
        "node": surge.node,
        "pod": surge.pod,
        "cause": surge.cause.value,
        "baseline": surge.baseline,
        "started": _when(surge.started),
        "deadline": _when(surge.deadline),
        "traceId": surge.trace[3:35],
    }


def _when(moment: float | None) -> str | None:
    return None if moment is None else timestamp(moment)
