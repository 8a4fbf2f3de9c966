"""Works out what to remember about a workload after each decision; see `WorkloadState`."""

from reactor.causes.early_moves import SECONDS_BETWEEN_EARLY_MOVES
from reactor.model.objects import node_key
from reactor.model.reasons import Note, Reason
from reactor.model.records import MoveRecord
from reactor.model.writes import STARTING, intent_of
from reactor.move.decision import Decision
from reactor.move.losses import Tracking
from reactor.move.progress import Ended, Progress, Resting, Running
from reactor.retries import backoff, failed_methods, loop_guard
from reactor.scheduling.timing import never_ready_pods
from reactor.store.facts import NodeSignals
from reactor.store.workload_state import ReusedName, WorkloadState
from reactor.workload.snapshot import Snapshot
from reactor.workload.spot_returns import returns_to_remember


def next_state(
    snapshot: Snapshot, progress: Progress, decision: Decision, tracking: Tracking
) -> WorkloadState:
    """Return the workload's state, now that this has been decided."""
    state = snapshot.state
    attempts, reverted_by = loop_guard.live_attempts(snapshot), state.reverted_by
    failures = failed_methods.remembered(snapshot)
    move, ending, reported_move = None, None, state.reported_move
    next_early_move, detached_version = state.next_early_move, state.detached_version

    if isinstance(progress, Running) and not _was_reported(state, progress.move.stored):
        move, ending = _move_to_remember(state, progress, decision)
        if move.early:
            next_early_move = move.started + SECONDS_BETWEEN_EARLY_MOVES
        if old := progress.move.pods.old:
            detached_version = detached_version or (old.version if old.record else 0)
    elif isinstance(progress, Resting):  # a move is remembered here only while the cache is behind
        move, ending = state.move, state.ending
    elif isinstance(progress, Ended):
        record, outcome = progress.record, progress.outcome
        reported_move = (record.started, snapshot.view.now)
        if loop_guard.forgives_attempts(snapshot, record, outcome.reason):
            attempts = ()
        failures = failed_methods.after_move(failures, record, outcome, snapshot.view.now)
        # A revert is remembered until a move by `scale` shows that its cause has been put right.
        if record.raises_count and outcome.reason in (Reason.REVERTED, Reason.MOVED):
            reverted_by = outcome.message if outcome.reason is Reason.REVERTED else ""

    return WorkloadState(
        key=snapshot.workload.key,
        workload_uid=snapshot.workload.uid,
        backoffs=backoff.backoffs_to_keep(snapshot, decision.backoff),
        attempts=attempts,
        next_early_move=next_early_move,
        spot_returns=returns_to_remember(
            snapshot.view, snapshot.policy, state.spot_returns, move, snapshot.on_spot_since
        ),
        reverted_by=reverted_by,
        failed_methods=failures,
        move=move,
        ending=ending,
        detached_version=detached_version if move else 0,
        reported_move=reported_move,
        reused_names=_reused_names(snapshot, progress),
        tracked_pods=tracking.tracked_pods,
        is_down=tracking.is_down,
        settled_pods=tracking.settled_pods,
        last_start=snapshot.last_start,
        never_ready_pods=never_ready_pods(state.never_ready_pods, snapshot.pods, snapshot.view.now),
    )


def state_after_write(state: WorkloadState, decision: Decision) -> WorkloadState:
    """Return the workload's state once the decision's write has landed."""
    if attempt := decision.action.attempt:
        state = loop_guard.with_attempt(state, attempt)
    if decision.record and not decision.ending:  # the move goes on, so no earlier outcome stands
        state = state.with_fields(ending=None)
    return state


def state_after_denial(
    state: WorkloadState, decision: Decision, note: Note, now: float
) -> WorkloadState:
    """Return the workload's state once the decision's write has been denied."""
    write, record = decision.write, decision.record
    if not (write and record and record.makes_spare and intent_of(write) in STARTING):
        return state
    failures = failed_methods.with_failure(state.failed_methods, record.method, note, now)
    return state.with_fields(failed_methods=failures)


def lasting_part_of(state: WorkloadState) -> WorkloadState:
    """Return what stays true of a workload while reactor does not protect it."""
    return state.with_fields(tracked_pods=(), never_ready_pods=())


def _was_reported(state: WorkloadState, record: MoveRecord) -> bool:
    """Say whether the move is over, and only this process's cache still shows its record."""
    return state.reported_move is not None and state.reported_move[0] == record.started


def _move_to_remember(
    state: WorkloadState, progress: Running, decision: Decision
) -> tuple[MoveRecord, Note | None]:
    """Return the running move's record, and its outcome if the record is about to be removed."""
    move = progress.move
    if decision.ending and decision.record:
        return decision.record, decision.ending
    is_same_move = state.move is not None and state.move.started == move.record.started
    if state.move and state.ending and is_same_move:
        # The write that ends it may have landed, with no reply or under the previous leader.
        return state.move, state.ending
    can_be_stored = progress.method.amend(move) is not None
    return move.stored if can_be_stored else move.record, None


def _reused_names(snapshot: Snapshot, progress: Progress) -> tuple[ReusedName, ...]:
    """Return the pods whose names a drainer may still be trying to evict from a leaving node."""
    by_name = {one.name: one for one in snapshot.state.reused_names}
    if isinstance(progress, Running) and not progress.method.spare_replaces_old_pod():
        for pod in progress.move.pods.old_pods:
            if snapshot.is_leaving(pod.node):
                node_uid = snapshot.nodes[pod.node].uid
                by_name[pod.name] = ReusedName(
                    name=pod.name, pod_uid=pod.uid, node=pod.node, node_uid=node_uid
                )

    def node_is_leaving(reused: ReusedName) -> bool:
        node_signals = snapshot.view.fact(NodeSignals, node_key(reused.node))
        return node_signals is not None and node_signals.is_leaving

    return tuple(filter(node_is_leaving, by_name.values()))
