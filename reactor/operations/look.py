"""The cluster as the service would see it now."""

import asyncio
import difflib
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

from reactor.config.options import SettingError
from reactor.controller.dry_runs import DryRuns
from reactor.controller.engine import Engine
from reactor.controller.reach import namespaces_to_probe
from reactor.controller.rehearsal import decide_everything
from reactor.kinds.resource import Json
from reactor.kube import leader_state
from reactor.kube.caches import OTHER_NAMESPACES, Caches
from reactor.kube.client import Client
from reactor.kube.errors import ApiError
from reactor.kube.noticeboard import Installation
from reactor.kube.probe import reaches_webhook
from reactor.leaving.node_signals import cached_signals_of
from reactor.methods.choice import choose, next_method
from reactor.model.errors import ReactorError
from reactor.model.notices import Signal
from reactor.model.objects import Key, Namespace, Node, Workload, namespace_key
from reactor.model.reasons import Note
from reactor.model.records import MoveRecord
from reactor.model.settings import Settings
from reactor.model.text import printable, timestamp
from reactor.move.decision import Decision
from reactor.operations.service import describe_service
from reactor.operations.vicinity import Vicinity
from reactor.protection.findings import unproven_container
from reactor.protection.gaps import Gaps, gaps_without_a_spare
from reactor.store.facts import (
    CLUSTER,
    MayNotCreatePlaceholders,
    MayNotMarkUnready,
    MayNotTaintNodes,
    NodeNotices,
    WebhookUnreachable,
)
from reactor.store.view import View
from reactor.workload.margin import Timing, timing_of
from reactor.workload.snapshot import Snapshot


@dataclass(frozen=True)
class Question:
    """Whom a command asks, by which settings, and about which namespaces."""

    client: Client
    settings: Settings
    installation: Installation
    scope: tuple[str, ...]  # empty: all


@dataclass(frozen=True)
class Look:
    caches: Caches
    view: View
    decisions: dict[Key, Decision]
    reach: dict[str, bool | None]  # whether the API server reaches the webhook, by namespace
    question: Question
    unseen: list[str]  # what this account may not read

    @property
    def is_confined(self) -> bool:
        return OTHER_NAMESPACES in self.unseen

    @property
    def preamble(self) -> Json:
        """What every answer says first."""
        return {"service": describe_service(self.question.installation), "unseen": self.unseen}

    def covers(self, namespace: str) -> bool:
        return not self.question.scope or namespace in self.question.scope

    def workloads(self) -> list[Workload]:
        covered = (one for one in self.view.all(Workload) if self.covers(one.key.namespace))
        return sorted(covered, key=lambda one: (one.key.namespace, one.key.name))

    def workload(self, key: Key) -> Workload:
        workload = self.view.get(key, Workload)
        if workload is None:
            raise ReactorError(f"there is no {printable(str(key))}; name its namespace with -n")
        return workload

    def node(self, name: str) -> Node:
        node = self.view.node(name)
        if "nodes" in self.unseen:
            raise ReactorError("this account may not list nodes; ask about a workload instead")
        if node is None:
            raise ReactorError(f"there is no node {printable(name)}; kubectl get nodes lists them")
        return node

    def signals_of(self, node: Node) -> tuple[Signal, ...]:
        node_signals = cached_signals_of(self.view, node)
        return node_signals.signals if node_signals else ()

    async def after_dry_runs(self) -> "Look":
        """Return what would be decided, given what the cluster denies this account in a dry run.

        What it allows proves nothing, since the service may have fewer rights than this account.
        """
        store, view = self.caches.store, self.view
        opted_in = [one for one in self.workloads() if view.policy_of(one).enabled]
        untried = (one for one in opted_in if not view.state_of(one).failed_methods)
        known, engine = view.facts(MayNotTaintNodes), Engine(store, view.settings)
        await DryRuns(self.question.client, engine).try_for(untried)
        engine.stop()
        store.replace_all(MayNotTaintNodes, known or view.facts(MayNotTaintNodes))
        return self.with_notices(())

    def with_notices(self, notices: Iterable[NodeNotices]) -> "Look":
        """Return what the service would decide if it had these notices as well."""
        store, view = self.caches.store, self.view
        for about_one_node in notices:
            store.put(about_one_node)
        return replace(self, decisions=decide_everything(store, view.settings, view.now))


async def look_at(
    question: Question,
    progress: Callable[[str], None] = lambda _: None,
    with_decisions: bool = True,
) -> Look:
    client = question.client
    caches = Caches(client)
    unseen = await caches.fill_as_allowed(next(iter(question.scope), client.namespace), progress)
    return await _judge(question, caches, unseen, with_decisions)


async def look_closely(question: Question, only: Key | None = None) -> Look:
    """For an answer about the scope's workloads, or one of them, and about nothing else."""
    caches = Caches(question.client)
    vicinity = Vicinity(question.client, caches, question.settings, time.time())
    with suppress(ApiError):
        if question.scope and await vicinity.read(question.scope, only):
            look = await _judge(question, caches, [])
            asked = (one for key, one in look.decisions.items() if look.covers(key.namespace))
            # Whose turn it is to move depends on the whole cluster.
            if not any(one.signal or one.request or one.record for one in asked):
                return look
    return await look_at(question)


async def _judge(
    question: Question, caches: Caches, unseen: list[str], with_decisions: bool = True
) -> Look:
    client, scope = question.client, question.scope
    store, now = caches.store, time.time()
    placeholders = question.installation.placeholders
    settings = replace(question.settings, is_read_only_command=True, placeholders=placeholders)
    view = View(store, settings, now)
    if OTHER_NAMESPACES not in unseen and "namespaces" not in unseen:
        _reject_unknown_namespaces(scope, [one.name for one in view.all(Namespace)])
    asked_about = replace(settings, namespaces=frozenset(scope) or settings.namespaces)
    probed = [] if settings.dry_run else namespaces_to_probe(View(store, asked_about, now))
    reach = await _probe(client, probed)
    settings = replace(settings, has_webhook=settings.has_webhook or any(reach.values()))
    for namespace in (name for name, reached in reach.items() if reached is False):
        store.put(WebhookUnreachable(key=namespace_key(namespace)))
    if question.installation.may_mark_unready is False:
        store.put(MayNotMarkUnready(key=CLUSTER))
    if question.installation.may_create_placeholders is False:
        store.put(MayNotCreatePlaceholders(key=CLUSTER))
    if why := question.installation.why_no_taint:
        store.put(MayNotTaintNodes(key=CLUSTER, why=why))
    if question.installation.pause:
        store.put(question.installation.pause)
    leader_state.take_in(store, leader_state.read(question.installation.annotations, store))
    decisions = decide_everything(store, settings, now, with_decisions)
    return Look(caches, View(store, settings, now), decisions, reach, question, unseen)


def _reject_unknown_namespaces(asked: Iterable[str], known: list[str]) -> None:
    for name in asked:
        if name not in known:
            nearest = difflib.get_close_matches(name, known, n=1)
            hint = f"did you mean {nearest[0]}?" if nearest else "kubectl get namespaces lists them"
            raise SettingError(f"there is no namespace {name}; {hint}")


async def _probe(client: Client, namespaces: list[str]) -> dict[str, bool | None]:
    in_flight = asyncio.Semaphore(16)

    async def probe(namespace: str) -> bool | None:
        async with in_flight:
            return await reaches_webhook(client, namespace)

    return dict(zip(namespaces, await asyncio.gather(*map(probe, namespaces)), strict=True))


def describe_key(key: Key) -> Json:
    return {"kind": key.kind, "namespace": key.namespace, "name": key.name}


def describe_note(note: Note) -> Json:
    return {"reason": note.reason.value, "message": note.message, "fix": note.fix}


def describe_signal(signal: Signal) -> Json:
    times = {"deadline": _when(signal.deadline), "starts": _when(signal.starts)}
    return {"cause": signal.cause.value, "source": signal.source, **times}


def describe_timing(snapshot: Snapshot) -> Json:
    """Describe the timing of the pod with the least margin. None stands for what is not known."""
    timing, start_up = tightest_timing(snapshot), snapshot.start_up
    cure = timing.cure if timing else "reactor/start-up would declare what is not known"
    if any(unproven_container(snapshot, pod) for pod in snapshot.active_pods):
        timing, start_up = None, None
        cure = "it is Ready as soon as it runs, so add a readiness probe or set reactor/start-up"
    return {
        "startUpSeconds": start_up,
        "launchSeconds": timing and timing.launch,
        "launchAssumed": timing and timing.is_launch_assumed,
        "leadSeconds": timing and timing.lead,
        "marginSeconds": timing and timing.margin,
        "spotGapSeconds": timing and timing.gap,
        "gapAtHandOver": snapshot.policy.waits_for_lock,
        "spotFix": cure,
    }


def describe_gaps(snapshot: Snapshot, is_protected: bool) -> Json:
    """Describe the downtime to expect in a drain, and with no spare, that on a spot notice too."""
    pod = next(iter(snapshot.active_pods), None)
    gaps = (
        gaps_without_a_spare(snapshot, pod) if pod and snapshot.workload.replicas == 1 else Gaps()
    )
    described: Json = {
        "drainGapSeconds": 0.0 if is_protected else None,
        "drainGapWithoutReactorSeconds": gaps.without_reactor,
        "longestStopSeconds": gaps.longest_stop,
    }
    if next_method(snapshot).makes_spare():
        return described
    is_late = (gaps.on_a_notice or 0.0) > (gaps.in_a_drain or 0.0)
    return described | {
        "drainGapSeconds": gaps.in_a_drain,
        "spotGapSeconds": gaps.on_a_notice,
        "spotFix": "a reserve would shorten it" if is_late else "it can have no spare",
        "marginSeconds": None,
    }


def tightest_timing(snapshot: Snapshot) -> Timing | None:
    timings = filter(None, (timing_of(snapshot, pod) for pod in snapshot.active_pods))
    return min(timings, key=lambda timing: timing.margin, default=None)


def describe_method(snapshot: Snapshot) -> Json:
    choice = choose(snapshot)
    return {"method": choice.name.value, "methodReason": choice.why}


def describe_move(record: MoveRecord) -> Json:
    return {
        "node": record.node,
        "pod": record.pod,
        "cause": record.cause.value,
        "drill": record.is_drill,
        "baseline": record.baseline,
        "started": _when(record.started),
        "deadline": _when(record.deadline),
        "traceId": record.trace[3:35],
    }


def _when(moment: float | None) -> str | None:
    return None if moment is None else timestamp(moment)
