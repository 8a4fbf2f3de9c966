"""Takes tasks from the queues, has the engine run them, and carries their decisions out."""

import asyncio
import math
import time
from contextlib import suppress

import structlog
from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception_type,
    stop_after_attempt,
    wait_exponential,
)

from reactor.controller.engine import DERIVED_TASKS, PLAN, Engine, Result
from reactor.controller.queue import NO_DEADLINE, RUNNING, KeyQueue
from reactor.controller.writer import Writer, has_landed
from reactor.kube.caches import Caches
from reactor.kube.client import Client
from reactor.kube.errors import ApiError, ConflictError, DeniedError, UnavailableError, or_as_asked
from reactor.kube.lease import Lease
from reactor.model.objects import Key, Pod, node_key
from reactor.model.reasons import Note, Reason
from reactor.model.settings import Settings
from reactor.model.writes import Isolate, intent_of, removes_a_record
from reactor.move.decision import Decision
from reactor.report.reporter import Reporter
from reactor.report.reserve import export_reserves
from reactor.store.facts import Fence
from reactor.store.workload_state import WorkloadState, must_be_posted_soon
from reactor.telemetry import metrics

log = structlog.get_logger()

IN_FLIGHT = 16  # writes at once
_SLOW_WRITE = 1.0  # after this a write no longer counts, so that those which hang block no others
_TRIES = 6
_RESYNC = 600.0
_METRICS_EVERY = 2.0
_HOLD_OFF = 0.2
_PAUSE_AFTER_A_BUG = 30.0
_COSTLY_PLAN = 0.001
_PLAN_REST = 10  # times its own cost, so that a large fleet's changes are planned together


class Reconciler:
    """The leader's main loop. With no Lease it is a dry run's, or that of `reactor release`."""

    def __init__(
        self,
        client: Client,
        caches: Caches,
        settings: Settings,
        reporter: Reporter,
        lease: Lease | None,
    ) -> None:
        self._caches, self._reporter, self._writer = caches, reporter, Writer(client, caches)
        self._lease, self._dry_run, self._background = lease, settings.dry_run, client.background
        self._deriving, self._deciding = KeyQueue(), KeyQueue()
        self._slots = asyncio.Semaphore(IN_FLIGHT)
        self._in_doubt: dict[Key, list[Decision]] = {}  # writes whose reply was lost
        self._state_changed_at: dict[Key, float] = {}  # of the workloads that others must hear of
        self._leads_since = time.monotonic()
        self.decisions: dict[Key, Decision] | None = None  # set it to have the latest ones kept
        self.writes_in_flight = 0
        self.engine = Engine(caches.store, settings, self._wake)

    async def run(self) -> None:
        """Reconcile until cancelled."""
        try:
            for task in self.engine.first_tasks():
                await self._background.give_way()
                with suppress(Exception):  # it is logged when the task runs in earnest
                    self.engine.run(task, time.time(), is_rehearsal=True)
            self.engine.wake_all(time.time())
            async with asyncio.TaskGroup() as group:
                group.create_task(self._derive())
                group.create_task(self._dispatch(group))
                group.create_task(self._refresh_metrics())
                while True:
                    await asyncio.sleep(_RESYNC)
                    self.engine.resync(time.time())
        finally:
            self.engine.resign(time.time())
            self._reporter.clear()

    async def _refresh_metrics(self) -> None:
        """Keep the series current that no decision updates."""
        while True:
            self._reporter.trouble.expire(time.time())
            export_reserves(self.engine.view(time.time()))
            await asyncio.sleep(_METRICS_EVERY)

    def _wake(self, task: Key, priority: float, delay: float) -> None:
        queue = self._deriving if task.kind in DERIVED_TASKS else self._deciding
        queue.add(task, priority, delay)

    def _wake_at(self, task: Key, moment: float | None) -> None:
        if moment is not None and moment < math.inf:
            delay = max(moment - time.time(), 0.0) + 0.002  # a timer may ring a little early
            self._wake(task, DERIVED_TASKS.get(task.kind, NO_DEADLINE), delay)

    def _run(self, task: Key) -> Decision | None:
        """Have the engine run the task, and report the pods that it has found lost."""
        states = self._caches.store.table(WorkloadState)
        state_before = states.get(task)
        try:
            self._settle_doubts(task)
            decision, wake_at, losses, down_event = self.engine.run(task, time.time())
        except Exception:  # one workload's surprise must not stop the others' protection
            log.exception("cannot reconcile", object=str(task))
            decision, wake_at, losses, down_event = Result(None, time.time() + _PAUSE_AFTER_A_BUG)
        self._wake_at(task, wake_at)
        if self._lease and must_be_posted_soon(state_before, states.get(task)):
            self._state_changed_at[task] = time.monotonic()
            self._lease.renew_soon()
        elif decision and decision.write is None and decision.record is None:
            self._state_changed_at.pop(task, None)
        if down_event and decision and not self._dry_run:
            self._reporter.report_gap(task, self._caches.store.get(task), down_event, decision)
        for loss in () if self._dry_run else losses:
            self._reporter.report_lost_pod(task, self._caches.store.get(task), loss, time.time())
        if decision and self.decisions is not None:
            self.decisions[task] = decision
        return decision

    async def _derive(self) -> None:
        """Run the tasks that only work something out."""
        while True:
            task, _ = await self._deriving.get()
            await self._background.give_way()
            began = time.monotonic()
            self._run(task)
            cost = time.monotonic() - began
            is_costly = task == PLAN and cost > _COSTLY_PLAN
            self._deriving.done(task, min(cost * _PLAN_REST, 0.5) if is_costly else 0.0)

    async def _dispatch(self, group: asyncio.TaskGroup) -> None:
        """Run the tasks that may write. Each is decided only when a slot is free for it."""
        while True:
            await self._slots.acquire()
            task, _ = await self._deciding.get()
            await self._background.give_way()
            while not self._can_act():
                await asyncio.sleep(_HOLD_OFF)
            if decision := self._decide(task):
                group.create_task(self._work_on(task, decision))
            else:
                self._slots.release()
                self._deciding.done(task)

    def _may_write(self) -> bool:
        return self._lease is None or self._lease.held

    def _can_act(self) -> bool:
        return self._caches.usable and self._may_write()

    def _decide(self, task: Key) -> Decision | None:
        """Return the task's decision if it has a write to carry out, and otherwise report it."""
        decision = self._run(task)
        if decision is None or (decision.write and not self._dry_run):
            return decision
        if self._dry_run and (decision.write or decision.status.reason is Reason.FENCING):
            self._reporter.would_do(task, decision)
        else:
            about = self._caches.store.get(task)
            self._wake_at(task, self._reporter.waiting(task, about, decision, time.time()))
        return None

    async def _work_on(self, task: Key, decision: Decision) -> None:
        """Carry the decision out, free its slot, and queue the task again."""
        await self._post_state_first(task, decision)
        is_slot_freed, pause = False, 0.0

        def free_slot() -> None:
            nonlocal is_slot_freed
            if not is_slot_freed:
                is_slot_freed = True
                self._slots.release()

        timer = asyncio.get_running_loop().call_later(_SLOW_WRITE, free_slot)
        self.writes_in_flight += 1
        try:
            await self._carry_out(task, decision)
        except Exception:
            log.exception("cannot reconcile", object=str(task))
            pause = _PAUSE_AFTER_A_BUG
        finally:
            timer.cancel()
            free_slot()
            self.writes_in_flight -= 1
        self._deciding.add(task, min(self.engine.priority_of(task), NO_DEADLINE + RUNNING))
        self._deciding.done(task, pause)

    async def _post_state_first(self, task: Key, decision: Decision) -> None:
        """Before a record is removed, wait until the Lease has what was learned from it.

        A crash just after the write then loses neither the move's account nor its back-off.
        """
        if self._lease is None or decision.write is None or not removes_a_record(decision.write):
            return
        changed_at = self._state_changed_at.get(task, self._leads_since)
        if not self._lease.has_renewed_since(changed_at):
            self._slots.release()
            await self._lease.until_renewed_since(changed_at)
            await self._slots.acquire()

    async def _carry_out(self, task: Key, first: Decision) -> None:
        """Make the write. Each retry decides afresh, and stops if that calls for another write."""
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
                        decision = self._decide(task) if self._can_act() else None
                    if decision and _intent(decision) == _intent(first):
                        await self._write(task, self._reporter.spans.with_trace(decision))
        except ApiError as error:
            assert decision is not None
            self._give_up(task, decision, error)

    async def _write(self, task: Key, decision: Decision) -> None:
        assert decision.write is not None
        relies_on = (*decision.action.relies_on, *self._unconfirmed_pod(task, decision))
        try:
            if await self._writer.write(decision.write, relies_on, self._may_write):
                self._landed(task, decision)
        except ConflictError:
            metrics.WRITE_FAILURES.labels("conflict").inc()
            raise
        except DeniedError:
            metrics.WRITE_FAILURES.labels("denied").inc()
            raise
        except ApiError as error:
            metrics.WRITE_FAILURES.labels("unavailable").inc()
            log.warning("a call failed and will be tried again", object=str(task), error=str(error))
            self._in_doubt[task] = [*self._in_doubt.get(task, ())[-_TRIES:], decision]
            with suppress(ApiError):
                await self._caches.refresh(decision.write.target)
            raise

    def _unconfirmed_pod(self, task: Key, decision: Decision) -> tuple[Pod, ...]:
        """Return the old pod, to be read afresh, if the watch has been silent since the takeover.

        A standby whose watch had stalled still sees pods that the last leader has moved.
        """
        record = decision.record
        if record is None or self._caches.has_heard_of_pods_since(self._leads_since):
            return ()
        pod = self._caches.store.get(Key("Pod", task.namespace, record.pod))
        return (pod,) if isinstance(pod, Pod) else ()

    def _landed(self, task: Key, decision: Decision) -> None:
        store, now = self._caches.store, time.time()
        about = store.get(task)
        self._in_doubt.pop(task, None)
        fenced = bool(decision.record and node_key(decision.record.node) in store.table(Fence))
        self._reporter.carried_out(task, about, decision, fenced, now)
        if failure := self.engine.wrote(task, decision, now):
            self._reporter.failed(task, about, failure, decision)

    def _give_up(self, task: Key, decision: Decision, error: ApiError) -> None:
        note = Note(Reason.WRITE_FAILED, f"A write keeps failing: {error}")
        if isinstance(error, DeniedError):
            note = Note(Reason.WRITE_DENIED, f"A write was refused: {error}")
        if isinstance(decision.write, Isolate):  # the move goes on without it
            note = Note(Reason.CANNOT_ISOLATE, note.message)
        failure = self.engine.refused(task, decision, note, time.time())
        self._reporter.failed(task, self._caches.store.get(task), failure, decision)

    def _settle_doubts(self, task: Key) -> None:
        """Report a write whose reply was lost, if the caches now show that it has landed."""
        open_doubts = []
        for decision in self._in_doubt.pop(task, ()):
            assert decision.write is not None
            landed = has_landed(decision.write, self._caches.store)
            if landed:
                self._landed(task, decision)
                return
            if landed is None:
                open_doubts.append(decision)
        if open_doubts:
            self._in_doubt[task] = open_doubts


def _intent(decision: Decision) -> tuple[Key, str, bool] | None:
    write = decision.write
    return (write.target.key, intent_of(write), removes_a_record(write)) if write else None


def _between_tries(attempt: RetryCallState) -> float:
    """Return the wait before a retry. After a conflict the cache is fresh, so two need none."""
    error = attempt.outcome.exception() if attempt.outcome else None
    if isinstance(error, ConflictError) and attempt.attempt_number <= 2:
        return 0.0
    return wait_exponential(multiplier=0.1)(attempt)
