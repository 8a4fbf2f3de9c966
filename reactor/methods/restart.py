"""The method `restart`: annotate the pod template, and let the rolling update do the rest."""

from collections.abc import Iterator

from reactor.methods.method import Method, Step, handing_over, moved, overridden_count
from reactor.model.objects import Pod
from reactor.model.reasons import Note, Reason
from reactor.model.records import MoveRecord
from reactor.model.text import timestamp
from reactor.model.writes import EndMove, RestartedAt, StartMove, Write
from reactor.workload.running_move import RunningMove
from reactor.workload.snapshot import Snapshot


class Restart(Method):
    """Moves a workload as `kubectl rollout restart` would. Its controller removes the old pod."""

    def refusals(self, snapshot: Snapshot, pod: Pod) -> Iterator[Note]:
        if snapshot.workload.why_no_restart:
            yield Note(Reason.CANNOT_RESTART, f"It {snapshot.workload.why_no_restart}")

    def describe(self, record: MoveRecord) -> str:
        return "restarting"

    def describe_intent(self, record: MoveRecord) -> str:
        return "restart it"

    def can_overlap(self) -> bool:
        return False

    def has_spare(self, move: RunningMove) -> bool:
        # The rolling update goes on once any new pod is available, even one on a leaving node.
        return any(map(move.pods.can_take_over, move.pods.new_pods))

    def pods_expected(self, move: RunningMove) -> int:
        return move.workload.replicas + (move.pods.old is not None)

    def start(self, snapshot: Snapshot, record: MoveRecord) -> Write | Note:
        record = record.with_fields(restarted_before=snapshot.workload.restarted_at)
        if _changes_nothing(record) and not snapshot.view.has_passed(int(record.started) + 1):
            return Note(Reason.SETTLING, "Its last restart was in this very second")
        return StartMove(snapshot.workload, record, RestartedAt(timestamp(record.started)))

    def was_changed_by_others(self, move: RunningMove) -> bool:
        as_set = move.record.baseline, timestamp(move.record.started)
        is_changed = (move.workload.replicas, move.workload.restarted_at) != as_set
        return is_changed or _changes_nothing(move.record)  # as releases up to 0.3.0 could start it

    def outcome_of_others_change(self, snapshot: Snapshot, record: MoveRecord) -> Note:
        workload = snapshot.workload
        if workload.replicas != record.baseline:
            return overridden_count(snapshot, workload.replica_managers)
        if _changes_nothing(record):
            return Note(Reason.CALLED_OFF, "The restart had the time of the last, and did nothing")
        if workload.restarted_at == record.restarted_before:
            return Note(Reason.REVERTED, "Another writer took the restart back")
        return Note(Reason.OVERRIDDEN, "Another writer changed the restart, which stands")

    def hand_over(self, move: RunningMove) -> Step:
        """Wait for the rolling update to remove the old pod, and then end the move."""
        pods = move.pods
        if pods.old is None and pods.enough_pods_without():
            return Step(moved(move, pods.new_pods), EndMove(move.workload))
        return Step(handing_over("The restart is under way"))

    def undo(self, move: RunningMove, outcome: Note) -> Step:
        """End the move, and restore the template's annotation if no new pod is available yet."""
        # Any later, changing the template back would restart the pod once more.
        in_time = move.pods.old is not None and not self.has_spare(move)
        change = RestartedAt(move.record.restarted_before) if in_time else None
        return Step(outcome, EndMove(move.workload, change))


def _changes_nothing(record: MoveRecord) -> bool:
    """Say whether the template has this restart's time already, which is in whole seconds."""
    return record.restarted_before == timestamp(record.started)
