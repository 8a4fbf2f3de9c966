"""The interface between a move's phases and its method, and helpers that the methods share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from reactor.model.objects import Pod
from reactor.model.reasons import Note, Reason
from reactor.model.records import MoveRecord
from reactor.model.writes import AmendMove, EndMove, Evict, SetCost, Write
from reactor.scheduling.node_autoscalers import fence_for
from reactor.workload import budgets
from reactor.workload.arrival import arrival_of
from reactor.workload.running_move import RunningMove
from reactor.workload.snapshot import Snapshot

_TOOLS_OF_KUBECTL = ("apply", "replace", "create")


@dataclass(frozen=True, slots=True)
class Step:
    """What a move should do next: make one write, or wait if there is none."""

    status: Note  # what is being done or waited for; in the last step, the move's outcome
    write: Write | None = None
    relies_on: tuple[Pod, ...] = ()  # read afresh before the write, which is dropped if they differ
    removes: tuple[Pod, ...] = ()  # the pods whose removal it leads to; they are isolated first
    ends: bool = False  # the move ends with no write, since its record has gone with the old pod
    needs_permission: bool = False  # from `fleet`, as an eviction that creates a pod always does
    must_not_write: bool = False  # not even a side write, which would collide or fail

    @property
    def is_last(self) -> bool:
        """Whether the move ends with this step."""
        return self.ends or isinstance(self.write, EndMove)


class Method(ABC):
    """One way to get a spare and to remove the old pod. A method has no state of its own."""

    @abstractmethod
    def refusals(self, snapshot: Snapshot, pod: Pod) -> Iterator[Note]:
        """Yield each reason why this method cannot move this pod."""

    @abstractmethod
    def describe(self, record: MoveRecord) -> str:
        """Say what reactor is doing as the move starts, as in "scaling from 1 to 2"."""

    @abstractmethod
    def describe_intent(self, record: MoveRecord) -> str:
        """Say the same in words that can follow "reactor would"."""

    @abstractmethod
    def start(self, snapshot: Snapshot, record: MoveRecord) -> Write | Note:
        """Return the next write towards a spare, or a note on what has to be waited for.

        It is called again after each write, until it returns the `StartMove` that stores the
        record.
        """

    @abstractmethod
    def was_changed_by_others(self, move: RunningMove) -> bool:
        """Say whether another writer has changed what the method set, and so overruled the move."""

    @abstractmethod
    def outcome_of_others_change(self, snapshot: Snapshot, record: MoveRecord) -> Note:
        """Return the outcome of a move that another writer has overruled.

        It is Reverted if reactor's change was only put back, as a GitOps tool does, and Overridden
        if somebody has made a change of their own. The record may no longer be on the workload.
        """

    @abstractmethod
    def hand_over(self, move: RunningMove) -> Step:
        """Return the next step in removing the old pod, now that the spare can take over."""

    @abstractmethod
    def undo(self, move: RunningMove, outcome: Note) -> Step:
        """Return the next step in taking back a move that has been given up for this `outcome`.

        The pod that serves is kept. If going back would remove it, the step's status is Stuck.
        """

    @abstractmethod
    def pods_expected(self, move: RunningMove) -> int:
        """Return how many pods the workload should have now, counting old pods and spares."""

    def give_way(self, move: RunningMove, outcome: Note) -> Step:
        """Return the step that ends an overruled move. The other writer's change stays."""
        return Step(outcome, EndMove(move.workload))

    def amend(self, move: RunningMove) -> Write | None:
        """Return the write that stores the updated record, or None if its holder has gone."""
        return AmendMove(move.workload, move.record)

    def most_spares(self, snapshot: Snapshot, has_deadline: bool) -> int:
        """Return how many pods one move can replace together."""
        return 1

    def eviction_creates_pod(self, move: RunningMove, pod: Pod) -> bool:
        """Say whether evicting this pod creates a new one, which has to avoid leaving nodes."""
        return True

    def makes_spare(self) -> bool:
        """Say whether a second pod runs before the old one stops."""
        return True

    def wants_placeholder(self, move: RunningMove) -> bool:
        """Say whether a placeholder should ask for, or keep, room for a pod that is to come."""
        return False

    def asks_for_room_itself(self, snapshot: Snapshot, pod: Pod, record: MoveRecord) -> bool:
        """Say whether a node autoscaler should make no room for the old pod, as the move does."""
        return self.spare_replaces_old_pod()

    def raises_count(self) -> bool:
        """Say whether it gets its spare by raising spec.replicas."""
        return False

    def detaches_old_pod(self) -> bool:
        """Say whether the old pod leaves its ReplicaSet, and so may lose labels unnoticed."""
        return False

    def can_overlap(self) -> bool:
        """Say whether reactor controls how long both pods run.

        A timer needs that, and so do an offer to Karpenter and a pod that asks not to be disrupted.
        """
        return True

    def new_pods(self, snapshot: Snapshot, pod: Pod) -> list[Pod]:
        """Return the pods that must find a node if this one is to move, in order of creation."""
        return [pod]

    def why_old_pod_must_stay(self, move: RunningMove) -> str:
        """Say why the old pod must not go although its spare is ready. Return "" if it may."""
        return ""

    def why_old_pod_is_irreplaceable(self, move: RunningMove) -> str:
        """Say why nothing would ever replace the old pod if it went. Otherwise return ""."""
        return ""

    def spare_replaces_old_pod(self) -> bool:
        """Say whether the spare stays for good, so that no further pod needs room."""
        return True

    def has_spare(self, move: RunningMove) -> bool:
        """Say whether the move has the spares that it needs to leave the phase Starting."""
        return move.pods.has_all_spares or (bool(move.pods.spares) and not move.pods.old_pods)

    def has_finished(self, move: RunningMove) -> bool:
        """Say whether the method has made its last change, whose effect is yet to be verified."""
        return False

    def maintain(self, move: RunningMove) -> Write | None:
        """Return a write that sets again what has been lost while the move waits, if any."""
        return None


def may_evict(move: RunningMove, pod: Pod) -> bool:
    """Say whether reactor may evict the pod: its budgets allow it, and it would then move.

    The *fence* is the taint with which reactor keeps new pods off a leaving node. It does not help
    with a pod that tolerates it, or that is tied to its node.
    """
    fence = fence_for(move.view, move.snapshot.nodes.get(pod.node))
    if pod.pinned or move.workload.pinned or pod.placement.tolerates(fence):
        return False  # its successor would land on the same node, and so on for ever
    return budgets.allow_eviction_of(move.snapshot, pod)


def evict(move: RunningMove, pod: Pod) -> Step:
    """Return the step that evicts a pod from a leaving node, relying on the available others."""
    note = Note(Reason.POD_EVICTED, f"Evicted pod {pod.name} from the leaving node {pod.node}")
    return Step(note, Evict(pod), move.pods.available_without(pod), removes=(pod,))


def stop(move: RunningMove, old: Pod, why: str) -> Step:
    """Return the step that evicts the old pod although no other pod is ready."""
    note = Note(Reason.POD_EVICTED, f"Evicted pod {old.name}, {why}")
    return Step(note, Evict(old), tuple(move.pods.new_pods))


def handing_over(message: str) -> Note:
    """Return a status with the reason HandingOver."""
    return Note(Reason.HANDING_OVER, message)


def choosing(setting_cost: SetCost, leavers: Iterable[Pod]) -> Step:
    """Return the step that sets a deletion cost, so that a ReplicaSet will remove `leavers`."""
    return Step(handing_over("Choosing the pod to remove"), setting_cost, removes=tuple(leavers))


def moved(move: RunningMove, successors: list[Pod]) -> Note:
    """Return the outcome Moved, with a message that says where the successors run."""
    nodes = arrival_of(move.snapshot, successors).nodes
    if nodes == (move.record.node,):
        return Note(Reason.MOVED, f"Replaced pod {move.record.pod} on node {move.record.node}")
    target = f" to {' or '.join(nodes)}" if nodes else ""
    return Note(Reason.MOVED, f"Moved from node {move.record.node}{target}")


def is_by_hand(managers: tuple[str, ...]) -> bool:
    """Say whether one of these field managers shows a person's edit.

    `kubectl scale` and `kubectl edit` do. Applying a manifest is taken to be the work of a tool.
    """
    return any(
        manager.startswith("kubectl") and not manager.endswith(_TOOLS_OF_KUBECTL)
        for manager in managers
    )


def overridden_count(snapshot: Snapshot, managers: tuple[str, ...]) -> Note:
    """Return the outcome Overridden, which names the field managers that have set the count."""
    who, count = " and ".join(managers) or "Another writer", snapshot.workload.replicas
    return Note(Reason.OVERRIDDEN, f"{who} scaled it to {count}, and reactor leaves it so")


def is_newly_applied(value: int | None, applied_now: int, applied_before: int | None) -> bool:
    """Say whether a manifest with this value has been applied since reactor set the same value.

    `applied_before` is None in the record of a release that did not store it.
    """
    return applied_now == value and applied_before not in (None, value)
