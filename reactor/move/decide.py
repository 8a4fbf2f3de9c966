"""The decision about one workload: observe, classify, act."""

from dataclasses import replace
from typing import NamedTuple

from reactor.model.objects import Key, Workload
from reactor.model.reasons import Note
from reactor.move import unmanaged
from reactor.move.at_rest import decide_at_rest
from reactor.move.classify import classify
from reactor.move.decision import Decision
from reactor.move.ending import decide_unreadable, report_end
from reactor.move.losses import Loss, track_pods
from reactor.move.progress import Ended, Progress, Queued, Resting, Running, Unreadable
from reactor.move.running import decide_running
from reactor.move.state import lasting_part_of, next_state
from reactor.store.view import View
from reactor.store.workload_state import WorkloadState
from reactor.workload.observe import take_snapshot
from reactor.workload.snapshot import Snapshot


class Evaluation(NamedTuple):
    """Everything that comes of looking at a workload once."""

    decision: Decision
    state: WorkloadState | None  # to be remembered, whatever becomes of the decision's write
    losses: tuple[Loss, ...] = ()  # pods that went with no move, to be reported at once
    down_event: Note | None = None  # set if a gap has just begun, to be reported at once


def decide(view: View, key: Key) -> Evaluation:
    """Work out the next step for the workload with this key, which may no longer exist."""
    workload = view.get(key, Workload)
    if not view.settings.serves(key.namespace):
        return Evaluation(unmanaged.not_served(view, workload), None)
    if stray := unmanaged.reattach_stray_pod(view, key, workload):
        return Evaluation(stray, view.fact(WorkloadState, key))
    if workload is None or workload.deleting:
        decision = unmanaged.deleted(view, key)
        return Evaluation(decision, None if decision.ended else _state_with_move(view, key))
    if idle := unmanaged.needs_nothing(view, workload):
        return Evaluation(idle, lasting_part_of(view.state_of(workload)))

    snapshot = take_snapshot(view, workload)
    progress = classify(snapshot)
    decision = act(snapshot, progress)

    is_moving = not isinstance(progress, Resting | Queued)
    moved_pod = decision.record.pod_uid if is_moving and decision.record else ""
    tracking = track_pods(snapshot, decision.status, is_moving, moved_pod)
    state = next_state(snapshot, progress, decision, tracking)
    if tracking.is_down:
        decision = replace(decision, is_down=True)
    return Evaluation(decision, state, tracking.losses, tracking.down_event)


def act(snapshot: Snapshot, progress: Progress) -> Decision:
    """Return the decision for a workload that stands where `classify` has found it."""
    match progress:
        case Resting() | Queued():
            return decide_at_rest(snapshot, progress)
        case Running():
            return decide_running(progress)
        case Ended():
            return report_end(snapshot, progress)
        case Unreadable():
            return decide_unreadable(snapshot, progress)


def _state_with_move(view: View, key: Key) -> WorkloadState | None:
    """Keep a deleted workload's state only until its last move has been reported."""
    state = view.fact(WorkloadState, key)
    return state if state and state.move else None
