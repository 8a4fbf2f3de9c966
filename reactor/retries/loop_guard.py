"""Stops a workload that keeps moving, whatever the reason.

Each new pod that reactor asks for is an *attempt*. After three attempts in a row, the next has to
wait. The attempts are forgiven when a move has taken the workload from a node that was being
removed to one that stays, or when a move has failed and a back-off takes over. So a run of real
drains never counts as a loop, while a run of moves that settle nothing does.
"""

from reactor.causes import rules_for, urgency_of
from reactor.model import delays
from reactor.model.actions import Attempt
from reactor.model.notices import Signal, Urgency
from reactor.model.objects import Pod
from reactor.model.reasons import Note, Reason
from reactor.model.records import MoveRecord
from reactor.model.text import timestamp
from reactor.store.workload_state import WorkloadState
from reactor.workload.snapshot import Snapshot

_MOST_KEPT = 7 * len(Urgency)  # for each urgency, the wait stops doubling at the seventh attempt


def live_attempts(snapshot: Snapshot) -> tuple[Attempt, ...]:
    """Return the workload's attempts, or none if it has been quiet for long enough since."""
    attempts = snapshot.state.attempts
    if not attempts:
        return ()
    lapses = _wait_ends(snapshot, attempts) + 2 * snapshot.settings.backoff
    return () if snapshot.view.has_passed(lapses) else attempts


def new_attempt(snapshot: Snapshot, pod: Pod, urgency: Urgency) -> Attempt:
    """Return the attempt to count if a replacement for this pod is asked for now."""
    return Attempt(pod.uid, _node_uid_of(snapshot, pod), urgency, snapshot.view.now)


def with_attempt(state: WorkloadState, attempt: Attempt) -> WorkloadState:
    """Return the state with one more attempt counted."""
    return state.with_fields(attempts=(*state.attempts, attempt)[-_MOST_KEPT:])


def forgives_attempts(snapshot: Snapshot, record: MoveRecord, outcome: Reason) -> bool:
    """Say whether a move with this outcome ends the run of attempts."""
    if outcome is not Reason.MOVED:
        # A call-off has no back-off, and the first NotMoved is tried again at once.
        return outcome not in (Reason.CALLED_OFF, Reason.NOT_MOVED)
    rules = rules_for(record.cause)
    node_was_being_removed = not rules.can_wait and not rules.evicts_pod
    new_pods = (pod for pod in snapshot.pods if pod.uid not in record.other_pods)
    return node_was_being_removed and not any(snapshot.is_leaving(pod.node) for pod in new_pods)


def stopped_until(snapshot: Snapshot, pod: Pod, signal: Signal, urgency: Urgency) -> float | None:
    """Return when a replacement for this pod may next be asked for, or None if it may be now.

    Attempts that were less urgent than this one do not count against it.
    """
    attempts = tuple(one for one in live_attempts(snapshot) if one.urgency >= urgency)
    if len(attempts) <= delays.NEW_POD.free or rules_for(signal.cause).is_requested_by_person:
        return None
    if pod.created < attempts[0].at - 1 and all(one.pod_uid != pod.uid for one in attempts):
        return None  # this is one more of several replicas, and has not been moved yet
    node_uid = _node_uid_of(snapshot, pod)
    was_foreseen = signal.received_at is not None and signal.received_at < pod.created
    is_new_trouble = not was_foreseen and all(one.node_uid != node_uid for one in attempts)
    if signal.deadline is not None and urgency == urgency_of(signal) and is_new_trouble:
        return None  # the cloud is taking one node after another, and only moving again helps
    until = _wait_ends(snapshot, attempts)
    return None if snapshot.view.has_passed(until) else until


def looping(until: float) -> Note:
    """Return the finding for a workload that has been stopped until then."""
    pods = delays.NEW_POD.free + 1
    message = f"{pods} new pods in a row have not got it to a node that stays"
    return Note(Reason.LOOPING, f"{message}, so none is started until {timestamp(until)}")


def _wait_ends(snapshot: Snapshot, attempts: tuple[Attempt, ...]) -> float:
    wait = delays.wait(delays.NEW_POD, len(attempts), snapshot.settings.backoff)
    return attempts[-1].at + (wait or 0.0)


def _node_uid_of(snapshot: Snapshot, pod: Pod) -> str:
    """Return the uid of the pod's node, or "" if that has been deleted."""
    node = snapshot.nodes.get(pod.node)
    return node.uid if node else ""
