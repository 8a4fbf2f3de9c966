"""Stops a workload that keeps moving, whatever the reason.

Each new pod that reactor asks for is an attempt. They are forgiven when a move has got the workload
from a node that was being removed to one that stays, or has failed into a back-off of some length.
So a run of real drains never counts, while a run of moves that settle nothing does.
"""

from dataclasses import replace

from reactor.causes import rules_for, urgency_of
from reactor.model import delays
from reactor.model.notices import Signal, Urgency
from reactor.model.objects import Pod
from reactor.model.reasons import Note, Reason
from reactor.model.records import MoveRecord
from reactor.model.text import timestamp
from reactor.store.facts import Attempt, Memory
from reactor.workload.snapshot import Snapshot

_MOST_KEPT = 7 * len(Urgency)  # the wait stops doubling at the seventh


def recall(snapshot: Snapshot) -> Memory:
    """The workload's memory, less the attempts that have lapsed."""
    memory = snapshot.memory
    if not memory.attempts:
        return memory
    lapses = _wait_ends(snapshot, memory.attempts) + 2 * snapshot.settings.backoff
    return replace(memory, attempts=()) if snapshot.view.has_passed(lapses) else memory


def with_attempt(snapshot: Snapshot, pod: Pod, urgency: Urgency) -> Memory:
    memory = recall(snapshot)
    attempt = Attempt(pod.uid, snapshot.nodes[pod.node].uid, urgency, snapshot.view.now)
    return replace(memory, attempts=(*memory.attempts, attempt)[-_MOST_KEPT:])


def after_move(snapshot: Snapshot, record: MoveRecord, outcome: Reason) -> Memory:
    new = (pod for pod in snapshot.pods if pod.uid not in record.other_pods)
    was_removed = not rules_for(record.cause).can_wait and not rules_for(record.cause).evicts_pod
    stays = not any(snapshot.is_leaving(pod.node) for pod in new)
    settled = outcome is Reason.MOVED and was_removed and stays
    # The first NotMoved is tried again at once, so it is no back-off to speak of.
    counts = outcome in (Reason.MOVED, Reason.CALLED_OFF, Reason.NOT_MOVED) and not settled
    memory = recall(snapshot)
    return replace(memory, running=None, attempts=memory.attempts if counts else ())


def stopped_until(snapshot: Snapshot, pod: Pod, signal: Signal, urgency: Urgency) -> float | None:
    """When another new pod may be asked for; None if now. Less urgent attempts do not count."""
    attempts = tuple(one for one in recall(snapshot).attempts if one.urgency >= urgency)
    if len(attempts) <= delays.NEW_POD.free or rules_for(signal.cause).is_requested_by_person:
        return None
    if pod.created < attempts[0].at - 1 and all(one.pod_uid != pod.uid for one in attempts):
        return None  # one more of several replicas, which has not been moved yet
    node_uid = snapshot.nodes[pod.node].uid
    was_foreseen = signal.received_at is not None and signal.received_at < pod.created
    is_news = not was_foreseen and all(one.node_uid != node_uid for one in attempts)
    if signal.deadline is not None and urgency == urgency_of(signal) and is_news:
        return None  # a wide reclaim, which only moving again can outrun
    until = _wait_ends(snapshot, attempts)
    return None if snapshot.view.has_passed(until) else until


def looping(until: float) -> Note:
    pods = delays.NEW_POD.free + 1
    message = f"{pods} new pods in a row have not got it to a node that stays"
    return Note(Reason.LOOPING, f"{message}, so none is started until {timestamp(until)}")


def _wait_ends(snapshot: Snapshot, attempts: tuple[Attempt, ...]) -> float:
    wait = delays.wait(delays.NEW_POD, len(attempts), snapshot.settings.backoff)
    return attempts[-1].at + (wait or 0.0)
