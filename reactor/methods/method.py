"""What every method has to answer."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

from reactor.model.objects import Pod
from reactor.model.reasons import Note, Reason
from reactor.model.records import MoveRecord
from reactor.model.writes import AmendMove, EndMove, Evict, Write
from reactor.scheduling.node_autoscalers import fence_for
from reactor.workload import budgets
from reactor.workload.arrival import arrival_of
from reactor.workload.running_move import RunningMove
from reactor.workload.snapshot import Snapshot

_TOOLS_OF_KUBECTL = ("apply", "replace", "create")


@dataclass(frozen=True, slots=True)
class Step:
    """One write, or with none a wait."""

    status: Note
    write: Write | None = None
    relies_on: tuple[Pod, ...] = ()
    ends: bool = False  # with no write, since the record has gone with the old pod
    must_not_write: bool = False  # a controller is about to write, and a write now would collide

    @property
    def is_last(self) -> bool:
        return self.ends or isinstance(self.write, EndMove)


class Method(ABC):
    @abstractmethod
    def refusals(self, snapshot: Snapshot, pod: Pod) -> Iterator[Note]:
        """Why it cannot work for this workload."""

    @abstractmethod
    def describe(self, record: MoveRecord) -> str:
        """Say what reactor is doing as the move starts, as in "scaling from 1 to 2"."""

    @abstractmethod
    def describe_intent(self, record: MoveRecord) -> str:
        """Say the same in words that can follow "reactor would"."""

    @abstractmethod
    def start(self, snapshot: Snapshot, record: MoveRecord) -> Write | Note:
        """The next write towards a spare, or what has to be waited for."""

    @abstractmethod
    def was_changed_by_others(self, move: RunningMove) -> bool:
        """Whether someone else has changed what the method set."""

    @abstractmethod
    def outcome_of_others_change(self, snapshot: Snapshot, record: MoveRecord) -> Note:
        """The outcome of a move that has been overruled, with or without its record."""

    @abstractmethod
    def hand_over(self, move: RunningMove) -> Step: ...

    @abstractmethod
    def undo(self, move: RunningMove, outcome: Note) -> Step:
        """Go back without having moved, keeping the pod that serves. Its status may be Stuck."""

    @abstractmethod
    def pods_expected(self, move: RunningMove) -> int:
        """How many pods there are while the spare overlaps with the old one."""

    def give_way(self, move: RunningMove, outcome: Note) -> Step:
        """End a move that has been overruled, leaving the other writer's change as it is."""
        return Step(outcome, EndMove(move.workload))

    def amend(self, move: RunningMove) -> Write | None:
        """The write that stores the record, if there is anything left to store it on."""
        return AmendMove(move.workload, move.record)

    def most_spares(self, snapshot: Snapshot, has_deadline: bool) -> int:
        """How many pods one move can take together."""
        return 1

    def eviction_creates_pod(self, move: RunningMove, pod: Pod) -> bool:
        """Whether this pod's eviction makes a new one, which then has to avoid leaving nodes."""
        return True

    def raises_count(self) -> bool:
        """Say whether it gets its spare by raising spec.replicas."""
        return False

    def can_overlap(self) -> bool:
        """Whether it can keep both pods for a timer, an offer, or a pod that asks to stay."""
        return True

    def new_pods(self, snapshot: Snapshot, pod: Pod) -> list[Pod]:
        """The pods that must find a node if this one is to move, in the order that they come."""
        return [pod]

    def why_old_pod_must_stay(self, move: RunningMove) -> str:
        """Why the old pod must not go although its spare is ready. Empty if it may."""
        return ""

    def spare_replaces_old_pod(self) -> bool:
        """Whether the spare is the old pod's successor, so that the old pod needs no other room."""
        return True

    def has_spare(self, move: RunningMove) -> bool:
        return move.pods.has_all_spares or (bool(move.pods.spares) and not move.pods.old_pods)

    def has_finished(self, move: RunningMove) -> bool:
        """Whether it has made its last change, and only the effect is still to be seen."""
        return False

    def maintain(self, move: RunningMove) -> Write | None:
        """What has to be set again while the move waits."""
        return None


def may_evict(move: RunningMove, pod: Pod) -> bool:
    fence = fence_for(move.view, move.snapshot.nodes.get(pod.node))
    if pod.pinned or move.workload.pinned or pod.placement.tolerates(fence):
        return False  # its successor would land on the same node, and so on for ever
    return budgets.allow_eviction_of(move.snapshot, pod)


def evict(move: RunningMove, pod: Pod) -> Step:
    note = Note(Reason.POD_EVICTED, f"Evicted pod {pod.name} from the leaving node {pod.node}")
    return Step(note, Evict(pod), move.pods.available_without(pod))


def stop(move: RunningMove, old: Pod, why: str) -> Step:
    """Evict the old pod although no other is ready."""
    note = Note(Reason.POD_EVICTED, f"Evicted pod {old.name}, {why}")
    return Step(note, Evict(old), tuple(move.pods.new_pods))


def handing_over(message: str) -> Note:
    return Note(Reason.HANDING_OVER, message)


def moved(move: RunningMove, successors: list[Pod]) -> Note:
    nodes = arrival_of(move.snapshot, successors).nodes
    if nodes == (move.record.node,):
        return Note(Reason.MOVED, f"Replaced pod {move.record.pod} on node {move.record.node}")
    target = f" to {' or '.join(nodes)}" if nodes else ""
    return Note(Reason.MOVED, f"Moved from node {move.record.node}{target}")


def is_by_hand(managers: tuple[str, ...]) -> bool:
    """`kubectl scale` and `edit` are a person's word. Applying a manifest is what a tool does."""
    return any(
        manager.startswith("kubectl") and not manager.endswith(_TOOLS_OF_KUBECTL)
        for manager in managers
    )


def overridden_count(snapshot: Snapshot, managers: tuple[str, ...]) -> Note:
    who, count = " and ".join(managers) or "Another writer", snapshot.workload.replicas
    return Note(Reason.OVERRIDDEN, f"{who} set the count to {count}, which stands")
