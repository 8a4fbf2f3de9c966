"""Runs the pure steps, stores what they work out, and wakes whichever a change concerns.

    store -> departure -> workload -> request -> assessment, plan -> grant, fence -> write

It does no I/O and reads no clock, so the service, the commands and the simulation all share it.
"""

import math
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from reactor.causes import facts_learned_from
from reactor.controller.queue import FIRST, LAST, NO_DEADLINE, RUNNING
from reactor.controller.wake import Readers
from reactor.fleet.assessments import assess_node
from reactor.fleet.node_marks import decide_marks, fence_change_in
from reactor.fleet.plan import plan
from reactor.leaving.node_signals import read_node_signals
from reactor.model.notices import earliest
from reactor.model.objects import Autoscaler, Key, Node, Pod, Workload, node_key
from reactor.model.reasons import Note, Reason
from reactor.model.settings import Settings
from reactor.model.writes import intent_of
from reactor.move import lessons
from reactor.move.phases import decide
from reactor.retries import write_failures
from reactor.store.facts import (
    Assessment,
    Disruption,
    EarlyMove,
    Fact,
    Fence,
    FenceChange,
    LastWrite,
    MarketInterruptions,
    Memory,
    MoveRequest,
    NodeNotices,
    NodeSignals,
    Outliving,
    PendingBackoff,
    Permission,
    Residents,
    ReusedName,
    Revert,
    Shun,
    StartUp,
    Wave,
    WebhookUnreachable,
    WriteFailure,
)
from reactor.store.store import ROOM, Entry, Query, Store, deployment_of_detached
from reactor.store.view import View
from reactor.workload.decision import Decision

Wake = Callable[[Key, float, float], None]  # step, priority, delay

PLAN = Key("Plan", "", "")
# The steps that only work something out, in the order in which they depend on one another.
DERIVED_STEPS = {"NodeSignals": 0.0, "Plan": 1.0, "Assessment": 2.0}

_AFTER_MOVES = 2 * NO_DEADLINE  # a move that has run out of patience does not queue behind these
_MARK_DELAY = 0.05  # storing a notice must not compete with the moves that it starts
_ROOM_DELAY, _ROOM_DELAY_PER_READER = 0.2, 0.01  # room changes with every pod in the cluster
_LAST_WRITE_LIFE = 3 * 3600.0
_DERIVED_FACTS = (
    NodeNotices,
    NodeSignals,
    MoveRequest,
    Memory,
    PendingBackoff,
    Assessment,
    Permission,
    Fence,
    FenceChange,
    Shun,
    MarketInterruptions,
    Residents,
    Disruption,
    LastWrite,
    WriteFailure,
)


class Result(NamedTuple):
    decision: Decision | None  # None from a step that only works something out
    wake_at: float


class Engine:
    def __init__(self, store: Store, settings: Settings, wake: Wake = lambda *_: None) -> None:
        self.store, self.settings, self._wake = store, settings, wake
        self._readers = Readers()
        self._up_to_date_room_readers: set[Key] = (
            set()
        )  # its readers that no change has woken since they ran
        self._running_step: Key | None = None
        store.forget(_DERIVED_FACTS)  # the next term of office starts from the cluster
        store.listener = self._changed

    def view(self, now: float) -> View:
        return View(self.store, self.settings, now)

    def start(self, now: float) -> None:
        for step in self.first_steps():
            self.run(step, now)
        self.wake_all(now)

    def first_steps(self) -> list[Key]:
        """Moves, begun or about to, claim their fences and turns before any node is looked at."""
        view = self.view(0.0)
        fenced_in = (one for node in view.fenced_nodes() for one in view.workloads_on(node.name))
        return [
            *(Key("NodeSignals", "", node.name) for node in view.all(Node)),
            *dict.fromkeys(workload.key for workload in (*view.moving_workloads(), *fenced_in)),
            PLAN,
        ]

    def wake_all(self, now: float) -> None:
        """Wakes every step, those of the workloads on leaving nodes first."""
        view = self.view(now)
        for node_signals in view.facts(NodeSignals):
            for workload in view.workloads_on(node_signals.node.name):
                self._wake_with_priority(workload.key, node_signals)
        self.resync(now)

    def stop(self) -> None:
        self.store.listener = None

    def resign(self) -> None:
        """The webhook goes on reading the store, and must not find an old leader's facts in it."""
        self.stop()
        self.store.forget((*_DERIVED_FACTS, WebhookUnreachable))

    def resync(self, now: float) -> None:
        """The backstop: wake every step, and clear away the facts that have perished."""
        for kind in (
            NodeNotices,
            LastWrite,
            WriteFailure,
            MarketInterruptions,
            Wave,
            EarlyMove,
            Disruption,
        ):
            for fact in list(self.store.table(kind).values()):
                if fact.expires <= now:
                    self.store.remove(fact.key, kind)
        for step in self.steps():
            self._wake(step, DERIVED_STEPS.get(step.kind, LAST), 0.0)

    def steps(self) -> list[Key]:
        view = self.view(0.0)
        nodes = [node.name for node in view.all(Node)]
        remembered = (*self.store.table(Revert), *self.store.table(StartUp))
        drained = {reused.node for reused in view.facts(ReusedName)}
        asked_about = {request.node for request in view.facts(MoveRequest)}
        marked = (
            one.target for one in view.all(Autoscaler) if one.record or one.managed_field_entries
        )
        homes = filter(None, map(deployment_of_detached, view.detached_pods()))
        return [
            *(Key("NodeSignals", "", name) for name in dict.fromkeys((*nodes, *sorted(drained)))),
            *dict.fromkeys(
                (
                    *(workload.key for workload in view.all(Workload)),
                    *marked,
                    *homes,
                    *remembered,
                )
            ),
            *(Key("Assessment", "", name) for name in sorted(asked_about)),
            PLAN,
            *map(node_key, nodes),
        ]

    def run(self, step: Key, now: float) -> Result:
        """A step is not woken by what it stores itself, so a second run must change nothing."""
        view, decision, self._running_step = self.view(now), None, step
        about = node_key(step.name) if step.kind in DERIVED_STEPS else step
        try:
            match step.kind:
                case "NodeSignals":
                    node_signals = read_node_signals(view, step.name)
                    self._publish(NodeSignals, about, node_signals)
                    for fact in (
                        facts_learned_from(view.untracked(), node_signals) if node_signals else ()
                    ):
                        self._publish(type(fact), fact.key, fact)
                    self._forget_reused_names(step.name)
                case "Assessment":
                    self._publish(Assessment, about, assess_node(view, step.name))
                case "Plan":
                    outcome = plan(view)
                    self.store.replace_all(Fence, outcome.fences)
                    self.store.replace_all(Shun, outcome.shuns)
                    self.store.replace_all(Permission, outcome.grants)
                case "Node":
                    decision = decide_marks(view, step.name)
                    self._publish(FenceChange, step, fence_change_in(decision))
                case _:
                    decision = decide(view, step)
                    self._keep(view, step, decision)
        finally:
            self._running_step = None
        if decision and decision.ends_a_move and decision.write is None:
            self._wake(step, LAST, 0.0)  # no write of its own will bring it back to rest
        is_gone = step != PLAN and self.store.get(about) is None
        is_idle = step.kind == "Assessment" and about not in self.store.table(Assessment)
        if step.kind != "Assessment":
            view.reads.discard(about)  # a change to its own subject wakes it anyway
        self._readers.replace(step, () if is_gone or is_idle else view.reads)
        if ROOM in view.reads:
            self._up_to_date_room_readers.add(step)
        else:
            self._up_to_date_room_readers.discard(step)
        return Result(decision, view.next_time)

    def wrote(self, step: Key, decision: Decision, now: float) -> WriteFailure | None:
        """Take note of a write that has landed. Returns a failure if it does not seem to last."""
        write, view = decision.write, self.view(now)
        assert write is not None
        if decision.memory_after_write:
            self._remember(step, decision.memory_after_write)
        earlier = view.fact(LastWrite, step)
        times = earlier.times + 1 if earlier and earlier.write == write else 1
        last = LastWrite(key=step, write=write, times=times, expires=now + _LAST_WRITE_LIFE)
        self.store.put(last)
        failure = write_failures.after_success(view, last)
        if known := failure or write_failures.write_failure_of(
            view, write.target, intent_of(write)
        ):
            self._publish(WriteFailure, known.key, failure)
        return failure

    def refused(self, decision: Decision, note: Note, now: float) -> WriteFailure:
        failure = write_failures.after_refusal(self.view(now), decision, note)
        self.store.put(failure)
        return failure

    def has_stored_notices(self, node: str, now: float) -> bool:
        """Whether the node carries its notices, or never will because that write is denied."""
        view = self.view(now)
        if read_node_signals(view, node) != view.fact(NodeSignals, node_key(node)):
            return False
        decision = decide_marks(view, node)
        return decision.write is None and decision.status.reason is not Reason.WRITE_FAILED

    def _remember(self, step: Key, memory: Memory | None) -> None:
        is_blank = memory is None or not (memory.running or memory.attempts)
        self._publish(Memory, step, None if is_blank else memory)
        self._publish(Outliving, step, lessons.outliving_in(step, memory))

    def _keep(self, view: View, step: Key, decision: Decision) -> None:
        """Store what a workload's step has worked out."""
        self._publish(MoveRequest, step, decision.request)
        self._publish(PendingBackoff, step, decision.pending_backoff)
        self._remember(step, decision.memory)
        self._publish(StartUp, step, decision.start_up)
        self._publish(Revert, step, lessons.revert_after(view.untracked(), step, decision))
        residents = Residents(key=step, pods=decision.residents) if decision.residents else None
        self._publish(Residents, step, residents)
        if early_move := lessons.early_move_in(step, decision):
            self._publish(EarlyMove, step, early_move)
        for reused in decision.reused_names:
            self._publish(ReusedName, reused.key, reused)

    def _forget_reused_names(self, node: str) -> None:
        node_signals = self.store.table(NodeSignals).get(node_key(node))
        if node_signals is None or not node_signals.is_leaving:
            for key in list(self.store.find((ReusedName, "on", node))):
                self.store.remove(key, ReusedName)

    def _publish(self, kind: type[Fact], key: Key, fact: Fact | None) -> None:
        if fact is None:
            self.store.remove(key, kind)
        elif self.store.table(kind).get(key) != fact:
            self.store.put(fact)

    def _changed(self, entry: Entry, terms: Collection[Query]) -> None:
        if isinstance(entry, Pod):
            self._note_disruption(entry)
        woken = set(_steps_about(entry))
        for term in terms:
            readers = self._readers.of(term)
            if term != ROOM:
                woken.update(readers)
                continue
            delay = _ROOM_DELAY + _ROOM_DELAY_PER_READER * len(readers)
            for step in sorted(self._up_to_date_room_readers):
                self._wake(step, DERIVED_STEPS.get(step.kind, LAST), delay)
            self._up_to_date_room_readers.clear()
        for step in sorted(woken):
            if step != self._running_step:
                self._wake_with_priority(step, entry)

    def _note_disruption(self, pod: Pod) -> None:
        """The next resync clears it away, long after its workload's step has read it."""
        known = self.store.table(Disruption).get(pod.key)
        if pod.disrupted_by:
            mark = Disruption(key=pod.key, pod_uid=pod.uid, reason=pod.disrupted_by, expires=0.0)
            self._publish(Disruption, pod.key, mark)
        elif known and known.pod_uid == pod.uid:
            self.store.remove(pod.key, Disruption)

    def _wake_with_priority(self, step: Key, cause: Entry) -> None:
        """Only the order depends on what woke a step."""
        if step.kind in DERIVED_STEPS:
            self._wake(step, DERIVED_STEPS[step.kind], 0.0)
        elif step.kind != "Node":
            self._wake(step, self.priority_of(step, cause), 0.0)
        elif isinstance(cause, Fence):
            self._wake(step, FIRST, 0.0)
        elif isinstance(cause, Shun):
            self._wake(step, _AFTER_MOVES, 0.0)
        else:
            self._wake(step, NO_DEADLINE, _MARK_DELAY)

    def priority_of(self, step: Key, cause: Entry | None = None) -> float:
        request = self.store.table(MoveRequest).get(step)
        if request:
            workload = self.store.get(step)
            is_running = isinstance(workload, Workload) and self.view(0.0).is_moving(workload)
            urgency = (request.deadline if request.waiting_since else None) or NO_DEADLINE
            return urgency + RUNNING * is_running
        if isinstance(cause, NodeSignals):
            return earliest(*(signal.deadline for signal in cause.due)) or NO_DEADLINE
        return LAST


def survey(
    store: Store,
    settings: Settings,
    now: float,
    inboxes: Iterable[NodeNotices] = (),
    with_decisions: bool = True,
) -> dict[Key, Decision]:
    """What would be decided about each workload and node now. Nothing is written.

    With or without decisions, the store then knows which nodes are leaving.
    """
    woken: set[Key] = set()
    engine = Engine(store, settings, lambda step, *_: woken.add(step))
    for inbox in inboxes:
        store.put(inbox)
    engine.start(now)
    decisions = {}
    while woken and with_decisions:
        for step in sorted(woken, key=lambda one: (DERIVED_STEPS.get(one.kind, math.inf), one)):
            woken.discard(step)
            if decision := engine.run(step, now).decision:
                decisions[step] = decision
    engine.stop()
    return decisions


def _steps_about(entry: Entry) -> Iterator[Key]:
    """The steps that may never have run, and so have read nothing yet."""
    match entry:
        case Node():
            yield from (entry.key, Key("NodeSignals", "", entry.name))
        case Workload():
            yield entry.key
        case Autoscaler(target=target) if entry.record or entry.managed_field_entries:
            yield target
        case Pod() if entry.record and (home := deployment_of_detached(entry)):
            yield home
        case MoveRequest():
            yield Key("Assessment", "", entry.node)
