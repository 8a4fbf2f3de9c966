"""Turns the next step of a running move into a decision.

The handler of a phase only says what the move should do. What is the same in every phase is here:
a write that is backing off is skipped, an eviction that creates a pod waits for permission, and a
move that has nothing else to write brings its record and its annotations up to date.
"""

from collections.abc import Iterator

from reactor.causes import urgency_of
from reactor.methods.choice import choose
from reactor.methods.method import Step
from reactor.model.actions import Action
from reactor.model.objects import Pod
from reactor.model.phases import Phase
from reactor.model.reasons import Note, Reason
from reactor.model.writes import (
    CREATING_PLACEHOLDER,
    MARKING,
    AmendMove,
    DeleteBudget,
    EndIsolation,
    Evict,
    Isolate,
    Write,
)
from reactor.move import autoscaler_hints, permission, stranded
from reactor.move.decision import Decision
from reactor.move.ending import TIME_TO_FIND_A_NODE, backoff_after
from reactor.move.handlers import HANDLERS, Hints, next_step
from reactor.move.progress import Running
from reactor.protection.findings import weaknesses_during_move
from reactor.protection.room import no_room_for_move
from reactor.retries import loop_guard
from reactor.retries.write_failures import why_write_must_wait
from reactor.workload.running_move import RunningMove, downtime


def decide_running(progress: Running) -> Decision:
    """Return the decision for a move that is in this phase."""
    move, step = progress.move, next_step(progress)
    request, refusal = permission.for_step(progress, step)
    action = _action_for(progress, step, refusal)

    outcome = step.status if step.is_last else None
    if progress.phase is Phase.UNDOING:
        outcome = progress.why
    ends_now = step.is_last and action.write is step.write
    # What another writer's count has done to the pods is not part of this move's story.
    is_overridden = ends_now and step.status.reason is Reason.OVERRIDDEN
    seconds = move.view.now - move.record.started
    return Decision(
        action=action,
        phase=progress.phase,
        findings=tuple(_findings(progress, step, refusal)),
        record=move.stored if is_overridden else move.final_record if ends_now else move.record,
        request=request,
        backoff=backoff_after(move, outcome) if outcome else None,
        ending=Note(step.status.reason, step.status.message, seconds) if ends_now else None,
    )


def _action_for(progress: Running, step: Step, refusal: Note | None) -> Action:
    move = progress.move
    if why_not_now := why_write_must_wait(move.view, step.write) or refusal:
        return _while_waiting(progress, why_not_now)
    if step.is_last:
        return Action(step.status, step.write, step.relies_on, _last_events(move, step.status))
    match step.write:
        case None:
            return (
                Action(step.status)
                if step.must_not_write
                else _while_waiting(progress, step.status)
            )
        case AmendMove() if step.status.reason is Reason.PLACE_READY:
            return Action(step.status, step.write, step.relies_on, (*move.events, step.status))
        case AmendMove():
            return Action(step.status, step.write, step.relies_on, move.events)
        case Isolate(target=Pod(isolation=None)) | EndIsolation():
            return Action(step.status, step.write, step.relies_on, (step.status,))
        case Evict(target=pod):
            return _evicting(progress, step, pod)
    return Action(step.status, step.write, step.relies_on)


def _last_events(move: RunningMove, outcome: Note) -> tuple[Note, ...]:
    """Return what is still to be reported when the move ends, apart from its outcome."""
    events, down_since = move.events, move.record.down_since
    if outcome.reason is Reason.OVERRIDDEN:
        events, down_since = (), move.stored.down_since
    if down_since is not None:
        events += (downtime(down_since, move.view.now),)
    node = move.pods.node
    failures = (move.view.write_failure_of(node, intent) for intent in MARKING if node)
    failed_marking = next(filter(None, failures), None)
    return (*events, failed_marking.note) if failed_marking else events


def _evicting(progress: Running, step: Step, pod: Pod) -> Action:
    move, method, status = progress.move, progress.method, step.status
    if not method.eviction_creates_pod(move, pod):
        events = (status,) if status.reason is Reason.POD_EVICTED else ()
        return Action(status, step.write, step.relies_on, events)
    # The record is brought up to date first, since the eviction changes what the pods show.
    if method.amend(move) and (amending := _amending(progress, status)):
        return amending
    attempt = None
    if progress.phase is Phase.STARTING:
        own_urgency = urgency_of(stranded.signal_behind(move, pod))
        urgency = max(own_urgency, stranded.urgency_of_replacing(move, pod))
        attempt = loop_guard.new_attempt(move.snapshot, pod, urgency)
    return Action(status, step.write, step.relies_on, (status,), attempt)


def _while_waiting(progress: Running, status: Note) -> Action:
    """Use a wait for the writes that are not urgent."""
    if HANDLERS[progress.phase].keeps_record_current and (amending := _amending(progress, status)):
        return amending
    for write in filter(None, _side_writes(progress)):
        if not why_write_must_wait(progress.move.view, write):
            return Action(status, write)
    return Action(status)


def _amending(progress: Running, status: Note) -> Action | None:
    """Store the record if it has changed, and report what is new in it.

    If the record has gone with a detached pod there is no write, and the workload's state keeps it.
    """
    move = progress.move
    was_dropped = move.workload.has_surging_label and move.workload.record != move.stored
    if move.record == move.stored and not was_dropped:
        return None
    write = progress.method.amend(move)
    return None if why_write_must_wait(move.view, write) else Action(status, write, (), move.events)


def _side_writes(progress: Running) -> Iterator[Write | None]:
    """Yield the writes that keep the budget, the hints and the autoscalers as the phase needs."""
    move, method, handler = progress.move, progress.method, HANDLERS[progress.phase]
    old_pods, budget = move.pods.old_pods, move.snapshot.managed_budget
    if move.record.hold_opened and budget and old_pods:
        yield DeleteBudget(budget)
    if move.record.hold_opened or handler.hints is Hints.REMOVE:
        yield from map(autoscaler_hints.remove, old_pods)
    elif handler.hints is Hints.ADD:
        for pod in old_pods:
            yield autoscaler_hints.add(move.snapshot, pod, move.record, method)
    if handler.keeps_record_current:
        yield method.maintain(move)


def _findings(progress: Running, step: Step, refusal: Note | None) -> Iterator[Note]:
    """Yield what the user should know about a move that is not getting on."""
    move, pods = progress.move, progress.move.pods
    if step.status.reason in (Reason.STUCK, Reason.LOOPING, Reason.CANNOT_WATCH):
        yield step.status
    elif progress.phase is Phase.STUCK:
        yield Note(Reason.STUCK, step.status.message)
    if not progress.method.spare_replaces_old_pod() and pods.node and pods.node.is_lost:
        message = f"Pod {move.record.pod} cannot be created again while its node is lost"
        yield Note(Reason.STUCK, message, specific_fix="Delete the node, if it has gone for good.")
    if refusal and not permission.passes_shortly(refusal):
        yield refusal
    if not progress.method.makes_spare():
        yield from _findings_without_spare(move)
    elif move.view.settings.is_read_only_command:  # the service has said these before the move
        yield from weaknesses_during_move(move.snapshot, pods.old)
    for pod in pods.new_pods if progress.phase is Phase.STARTING else ():
        fits_nowhere_else = pod.unschedulable or pod.node == move.record.node
        if fits_nowhere_else and pods.old and (note := no_room_for_move(move.snapshot, pods.old)):
            yield note
        if not pod.node and move.view.has_passed(pod.created + TIME_TO_FIND_A_NODE):
            why = pod.why_not_running or "it has not been scheduled"
            yield Note(Reason.SPARE_UNSCHEDULABLE, f"Pod {pod.name} has no node: {why}")


def _findings_without_spare(move: RunningMove) -> Iterator[Note]:
    """Yield why the workload is not protected, and why its placeholder cannot be created."""
    between_pods = Note(Reason.NO_SPARE, "Its next pod starts only after the old one has gone")
    yield from choose(move.snapshot).why_no_spare or (between_pods,)
    old = move.pods.old
    failure = move.view.write_failure_of(old, CREATING_PLACEHOLDER) if old else None
    if failure and failure.count:
        yield failure.note
