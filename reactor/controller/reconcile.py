"""Carries decisions out: a step goes in; done, wake at, or retry comes out."""

import asyncio
import math
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

import structlog
from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception_type,
    stop_after_attempt,
    wait_exponential,
)

from reactor.controller.engine import DERIVED_STEPS, PLAN, Engine
from reactor.controller.queue import NO_DEADLINE, RUNNING, KeyQueue
from reactor.controller.writer import Writer, has_landed
from reactor.kube.caches import Caches
from reactor.kube.client import Client
from reactor.kube.errors import ApiError, ConflictError, DeniedError, UnavailableError, or_as_asked
from reactor.model.objects import Key, Pod, node_key
from reactor.model.reasons import Note, Reason
from reactor.model.settings import Settings
from reactor.model.writes import intent_of
from reactor.move.losses import untold_losses
from reactor.report.reporter import Reporter
from reactor.store.facts import Fence, Residents
from reactor.telemetry import metrics
from reactor.workload.decision import Decision, Loss

log = structlog.get_logger()

IN_FLIGHT = 16
_SLOW_WRITE = 1.0  # after this a write no longer counts, so that those which hang block no others
_TRIES = 6
_RESYNC = 600.0
_HOLD_OFF = 0.2
_PAUSE_AFTER_A_BUG = 30.0
_COSTLY_PLAN = 0.001
_PLAN_REST = 10  # times its own cost, so that a large fleet's changes are planned together


class Reconciler:
    def __init__(
        self,
        client: Client,
        caches: Caches,
        settings: Settings,
        reporter: Reporter,
        may_write: Callable[[], bool],
        dry_run: bool = False,
    ) -> None:
        self._caches, self._reporter, self._writer = caches, reporter, Writer(client, caches)
        self._may_write, self._dry_run, self._background = may_write, dry_run, client.background
        self._deriving, self._deciding = KeyQueue(), KeyQueue()
        self._slots = asyncio.Semaphore(IN_FLIGHT)
        self._in_doubt: dict[Key, list[Decision]] = {}  # writes whose reply was lost
        self.decisions: dict[Key, Decision] | None = None  # set it to have the latest ones kept
        self.working = 0
        self._leads_since = time.monotonic()
        self.engine = Engine(caches.store, settings, self._wake)

    async def run(self) -> None:
        try:
            for step in self.engine.first_steps():
                await self._background.give_way()
                self.engine.run(step, time.time())
            self.engine.wake_all(time.time())
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._derive())
                tasks.create_task(self._dispatch(tasks))
                while True:
                    await asyncio.sleep(_RESYNC)
                    self.engine.resync(time.time())
        finally:
            for known in self._caches.store.table(Residents).values():
                self._tell_of(known.key, untold_losses(known, time.time()))
            self.engine.resign()
            self._reporter.clear()

    def _wake(self, step: Key, priority: float, delay: float) -> None:
        (self._deriving if step.kind in DERIVED_STEPS else self._deciding).add(
            step, priority, delay
        )

    def _wake_at(self, step: Key, moment: float | None) -> None:
        if moment is not None and moment < math.inf:
            delay = max(moment - time.time(), 0.0) + 0.002
            self._wake(step, DERIVED_STEPS.get(step.kind, NO_DEADLINE), delay)

    def _run(self, step: Key) -> Decision | None:
        try:
            self._settle_doubts(step)
            decision, wake_at = self.engine.run(step, time.time())
        except Exception:  # one workload's surprise must not stop the others' protection
            log.exception("cannot reconcile", object=str(step))
            decision, wake_at = None, time.time() + _PAUSE_AFTER_A_BUG
        self._wake_at(step, wake_at)
        self._tell_of(step, decision.losses if decision else ())
        if decision and self.decisions is not None:
            self.decisions[step] = decision
        return decision

    def _tell_of(self, key: Key, losses: Iterable[Loss]) -> None:
        for loss in () if self._dry_run else losses:
            self._reporter.report_lost_pod(key, self._caches.store.get(key), loss, time.time())

    async def _derive(self) -> None:
        while True:
            step, _ = await self._deriving.get()
            await self._background.give_way()
            began = time.monotonic()
            self._run(step)
            cost = time.monotonic() - began
            is_costly = step == PLAN and cost > _COSTLY_PLAN
            self._deriving.done(step, min(cost * _PLAN_REST, 0.5) if is_costly else 0.0)

    async def _dispatch(self, tasks: asyncio.TaskGroup) -> None:
        while True:
            await self._slots.acquire()
            step, _ = await self._deciding.get()
            await self._background.give_way()
            while not self._can_act():
                await asyncio.sleep(_HOLD_OFF)
            if decision := self._decide(step):
                tasks.create_task(self._work_on(step, decision))
            else:
                self._slots.release()
                self._deciding.done(step)

    def _can_act(self) -> bool:
        return self._caches.usable and self._may_write()

    def _decide(self, step: Key) -> Decision | None:
        """The decision if it has a write to carry out. One that has none is reported."""
        decision = self._run(step)
        if decision is None or (decision.write and not self._dry_run):
            return decision
        if self._dry_run and (decision.write or decision.status.reason is Reason.FENCING):
            self._reporter.would_do(step, decision)
        else:
            about = self._caches.store.get(step)
            self._wake_at(step, self._reporter.waiting(step, about, decision, time.time()))
        return None

    async def _work_on(self, step: Key, decision: Decision) -> None:
        work, pause = asyncio.ensure_future(self._carry_out(step, decision)), 0.0
        self.working += 1
        try:
            await asyncio.wait([work], timeout=_SLOW_WRITE)
            self._slots.release()
            await work
        except Exception:
            log.exception("cannot reconcile", object=str(step))
            pause = _PAUSE_AFTER_A_BUG
        finally:
            work.cancel()
            self.working -= 1
        self._deciding.add(step, min(self.engine.priority_of(step), NO_DEADLINE + RUNNING))
        self._deciding.done(step, pause)

    async def _carry_out(self, step: Key, first: Decision) -> None:
        """Each try after the first decides afresh, and stops if that calls for another write."""
        decision: Decision | None = first
        try:
            async for attempt in AsyncRetrying(
                retry=retry_if_exception_type((ConflictError, UnavailableError)),
                wait=or_as_asked(_between_tries),
                stop=stop_after_attempt(_TRIES),
                reraise=True,
            ):
                with attempt:
                    if attempt.retry_state.attempt_number > 1:
                        decision = self._decide(step) if self._can_act() else None
                    if decision and _intent(decision) == _intent(first):
                        await self._write(step, self._reporter.spans.prepared(decision))
        except ApiError as error:
            assert decision is not None
            self._give_up(step, decision, error)

    async def _write(self, step: Key, decision: Decision) -> None:
        assert decision.write is not None
        relies_on = (*decision.relies_on, *self._unconfirmed_pod(step, decision))
        try:
            if await self._writer.write(decision.write, relies_on, self._may_write):
                self._landed(step, decision)
        except ConflictError:
            metrics.WRITE_FAILURES.labels("conflict").inc()
            raise
        except DeniedError:
            metrics.WRITE_FAILURES.labels("denied").inc()
            raise
        except ApiError as error:
            metrics.WRITE_FAILURES.labels("unavailable").inc()
            log.warning("a call failed and will be tried again", object=str(step), error=str(error))
            self._in_doubt[step] = [*self._in_doubt.get(step, ())[-_TRIES:], decision]
            with suppress(ApiError):
                await self._caches.refresh(decision.write.target)
            raise

    def _unconfirmed_pod(self, step: Key, decision: Decision) -> tuple[Pod, ...]:
        """A standby whose watch had gone silent still sees pods that the last leader has moved."""
        record = decision.record
        if record is None or self._caches.has_heard_of_pods_since(self._leads_since):
            return ()
        pod = self._caches.store.get(Key("Pod", step.namespace, record.pod))
        return (pod,) if isinstance(pod, Pod) else ()

    def _landed(self, step: Key, decision: Decision) -> None:
        store, now = self._caches.store, time.time()
        about = store.get(step)
        self._in_doubt.pop(step, None)
        fenced = bool(decision.record and node_key(decision.record.node) in store.table(Fence))
        self._reporter.carried_out(step, about, decision, fenced, now)
        if failure := self.engine.wrote(step, decision, now):
            self._reporter.failed(step, about, failure, decision)

    def _give_up(self, step: Key, decision: Decision, error: ApiError) -> None:
        note = Note(Reason.WRITE_FAILED, f"A write keeps failing: {error}")
        if isinstance(error, DeniedError):
            note = Note(Reason.WRITE_DENIED, f"A write was refused: {error}")
        failure = self.engine.refused(decision, note, time.time())
        self._reporter.failed(step, self._caches.store.get(step), failure, decision)

    def _settle_doubts(self, step: Key) -> None:
        """A write whose reply was lost may have landed, and then is still to be reported."""
        open_doubts = []
        for decision in self._in_doubt.pop(step, ()):
            assert decision.write is not None
            landed = has_landed(decision.write, self._caches.store)
            if landed:
                self._landed(step, decision)
                return
            if landed is None:
                open_doubts.append(decision)
        if open_doubts:
            self._in_doubt[step] = open_doubts


def _intent(decision: Decision) -> tuple[Key, str] | None:
    return (decision.write.target.key, intent_of(decision.write)) if decision.write else None


def _between_tries(attempt: RetryCallState) -> float:
    """After a conflict the cache is fresh, so the first two are tried again at once."""
    error = attempt.outcome.exception() if attempt.outcome else None
    if isinstance(error, ConflictError) and attempt.attempt_number <= 2:
        return 0.0
    return wait_exponential(multiplier=0.1)(attempt)
