"""Chooses which of a resting workload's pods has to move, or says why none does."""

import math
from dataclasses import replace

from reactor.causes import can_wait, early_moves, most_pressing, must_leave, rules_for, urgency_of
from reactor.methods import method_for
from reactor.methods.choice import choose, next_method, why_no_return
from reactor.model.notices import Cause, Signal, Urgency
from reactor.model.objects import Pod
from reactor.model.reasons import Note, Reason
from reactor.model.records import BoundsRecord
from reactor.move.progress import Queued, Resting
from reactor.protection.verdict import judge_move
from reactor.retries import backoff, loop_guard
from reactor.workload.replicas import other_serving_pods, reasons_to_move, replicas_leaving_with
from reactor.workload.rollout import is_mid_rollout
from reactor.workload.snapshot import Snapshot


def most_urgent(snapshot: Snapshot) -> Queued | Resting:
    """Return the pod whose move is most urgent, or why no pod is to be moved."""
    replicas = snapshot.workload.replicas
    if not snapshot.policy.enabled:
        return Resting(Note(Reason.NOT_OPTED_IN, "It has not opted in"))
    if not snapshot.pods or replicas == 0:
        return Resting(Note(Reason.NO_PODS, "It has no pods"))
    if replicas > snapshot.policy.up_to_replicas:
        return Resting(Note(Reason.ENOUGH_REPLICAS, f"It has {replicas} replicas"))

    def order(option: Queued | Resting) -> tuple[bool, bool, float]:
        signal = option.signal
        deadline = signal.deadline if signal else None
        return isinstance(option, Resting), not signal or can_wait(signal), deadline or math.inf

    options = (_consider(snapshot, pod) for pod in snapshot.active_pods)
    protected = Resting(Note(Reason.PROTECTED, "None of its nodes is leaving"))
    return min(filter(None, options), key=order, default=protected)


def _consider(snapshot: Snapshot, pod: Pod) -> Queued | Resting | None:
    """Return whether this pod is to be moved. Return None if nothing asks it to leave."""
    signals = reasons_to_move(snapshot, pod)
    is_due_to_return = any(rules_for(one.cause).goes_to_spot for one in signals)
    if is_due_to_return and (is_mid_rollout(snapshot, pod) or why_no_return(snapshot)):
        signals = [one for one in signals if not rules_for(one.cause).goes_to_spot]
    if not signals:
        return None
    early = [one for one in signals if rules_for(one.cause).is_early(snapshot.policy)]
    if early and all(map(can_wait, signals)) and next_method(snapshot).makes_spare():
        # An early move needs no turn, so it is preferred to one for another cause that can wait.
        why_not_early = _why_no_early_move(snapshot, pod)
        signals = [one for one in signals if one not in early] if why_not_early else early
        if why_not_early and not signals:
            return Resting(why_not_early, early[0])

    verdict = judge_move(snapshot, pod, signals)
    signal, why_not, last = verdict.signal, verdict.why_not, verdict.backoff
    if pause := snapshot.pause:
        return Resting(pause, signal if must_leave(signal) else None)
    if why_not and last and not verdict.obstacles:
        is_loop = last.reason is Reason.LOOPING
        return Resting(why_not, findings=(loop_guard.looping(last.until or 0),) if is_loop else ())
    is_requested = any(rules_for(one.cause).is_requested_by_person for one in signals)
    is_for_this_pod = is_requested or rules_for(signal.cause).goes_to_spot
    if not is_for_this_pod and other_serving_pods(snapshot, pod):
        return Resting(Note(Reason.ENOUGH_REPLICAS, "Enough pods stay without this one"))
    if why_not:
        headline = rules_for(signal.cause).headline(pod.name, pod.node)
        message = f"{headline} ({signal.cause}). {why_not.message}"
        return Resting(replace(why_not, message=message), signal)
    if until := loop_guard.stopped_until(snapshot, pod, signal, urgency_of(signal)):
        at = snapshot.state.attempts[-1].at
        wait = backoff.before_any_move(snapshot, pod, signal, Reason.LOOPING, at, until)
        status = backoff.describe(wait, pod.node)
        return Resting(status, findings=(loop_guard.looping(until),), backoff=wait)
    return Queued(pod, signal, _pods_to_move_with(snapshot, pod, signal))


def _why_no_early_move(snapshot: Snapshot, pod: Pod) -> Note | None:
    view, node = snapshot.view, snapshot.nodes[pod.node]
    if too_soon := early_moves.why_not_yet(view, snapshot.state.next_early_move):
        return too_soon
    new_pods = next_method(snapshot).new_pods(snapshot, pod)
    return early_moves.why_nowhere_safer(view, node, new_pods, snapshot.pods)


def _pods_to_move_with(snapshot: Snapshot, pod: Pod, signal: Signal) -> tuple[Pod, ...]:
    """Return the other replicas that leave in the same move, as far as maxSurge and quotas let."""
    if snapshot.workload.replicas == 1:
        return ()
    method = method_for(choose(snapshot, signal, pod).name, snapshot.workload)
    most_spares = method.most_spares(snapshot, urgency_of(signal) is Urgency.DEADLINE)
    for quota in snapshot.view.quotas_for(pod):
        for name, room in quota.room.items():
            if need := pod.resources.get(name):
                most_spares = min(most_spares, int(room // need))

    def is_as_urgent(other: Pod) -> bool:
        return other.node == pod.node or not all(map(can_wait, reasons_to_move(snapshot, other)))

    urgent = filter(is_as_urgent, replicas_leaving_with(snapshot, pod))
    return tuple(sorted(urgent, key=lambda one: one.node != pod.node)[: max(0, most_spares - 1)])


def bounds_raised_for_a_spare(snapshot: Snapshot) -> BoundsRecord | None:
    """Return the bounds record of an autoscaler that has added a spare before a move was recorded.

    reactor raises the bounds first, and the autoscaler can be quicker than reactor's next write.
    """
    workload = snapshot.workload
    for bounds in (autoscaler.record for autoscaler in snapshot.adjustable_autoscalers):
        if not isinstance(bounds, BoundsRecord) or bounds.workload_uid not in ("", workload.uid):
            continue
        if workload.replicas == bounds.baseline + bounds.spares:
            return bounds
    return None


def move_begun_by_autoscaler(snapshot: Snapshot, bounds: BoundsRecord) -> Queued | None:
    """Return the move that those bounds were raised for, or None if too few pods have a node.

    If the signal has gone in the meantime, the move is recorded all the same, and then called off.
    """
    placed = (pod for pod in snapshot.pods if pod.node in snapshot.nodes)
    ranked = sorted(placed, key=lambda one: (not snapshot.signals_for(one), one.created))
    if len(ranked) < bounds.spares:
        return None
    signal = most_pressing(snapshot.signals_for(ranked[0]), ranked[0].termination_grace)
    signal = signal or Signal(Cause.DRAIN, "the autoscaler's floor was raised", snapshot.view.now)
    return Queued(ranked[0], signal, tuple(ranked[1 : bounds.spares]), bounds)
