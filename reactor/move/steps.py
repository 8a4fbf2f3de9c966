"""A step of a running move as a decision: what is stored first, said, asked for and remembered."""

from collections.abc import Iterator
from dataclasses import replace

from reactor.causes import rules_for, urgency_of
from reactor.methods import can_detach
from reactor.methods.bounds import restore_next
from reactor.methods.method import Method, Step
from reactor.model.objects import Node, Pod
from reactor.model.phases import Phase
from reactor.model.reasons import Note, Reason
from reactor.model.records import MethodName
from reactor.model.writes import MARKING, AmendMove, DeleteBudget, Evict, Write
from reactor.move import autoscaler_hints, permission
from reactor.move.stranded import signal_behind, urgency_of_replacing
from reactor.protection.obstacles import no_room_for_move
from reactor.retries import backoff, loop_guard
from reactor.retries.write_failures import skip_if_write_backing_off, write_failure_of
from reactor.store.facts import PendingBackoff, ReusedName
from reactor.workload.arrival import arrival_of
from reactor.workload.decision import Decision
from reactor.workload.running_move import RunningMove, downtime

_TIME_TO_FIND_A_NODE = 45.0


def decision_for(move: RunningMove, method: Method, phase: Phase, step: Step) -> Decision:
    snapshot, pods, record = move.snapshot, move.pods, move.record
    placed = sum(1 for pod in snapshot.pods if pod.node)
    is_winding_up = phase in (Phase.VERIFYING, Phase.UNDOING, Phase.STUCK)
    request = replace(
        permission.request_for(snapshot, record, phase),
        node_is_leaving=pods.node_is_leaving,
        needs_node_for_pod=not is_winding_up
        and placed < max(method.pods_expected(move), len(snapshot.pods)),
        stranded_on=tuple(sorted({pod.node for pod in pods.on_leaving_nodes})),
    )
    decision = Decision(
        status=step.status,
        phase=phase,
        write=step.write,
        relies_on=step.relies_on,
        findings=tuple(_findings(move, phase, step)),
        record=record,
        timer_ends=move.timer_ends,
        request=request,
        reused_names=() if method.spare_replaces_old_pod() else tuple(_reused_names(move)),
        memory=replace(loop_guard.recall(snapshot), running=move.stored),
    )
    match step.write:
        case _ if step.is_last:
            decision = _ending(move, decision)
        case AmendMove():
            decision = replace(decision, events=move.news)
        case Evict(target=pod) if skip_if_write_backing_off(move.view, decision) is decision:
            decision = _evicting(move, method, pod, decision)
    paused = skip_if_write_backing_off(move.view, decision)
    if paused is not decision and move.view.has_passed(move.give_up_at):
        stuck = replace(request, phase=Phase.STUCK, needs_node_for_pod=False)
        finding = Note(Reason.STUCK, paused.status.message)
        return replace(paused, phase=Phase.STUCK, request=stuck, findings=(finding,))
    is_idle = paused.write is None and not step.momentary and not step.ends
    return _while_waiting(move, method, paused) if is_idle else paused


def _reused_names(move: RunningMove) -> Iterator[ReusedName]:
    for pod in move.pods.old_pods:
        if move.snapshot.is_leaving(pod.node):
            node_uid = move.snapshot.nodes[pod.node].uid
            yield ReusedName(key=pod.key, pod_uid=pod.uid, node=pod.node, node_uid=node_uid)


def _findings(move: RunningMove, phase: Phase, step: Step) -> Iterator[Note]:
    if step.status.reason in (Reason.STUCK, Reason.LOOPING):
        yield step.status
    for pod in move.pods.new_pods if phase is Phase.STARTING else ():
        is_nowhere_else = pod.unschedulable or pod.node == move.record.node
        if (
            is_nowhere_else
            and move.pods.old
            and (note := no_room_for_move(move.snapshot, move.pods.old))
        ):
            yield note
        if not pod.node and move.view.has_passed(pod.created + _TIME_TO_FIND_A_NODE):
            message = (
                f"Pod {pod.name} has no node: {pod.why_not_running or 'it has not been scheduled'}"
            )
            yield Note(Reason.SPARE_UNSCHEDULABLE, message)


def backoff_after(move: RunningMove, outcome: Note) -> PendingBackoff | None:
    snapshot, pods, record, reason = move.snapshot, move.pods, move.record, outcome.reason
    if reason is Reason.MOVED:  # an offer's node goes, so the new one keeps its back-off
        successor = next(filter(snapshot.is_serving, pods.new_pods), None) if record.pool else None
        return backoff.back_off(snapshot, record, reason, successor) if successor else None
    if pods.node is None or pods.old is None or not move.policy.enabled:
        return None
    if (
        all(rules_for(one.cause).is_inferred for one in snapshot.signals_for(pods.old))
        and record.early
    ):
        return None  # its next early move is an hour away in any case
    if reason is Reason.CALLED_OFF and snapshot.eviction_refused_at(pods.old):
        patience = min(_TIME_TO_FIND_A_NODE, move.policy.timeout / 4)
        reason = Reason.NO_ROOM if move.view.has_passed(record.started + patience) else reason
    is_auto = move.policy.method is MethodName.AUTO and record.method is MethodName.SCALE
    if reason is Reason.REVERTED and is_auto and can_detach(snapshot):
        return None  # the next move detaches the pod, and need not wait
    count_stands = reason is Reason.OVERRIDDEN and move.workload.replicas != record.baseline
    has_failed = reason in backoff.DELAYS and not count_stands
    return backoff.back_off(snapshot, record, reason, pods.old) if has_failed else None


def awaits_its_node(move: RunningMove, pending: PendingBackoff | None) -> bool:
    """A back-off is stored before the record goes, so that no crash in between forgets it."""
    if pending is None or not backoff.matters(move.snapshot, pending):
        return False
    return not _failures_of(move, move.snapshot.nodes[pending.node])


def _failures_of(move: RunningMove, node: Node | None) -> tuple[Note, ...]:
    found = (write_failure_of(move.view, node, intent) for intent in MARKING if node)
    return tuple(failure.note for failure in found if failure)


def _ending(move: RunningMove, decision: Decision) -> Decision:
    if restoring := restore_next(move.snapshot.autoscalers):
        return replace(decision, write=restoring)
    record, now = move.record, move.view.now
    outcome = replace(decision.status, seconds=now - record.started)
    news = move.news
    if outcome.reason is Reason.OVERRIDDEN:
        # What the other writer's count did to the pods is no news of this move.
        news, record = (), move.stored
    if record.down_since is not None:
        news += (downtime(record.down_since, now),)
    after = loop_guard.after_move(move.snapshot, record, outcome.reason)
    return replace(
        decision,
        record=record,
        arrival=arrival_of(move.snapshot, move.pods.new_pods),
        request=decision.request if decision.write else None,
        phase=decision.phase if decision.write else Phase.RESTING,
        events=(*news, *_failures_of(move, move.pods.node)[:1], outcome),
        memory=replace(loop_guard.recall(move.snapshot), running=None) if decision.write else after,
        memory_after_write=after,
    )


def _evicting(move: RunningMove, method: Method, pod: Pod, decision: Decision) -> Decision:
    """An eviction makes a pod, so it waits for the fences as a start does."""
    assert decision.request is not None
    if not method.eviction_creates_pod(move, pod):
        is_news = decision.status.reason is Reason.POD_EVICTED
        return replace(decision, events=(decision.status,) if is_news else ())
    request = permission.asking(move.snapshot, decision.request)
    refusal = permission.permission_for(move.snapshot, request).refusal
    decision = replace(decision, request=request)
    if refusal:
        findings = () if permission.passes_shortly(refusal) else (refusal,)
        return replace(decision, status=refusal, write=None, findings=findings)
    if amending := method.amend(move) and _amending(move, method, decision):
        return amending
    if decision.phase is Phase.STARTING:
        urgency = max(urgency_of(signal_behind(move, pod)), urgency_of_replacing(move, pod))
        memory = loop_guard.with_attempt(move.snapshot, pod, urgency)
        decision = replace(decision, memory_after_write=replace(memory, running=move.record))
    return replace(decision, events=(decision.status,))


def _while_waiting(move: RunningMove, method: Method, decision: Decision) -> Decision:
    is_winding_up = decision.phase in (Phase.VERIFYING, Phase.UNDOING)
    if not is_winding_up and (amending := _amending(move, method, decision)):
        return amending
    for write in filter(None, _side_writes(move, method, decision.phase)):
        writing = replace(decision, write=write, relies_on=())
        if skip_if_write_backing_off(move.view, writing) is writing:
            return writing
    return decision


def _side_writes(move: RunningMove, method: Method, phase: Phase) -> Iterator[Write | None]:
    """What keeps the holds and the autoscalers as the phase needs them."""
    olds, budget = move.pods.old_pods, move.snapshot.managed_budget
    if move.record.hold_opened and budget and olds:
        yield DeleteBudget(budget)
    if move.record.hold_opened or phase in (Phase.UNDOING, Phase.STUCK):
        yield from map(autoscaler_hints.remove, olds)
    elif phase in (Phase.STARTING, Phase.OVERLAPPING):
        keeps = method.spare_replaces_old_pod()
        yield from (autoscaler_hints.add(move.snapshot, old, move.record, keeps) for old in olds)
    if phase not in (Phase.VERIFYING, Phase.UNDOING):
        yield method.maintain(move)


def _amending(move: RunningMove, method: Method, decision: Decision) -> Decision | None:
    was_dropped = move.workload.has_surging_label and move.workload.record != move.stored
    if move.record == move.stored and not was_dropped:
        return None
    amending = replace(decision, write=method.amend(move), events=move.news, relies_on=())
    if amending.write is None:  # the record has gone with the old pod, and only memory keeps it
        return replace(
            amending, memory=replace(loop_guard.recall(move.snapshot), running=move.record)
        )
    return amending if skip_if_write_backing_off(move.view, amending) is amending else None
