"""Works out which phase a workload is in. The controller, webhook and commands all ask here."""

from reactor.causes import early_moves, is_required, rules_for
from reactor.methods import method_for
from reactor.methods.choice import choose, next_method
from reactor.methods.method import Method
from reactor.model.codec import Damaged
from reactor.model.durations import format_duration
from reactor.model.phases import Phase
from reactor.model.reasons import Note, Reason
from reactor.model.records import MoveRecord
from reactor.model.writes import STARTING_BY, intent_of
from reactor.move import candidates, permission
from reactor.move.handlers import FORWARD_PHASES, HANDLERS, next_step
from reactor.move.progress import Ended, Progress, Queued, Resting, Running, Unreadable
from reactor.move.upkeep import leftover_marks
from reactor.protection.obstacles import cannot_watch
from reactor.retries import backoff
from reactor.retries.write_failures import why_write_must_wait, write_backing_off
from reactor.scheduling.placeholders import placeholder_for
from reactor.store.facts import GiveWay
from reactor.workload.place import has_outlived
from reactor.workload.running_move import RunningMove
from reactor.workload.snapshot import Snapshot


def classify(snapshot: Snapshot) -> Progress:
    """Return where the workload stands now, from its move's record, its pods and its signals."""
    record = _current_record(snapshot)
    if isinstance(record, Damaged):
        return Unreadable(record.why)
    if record:
        return _classify_move(RunningMove(snapshot, record))
    if _cache_is_behind(snapshot):
        return Resting(Note(Reason.SETTLING, "Waiting for the watch of its pods"), is_settling=True)
    if snapshot.state.move:
        return _classify_ended(snapshot, snapshot.state.move)
    return _classify_at_rest(snapshot)


def running_move_of(snapshot: Snapshot) -> Running | None:
    """Return what `classify` would if a move runs, and None otherwise, at less cost."""
    record = _current_record(snapshot)
    return _classify_move(RunningMove(snapshot, record)) if isinstance(record, MoveRecord) else None


def _current_record(snapshot: Snapshot) -> MoveRecord | Damaged | None:
    """Return the record of the move that runs, wherever it is kept."""
    workload, state = snapshot.workload, snapshot.state
    if workload.has_surging_label:
        if isinstance(workload.record, Damaged):
            return workload.record
        # `kubectl rollout undo` replaces the annotations. The ReplicaSet then still has its copy.
        copies = (holder.record for holder in snapshot.record_holders)
        records = [record for record in copies if isinstance(record, MoveRecord)]
        return max(records, key=lambda one: one.started) if records else Damaged("it is missing")
    if record := snapshot.view.record_of(workload):
        return record
    # An old pod that has the record takes it along when it goes, and the move may have to go on.
    if state.move and state.move.is_stored_on_old_pod and not state.ending:
        has_gone = all(pod.uid != state.move.pod_uid for pod in snapshot.pods)
        return state.move if has_gone else None
    return None


def _cache_is_behind(snapshot: Snapshot) -> bool:
    """Say whether the previous leader has detached a pod that this one still sees as attached."""
    move, version = snapshot.state.move, snapshot.state.detached_version
    if move is None or all(
        pod.uid != move.pod_uid or pod.version >= version for pod in snapshot.pods
    ):
        return False
    # It is not waited for for ever, since versions go back when etcd is restored.
    return not snapshot.view.has_passed(move.started + snapshot.policy.timeout)


# While no move runs


def _classify_at_rest(snapshot: Snapshot) -> Resting | Queued:
    if bounds := candidates.bounds_raised_for_a_spare(snapshot):
        unplaced = Resting(Note(Reason.SETTLING, "Its pods have no node yet"), is_settling=True)
        return candidates.move_begun_by_autoscaler(snapshot, bounds) or unplaced
    if snapshot.has_surplus_pod and (snapshot.policy.enabled or any(leftover_marks(snapshot, ()))):
        # Until that pod has gone, its deletion cost must stay and its node is no reason to move.
        return Resting(Note(Reason.SETTLING, "A pod is being removed"), is_settling=True)
    found = candidates.most_urgent(snapshot)
    return (isinstance(found, Queued) and _why_start_must_wait(snapshot, found)) or found


def _why_start_must_wait(snapshot: Snapshot, queued: Queued) -> Resting | None:
    """Keep the workload at rest while the write that would start its move is backing off.

    It also rests for a while if its move is optional, and its placeholder has got no node.
    """
    view, method = snapshot.view, choose(snapshot, queued.signal, queued.pod).name
    for target in (snapshot.workload, *snapshot.adjustable_autoscalers, queued.pod):
        if failure := write_backing_off(view, target, STARTING_BY[method]):
            note = failure.note
            wait = backoff.before_any_move(
                snapshot,
                queued.pod,
                queued.signal,
                note.reason,
                view.now,
                failure.until,
                note.message,
            )
            return Resting(note, backoff=wait)
    placeholder = placeholder_for(view, queued.pod.name, queued.pod.uid)
    is_asking = placeholder and not is_required(queued.signal)
    if placeholder and is_asking and view.has_passed(placeholder.created + snapshot.policy.timeout):
        wait = backoff.after_no_node(snapshot, queued.pod, queued.signal)
        return Resting(backoff.describe(wait, queued.pod.node), backoff=wait)
    return None


def _classify_ended(snapshot: Snapshot, record: MoveRecord) -> Ended:
    if ending := snapshot.state.ending:
        return Ended(record, ending, was_wiped=False)
    why = method_for(record.method, snapshot.workload).outcome_of_others_change(snapshot, record)
    outcome = Note(why.reason, why.message, snapshot.view.now - record.started)
    return Ended(record, outcome, was_wiped=True)


# While a move runs


def _classify_move(move: RunningMove) -> Running:
    method = method_for(move.record.method, move.workload)
    if kind := move.snapshot.unwatched_kind:
        return Running(Phase.STUCK, move, method, cannot_watch(kind), can_write=False)
    progress = _classify_by_pods(move, method)
    return _classify_overdue(progress) if move.view.has_passed(move.give_up_at) else progress


def _classify_by_pods(move: RunningMove, method: Method) -> Running:
    if method.was_changed_by_others(move):
        outcome = method.outcome_of_others_change(move.snapshot, move.record)
        return Running(Phase.UNDOING, move, method, outcome, is_overruled=True)
    if method.has_finished(move):
        return Running(Phase.VERIFYING, move, method)
    if why := method.why_old_pod_is_irreplaceable(move):
        stuck = Note(Reason.STUCK, why, specific_fix="Fix the rollout, or undo it.")
        return Running(Phase.STUCK, move, method, stuck)
    if called_off := _why_called_off(move, method):
        return _undoing(move, method, called_off)
    phase = next(one for one in FORWARD_PHASES if HANDLERS[one].has_work(move, method))
    return Running(phase, move, method)


def _why_called_off(move: RunningMove, method: Method) -> Note | None:
    """Return the outcome if the move is no longer wanted, or is no longer safe."""
    pods, record, snapshot = move.pods, move.record, move.snapshot
    if move.view.settings.releasing:
        return Note(Reason.RELEASED, "The move was ended by reactor release")
    if not move.policy.enabled:
        return Note(Reason.CALLED_OFF, "The workload opted out")
    if pods.old is None:
        return None  # there is no way back
    if objection := move.objection:
        return Note(Reason.CALLED_OFF, objection.message)
    if pods.old.isolation:
        return None  # a load balancer may need longer to take the pod back than the move to finish
    if pods.may_stay:
        return Note(Reason.CALLED_OFF, f"Node {record.node} is no longer leaving")
    if giving_way := move.view.fact(GiveWay, move.workload.key):
        return Note(Reason.CALLED_OFF, f"The move of {giving_way.to} needs the room")
    if not record.makes_spare:
        return _why_recreating_is_called_off(move)
    if pods.node and pods.on_offer:
        return rules_for(record.cause).why_call_off(move.view, record, pods.node, pods.new_pods)
    market = snapshot.market_to_leave(record)
    if market and pods.has_all_spares and not method.spare_replaces_old_pod():
        return early_moves.why_successor_would_wait(move.view, market, pods.old, pods.new_pods)
    spares = [
        pod
        for pod in pods.new_pods
        if pod.owner_uid == record.revision or not record.is_mid_rollout
    ]
    return early_moves.why_call_off(move.view, market, spares)


def _why_recreating_is_called_off(move: RunningMove) -> Note | None:
    if move.pods.old_is_lost:
        return None
    if next_method(move.snapshot).makes_spare():
        return Note(Reason.CALLED_OFF, "The workload is no longer to be recreated")
    if has_outlived(move.view, move.record.deadline):
        return Note(Reason.CALLED_OFF, f"Node {move.record.node} is still there after its deadline")
    return None


def _undoing(move: RunningMove, method: Method, outcome: Note) -> Running:
    """Return the phase Undoing, or Stuck if going back would remove a pod that is needed."""
    status = method.undo(move, outcome).status
    if status.reason is Reason.STUCK:
        return Running(Phase.STUCK, move, method, status)
    return Running(Phase.UNDOING, move, method, outcome)


def _classify_overdue(progress: Running) -> Running:
    """Reconsider the phase of a move whose time is up.

    It is given up if it is stalled. It is stuck if its next write keeps failing even then.
    """
    move, method = progress.move, progress.method
    if progress.phase in FORWARD_PHASES and (stalled_on := _why_stalled(progress)):
        progress = _undoing(move, method, _timed_out(move, stalled_on))
    if failure := why_write_must_wait(move.view, next_step(progress).write):
        return Running(Phase.STUCK, move, method, failure, can_write=False)
    return progress


def _why_stalled(progress: Running) -> Note | None:
    """Return what an overdue move is waiting for. A hand-over that can go on is never stalled."""
    move, step = progress.move, HANDLERS[progress.phase].next_step(progress)
    if step.is_last or progress.phase is Phase.ISOLATING:
        return None
    if step.write is None:
        return step.status
    if failure := move.view.write_failure_of(step.write.target, intent_of(step.write)):
        return failure.note
    _, refusal = permission.for_step(progress, step)
    if progress.phase is not Phase.HANDING_OVER:
        return refusal or step.status
    return refusal if refusal and refusal.reason is Reason.TOO_MANY_NOTICES else None


def _timed_out(move: RunningMove, stalled_on: Note) -> Note:
    waited = format_duration(move.view.now - move.record.started)
    message = f"Gave up after {waited}. {stalled_on.message}"
    runs_unready = any(pod.started and not pod.ready for pod in move.pods.new_pods)
    if runs_unready and not move.policy.waits_for_lock:
        message += (
            ". Only if it waits for a lock that the old pod holds, set reactor/ready=started, "
            "which stops the old pod before the spare is ready"
        )
    return Note(Reason.TIMED_OUT, message)
