"""Builds the *account*, or final summary, of a move or of a pod that went with no move."""

from collections.abc import Iterator
from itertools import pairwise

from reactor.causes import rules_for
from reactor.model.account import ACCOUNT_TYPE, API_VERSION, Account
from reactor.model.durations import format_duration
from reactor.model.notices import Cause
from reactor.model.objects import Key, Pod
from reactor.model.reasons import Reason
from reactor.model.records import MoveRecord
from reactor.model.text import timestamp
from reactor.move.decision import EndedMove
from reactor.move.losses import Loss, how_it_went
from reactor.scheduling.resources import Footprint, in_units, requests_of
from reactor.store.workload_state import TrackedPod


def account_of(key: Key, record: MoveRecord, ended: EndedMove) -> Account:
    """Return the account of a move that is over."""
    note, now = ended.outcome, ended.at
    down = record.down_seconds + (now - (record.down_since or now))
    margin = record.deadline - record.ready_at if record.deadline and record.ready_at else None
    is_moved, arrival, message = note.reason is Reason.MOVED, ended.arrival, note.message
    if is_moved and round(down, 1) > 0:
        message += f", but with a gap of {format_duration(down)}"
    overlap = max(0.0, now - record.started - down) if record.makes_spare else 0.0
    seconds = {name: round(end - start, 1) for name, start, end in stages_in(record, now)}
    stopped_at = record.old_stopped_at or (now if is_moved else None)
    return Account(
        **_footprint(arrival.pod),
        fromCapacity=record.capacity_type,
        toCapacity=arrival.capacity_type if is_moved else "unknown",
        estimatedAvoidedSeconds=_avoided(record, down) if is_moved else 0.0,
        apiVersion=API_VERSION,
        type=ACCOUNT_TYPE,
        namespace=key.namespace,
        kind=key.kind,
        name=key.name,
        cause=_cause_of(record, down).value,
        source=record.source,
        drill=record.is_drill,
        method=record.method.value,
        pod=record.pod,
        fromNode=record.node,
        toNodes=list(arrival.nodes) if is_moved else [],
        noticed=timestamp(record.noticed),
        started=timestamp(record.started),
        spareReady=timestamp(record.ready_at) if record.ready_at else None,
        ended=timestamp(now),
        deadline=timestamp(record.deadline) if record.deadline else None,
        overlapSeconds=round(overlap, 1),
        downSeconds=round(max(0.0, down), 1),
        marginSeconds=None if margin is None else round(margin, 1),
        outcome=note.reason.value,
        message=message,
        traceId=record.trace[3:35],
        waitForNodeSeconds=seconds.get("wait-for-node"),
        pullSeconds=seconds.get("pull"),
        startSeconds=seconds.get("start"),
        oldPodStopped=timestamp(stopped_at) if stopped_at else None,
        reserveTakenBy=record.reserve_taken_by or None,
    )


def _cause_of(record: MoveRecord, down: float) -> Cause:
    """Return the cause under which the move is booked: the one for which the node left.

    A drain can begin a moment before its spot notice arrives. An early move keeps its own cause
    unless it had a gap, so that the accounts show what moving early has saved.
    """
    if record.overtaken_by and (down > 0 or not record.early):
        return record.overtaken_by
    return Cause.RETURN if record.to_spot else record.cause


def stages_in(record: MoveRecord, now: float) -> Iterator[tuple[str, float, float]]:
    """Yield the name, start and end of each stage that the move's new pod has begun."""
    stages, end = record.stages, record.ready_at or now
    times = (
        ("wait-for-node", stages.asked_at),
        ("pull", stages.scheduled_at if stages.pulled_at or stages.is_pulling else None),
        ("start", stages.pulled_at or (None if stages.is_pulling else stages.scheduled_at)),
    )
    begun = [(name, min(at, end)) for name, at in times if at is not None]
    for (name, start), (_, following) in pairwise([*begun, ("", end)]):
        yield name, start, following


def _avoided(record: MoveRecord, down: float) -> float:
    """Estimate the seconds of downtime that the move has avoided.

    Without the move the pod would have gone at once, and its successor would have taken as long to
    start as the spare did.
    """
    was_precaution = (record.early or record.to_spot) and record.deadline is None
    if (
        record.is_drill
        or rules_for(record.cause).is_requested_by_person
        or was_precaution
        or record.ready_at is None
    ):
        return 0.0  # nothing shows that the pod would have gone
    if not record.makes_spare:  # it would have been down while its place was got ready
        return round(max(0.0, (record.place_ready_at or 0.0) - record.started), 1)
    return round(max(0.0, record.ready_at - record.started - down), 1)


def _footprint(pod: Pod | TrackedPod | None) -> Footprint:
    """Return the CPU, memory and GPUs that the pod requests."""
    found = in_units(requests_of(filter(None, [pod])))
    return Footprint(cpu=found["cpu"], memoryGiB=found["memoryGiB"], gpus=float(found["gpus"]))


def account_of_loss(key: Key, loss: Loss, now: float) -> Account:
    """Return the account of a pod that was disrupted with no move."""
    pod, arrival = loss.pod, loss.arrival
    status, went = pod.status, timestamp(pod.stopped_at or now)
    message = f"Pod {pod.name} {how_it_went(pod)}"
    if status.reason is not Reason.PROTECTED:
        message += f", and had not been moved ({status.reason}: {status.message})"
    if not arrival.nodes:
        message += ". No other pod is ready yet"
    return Account(
        **_footprint(pod),
        fromCapacity=pod.capacity_type,
        toCapacity=arrival.capacity_type,
        estimatedAvoidedSeconds=0.0,
        apiVersion=API_VERSION,
        type=ACCOUNT_TYPE,
        namespace=key.namespace,
        kind=key.kind,
        name=key.name,
        cause=pod.node_leaving_cause or pod.cause,
        source=status.reason.value,
        drill=False,
        method="none",
        pod=pod.name,
        fromNode=pod.node,
        toNodes=list(arrival.nodes),
        noticed=went,
        started=went,
        spareReady=None,
        ended=timestamp(now),
        deadline=None,
        overlapSeconds=0.0,
        downSeconds=round(loss.down_seconds, 1),
        marginSeconds=None,
        outcome=Reason.LET_GO.value,
        message=message,
        traceId="",
        waitForNodeSeconds=None,
        pullSeconds=None,
        startSeconds=None,
        oldPodStopped=went,
        reserveTakenBy=None,
    )
