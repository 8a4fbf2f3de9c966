"""The end of a move: its report, and the back-off if it has failed.

A move ends in two decisions. The first removes the record, and leaves the outcome in the workload's
state. The second finds that outcome, and reports it. Since the state is on the Lease before the
record is removed, a new leader can make the second decision just as well.
"""

from reactor.causes import rules_for
from reactor.methods.choice import has_fallback_after_revert
from reactor.model.actions import Action
from reactor.model.phases import Phase
from reactor.model.reasons import Note, Reason
from reactor.model.records import Backoff
from reactor.model.writes import EndMove
from reactor.move.decision import Decision, EndedMove
from reactor.move.progress import Ended, Unreadable
from reactor.move.upkeep import restore_autoscaler
from reactor.retries import backoff
from reactor.retries.write_failures import skip_if_write_backing_off
from reactor.workload.arrival import arrival_of
from reactor.workload.running_move import RunningMove
from reactor.workload.snapshot import Snapshot

TIME_TO_FIND_A_NODE = 45.0


def report_end(snapshot: Snapshot, ended: Ended) -> Decision:
    """Return the decision that reports a move whose record has gone."""
    record, outcome = ended.record, ended.outcome
    move = RunningMove(snapshot, record)
    arrival = arrival_of(snapshot, move.pods.new_pods)
    return Decision(
        action=Action(outcome),
        record=record,
        # Without a back-off, whatever has wiped the record and reactor would take turns for ever.
        backoff=backoff_after(move, outcome) if ended.was_wiped else None,
        ended=EndedMove(outcome, record.started + outcome.seconds, arrival, move.timer_ends),
    )


def decide_unreadable(snapshot: Snapshot, unreadable: Unreadable) -> Decision:
    """Leave a move with a damaged record as it is, until a person runs `reactor release`."""
    note = Note(Reason.RECORD_DAMAGED, f"The record of its move cannot be used: {unreadable.why}")
    if not snapshot.settings.releasing:
        return Decision(action=Action(note), phase=Phase.STUCK, findings=(note,))
    removing = Action(note, EndMove(snapshot.workload), events=(note,))
    action = restore_autoscaler(snapshot.autoscalers) or removing
    return Decision(action=skip_if_write_backing_off(snapshot.view, action), phase=Phase.STUCK)


def backoff_after(move: RunningMove, ending: Note) -> Backoff | None:
    """Return the back-off that a move with this outcome leaves behind, if any."""
    snapshot, pods, record, outcome = move.snapshot, move.pods, move.record, ending.reason
    if outcome is Reason.MOVED:
        # Only an offer has a pool. Its node goes, so the back-off is kept for the new pod's node.
        successor = next(filter(snapshot.is_serving, pods.new_pods), None) if record.pool else None
        return backoff.after_move(snapshot, record, outcome, successor) if successor else None
    if pods.node is None or pods.old is None or not move.policy.enabled:
        return None
    signals = snapshot.signals_for(pods.old)
    if record.early and all(rules_for(signal.cause).is_inferred for signal in signals):
        return None  # its next early move is an hour away in any case
    if outcome is Reason.REVERTED and has_fallback_after_revert(snapshot, record, ending):
        return None  # the next move uses another method, and need not wait
    if outcome is Reason.OVERRIDDEN and move.workload.replicas != record.baseline:
        return None  # the owner has chosen a new count, which is no fight with reactor
    if (
        outcome is Reason.CALLED_OFF
        and record.makes_spare
        and snapshot.eviction_refused_at(pods.old)
    ):
        # A drainer that gives up after a fair wait has found that there is no room.
        fair_wait = min(TIME_TO_FIND_A_NODE, move.policy.timeout / 4)
        if move.view.has_passed(record.started + fair_wait):
            outcome = Reason.NO_ROOM
    if outcome not in backoff.DELAYS:
        return None
    return backoff.after_move(snapshot, record, outcome, pods.old)
