"""Starts the move of a queued pod: builds its record, asks `fleet`, and makes the first write."""

from typing import NamedTuple

from reactor.causes import rules_for, urgency_of
from reactor.methods import method_for
from reactor.methods.choice import can_detach, choose
from reactor.methods.detach import DetachPod
from reactor.model.actions import Action
from reactor.model.notices import Cause, Signal
from reactor.model.objects import Pod
from reactor.model.phases import Phase
from reactor.model.reasons import Note, Reason
from reactor.model.records import BoundsRecord, MethodName, MoveRecord
from reactor.model.writes import STARTING_BY, DropTrigger, Replicas, StartMove
from reactor.move import autoscaler_hints, permission
from reactor.move.progress import Queued
from reactor.retries import backoff, loop_guard
from reactor.retries.failed_methods import failure_of
from reactor.retries.write_failures import write_backing_off
from reactor.store.facts import MoveRequest
from reactor.workload.rollout import is_mid_rollout
from reactor.workload.snapshot import Snapshot


class Proposal(NamedTuple):
    """What a workload that is not moving would do, unless a chore has to come first."""

    action: Action
    request: MoveRequest | None = None
    record: MoveRecord | None = None  # of the move that is about to start
    findings: tuple[Note, ...] = ()


def propose_start(snapshot: Snapshot, queued: Queued) -> Proposal:
    """Return the next write towards a spare, or the refusal that the move has to wait out."""
    if queued.raised_bounds:
        return _record_begun_move(snapshot, queued, queued.raised_bounds)
    method = choose(snapshot, queued.signal, queued.pod).name
    record = record_for(snapshot, queued, method, snapshot.workload.replicas)
    request = permission.request_to_start(snapshot, queued, record)
    answer = permission.answer_to(snapshot, request)
    if answer.refusal is None:
        return Proposal(_first_write(snapshot, queued, record, answer.warning), request, record)
    if answer.refusal.reason is Reason.ONE_AT_A_TIME and queued.pod.move_triggers:
        forgetting = DropTrigger(queued.pod, queued.signal.cause, queued.pod.held_since)
        return Proposal(Action(answer.refusal, forgetting), request)
    if not permission.passes_shortly(answer.refusal):
        return Proposal(Action(answer.refusal), request)
    message = f"{answer.refusal.message}. Then: {_started(snapshot, record).message}"
    return Proposal(Action(Note(Reason.FENCING, message)), request, record)


def _record_begun_move(snapshot: Snapshot, queued: Queued, bounds: BoundsRecord) -> Proposal:
    """Write the record of a move whose spare an autoscaler has added. That needs no permission."""
    record = record_for(snapshot, queued, MethodName.SCALE, bounds.baseline)
    is_leaving = bool(snapshot.signals_on(queued.pod.node))
    request = permission.request_for(snapshot, record, Phase.STARTING, node_is_leaving=is_leaving)
    failure = write_backing_off(snapshot.view, snapshot.workload, STARTING_BY[MethodName.SCALE])
    findings = (Note(Reason.LAST_MOVE_FAILED, failure.note.message),) if failure else ()
    return Proposal(_first_write(snapshot, queued, record, None), request, record, findings)


def _first_write(
    snapshot: Snapshot, queued: Queued, record: MoveRecord, warning: Note | None
) -> Action:
    method, status = method_for(record.method, snapshot.workload), _started(snapshot, record)
    # The hints have to be on the old pod before a node autoscaler can see the spare.
    has_time = record.deadline is None and queued.raised_bounds is None
    if has_time and (hinting := autoscaler_hints.add(snapshot, queued.pod, record, method)):
        return Action(status, hinting)
    write = method.start(snapshot, record)
    if isinstance(write, Note):
        return Action(write)
    if not isinstance(write, StartMove):
        return Action(status, write)  # it prepares the start, as raising an HPA's bounds does
    attempt = loop_guard.new_attempt(snapshot, queued.pod, urgency_of(queued.signal))
    return Action(status, write, (), (status, warning) if warning else (status,), attempt)


def _started(snapshot: Snapshot, record: MoveRecord) -> Note:
    doing = method_for(record.method, snapshot.workload).describe(record)
    message = f"{why_it_moves(record)}; {doing}"
    return Note(Reason.SURGE_STARTED, message, record.started - record.noticed)


def why_it_moves(record: MoveRecord) -> str:
    """Return the words with which the message about a move's start begins."""
    headline = rules_for(record.cause).headline(record.pod, record.node)
    return f"{headline} ({record.cause}: {record.source})"


def record_for(snapshot: Snapshot, queued: Queued, method: MethodName, baseline: int) -> MoveRecord:
    """Return the record of a move that would start now, from `baseline` replicas."""
    pod, signal, now = queued.pod, queued.signal, snapshot.view.now
    node, rules = snapshot.nodes[pod.node], rules_for(signal.cause)
    old_pods, revision = (pod, *queued.other_old_pods), snapshot.pods_of_same_revision(pod)
    has_one_revision = len(revision) == len(snapshot.pods)
    pods_before = sorted(snapshot.pods, key=lambda one: (one not in old_pods, one.created))
    if has_one_revision or is_mid_rollout(snapshot, pod):
        # An autoscaler may have added the spare already. And in a rollout, a pod of the other
        # revision is as good as a spare once it serves.
        pods_before = [one for one in pods_before if one in revision][:baseline]
    last_backoff = backoff.backoff_on(snapshot, node)
    record = MoveRecord(
        workload_uid=snapshot.workload.uid,
        baseline=baseline,
        applied_replicas=snapshot.workload.applied_replicas,
        revision=pod.owner_uid,
        pods_needed=baseline if has_one_revision else min(len(revision), baseline),
        other_pods=tuple(one.uid for one in pods_before if one not in old_pods),
        pod=pod.name,
        pod_uid=pod.uid,
        other_old_pods=tuple(one.uid for one in queued.other_old_pods),
        node=node.name,
        node_uid=node.uid,
        capacity_type=node.capacity_type,
        cause=signal.cause,
        source=signal.source,
        noticed=now if signal.starts or not signal.is_notice else min(signal.time, now),
        started=now,
        deadline=signal.deadline,
        from_notice=signal.is_notice or rules.is_inferred,
        early=rules.is_early(snapshot.policy),
        to_spot=rules.goes_to_spot or (rules.is_requested_by_person and pod.is_asked_to_spot),
        method=method,
        by_eviction=backoff.calls_for_eviction(last_backoff, signal),
        down_since=_down_since(snapshot, pod),
        parent_trace=signal.trace,
    )
    return rules.complete_record(snapshot.view, record, node, last_backoff)


def _down_since(snapshot: Snapshot, pod: Pod) -> float | None:
    """Return when the pod was disrupted, if no pod has served since. The move counts that gap."""
    stopped = (one for one in snapshot.state.stopped_pods if one.uid == pod.uid and one.cause)
    is_down = not any(map(snapshot.is_serving, snapshot.pods))
    return next((one.stopped_at for one in stopped if is_down), None)


def start_to_try(snapshot: Snapshot, pod: Pod) -> StartMove | None:
    """Return the write with which a drain would start this pod's move, if it is worth a dry run.

    That is a detach, if `detach` is the method or would be had it not been denied. It is a higher
    count only where `detach` is no way out.
    """
    method = MethodName.DETACH if failure_of(snapshot, MethodName.DETACH) else choose(snapshot).name
    if method is not (MethodName.DETACH if can_detach(snapshot) else MethodName.SCALE):
        return None
    queued = Queued(pod, Signal(Cause.CORDON, "a dry run", snapshot.view.now))
    record = record_for(snapshot, queued, method, snapshot.workload.replicas)
    if record.raises_count:
        return StartMove(snapshot.workload, record, Replicas(record.replicas))
    return DetachPod().start(snapshot, record)
