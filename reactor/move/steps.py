"""A step of a running move as a decision: what is stored first, said, asked for and remembered."""

from dataclasses import replace

from reactor.model.decision import Decision
from reactor.model.facts import Phase, Setback
from reactor.model.failures import failure_of, unless_pausing
from reactor.model.objects import Pod
from reactor.model.reasons import Note, Reason
from reactor.model.writes import MARKING, AmendMove, EndMove, Evict
from reactor.move import backoff, loops, requests
from reactor.move.methods.bounds import restore_next
from reactor.move.methods.method import Method, Step
from reactor.move.progress import Move, downtime
from reactor.move.stranded import signal_behind

_FAILURES = (Reason.TIMED_OUT, Reason.NOT_MOVED, Reason.OFFER_DECLINED, Reason.REVERTED)


def decision_for(move: Move, method: Method, phase: Phase, step: Step) -> Decision:
    snapshot, pods, record = move.snapshot, move.pods, move.record
    placed = sum(1 for pod in snapshot.pods if pod.node)
    is_winding_up = phase in (Phase.VERIFYING, Phase.UNDOING, Phase.STUCK)
    request = replace(
        requests.request_for(snapshot, record, phase),
        node_is_leaving=pods.node_is_leaving,
        placing=not is_winding_up and placed < method.pods_expected(move),
        stranded_on=tuple(sorted({pod.node for pod in pods.stranded})),
    )
    decision = Decision(
        status=step.status,
        phase=phase,
        write=step.write,
        relies_on=step.relies_on,
        findings=(step.status,) if step.status.reason in (Reason.STUCK, Reason.LOOPING) else (),
        record=record,
        timer_ends=move.timer_ends,
        request=request,
        memory=replace(loops.recall(snapshot), running=record),
    )
    match step.write:
        case EndMove():
            decision = _ending(move, decision)
        case AmendMove():
            decision = replace(decision, news=move.news)
        case Evict(target=pod) if unless_pausing(move.view, decision) is decision:
            decision = _evicting(move, pod, decision)
    paused = unless_pausing(move.view, decision)
    if paused is not decision and move.view.passed(move.give_up_at):
        stuck = replace(request, phase=Phase.STUCK, placing=False)
        finding = Note(Reason.STUCK, paused.status.message)
        return replace(paused, phase=Phase.STUCK, request=stuck, findings=(finding,))
    is_idle = paused.write is None and not step.momentary
    if is_idle and phase not in (Phase.VERIFYING, Phase.UNDOING):
        return _while_waiting(move, method, paused)
    return paused


def setback_after(move: Move, outcome: Note) -> Setback | None:
    pods, count_is_back = move.pods, move.workload.replicas == move.record.baseline
    failed = outcome.reason in _FAILURES or (outcome.reason is Reason.OVERRIDDEN and count_is_back)
    if not failed or pods.node is None or pods.old is None or not move.policy.enabled:
        return None
    return backoff.back_off(move.snapshot, pods.node, move.record, outcome.reason)


def awaits_its_node(move: Move, setback: Setback | None) -> bool:
    """A back-off is stored before the record goes, so that no crash in between forgets it."""
    is_kept = setback is not None and backoff.matters(move.snapshot, setback)
    return is_kept and not _failures_of_node(move)


def _failures_of_node(move: Move) -> tuple[Note, ...]:
    node = move.pods.node
    found = (failure_of(move.view, node, intent) for intent in MARKING if node)
    return tuple(failure.note for failure in found if failure)


def _ending(move: Move, decision: Decision) -> Decision:
    if restoring := restore_next(move.snapshot.autoscalers):
        return replace(decision, write=restoring)
    record, now = move.record, move.view.now
    outcome = replace(decision.status, seconds=now - record.started)
    news = move.news
    if outcome.reason is Reason.OVERRIDDEN:
        # What the other writer's count did to the pods is no news of this move.
        news, record = (), move.stored
    if record.dark_since is not None:
        news += (downtime(record.dark_since, now),)
    return replace(
        decision,
        news=(*news, *_failures_of_node(move)[:1], outcome),
        memory=replace(loops.recall(move.snapshot), running=None),
        memory_after_write=loops.after_move(move.snapshot, record, outcome.reason),
    )


def _evicting(move: Move, pod: Pod, decision: Decision) -> Decision:
    """An eviction makes a pod, so it waits for the fences as a start does."""
    assert decision.request is not None
    request = requests.asking(move.snapshot, decision.request)
    refusal = requests.grant_for(move.snapshot, request).refusal
    decision = replace(decision, request=request)
    if refusal:
        findings = () if requests.is_brief(refusal) else (refusal,)
        return replace(decision, status=refusal, write=None, findings=findings)
    if amending := _amending(move, decision):
        return amending
    if decision.phase is Phase.STARTING:
        struck = loops.with_strike(move.snapshot, pod, signal_behind(move, pod))
        decision = replace(decision, memory_after_write=replace(struck, running=move.record))
    return replace(decision, news=(decision.status,))


def _while_waiting(move: Move, method: Method, decision: Decision) -> Decision:
    if amending := _amending(move, decision):
        return amending
    return unless_pausing(move.view, replace(decision, write=method.maintain(move), relies_on=()))


def _amending(move: Move, decision: Decision) -> Decision | None:
    if move.record == move.workload.record:
        return None
    write = AmendMove(move.workload, move.record)
    amending = replace(decision, write=write, news=move.news, relies_on=())
    return amending if unless_pausing(move.view, amending) is amending else None
