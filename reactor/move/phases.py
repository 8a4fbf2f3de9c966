"""The next step of a workload's move. `model/transitions.py` lists the phases and their order.

`decide` reads a view and returns at most one write. The caller carries it out, guarded by the
object's resourceVersion, and asks again. No phase is stored: it follows from the record and the
pods, so a crash between any two writes, a lost reply and a stale cache all lead to the same step.
What a phase writes is up to the method, and whether a pod may be made now is up to the fleet.
"""

from collections import Counter
from dataclasses import replace

from reactor.causes import can_wait, early_moves, rules_for, urgency_of
from reactor.methods import choose, method_for
from reactor.methods.detach import reattach
from reactor.methods.method import Method, Step, evict, handing_over, may_evict, stop
from reactor.model.durations import format_duration
from reactor.model.objects import Key, Pod, Workload
from reactor.model.phases import Phase
from reactor.model.reasons import Note, Reason
from reactor.model.records import BoundsRecord, Damaged, MethodName, MoveRecord
from reactor.model.text import timestamp
from reactor.model.writes import STARTING, EndMove, StartMove, intent_of
from reactor.move import autoscaler_hints, candidates, mid_rollout, permission, steps, stranded
from reactor.move.candidates import Candidate
from reactor.move.losses import is_awaiting_a_pod, with_losses
from reactor.move.upkeep import leftover_marks, upkeep, without_bounds, without_ownership
from reactor.protection.findings import check_protection
from reactor.protection.obstacles import cannot_watch
from reactor.retries import backoff, loop_guard
from reactor.retries.write_failures import (
    is_write_failing,
    skip_if_write_backing_off,
    write_backing_off,
    write_failure_of,
)
from reactor.store.facts import Memory
from reactor.store.view import View
from reactor.workload.decision import Decision
from reactor.workload.running_move import RunningMove
from reactor.workload.snapshot import Snapshot, take_snapshot


def decide(view: View, key: Key) -> Decision:
    workload = view.get(key, Workload)
    if not view.settings.serves(key.namespace):
        return _not_served(view, workload)
    if stray := _stray_pod(view, key, workload):
        return skip_if_write_backing_off(view, stray)
    if workload is None or workload.deleting:
        return skip_if_write_backing_off(view, _gone(view, key))
    if unconcerned := _unconcerned(view, workload):
        return unconcerned
    snapshot = take_snapshot(view, workload)
    record = _record_of(snapshot)
    decision = (
        _moving(snapshot, record) if record else skip_if_write_backing_off(view, _at_rest(snapshot))
    )
    pending = decision.pending_backoff or backoff.unstored(snapshot)
    return replace(
        with_losses(snapshot, decision, is_moving=bool(record or snapshot.memory.running)),
        pending_backoff=pending,
        memory=decision.memory or loop_guard.recall(snapshot),
        start_up=snapshot.last_start,
    )


def _not_served(view: View, workload: Workload | None) -> Decision:
    if workload is None or view.settings.releasing or not view.labelled_policy_of(workload).enabled:
        return Decision(status=Note(Reason.NOT_OPTED_IN, "Its namespace is not served"))
    note = Note(Reason.NOT_SERVED, f"This reactor leaves out {workload.key.namespace}")
    return Decision(status=note, findings=(note,))


def _unconcerned(view: View, workload: Workload) -> Decision | None:
    """Most workloads need nothing, and should not be woken by their pods and nodes."""
    policy, key = view.policy_of(workload), workload.key
    if policy.enabled and (policy.pdb or workload.replicas <= policy.up_to_replicas):
        return None
    if (
        workload.has_surging_label
        or workload.record
        or workload.managed_field_entries
        or view.marked_objects_of(workload)
    ):
        return None
    if view.fact(Memory, key) or any(
        one.record or one.managed_field_entries for one in view.autoscalers_of(key)
    ):
        return None
    if is_awaiting_a_pod(view, key):
        return None
    status = Note(Reason.NOT_OPTED_IN, "It has not opted in")
    if policy.enabled:
        status = Note(Reason.ENOUGH_REPLICAS, f"It has {workload.replicas} replicas")
    return Decision(status=status, findings=policy.problems)


def _stray_pod(view: View, key: Key, workload: Workload | None) -> Decision | None:
    """A detached pod that no move can account for goes back to its ReplicaSet."""
    for pod in view.detached_from(key):
        is_at_home = workload is not None and pod.owner_uid == workload.uid
        if isinstance(pod.record, MoveRecord) and (
            not is_at_home or (workload and workload.has_surging_label)
        ):
            note = Note(Reason.CLEANED_UP, f"Put pod {pod.name} back into its ReplicaSet")
            return Decision(status=note, write=reattach(view, pod), events=(note,))
        if isinstance(pod.record, Damaged):
            message = f"The record on pod {pod.name} cannot be used: {pod.record.why}"
            note, write = Note(Reason.RECORD_DAMAGED, message), reattach(view, pod)
            if write is None:
                return Decision(status=note, findings=(note,))
            return Decision(status=note, write=write, events=(note,))
    return None


def _gone(view: View, key: Key) -> Decision:
    memory, autoscalers = view.fact(Memory, key), view.autoscalers_of(key)
    status = Note(Reason.NOT_OPTED_IN, "It does not exist, or is being deleted")
    decision = without_bounds(autoscalers) or without_ownership(autoscalers)
    if decision:
        return replace(decision, memory=memory)
    if memory and (record := memory.running):
        note = Note(Reason.CALLED_OFF, "The workload was deleted", view.now - record.started)
        return Decision(status=status, events=(note,), record=record)
    return Decision(status=status)


# Resting and Queued


def _at_rest(snapshot: Snapshot) -> Decision:
    if record := snapshot.memory.running:
        return _record_was_wiped(snapshot, record)
    if bounds := candidates.raised_bounds(snapshot):
        return _adopt(snapshot, bounds)
    per_owner = Counter(pod.owner_uid for pod in snapshot.pods).values()
    if any(count > snapshot.workload.replicas for count in per_owner):
        findings = check_protection(snapshot)
        if snapshot.policy.enabled or any(leftover_marks(snapshot, findings)):
            # Until it has gone, its deletion cost must stay and its node is no reason to move.
            status = Note(Reason.SETTLING, "A pod is being removed")
            return Decision(status=status, findings=findings)

    candidate = candidates.most_urgent(snapshot)
    decision = _queued(snapshot, candidate) if isinstance(candidate, Candidate) else candidate
    if decision.status.reason is Reason.ROLLOUT_IN_PROGRESS:
        decision = mid_rollout.steer(snapshot, decision)
    is_imminent = decision.write is not None or permission.passes_shortly(decision.status)
    is_pressing = decision.signal is not None and not can_wait(decision.signal)
    is_hurried = is_imminent and (
        is_pressing or any(pod.own_autoscaler_hints for pod in snapshot.pods)
    )
    if is_hurried and not snapshot.settings.is_read_only_command:
        return decision  # findings are a third of its cost, and every start would wait for them
    findings = check_protection(snapshot) + decision.findings
    chore = None if is_imminent else without_bounds(snapshot.autoscalers)
    chore = chore or (None if is_hurried else upkeep(snapshot, findings))
    if chore and (chore.write or decision.signal is None):
        return replace(
            chore,
            findings=findings,
            request=decision.request,
            pending_backoff=decision.pending_backoff,
        )
    if decision.status.reason is Reason.PROTECTED:
        weakness = next((note for note in findings if note.removes_protection), None)
        decision = replace(decision, status=weakness or decision.status)
    return replace(decision, findings=findings)


def _queued(snapshot: Snapshot, candidate: Candidate) -> Decision:
    for target in (snapshot.workload, *snapshot.adjustable_autoscalers, candidate.pod):
        if failure := write_backing_off(snapshot.view, target, STARTING):
            node, signal = snapshot.nodes[candidate.pod.node], candidate.signal
            pending = backoff.after_failed_write(snapshot, node, signal, failure)
            return Decision(status=failure.note, pending_backoff=pending)
    starting = _start(
        snapshot,
        candidate,
        choose(snapshot, candidate.signal, candidate.pod).name,
        snapshot.workload.replicas,
    )
    assert starting.record is not None
    request = permission.asking(
        snapshot, permission.request_for(snapshot, starting.record, Phase.QUEUED)
    )
    grant = permission.permission_for(snapshot, request)
    if grant.refusal is None:
        warnings = (grant.warning,) if grant.warning and starting.events else ()
        return replace(starting, request=request, events=starting.events + warnings)
    waiting = Decision(
        status=grant.refusal, phase=Phase.QUEUED, signal=candidate.signal, request=request
    )
    if permission.passes_shortly(grant.refusal):
        message = f"{grant.refusal.message}. Then: {starting.status.message}"
        return replace(waiting, status=Note(Reason.FENCING, message), record=starting.record)
    return waiting


def _start(snapshot: Snapshot, candidate: Candidate, name: MethodName, baseline: int) -> Decision:
    method, signal = method_for(name, snapshot.workload), candidate.signal
    record = candidates.record_for(snapshot, candidate, name, baseline)
    message = f"{rules_for(signal.cause).headline(candidate.pod)} ({signal.cause}: {signal.source})"
    message += f"; {method.describe(record)}"
    note = Note(Reason.SURGE_STARTED, message, record.started - record.noticed)
    write = method.start(snapshot, record)
    if signal.deadline is None and baseline == snapshot.workload.replicas:
        # Before a node autoscaler can see the spare.
        write = (
            autoscaler_hints.add(snapshot, candidate.pod, record, method.spare_replaces_old_pod())
            or write
        )
    if isinstance(write, Note):
        return Decision(status=write, phase=Phase.QUEUED, record=record, signal=signal)
    decision = Decision(status=note, phase=Phase.QUEUED, write=write, record=record, signal=signal)
    if not isinstance(write, StartMove):
        return decision
    memory = loop_guard.with_attempt(snapshot, candidate.pod, urgency_of(signal))
    return replace(decision, record=write.record, events=(note,), memory_after_write=memory)


def _adopt(snapshot: Snapshot, bounds: BoundsRecord) -> Decision:
    candidate = candidates.to_adopt(snapshot, bounds.spares)
    if candidate is None:
        return Decision(status=Note(Reason.SETTLING, "Its pods have no node yet"))
    decision = _start(snapshot, candidate, MethodName.SCALE, bounds.baseline)
    assert decision.record is not None
    request = permission.request_for(snapshot, decision.record, Phase.STARTING)
    is_leaving = bool(snapshot.signals_on(candidate.pod.node))
    if failure := write_backing_off(snapshot.view, snapshot.workload, STARTING):
        finding = Note(Reason.LAST_MOVE_FAILED, failure.note.message)
        decision = replace(decision, findings=(finding,))
    return replace(decision, request=replace(request, node_is_leaving=is_leaving))


def _record_was_wiped(snapshot: Snapshot, record: MoveRecord) -> Decision:
    """A replace took the record with it. Without a back-off, that would be an endless fight."""
    note = method_for(record.method, snapshot.workload).outcome_of_others_change(snapshot, record)
    return Decision(
        status=note,
        events=(replace(note, seconds=snapshot.view.now - record.started),),
        record=record,
        pending_backoff=steps.backoff_after(RunningMove(snapshot, record), note),
        memory=loop_guard.after_move(snapshot, record, note.reason),
    )


# Starting to Stuck


def _moving(snapshot: Snapshot, record: MoveRecord | Damaged) -> Decision:
    if isinstance(record, Damaged):
        return skip_if_write_backing_off(snapshot.view, _damaged(snapshot, record))
    move, method = RunningMove(snapshot, record), method_for(record.method, snapshot.workload)
    if kind := snapshot.unwatched_kind:
        waiting = steps.decision_for(move, method, Phase.STUCK, Step(cannot_watch(kind)))
        return replace(waiting, write=None, events=(), findings=(waiting.status,))
    if method.was_changed_by_others(move):
        outcome = method.outcome_of_others_change(snapshot, record)
        return _ending(move, method, Phase.UNDOING, method.give_way(move, outcome), outcome)
    if method.has_finished(move):
        return _verifying(move, method)
    if called_off := _why_called_off(move):
        return _undoing(move, method, called_off)

    phase, step = _onward(move, method)
    decision = steps.decision_for(move, method, phase, step)
    if step.is_last:
        return _ending(move, method, phase, step, step.status)
    if _is_stalled(move, phase, step, decision) and move.view.has_passed(move.give_up_at):
        waited = format_duration(move.view.now - record.started)
        failure = step.write and write_failure_of(
            move.view, step.write.target, intent_of(step.write)
        )
        message = (
            f"Gave up after {waited}. {(failure.note if failure else decision.status).message}"
        )
        is_running = any(pod.started and not pod.ready for pod in move.pods.new_pods)
        if is_running and not move.policy.waits_for_lock:
            message += (
                ". Only if it waits for a lock that the old pod holds, set reactor/ready=started, "
                "which stops the old pod before the spare is ready"
            )
        return _undoing(move, method, Note(Reason.TIMED_OUT, message))
    return decision


def _is_stalled(move: RunningMove, phase: Phase, step: Step, decision: Decision) -> bool:
    """A hand-over that can go on is finished, however late it is."""
    if phase is not Phase.HANDING_OVER or step.write is None:
        return True
    return (
        is_write_failing(move.view, step.write) or decision.status.reason is Reason.TOO_MANY_NOTICES
    )


def _why_called_off(move: RunningMove) -> Note | None:
    if move.view.settings.releasing:
        return Note(Reason.RELEASED, "The move was ended by reactor release")
    if not move.policy.enabled:
        return Note(Reason.CALLED_OFF, "The workload opted out")
    if objection := move.objection:
        return Note(Reason.CALLED_OFF, objection.message)
    if move.pods.old and move.pods.may_stay:
        return Note(Reason.CALLED_OFF, f"Node {move.record.node} is no longer leaving")
    if move.pods.node and move.pods.on_offer:
        return rules_for(move.record.cause).why_call_off(
            move.view, move.record, move.pods.node, move.pods.new_pods
        )
    return (
        early_moves.why_call_off(
            move.snapshot.market_to_leave(move.record),
            filter(None, (move.snapshot.nodes.get(pod.node) for pod in move.pods.new_pods)),
        )
        if move.pods.old
        else None
    )


def _onward(move: RunningMove, method: Method) -> tuple[Phase, Step]:
    pods, timer_ends = move.pods, move.timer_ends
    if method.can_overlap() and (leaver := stranded.pod_to_replace(move)):
        signal, urgency = (
            stranded.signal_behind(move, leaver),
            stranded.urgency_of_replacing(move, leaver),
        )
        until = loop_guard.stopped_until(move.snapshot, leaver, signal, urgency)
        return Phase.STARTING, Step(loop_guard.looping(until)) if until else evict(move, leaver)
    if not method.has_spare(move):
        if pods.old and _is_due_to_stop(move, pods.old):
            return Phase.STARTING, stop(move, pods.old, "since its stop time has come")
        message = f"No spare is available: {pods.why_no_spare()}"
        return Phase.STARTING, Step(Note(Reason.WAITING_FOR_SPARE, message))
    has_extra_pod = method.pods_expected(move) > move.record.baseline
    if method.can_overlap() and has_extra_pod and timer_ends is not None:
        if pods.on_offer:
            return Phase.OVERLAPPING, Step(
                Note(Reason.OFFER_OPEN, f"Node {move.record.node} is on offer")
            )
        if not move.view.has_passed(timer_ends):
            message = f"Both pods run until {timestamp(timer_ends)}"
            return Phase.OVERLAPPING, Step(Note(Reason.TIMER_RUNNING, message))
        if protection := pods.why_not_to_disrupt_old():
            return Phase.OVERLAPPING, Step(
                handing_over(f"{protection}, so it stays until its node goes")
            )
    if move.policy.waits_for_lock and not any(
        map(pods.is_serving, pods.available_without(*pods.old_pods))
    ):
        if pods.old and may_evict(move, pods.old):
            return Phase.HANDING_OVER, stop(move, pods.old, "so that its spare can take the lock")
        return Phase.HANDING_OVER, Step(handing_over("Waiting for the spare to take the lock"))
    return Phase.HANDING_OVER, method.hand_over(move)


def _is_due_to_stop(move: RunningMove, old: Pod) -> bool:
    """The drainer that was refused may not try again for ten seconds."""
    is_awaited = move.stored.hold_opened and move.snapshot.eviction_refused_at(old) is not None
    return is_awaited and not move.pods.why_not_to_disrupt_old() and may_evict(move, old)


def _verifying(move: RunningMove, method: Method) -> Decision:
    pods, record = move.pods, move.stored
    outcome = Note(record.outcome or Reason.MOVED, record.outcome_message)
    if outcome.reason is Reason.MOVED and pods.old:
        if len(pods.counted_pods) > pods.pods_needed and not move.view.has_passed(move.give_up_at):
            step = Step(handing_over(f"Waiting for pod {pods.old.name} to go"))
            return steps.decision_for(move, method, Phase.VERIFYING, step)
        outcome = Note(Reason.NOT_MOVED, f"Pod {pods.old.name} is still on node {record.node}")
    return _ending(move, method, Phase.VERIFYING, Step(outcome, EndMove(move.workload)), outcome)


def _undoing(move: RunningMove, method: Method, outcome: Note) -> Decision:
    step = method.undo(move, outcome)
    if step.status.reason is Reason.STUCK:
        return steps.decision_for(move, method, Phase.STUCK, step)
    return _ending(move, method, Phase.UNDOING, step, outcome)


def _ending(move: RunningMove, method: Method, phase: Phase, step: Step, outcome: Note) -> Decision:
    pending = steps.backoff_after(move, outcome) or backoff.unstored(move.snapshot)
    if steps.awaits_its_node(move, pending):
        step = Step(outcome)
    return replace(steps.decision_for(move, method, phase, step), pending_backoff=pending)


def _record_of(snapshot: Snapshot) -> MoveRecord | Damaged | None:
    if not snapshot.workload.has_surging_label:
        remembered = snapshot.memory.running
        if remembered and remembered.method is not MethodName.DETACH:
            remembered = None
        # A detached pod takes its record with it when it goes, and the move has yet to be told.
        is_gone = remembered and all(pod.uid != remembered.pod_uid for pod in snapshot.pods)
        return snapshot.view.record_of(snapshot.workload) or (remembered if is_gone else None)
    if isinstance(snapshot.workload.record, Damaged):
        return snapshot.workload.record
    # `kubectl rollout undo` replaces the annotations; the ReplicaSet then still has its copy.
    copies = (holder.record for holder in snapshot.record_holders)
    records = [record for record in copies if isinstance(record, MoveRecord)]
    return max(records, key=lambda record: record.started) if records else Damaged("it is missing")


def _damaged(snapshot: Snapshot, damaged: Damaged) -> Decision:
    note = Note(Reason.RECORD_DAMAGED, f"The record of its move cannot be used: {damaged.why}")
    decision = Decision(status=note, phase=Phase.STUCK, findings=(note,))
    if snapshot.settings.releasing:
        ending = Decision(status=note, write=EndMove(snapshot.workload), events=(note,))
        decision = without_bounds(snapshot.autoscalers) or ending
    return replace(decision, memory=replace(loop_guard.recall(snapshot), running=None))
