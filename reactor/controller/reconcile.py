"""Carries decisions out: a key goes in; done, wake at, or retry comes out."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from dataclasses import replace
from weakref import WeakValueDictionary

import structlog

from reactor.controller.planner import NO_DEADLINE, Planner
from reactor.controller.queue import KeyQueue
from reactor.controller.report import Reporter
from reactor.core.backoff import back_off
from reactor.core.decision import (
    AmendSurge,
    BackOff,
    Decision,
    EndSurge,
    Evict,
    SetBounds,
    StartSurge,
)
from reactor.kube.caches import Caches
from reactor.kube.client import Client
from reactor.kube.errors import ApiError, ConflictError, DeniedError, NotFoundError
from reactor.kube.writes import write
from reactor.model.notices import earliest
from reactor.model.objects import Key, Node, Object, Pod, Workload
from reactor.model.reasons import Note, Reason
from reactor.model.settings import Rules
from reactor.telemetry import metrics

log = structlog.get_logger()

WORKERS = 16
_MOST_STEPS = 10
_LONGEST_PAUSE = 5.0
_LONGEST_PAUSE_DENIED = 30.0
_HOLD_OFF = 0.2
_AUTOSCALER_PASS = 0.25  # one that began under the raised floor would undo the lowered count
_TIME_SLICE = 0.002


class Reconciler:
    def __init__(
        self,
        client: Client,
        caches: Caches,
        rules: Rules,
        reporter: Reporter,
        may_write: Callable[[], bool],
        dry_run: bool = False,
    ) -> None:
        self._client, self._caches, self._reporter = client, caches, reporter
        self._may_write, self._dry_run = may_write, dry_run
        self._queue = KeyQueue()
        self.planner = Planner(caches.cluster, rules, self._queue.add)
        self._failures: Counter[Key] = Counter()
        self._unsure: dict[Key, Decision] = {}
        self._node_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self.working = 0

    def prime(self) -> None:
        self._caches.listener = lambda old, new: self.planner.changed(old, new, time.time())
        now = time.time()
        for key in self.planner.take_stock(now):
            self._queue.add(key)
        # Running surges claim their fences and turns first, or a node's fence could be lifted.
        for workload in self._caches.cluster.surging():
            self._queue.add(workload.key, NO_DEADLINE)
            with suppress(Exception):  # the worker meets it again, and logs it
                self.planner.plan(workload.key, now)

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                for _ in range(WORKERS):
                    tasks.create_task(self._work())
        finally:
            self._caches.listener = None
            self._reporter.clear()

    async def _work(self) -> None:
        yielded = time.monotonic()
        while True:
            if time.monotonic() - yielded > _TIME_SLICE and self._queue.is_backlogged:
                await asyncio.sleep(0)  # deciding never waits, and the Lease must be renewed
                yielded = time.monotonic()
            key, priority = await self._queue.get()
            self.working += 1
            try:
                pause = await self._reconcile(key)
            except ApiError as error:
                pause = self._pause_after(key, error)
            except Exception:  # one workload's surprise must not stop the others' protection
                log.exception("cannot reconcile", object=str(key))
                pause = _LONGEST_PAUSE_DENIED
            finally:
                self.working -= 1
            if pause is not None:
                self._queue.add(key, priority)
            self._queue.done(key, pause or 0.0)

    async def _reconcile(self, key: Key) -> float | None:
        """Write until nothing is left to write. Returns a pause if the key must come again."""
        await self._settle_doubt(key)
        for _ in range(_MOST_STEPS):
            if not self._caches.current or not self._may_write():
                return _HOLD_OFF
            now = time.time()
            decision = self.planner.plan(key, now)
            about = self._caches.cluster.get(key, Object)
            if decision.action is None or self._dry_run:
                self._rest(key, about, decision, now)
                return None
            if await self._still_holds(decision):
                await self._carry_out(key, about, decision)
        return _HOLD_OFF

    def _rest(self, key: Key, about: Object | None, decision: Decision, now: float) -> None:
        self._failures.pop(key, None)
        wake_at = decision.wake_at
        withheld = decision.action or decision.status.reason is Reason.FENCING
        if not (self._dry_run and withheld):
            wake_at = earliest(wake_at, self._reporter.waiting(key, about, decision, now))
        else:
            self._reporter.would_do(key, decision)
        if wake_at is not None:
            self._queue.add(key, NO_DEADLINE, max(wake_at - now, 0.0) + 0.002)

    async def _still_holds(self, decision: Decision) -> bool:
        """Ask the API server itself about the pods that will be left: the cache may be behind."""
        await asyncio.gather(*map(self._caches.refresh, decision.relies_on))
        return all(self._caches.cluster.get(pod.key, Pod) == pod for pod in decision.relies_on)

    async def _carry_out(self, key: Key, about: Object | None, decision: Decision) -> None:
        timer = self.planner.observer.policy(about) if isinstance(about, Workload) else None
        decision = self._reporter.spans.prepared(
            key, decision, timer.scale_down_after if timer else 0.0
        )
        try:
            if await self._write(decision):
                self._reporter.carried_out(key, about, decision, time.time())
        except DeniedError as error:
            note = Note(Reason.WRITE_DENIED, f"A write was refused: {error}")
            self._reporter.tell_once(key, about, note, decision)
            if not await self._work_around(key, decision):
                raise
            metrics.WRITE_FAILURES.labels("denied").inc()
        except ApiError as error:
            if isinstance(decision.action, Evict):
                error.retry_after = 0.0  # a closed budget asks for 10 s; its change wakes us sooner
            self._unsure[key] = decision
            raise

    async def _write(self, decision: Decision) -> bool:
        """False if the target had changed, in which case the cache now has it as it is."""
        action = decision.action
        assert action is not None
        target = action.target
        async with self._turn_at(target):
            latest = self._caches.cluster.get(target.key, Object)
            if (
                isinstance(action, BackOff)
                and isinstance(latest, Node)
                and latest.uid == target.uid
            ):
                action = replace(action, target=latest)  # others' back-offs were written meanwhile
            elif latest is not None and latest == target:
                action = replace(action, target=latest)  # type: ignore[arg-type]
            elif latest is not None:
                return False
            if not self._may_write():
                return False
            try:
                written = await write(self._client, action)
            except (ConflictError, NotFoundError):
                metrics.WRITE_FAILURES.labels("conflict").inc()
                await self._caches.refresh(target)
                return False
            if written is None:
                await self._await_effect(target)
            else:
                self._caches.learn(target.key, written)
        if isinstance(action, SetBounds) and action.record is None:
            await asyncio.sleep(_AUTOSCALER_PASS)
        return True

    async def _await_effect(self, target: Object) -> None:
        """An eviction or a budget's write returns no object that the cache could take in."""
        if not isinstance(target, Workload):
            await self._caches.refresh(target)
            return
        for _ in range(50):
            if self._caches.cluster.budget_managed_for(target):
                return
            await asyncio.sleep(0.02)

    def _turn_at(self, target: Object) -> AbstractAsyncContextManager[None]:
        # A workload's objects have one writer by the queue's rules; a node can have many.
        if isinstance(target, Node):
            return self._node_locks.setdefault(target.name, asyncio.Lock())
        return nullcontext()

    async def _work_around(self, key: Key, decision: Decision) -> bool:
        """After a refusal, find a way not to ask again at once. Says whether there was one."""
        action, surge, planner = decision.action, decision.surge, self.planner
        if isinstance(action, BackOff):
            planner.observer.unstored[key] = action.target.name, action.backoff
            return True
        if key.kind == "Node":
            planner.fences.refused.add(key.name)
            planner.unstored_notices.discard(key.name)
        node = planner.cluster.node(surge.node) if surge else None
        if not (decision.signal and surge and node):
            return False
        backoff = back_off(node, surge, Reason.WRITE_DENIED, planner.rules, time.time())
        await self._carry_out(key, None, Decision(status=decision.status, action=backoff))
        return True

    async def _settle_doubt(self, key: Key) -> None:
        """A write whose reply was lost may have landed, and then is still to be reported."""
        decision = self._unsure.get(key)
        if decision is None or decision.action is None:
            return
        action = decision.action
        await self._caches.refresh(action.target)
        del self._unsure[key]
        workload = self._caches.cluster.get(key, Workload)
        if workload is None:
            return
        stored = isinstance(action, StartSurge | AmendSurge) and workload.record == action.surge
        if stored or (isinstance(action, EndSurge) and not workload.surging):
            self._reporter.carried_out(key, workload, decision, time.time())

    def _pause_after(self, key: Key, error: ApiError) -> float:
        denied = isinstance(error, DeniedError)
        metrics.WRITE_FAILURES.labels("denied" if denied else "unavailable").inc()
        self._failures[key] += 1
        doubling = 2.0 ** min(self._failures[key] - 1, 10)
        if denied:
            return min(doubling, _LONGEST_PAUSE_DENIED)
        log.warning("a call failed and will be tried again", object=str(key), error=str(error))
        return max(error.retry_after, min(0.1 * doubling, _LONGEST_PAUSE))
