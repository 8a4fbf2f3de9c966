"""The method `recreate`, for a workload that cannot have a spare.

It has a placeholder get another node ready, while the webhook holds the old pod. The eviction that
somebody else is trying then passes, and the pod's controller creates the *next pod* as it always
would. So there is a gap, but the launch of a node and the pull of an image are not part of it.

The workload is never written to. The record is on the old pod, and in the workload's state once
that has gone.
"""

from collections.abc import Iterator
from itertools import islice

from reactor.causes import rules_for
from reactor.methods.method import (
    Method,
    Step,
    handing_over,
    may_evict,
    moved,
    overridden_count,
    stop,
)
from reactor.model.names import DO_NOT_DISRUPT
from reactor.model.objects import Pod
from reactor.model.reasons import Note, Reason
from reactor.model.records import MoveRecord
from reactor.model.writes import AmendMove, EndMove, SetHints, StartMove, Write
from reactor.scheduling.node_autoscalers import is_removed_by_karpenter
from reactor.scheduling.open_nodes import has_space
from reactor.scheduling.placeholders import placeholder_for, why_no_placeholder
from reactor.workload.place import is_usable, other_places
from reactor.workload.running_move import RunningMove
from reactor.workload.snapshot import Snapshot


class Recreate(Method):
    """Delays an eviction until the next pod has a place. It evicts only for `reactor move`."""

    def refusals(self, snapshot: Snapshot, pod: Pod) -> Iterator[Note]:
        yield from ()

    def describe(self, record: MoveRecord) -> str:
        return "getting a node ready for its next pod"

    def describe_intent(self, record: MoveRecord) -> str:
        return "get a node ready for its next pod"

    def makes_spare(self) -> bool:
        return False

    def can_overlap(self) -> bool:
        return False

    def has_spare(self, move: RunningMove) -> bool:
        return True  # it waits for none, and so skips the phase Starting

    def pods_expected(self, move: RunningMove) -> int:
        return move.workload.replicas + (move.pods.old is not None)

    def start(self, snapshot: Snapshot, record: MoveRecord) -> Write:
        pod = next(pod for pod in snapshot.pods if pod.uid == record.pod_uid)
        kind, _, name = snapshot.workload.key
        return StartMove(pod, record.with_fields(workload=name, workload_kind=kind), None)

    def amend(self, move: RunningMove) -> Write | None:
        return AmendMove(move.pods.old, move.record) if move.pods.old else None

    def asks_for_room_itself(self, snapshot: Snapshot, pod: Pod, record: MoveRecord) -> bool:
        return not record.place and not why_no_placeholder(snapshot.view, pod)

    def wants_placeholder(self, move: RunningMove) -> bool:
        """Say whether to ask for a place, or to keep the one that the placeholder has.

        It is usually kept until the next pod exists. A node autoscaler would otherwise remove the
        empty node while the old pod is shutting down.
        """
        old, record, view = move.pods.old, move.record, move.view
        placeholder = placeholder_for(view, record.pod, record.pod_uid)
        place = placeholder.node if placeholder else ""
        if old is None:
            return bool(place) and not move.pods.new_pods
        if place and not is_usable(view, place, old):
            return False  # it is deleted, and the next one lands elsewhere
        if record.place or record.hold_opened:
            return bool(place) and not _placeholder_is_in_the_way(move, old, place)
        return placeholder is not None or not why_no_placeholder(view, old)

    def was_changed_by_others(self, move: RunningMove) -> bool:
        return move.workload.replicas != move.record.baseline

    def outcome_of_others_change(self, snapshot: Snapshot, record: MoveRecord) -> Note:
        if snapshot.workload.replicas == record.baseline:
            return Note(
                Reason.REVERTED, f"Someone removed reactor's annotation from pod {record.pod}"
            )
        return overridden_count(snapshot, snapshot.workload.replica_managers)

    def give_way(self, move: RunningMove, outcome: Note) -> Step:
        return self.undo(move, outcome)

    def hand_over(self, move: RunningMove) -> Step:
        """Wait for the old pod to be evicted, and then for its next pod to be available."""
        pods, record, old = move.pods, move.record, move.pods.old
        if old is None:
            if any(map(pods.can_take_over, pods.new_pods)):
                return Step(moved(move, pods.new_pods), ends=True)
            return Step(handing_over(f"Its next pod does not serve yet: {pods.why_no_spare()}"))
        status = handing_over(f"Pod {old.name} may be evicted, and nothing has evicted it yet")
        if DO_NOT_DISRUPT in old.own_autoscaler_hints:
            # Karpenter makes room for the old pod as soon as it may evict it. If the placeholder
            # still had the place then, it would launch another node.
            is_place_free = placeholder_for(move.view, old.name, old.uid) is None
            return Step(status, SetHints(old, ()) if is_place_free else None)
        triggers = move.snapshot.triggers_of(old)
        is_requested = any(rules_for(one.cause).is_requested_by_person for one in triggers)
        if is_requested and record.place and may_evict(move, old):
            return stop(move, old, f"since node {record.place} is ready")
        return Step(status)

    def undo(self, move: RunningMove, outcome: Note) -> Step:
        old = move.pods.old
        return Step(outcome, EndMove(old)) if old else Step(outcome, ends=True)


def _placeholder_is_in_the_way(move: RunningMove, old: Pod, place: str) -> bool:
    """Say whether the placeholder has to go before the old pod does.

    It has to while Karpenter removes the old node, since Karpenter then keeps room for that node's
    pods itself. Otherwise it stays if its node has room for both. It also stays if no other node
    has room, since the next pod then preempts it. In any other case the next pod would go to a node
    without the images, because the scheduler preempts only as a last resort.
    """
    view, node = move.view, move.view.node(place)
    if DO_NOT_DISRUPT in old.own_autoscaler_hints:
        return True
    if move.pods.node and is_removed_by_karpenter(view, move.pods.node):
        return True
    if node and has_space(view, node, old, copies=2) and not old.host_ports:
        return False
    return any(other.name != place for other in islice(other_places(move.snapshot, old), 2))
