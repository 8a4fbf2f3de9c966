"""Runs the pure rules, stores what they work out, and wakes the ones that a change concerns.

The engine's unit of work is a *task*, which is named by a key. There are six kinds:

    NodeSignals   for each node       gathers the signals about it
    a workload    for each workload   decides its next step, and makes its request of the fleet
    Assessment    for a node          judges whether moves would let Karpenter take it
    Plan          once                answers all the requests, and chooses the nodes to taint
    Node          for each node       decides its taint and its record
    Placeholder   for each of those   creates or deletes it, as the plan says

Tasks never call each other. Each reads the store through a `View`, and the engine runs it again
when something that it has read changes. The engine does no I/O and reads no clock, so the service,
the commands and the simulation can all share it.
"""

from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from reactor.causes import facts_learned_from, rules_for
from reactor.controller.queue import FIRST, LAST, NO_DEADLINE, RUNNING
from reactor.controller.wake import Readers
from reactor.fleet.assessments import assess_node
from reactor.fleet.node_marks import decide_marks, fence_change_in
from reactor.fleet.placeholders import decide_placeholder
from reactor.fleet.plan import Plan, plan
from reactor.leaving.node_signals import notices_to_pass_on, read_node_signals
from reactor.model.notices import earliest
from reactor.model.objects import Autoscaler, Key, Node, Pod, Workload, node_key
from reactor.model.reasons import Note, Reason
from reactor.model.settings import Settings
from reactor.model.writes import DeletePlaceholder, intent_of
from reactor.move.decide import decide
from reactor.move.decision import Decision
from reactor.move.losses import Loss
from reactor.move.state import state_after_denial, state_after_write
from reactor.retries import write_failures
from reactor.store.facts import (
    Assessment,
    Fact,
    Fence,
    FenceChange,
    GiveWay,
    KafkaProblem,
    LastWrite,
    MarketInterruptions,
    MoveRequest,
    NodeNotices,
    NodeSignals,
    Permission,
    Shun,
    WantedPlaceholder,
    WebhookUnreachable,
    WriteFailure,
    placeholder_task,
)
from reactor.store.store import ROOM, Entry, Query, Store, workload_in_record_of
from reactor.store.view import View
from reactor.store.workload_state import WorkloadState

Wake = Callable[[Key, float, float], None]  # a task, its priority, and the seconds to wait

PLAN = Key("Plan", "", "")
DERIVED_TASKS = {"NodeSignals": 0.0, "Plan": 1.0, "Assessment": 2.0}
"""The kinds of task that never write to the cluster, each with its priority."""

_AFTER_MOVES = 2 * NO_DEADLINE  # so that a move which has run out of patience does not queue
_MARK_DELAY = 0.05  # storing a notice must not compete with the moves that it starts
# The free room changes with every pod in the cluster, so its readers are woken late and together.
_ROOM_DELAY, _ROOM_DELAY_PER_READER = 0.2, 0.01
_LAST_WRITE_LIFE = 3 * 3600.0
# What every leader works out for itself. `kube.leader_state` has what is passed on.
_FACTS_OF_ONE_TERM = (
    NodeSignals,
    MarketInterruptions,
    MoveRequest,
    Assessment,
    Permission,
    Fence,
    FenceChange,
    Shun,
    GiveWay,
    WantedPlaceholder,
    LastWrite,
    WriteFailure,
    KafkaProblem,
)


class Result(NamedTuple):
    """What comes of running one task."""

    decision: Decision | None  # None from a derived task
    wake_at: float  # when it has to run again even if nothing changes
    losses: tuple[Loss, ...] = ()
    down_event: Note | None = None


class Engine:
    """The rules at work on one store, for one term as the leader."""

    def __init__(self, store: Store, settings: Settings, wake: Wake = lambda *_: None) -> None:
        self.store, self.settings, self._wake = store, settings, wake
        self._readers = Readers()
        # The tasks that have read the free room, and that no change to it has woken since.
        self._up_to_date_room_readers: set[Key] = set()
        self._running_task: Key | None = None
        store.forget(_FACTS_OF_ONE_TERM)
        store.listener = self._changed

    def view(self, now: float) -> View:
        return View(self.store, self.settings, now)

    def start(self, now: float) -> None:
        """Run the first tasks, and wake all the others."""
        for task in self.first_tasks():
            self.run(task, now, is_rehearsal=True)
        self.wake_all(now)

    def first_tasks(self) -> list[Key]:
        """Return the tasks to rehearse before any write is made.

        Running moves must claim their taints and turns first, or a node's task would lift a taint
        that is still needed.
        """
        view = self.view(0.0)
        marked = (node for node in view.all(Node) if node.fenced or node.own_record.backoffs)
        on_marked_nodes = (one for node in marked for one in view.workloads_on(node.name))
        workloads = (
            *(one.key for one in (*view.moving_workloads(), *on_marked_nodes)),
            *(pod.placeholder_for for pod in view.placeholders() if pod.placeholder_for),
        )
        return [
            *(Key("NodeSignals", "", node.name) for node in view.all(Node)),
            *dict.fromkeys(key for key in workloads if view.get(key, Workload)),
            PLAN,
        ]

    def wake_all(self, now: float) -> None:
        """Wake every task, beginning with the workloads on leaving nodes."""
        view = self.view(now)
        for node_signals in view.facts(NodeSignals):
            for workload in view.workloads_on(node_signals.node.name):
                self._wake_with_priority(workload.key, node_signals)
        self.resync(now)

    def resync(self, now: float) -> None:
        """Clear away expired facts, and wake every task in case a wake-up has been missed."""
        self.store.forget_expired(now)
        for task in self.tasks():
            self._wake(task, DERIVED_TASKS.get(task.kind, LAST), 0.0)

    def stop(self) -> None:
        """Stop waking tasks."""
        self.store.listener = None

    def resign(self, now: float) -> None:
        """End the term, and leave in the store only what passes to the next leader.

        The webhook goes on reading the store, and must not find a former leader's plans in it.
        """
        self.stop()
        self.store.replace_all(NodeNotices, notices_to_pass_on(self.view(now)))
        self.store.forget((*_FACTS_OF_ONE_TERM, WebhookUnreachable))

    def tasks(self) -> list[Key]:
        """Return every task, including those of workloads that have left something behind."""
        view = self.view(0.0)
        nodes = [node.name for node in view.all(Node)]
        autoscalers = (
            one for one in view.all(Autoscaler) if one.record or one.managed_field_entries
        )
        workloads = (
            *(workload.key for workload in view.all(Workload)),
            *(autoscaler.target for autoscaler in autoscalers),
            *filter(None, map(workload_in_record_of, view.pods_with_a_record())),
            *self.store.table(WorkloadState),
        )
        placeholders = (placeholder_task(*pod.key[1:]) for pod in view.placeholders())
        with_requests = {request.node for request in view.facts(MoveRequest)}
        return [
            *(Key("NodeSignals", "", name) for name in nodes),
            *dict.fromkeys(workloads),
            *(Key("Assessment", "", name) for name in sorted(with_requests)),
            PLAN,
            *map(node_key, nodes),
            *dict.fromkeys((*placeholders, *self.store.table(WantedPlaceholder))),
        ]

    def run(self, task: Key, now: float, is_rehearsal: bool = False) -> Result:
        """Run one task, and store what it works out.

        What a task stores does not wake it, except at the end of a move and when its back-offs
        change. Otherwise, running it a second time must change nothing.

        The result of a rehearsal is not reported, so whatever is due for a report stays due.
        """
        view, self._running_task = self.view(now), task
        subject = node_key(task.name) if task.kind in DERIVED_TASKS else task
        decision, losses, down_event = None, tuple[Loss, ...](), None
        try:
            match task.kind:
                case "NodeSignals":
                    self._gather_signals(view, subject)
                case "Assessment":
                    self._publish(Assessment, subject, assess_node(view, task.name))
                case "Plan":
                    self._publish_plan(plan(view))
                case "Node":
                    decision = decide_marks(view, task.name)
                    self._publish(FenceChange, task, fence_change_in(decision))
                case "Placeholder":
                    decision = decide_placeholder(view, task)
                case _:
                    decision, state, losses, down_event = decide(view, task)
                    self._publish(MoveRequest, task, decision.request)
                    if not (is_rehearsal and (losses or down_event or _reports_now(decision))):
                        self._remember(task, state, decision)
        finally:
            self._running_task = None
        self._note_reads(task, subject, view)
        return Result(decision, view.next_time, losses, down_event)

    def wrote(self, task: Key, decision: Decision, now: float) -> WriteFailure | None:
        """Take note of a write that has landed. Return a failure if it does not seem to last."""
        write, view = decision.write, self.view(now)
        assert write is not None
        if state := view.fact(WorkloadState, task):
            self._publish(WorkloadState, task, state_after_write(state, decision))
        if isinstance(write, DeletePlaceholder):
            return None  # so that placeholders which keep landing badly count as made in a row
        earlier = view.fact(LastWrite, task)
        times = earlier.times + 1 if earlier and earlier.write == write else 1
        last = LastWrite(key=task, write=write, times=times, expires=now + _LAST_WRITE_LIFE)
        self.store.put(last)
        failure = write_failures.after_success(view, last)
        known = failure or view.write_failure_of(write.target, intent_of(write))
        if known:
            self._publish(WriteFailure, known.key, failure)
        return failure

    def refused(self, task: Key, decision: Decision, note: Note, now: float) -> WriteFailure:
        """Take note of a write that has failed, so that it is not tried again at once."""
        assert decision.write is not None
        deadline = decision.record.deadline if decision.record else None
        failure = write_failures.after_refusal(self.view(now), decision.write, note, deadline)
        self.store.put(failure)
        if note.reason is Reason.WRITE_DENIED:
            self.amend_state(task, lambda state: state_after_denial(state, decision, note, now))
        return failure

    def amend_state(self, task: Key, amend: Callable[[WorkloadState], WorkloadState]) -> None:
        """Change a workload's state from outside its own task, and wake that if it has changed."""
        view = self.view(0.0)
        workload = view.get(task, Workload)
        if workload and (state := amend(view.state_of(workload))) != view.state_of(workload):
            self.store.put(state)
            self._wake(task, self.priority_of(task), 0.0)

    def has_stored_notices(self, node: str, now: float) -> bool:
        """Say whether the node carries its notices, or never will because that write is denied."""
        view = self.view(now)
        if read_node_signals(view, node) != view.fact(NodeSignals, node_key(node)):
            return False
        decision = decide_marks(view, node)
        return decision.write is None and decision.status.reason is not Reason.WRITE_FAILED

    def priority_of(self, task: Key, woken_by: Entry | None = None) -> float:
        """Return a workload's place in the queue. The nearest deadline comes first."""
        if request := self.store.table(MoveRequest).get(task):
            workload = self.store.get(task)
            is_running = isinstance(workload, Workload) and self.view(0.0).is_moving(workload)
            urgency = (request.deadline if request.waiting_since else None) or NO_DEADLINE
            return urgency + (RUNNING if is_running else 0.0)
        if isinstance(woken_by, NodeSignals):
            return earliest(*(signal.deadline for signal in woken_by.due)) or NO_DEADLINE
        return LAST

    def _gather_signals(self, view: View, node: Key) -> None:
        node_signals = read_node_signals(view, node.name)
        self._publish(NodeSignals, node, node_signals)
        if node_signals:
            for fact in facts_learned_from(view.untracked(), node_signals):
                self._publish(type(fact), fact.key, fact)

    def _publish_plan(self, planned: Plan) -> None:
        self.store.replace_all(Fence, planned.fences)
        self.store.replace_all(Shun, planned.shuns)
        self.store.replace_all(GiveWay, planned.giving_way)
        self.store.replace_all(WantedPlaceholder, planned.placeholders)
        self.store.replace_all(Permission, planned.permissions)

    def _remember(self, task: Key, state: WorkloadState | None, decision: Decision) -> None:
        """Store a workload's state, and run it again if that changes what it should do next."""
        earlier = self.store.table(WorkloadState).get(task)
        is_blank = state is None or (state.is_blank and not decision.action.attempt)
        self._publish(WorkloadState, task, None if is_blank else state)
        has_new_backoffs = (earlier.backoffs if earlier else ()) != (
            state.backoffs if state else ()
        )
        if decision.write is None and (decision.ending or decision.ended or has_new_backoffs):
            self._wake(task, NO_DEADLINE + RUNNING, 0.0)

    def _publish(self, kind: type[Fact], key: Key, fact: Fact | None) -> None:
        if fact is None:
            self.store.remove(key, kind)
        elif self.store.table(kind).get(key) != fact:
            self.store.put(fact)

    def _note_reads(self, task: Key, subject: Key, view: View) -> None:
        """Remember what the task has read, so that a change to any of it wakes the task."""
        is_gone = task != PLAN and self.store.get(subject) is None
        is_gone = is_gone and task not in self.store.table(WantedPlaceholder)
        is_idle = task.kind == "Assessment" and subject not in self.store.table(Assessment)
        if task.kind != "Assessment":
            view.reads.discard(subject)  # a change to its own subject wakes it anyway
        view.reads.discard((WorkloadState, task))  # nothing else changes that
        self._readers.replace(task, () if is_gone or is_idle else view.reads)
        if ROOM in view.reads:
            self._up_to_date_room_readers.add(task)
        else:
            self._up_to_date_room_readers.discard(task)

    def _changed(self, entry: Entry, terms: Collection[Query]) -> None:
        woken = set(_tasks_about(entry))
        for term in terms:
            if term == ROOM:
                self._wake_room_readers()
            else:
                woken.update(self._readers.of(term))
        for task in sorted(woken):
            if task != self._running_task:
                self._wake_with_priority(task, entry)

    def _wake_room_readers(self) -> None:
        delay = _ROOM_DELAY + _ROOM_DELAY_PER_READER * len(self._readers.of(ROOM))
        for task in sorted(self._up_to_date_room_readers):
            self._wake(task, DERIVED_TASKS.get(task.kind, LAST), delay)
        self._up_to_date_room_readers.clear()

    def _wake_with_priority(self, task: Key, woken_by: Entry) -> None:
        """Wake a task. What woke it decides only how soon it runs, and never what it does."""
        if task.kind in DERIVED_TASKS:
            self._wake(task, DERIVED_TASKS[task.kind], 0.0)
        elif task.kind == "Placeholder":
            self._wake(task, FIRST, 0.0)
        elif task.kind != "Node":
            self._wake(task, self.priority_of(task, woken_by), 0.0)
        elif isinstance(woken_by, Fence):
            self._wake(task, FIRST, 0.0)
        elif isinstance(woken_by, Shun):
            self._wake(task, _AFTER_MOVES, 0.0)
        else:
            self._wake(task, NO_DEADLINE, _MARK_DELAY)


def _reports_now(decision: Decision) -> bool:
    return bool(decision.ended or (decision.write is None and decision.action.events))


def _tasks_about(entry: Entry) -> Iterator[Key]:
    """Yield the tasks that a change concerns even if they have never run, and so read nothing."""
    match entry:
        case Node():
            yield from (entry.key, Key("NodeSignals", "", entry.name))
        case Workload():
            yield entry.key
        case Autoscaler(target=target) if entry.record or entry.managed_field_entries:
            yield target
        case Pod(placeholder_for=Key()) | WantedPlaceholder():
            yield placeholder_task(entry.key.namespace, entry.key.name)
        case Pod() if entry.record and (home := workload_in_record_of(entry)):
            yield home
        case MoveRequest() if rules_for(entry.cause).karpenter_reason:
            yield Key("Assessment", "", entry.node)
