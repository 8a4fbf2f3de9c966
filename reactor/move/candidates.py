"""Which of the workload's pods has to move, and the record of that move."""

from dataclasses import dataclass, replace

from reactor.causes import (
    can_wait,
    early_moves,
    most_pressing,
    must_leave,
    rules_for,
    urgency_of,
)
from reactor.methods import choose, method_for, next_method
from reactor.model.notices import Cause, Signal
from reactor.model.objects import Pod
from reactor.model.reasons import Note, Reason
from reactor.model.records import BoundsRecord, MethodName, MoveRecord
from reactor.protection.verdict import judge_move
from reactor.retries import backoff, loop_guard
from reactor.store.facts import AllowedEviction, EarlyMove
from reactor.workload import budgets
from reactor.workload.decision import Decision
from reactor.workload.do_not_disrupt import why_not_to_disrupt
from reactor.workload.snapshot import Snapshot


@dataclass(frozen=True, slots=True)
class Candidate:
    pod: Pod
    signal: Signal
    other_old_pods: tuple[Pod, ...] = ()


def most_urgent(snapshot: Snapshot) -> Candidate | Decision:
    """The pod whose node is leaving soonest, or why none is to be moved."""
    replicas = snapshot.workload.replicas
    if not snapshot.policy.enabled:
        return Decision(status=Note(Reason.NOT_OPTED_IN, "It has not opted in"))
    if not snapshot.pods or replicas == 0:
        return Decision(status=Note(Reason.NO_PODS, "It has no pods"))
    if replicas > snapshot.policy.up_to_replicas:
        return Decision(status=Note(Reason.ENOUGH_REPLICAS, f"It has {replicas} replicas"))

    def order(option: Candidate | Decision) -> tuple[bool, bool, float]:
        signal = option.signal
        deadline = signal.deadline if signal else None
        return isinstance(option, Decision), not signal or can_wait(signal), deadline or 1e12

    options = (_consider(snapshot, pod) for pod in snapshot.active_pods)
    protected = Decision(status=Note(Reason.PROTECTED, "None of its nodes is leaving"))
    return min(filter(None, options), key=order, default=protected)


def _signals_for(snapshot: Snapshot, pod: Pod) -> list[Signal]:
    signals = snapshot.signals_for(pod)
    if not signals or budgets.holds(snapshot, pod):
        return signals
    # Where no budget holds the pod, Karpenter does not need a spare to go ahead.
    return [signal for signal in signals if not rules_for(signal.cause).karpenter_reason]


def _consider(snapshot: Snapshot, pod: Pod) -> Candidate | Decision | None:
    if not (signals := _signals_for(snapshot, pod)):
        return None
    bets = [one for one in signals if rules_for(one.cause).is_early(snapshot.policy)]
    if bets and all(can_wait(one) for one in signals):
        no_bet = _why_no_early_move(snapshot, pod)
        signals = [one for one in signals if one not in bets] if no_bet else bets
        if no_bet and not signals:
            return Decision(status=no_bet, signal=bets[0])
    verdict = judge_move(snapshot, pod, signals)
    signal, why_not, last = verdict.signal, verdict.why_not, verdict.backoff
    if pause := snapshot.pause:
        return Decision(status=pause, signal=None if not must_leave(signal) else signal)
    if why_not and last and not verdict.obstacles:
        is_loop = last.reason is Reason.LOOPING
        return Decision(
            status=why_not, findings=(loop_guard.looping(last.until or 0),) if is_loop else ()
        )
    if not any(
        rules_for(one.cause).is_requested_by_person for one in signals
    ) and other_serving_pods(snapshot, pod):
        return Decision(status=Note(Reason.ENOUGH_REPLICAS, "Enough pods stay without this one"))
    if why_not:
        message = f"{rules_for(signal.cause).headline(pod)} ({signal.cause}). {why_not.message}"
        return Decision(status=replace(why_not, message=message), signal=signal)
    if until := loop_guard.stopped_until(snapshot, pod, signal, urgency_of(signal)):
        node, at = snapshot.nodes[pod.node], snapshot.memory.attempts[-1].at
        pending = backoff.pending_for(snapshot, node, signal, Reason.LOOPING, at, until)
        status = backoff.describe(pending.backoff, pod.node)
        return Decision(
            status=status, findings=(loop_guard.looping(until),), pending_backoff=pending
        )
    return Candidate(pod, signal, _pods_to_move_with(snapshot, pod, signal))


def other_serving_pods(snapshot: Snapshot, pod: Pod) -> list[Pod]:
    """The pods that serve and stay if this one goes; none if the workload cannot do without it."""
    workload = snapshot.workload
    others = [one for one in snapshot.active_pods if one is not pod and stays(snapshot, one)]
    if workload.replicas > snapshot.policy.up_to_replicas:
        return others  # reactor moves none of them, so they can only go one after another
    if workload.scales_mid_rollout:  # each revision of a Rollout has traffic of its own
        others = [one for one in others if one.owner_uid == pod.owner_uid]
    if workload.replicas == 1:  # its controller is about to remove all but the newest revision's
        others = [
            one for one in others if one.owner_uid != pod.owner_uid and one.created > pod.created
        ]
    leaving = [pod, *_leaving_with(snapshot, pod)] if others else []
    lost = sum(one.ready for one in leaving)
    breaks_budget = any(lost > one.disruptions_allowed for one in snapshot.budgets_of(pod))
    return [] if breaks_budget else [one for one in others if one not in leaving]


def stays(snapshot: Snapshot, pod: Pod) -> bool:
    """Whether it serves or waits for the lock, and no process of the webhook has just let it go."""
    allowed = snapshot.view.fact(AllowedEviction, pod.key)
    is_going = (
        allowed and allowed.pod_uid == pod.uid and not snapshot.view.has_passed(allowed.until)
    )
    is_standby = snapshot.policy.waits_for_lock and snapshot.can_take_over(pod)
    return (snapshot.is_serving(pod) or is_standby) and not is_going


def _leaving_with(snapshot: Snapshot, pod: Pod) -> list[Pod]:
    """The other pods of its revision that have to go as well."""
    others = (one for one in snapshot.revision_of(pod) if one is not pod)
    return [
        one
        for one in others
        if _signals_for(snapshot, one) and not why_not_to_disrupt(snapshot, one)
    ]


def _pods_to_move_with(snapshot: Snapshot, pod: Pod, signal: Signal) -> tuple[Pod, ...]:
    if snapshot.workload.replicas == 1:
        return ()
    method = method_for(choose(snapshot, signal, pod).name, snapshot.workload)
    most = method.most_spares(snapshot, signal.deadline is not None)
    for quota in snapshot.view.quotas_in(pod.key.namespace):
        needs = ((room, pod.resources.get(name)) for name, room in quota.room.items())
        most = min([most, *(int(room // need) for room, need in needs if need)])

    def is_as_pressed(other: Pod) -> bool:
        signals = _signals_for(snapshot, other)
        return other.node == pod.node or any(not can_wait(one) for one in signals)

    pressed = filter(is_as_pressed, _leaving_with(snapshot, pod))
    return tuple(sorted(pressed, key=lambda one: one.node != pod.node)[: max(0, most - 1)])


def _why_no_early_move(snapshot: Snapshot, pod: Pod) -> Note | None:
    view, last = snapshot.view, snapshot.view.fact(EarlyMove, snapshot.workload.key)
    new_pods = next_method(snapshot).new_pods(snapshot, pod)
    return early_moves.why_not_yet(
        view, last.expires if last else None
    ) or early_moves.why_nowhere_safer(view, snapshot.nodes[pod.node], new_pods, snapshot.pods)


def raised_bounds(snapshot: Snapshot) -> BoundsRecord | None:
    """Those that an autoscaler has followed before the move's record was written."""
    workload = snapshot.workload
    for bounds in (autoscaler.record for autoscaler in snapshot.adjustable_autoscalers):
        if not isinstance(bounds, BoundsRecord) or bounds.workload_uid not in ("", workload.uid):
            continue
        if workload.replicas == bounds.baseline + bounds.spares:
            return bounds
    return None


def to_adopt(snapshot: Snapshot, spares: int) -> Candidate | None:
    """With no signal left, such a move is recorded all the same, and is then called off."""
    placed = (pod for pod in snapshot.pods if pod.node in snapshot.nodes)
    ranked = sorted(placed, key=lambda one: (not snapshot.signals_for(one), one.created))
    if len(ranked) < spares:
        return None
    signal = most_pressing(snapshot.signals_for(ranked[0]), ranked[0].termination_grace)
    signal = signal or Signal(Cause.DRAIN, "the autoscaler's floor was raised", snapshot.view.now)
    return Candidate(ranked[0], signal, tuple(ranked[1:spares]))


def record_for(
    snapshot: Snapshot, candidate: Candidate, method: MethodName, baseline: int
) -> MoveRecord:
    pod, signal, now = candidate.pod, candidate.signal, snapshot.view.now
    node, workload = snapshot.nodes[pod.node], snapshot.workload
    revision, olds = snapshot.revision_of(pod), (pod, *candidate.other_old_pods)
    is_uniform = len(revision) == len(snapshot.pods)
    before = sorted(snapshot.pods, key=lambda one: (one not in olds, one.created))
    if is_uniform:
        before = before[:baseline]  # an autoscaler may have made the spare already
    last = backoff.backoff_on(snapshot, node)
    record = MoveRecord(
        workload_uid=workload.uid,
        baseline=baseline,
        cause=signal.cause,
        node=node.name,
        node_uid=node.uid,
        capacity_type=node.capacity_type,
        pod=pod.name,
        pod_uid=pod.uid,
        revision=pod.owner_uid,
        pods_needed=baseline if is_uniform else len(revision),
        other_pods=tuple(one.uid for one in before if one not in olds),
        other_old_pods=tuple(one.uid for one in candidate.other_old_pods),
        from_notice=signal.is_notice or rules_for(signal.cause).is_inferred,
        early=rules_for(signal.cause).is_early(snapshot.policy),
        source=signal.source,
        method=method,
        by_eviction=backoff.calls_for_eviction(last, signal),
        restarted_before=workload.restarted_at if method is MethodName.RESTART else None,
        noticed=now if signal.starts or not signal.is_notice else min(signal.time, now),
        started=now,
        deadline=signal.deadline,
        parent_trace=signal.trace,
    )
    return rules_for(signal.cause).complete_record(snapshot.view, record, node, last)
