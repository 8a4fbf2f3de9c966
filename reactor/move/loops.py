"""Stops a workload that keeps moving, whatever the reason.

Each new pod that reactor asks for is a strike. The strikes are forgiven when a move has got the
workload from a node that was being removed to one that stays, or has failed into a back-off of some
length. So a run of real drains never counts, while a run of moves that settle nothing does.
"""

from dataclasses import replace

from reactor.model.facts import Memory, Setback, Strike
from reactor.model.notices import Cause, Signal
from reactor.model.objects import Pod
from reactor.model.reasons import Note, Reason
from reactor.model.records import Backoff, MoveRecord
from reactor.model.text import timestamp
from reactor.move.backoff import MOST_DOUBLINGS
from reactor.move.snapshot import Snapshot

MOST_NEW_PODS = 3
_MOST_KEPT = 3 * (MOST_NEW_PODS + MOST_DOUBLINGS)


def recall(snapshot: Snapshot) -> Memory:
    """The workload's memory, less the strikes that have lapsed."""
    memory = snapshot.memory
    if not memory.strikes:
        return memory
    lapses = _wait_ends(snapshot, memory.strikes) + 2 * snapshot.settings.backoff
    return replace(memory, strikes=()) if snapshot.view.passed(lapses) else memory


def with_strike(snapshot: Snapshot, pod: Pod, signal: Signal) -> Memory:
    memory = recall(snapshot)
    strike = Strike(pod.uid, snapshot.nodes[pod.node].uid, signal.urgency, snapshot.view.now)
    return replace(memory, strikes=(*memory.strikes, strike)[-_MOST_KEPT:])


def after_move(snapshot: Snapshot, record: MoveRecord, outcome: Reason) -> Memory:
    new = (pod for pod in snapshot.pods if pod.uid not in record.siblings)
    signals = (signal for pod in new for signal in snapshot.signals_on(pod.node))
    stays = all(signal.cause is Cause.BLOCKED for signal in signals)
    settled = (
        outcome is Reason.MOVED
        and stays
        and not record.cause.paced
        and record.cause is not Cause.EVICTION
    )
    # The first NotMoved is tried again at once, so it is no back-off to speak of.
    counts = outcome in (Reason.MOVED, Reason.CALLED_OFF, Reason.NOT_MOVED) and not settled
    return replace(recall(snapshot), running=None, strikes=recall(snapshot).strikes * counts)


def stopped_until(snapshot: Snapshot, pod: Pod, signal: Signal, urgency: int) -> float | None:
    """When another new pod may be asked for, to get this one off its node; None if now.

    Strikes for anything less urgent do not count.
    """
    strikes = tuple(one for one in recall(snapshot).strikes if one.urgency >= urgency)
    if len(strikes) < MOST_NEW_PODS or signal.cause is Cause.REQUEST:
        return None
    if pod.created < strikes[0].at - 1 and all(strike.pod_uid != pod.uid for strike in strikes):
        return None  # one more of several replicas, which has not been moved yet
    node_uid = snapshot.nodes[pod.node].uid
    was_foreseen = signal.received_at is not None and signal.received_at < pod.created
    is_news = not was_foreseen and all(strike.node_uid != node_uid for strike in strikes)
    if signal.deadline is not None and urgency == signal.urgency and is_news:
        return None  # a wide reclaim, which only moving again can outrun
    until = _wait_ends(snapshot, strikes)
    return None if snapshot.view.passed(until) else until


def setback_for(snapshot: Snapshot, pod: Pod, signal: Signal, until: float) -> Setback:
    """Stored on the node, so that the wait outlives a restart."""
    node, last = snapshot.nodes[pod.node], snapshot.memory.strikes[-1].at
    backoff = Backoff(
        workload_uid=snapshot.workload.uid,
        reason=Reason.LOOPING,
        cause=signal.cause,
        had_deadline=signal.deadline is not None,
        move_started=last,
        count=1,
        at=last,
        until=until,
    )
    return Setback(key=snapshot.workload.key, node=node.name, node_uid=node.uid, backoff=backoff)


def looping(until: float) -> Note:
    message = f"{MOST_NEW_PODS} new pods have settled nothing; no more until {timestamp(until)}"
    return Note(Reason.LOOPING, message)


def _wait_ends(snapshot: Snapshot, strikes: tuple[Strike, ...]) -> float:
    if len(strikes) < MOST_NEW_PODS:
        return strikes[-1].at
    doublings = min(len(strikes) - MOST_NEW_PODS, MOST_DOUBLINGS)
    return strikes[-1].at + snapshot.settings.backoff * 2.0**doublings
