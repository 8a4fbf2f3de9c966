"""The only wiring: which tasks run, and in what order they stop."""

import asyncio
import gc
import signal
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Mapping
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import structlog
import uvloop
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from reactor import __version__
from reactor.bridge import Bridge
from reactor.config import (
    ElectionSettings,
    KafkaSettings,
    KubeSettings,
    LeaseSettings,
    NoticeSettings,
    PlaceholderFlags,
    PolicySettings,
    ProcessSettings,
    WebhookSettings,
)
from reactor.controller.dry_runs import DryRuns
from reactor.controller.intake import Intake
from reactor.controller.reach import Prober
from reactor.controller.reconcile import Reconciler
from reactor.decode import Decoder
from reactor.kafka.connection import client_options
from reactor.kafka.consumer import Consumer
from reactor.kafka.history import Historian
from reactor.kinds.registry import EVENT, NODE_CLAIM, WATCHED
from reactor.kinds.resource import Json, annotations_of
from reactor.kube import access, leader_state, noticeboard
from reactor.kube.caches import Caches
from reactor.kube.client import Client, connect
from reactor.kube.errors import UnavailableError
from reactor.kube.events import node_event_watches
from reactor.kube.lease import Annotations, Lease, LeaseTimes
from reactor.kube.ledger import Ledger
from reactor.kube.recorder import Recorder
from reactor.kube.watch import Watch
from reactor.model.objects import Key
from reactor.model.settings import Settings
from reactor.report.reporter import Reporter
from reactor.server import probes
from reactor.server.certificate import Certificate
from reactor.server.evictions import Webhook
from reactor.server.gate import Gate
from reactor.server.listener import listening
from reactor.server.standstill import Standstill
from reactor.server.token import CallerToken
from reactor.store.facts import CLUSTER, Pause, WitnessedGap
from reactor.store.view import View
from reactor.telemetry import logs, metrics
from reactor.telemetry.traces import Tracer
from reactor.workload.witnessed_gaps import gaps_seen_now

log = structlog.get_logger()

_LINGER = 5.0  # after SIGTERM, until the API server has stopped sending evictions here

Job = Coroutine[Any, Any, None]
Result = TypeVar("Result")


@dataclass(frozen=True)
class Service:
    kube: KubeSettings
    policy: PolicySettings
    notices: NoticeSettings
    kafka: KafkaSettings
    lease: LeaseSettings
    election: ElectionSettings
    process: ProcessSettings
    webhook: WebhookSettings
    placeholders: PlaceholderFlags
    dry_run: bool

    @property
    def settings(self) -> Settings:
        has_webhook = self.webhook.webhook_address is not None
        settings = self.policy.for_the_rules(self.notices)
        return replace(
            settings,
            has_webhook=has_webhook,
            dry_run=self.dry_run,
            placeholders=self.placeholders.for_the_rules(self.lease),
        )

    def run(self) -> None:
        _run_process("reactor", self.process, self.kafka, self._serve)

    async def _serve(self, tracer: Tracer) -> None:
        async with connect(self.kube) as client:
            namespace = self.lease.lease_namespace or client.namespace
            service = replace(self, lease=replace(self.lease, lease_namespace=namespace))
            await service._serve_with(client, namespace, tracer)

    async def _serve_with(self, client: Client, namespace: str, tracer: Tracer) -> None:
        caches, stopping = Caches(client), False
        metrics.CACHES_CURRENT.set_function(lambda: caches.current)
        lease = None if self.dry_run else self._lease_for(client, caches, namespace)
        metrics.DRY_RUN.set(self.dry_run)
        async with probes.serve(self.process.http_address, lambda: caches.usable and not stopping):
            await _patiently(lambda: self._check_rights(client, caches, namespace))
            async with self._serving_evictions(client, caches, lease, lambda: stopping):
                await _patiently(caches.fill)
                gc.freeze()  # a full collection would otherwise walk every cached pod
                log.info("started", version=__version__, server=client.host, dry_run=self.dry_run)
                watching = asyncio.create_task(caches.run())
                try:
                    turns = self._take_turns(client, caches, lease, tracer)
                    jobs = [_outcome_of(watching), turns]
                    if not self.dry_run:
                        jobs.append(
                            access.follow_optional_rights(client, caches.store, self.settings)
                        )
                    await _until_one_ends(*jobs)
                except asyncio.CancelledError:
                    stopping = True
                    await asyncio.sleep(_LINGER * self.settings.has_webhook)
                    raise
                finally:
                    watching.cancel()

    def _lease_for(self, client: Client, caches: Caches, namespace: str) -> Lease:
        """Return the Lease, set up to post this process's state and to take in the leader's."""
        duration = self.election.lease_duration
        lease = Lease(client, namespace, self.lease.lease_name, duration=int(duration))
        settings = self.settings

        def announced() -> Annotations:
            groups = self.policy, self.notices, self.webhook, self.kafka
            return noticeboard.announcing(*groups, caches.store)

        def with_state() -> Annotations:
            view = View(caches.store, settings, time.time())
            return {
                **announced(),
                **leader_state.annotations_for(leader_state.collect(view, caches.usable)),
            }

        lease.annotations = with_state
        lease.fewest_annotations = lambda: {**announced(), **leader_state.NO_STATE}
        lease.on_seen = partial(_heed, caches, lease, settings)
        return lease

    @asynccontextmanager
    async def _serving_evictions(
        self, client: Client, caches: Caches, lease: Lease | None, is_stopping: Callable[[], bool]
    ) -> AsyncIterator[None]:
        address, files = self.webhook.webhook_address, self.webhook
        if not (address and files.webhook_cert_file and files.webhook_key_file):
            yield
            return

        def is_working() -> bool:
            if lease is None or not lease.is_led:
                return False
            if lease.held:
                return caches.usable
            return leader_state.read(_annotations_on(lease.last), caches.store).watching

        def why_idle() -> str:
            if lease is None:
                return "this is a dry run"
            return "no reactor process leads and watches" if standstill.has_lasted else ""

        standstill = Standstill(
            client, is_working, (lease.times if lease else LeaseTimes()).takeover
        )
        certificate = Certificate(files.webhook_cert_file, files.webhook_key_file)
        ledger = Ledger(client, lease.path if lease else "", caches.store)
        gate = Gate(client, caches, self.settings, ledger, why_idle)
        if files.webhook_token_file is None:
            log.warning("whoever can reach the webhook can start a move; set --webhook-token-file")
        token = CallerToken(files.webhook_token_file)
        app = Webhook(gate, token, await _patiently(client.username), is_stopping).app
        chores = [
            asyncio.create_task(job) for job in (certificate.keep_current(), standstill.run())
        ]
        try:
            async with listening(app, address, "--webhook-address", certificate.context):
                yield
        finally:
            for chore in chores:
                chore.cancel()

    async def _check_rights(self, client: Client, caches: Caches, lease_namespace: str) -> None:
        built_in = [
            resource for resource in WATCHED if not resource.custom and not resource.optional
        ]
        rights = list(access.to_read(built_in if self.kafka.kafka_brokers else [*built_in, EVENT]))
        if not self.dry_run:
            rights += access.to_write(built_in, self.policy.namespace)
            rights += await access.to_lead(client, lease_namespace, self.lease.lease_name)
        await access.require(client, rights)
        if not self.dry_run:
            await access.check_optional_rights(client, caches.store, self.settings)

    async def _take_turns(
        self, client: Client, caches: Caches, lease: Lease | None, tracer: Tracer
    ) -> None:
        if lease is None:
            await self._lead(client, caches, Reporter(lambda *_: None, tracer), None, None)
            return
        historian = Historian(self.kafka, self.notices.cluster_name or "")
        recorder = Recorder(client, caches.store, lease, historian.take)
        publishing = asyncio.create_task(historian.run())
        try:
            while True:
                await lease.acquire()
                log.info("leading", identity=lease.identity)
                metrics.LEADER.set(1)
                reporter = Reporter(recorder.record, tracer)
                recorder.begin_term()
                await _until_one_ends(
                    self._lead(client, caches, reporter, lease, recorder), lease.keep()
                )
                metrics.LEADER.set(0)
                log.warning("lost the lease; standing by")
        finally:
            await lease.release()
            await recorder.flush(seconds=0.5)
            await historian.flush(seconds=0.5)
            publishing.cancel()

    async def _lead(
        self,
        client: Client,
        caches: Caches,
        reporter: Reporter,
        lease: Lease | None,
        recorder: Recorder | None,
    ) -> None:
        """Serve one term as the leader. It starts from the cluster and from the Lease's state."""
        settings = self.settings
        reconciler = Reconciler(client, caches, settings, reporter, lease)
        decoder = Decoder(dict(self.notices.extra_event_reasons))
        intake = Intake(reconciler.engine, decoder, client.background, lease)
        jobs = [reconciler.run()]
        if recorder:
            jobs.append(recorder.run(lambda: reconciler.writes_in_flight > 0))
        if lease:
            jobs.append(DryRuns(client, reconciler.engine).run())
        if settings.has_webhook and lease:
            jobs.append(Prober(client, reconciler.engine, lease.namespace).run())
        if self.kafka.kafka_brokers:
            # Clusters that share a topic must not share offsets.
            system = caches.store.get(Key("Namespace", "", "kube-system"))
            group = self.kafka.kafka_group or f"reactor-{system.uid[:8] if system else ''}"
            jobs.append(Consumer(self.kafka, None if self.dry_run else group, intake).run())
        else:
            jobs += [watch.run() for watch in node_event_watches(client, intake.take_event)]
        async with _leader_gauges(caches):
            with closing(intake):
                await _until_one_ends(*jobs)


def _heed(caches: Caches, lease: Lease, settings: Settings, seen: Json | None) -> None:
    """Every replica reads the Lease all the time, so what is on it reaches each one's webhook."""
    if not lease.held:
        caches.store.forget_expired(time.time())
        if seen:
            leader_state.take_in(
                caches.store, leader_state.read(annotations_of(seen), caches.store)
            )
        view = View(caches.store, settings, time.time())
        caches.store.replace_all(WitnessedGap, gaps_seen_now(view) if caches.usable else ())
    pause = noticeboard.pause_on(seen)

    def pause_in_force() -> Pause | None:
        return pause if pause and time.time() < pause.until else None

    is_optional = pause is not None and pause.is_optional
    metrics.PAUSED.set_function(lambda: bool(pause_in_force()) and not is_optional)
    metrics.PAUSED_OPTIONAL.set_function(lambda: bool(pause_in_force()) and is_optional)
    if pause is None:
        caches.store.remove(CLUSTER, Pause)
    elif pause != caches.store.table(Pause).get(CLUSTER):
        caches.store.put(pause)


def _annotations_on(lease: Json | None) -> Mapping[str, str]:
    return annotations_of(lease) if lease else {}


def run_bridge(
    kube: KubeSettings, notices: NoticeSettings, kafka: KafkaSettings, process: ProcessSettings
) -> None:
    async def serve(tracer: Tracer) -> None:
        async with connect(kube) as client:
            claims = Caches(client, [NODE_CLAIM])
            bridge = Bridge(kafka, notices, claims.store, tracer)
            watches: list[Watch] = node_event_watches(client, bridge.take)

            def is_current() -> bool:
                return all(watch.current for watch in watches)

            metrics.CACHES_CURRENT.set_function(is_current)
            async with probes.serve(process.http_address, is_current):
                await _patiently(lambda: access.require(client, access.to_read([EVENT])))
                await _patiently(claims.fill)
                log.info("started", version=__version__, server=client.host)
                await _until_one_ends(claims.run(), bridge.run(), *(w.run() for w in watches))

    _run_process("reactor-bridge", process, kafka, serve)


def _run_process(
    name: str, process: ProcessSettings, kafka: KafkaSettings, serve: Callable[[Tracer], Job]
) -> None:
    async def main(tracer: Tracer) -> None:
        stop = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        await _until_one_ends(serve(tracer), stop.wait())
        log.info("stopped")

    logs.configure(process.log_level, process.log_format)
    client_options(kafka)  # a bad certificate is bad usage, and should be told before anything runs
    with closing(Tracer(name)) as tracer:
        uvloop.run(main(tracer))


async def _until_one_ends(*jobs: Coroutine[Any, Any, Any]) -> None:
    """Run them together. When one ends, cancel the others and wait until they have stopped."""
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in done:
        with suppress(asyncio.CancelledError):
            task.result()


async def _outcome_of(task: "asyncio.Task[None]") -> None:
    """Wait for a task that has to outlive the waiting."""
    await asyncio.shield(task)


async def _patiently(call: Callable[[], Awaitable[Result]]) -> Result:
    """Ride out a hiccup at start-up, but let a wrong address show within seconds."""

    async def attempt() -> Result:
        return await call()

    result: Result = await AsyncRetrying(
        retry=retry_if_exception_type(UnavailableError),
        stop=stop_after_attempt(4),
        wait=wait_exponential(multiplier=0.4),
        reraise=True,
    )(attempt)
    return result


@asynccontextmanager
async def _leader_gauges(caches: Caches) -> AsyncIterator[None]:
    metrics.ACTIVE_SURGES.set_function(
        lambda: sum(len(caches.store.find(term)) for term in ("moving", "pods with a record"))
    )
    metrics.FENCED_NODES.set_function(lambda: len(caches.store.find("fenced")))
    try:
        yield
    finally:
        for gauge in (metrics.ACTIVE_SURGES, metrics.FENCED_NODES):
            gauge.set_function(lambda: 0)
