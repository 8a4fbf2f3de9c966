"""What every method has to answer."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

from reactor.model.node_autoscalers import fence_for
from reactor.model.objects import Pod
from reactor.model.reasons import Note, Reason
from reactor.model.records import MoveRecord
from reactor.model.writes import AmendMove, EndMove, Evict, Write
from reactor.move.holds import budget
from reactor.move.losses import arrival_of
from reactor.move.progress import Move
from reactor.move.snapshot import Snapshot

_TOOLS_OF_KUBECTL = ("apply", "replace", "create")


@dataclass(frozen=True, slots=True)
class Step:
    """One write, or with none a wait."""

    status: Note
    write: Write | None = None
    relies_on: tuple[Pod, ...] = ()
    ends: bool = False  # with no write, since the record has gone with the old pod
    momentary: bool = False  # a controller is about to write, and a write now would collide

    @property
    def is_last(self) -> bool:
        return self.ends or isinstance(self.write, EndMove)


class Method(ABC):
    @abstractmethod
    def refusals(self, snapshot: Snapshot, pod: Pod) -> Iterator[Note]:
        """Why it cannot work for this workload."""

    @abstractmethod
    def describe(self, record: MoveRecord) -> str: ...

    @abstractmethod
    def start(self, snapshot: Snapshot, record: MoveRecord) -> Write | Note:
        """The next write towards a spare, or what has to be waited for."""

    @abstractmethod
    def is_overruled(self, move: Move) -> bool:
        """Whether someone else has changed what the method set."""

    @abstractmethod
    def who_overruled(self, snapshot: Snapshot, record: MoveRecord) -> Note:
        """The outcome of a move that has been overruled, with or without its record."""

    @abstractmethod
    def hand_over(self, move: Move) -> Step: ...

    @abstractmethod
    def undo(self, move: Move, outcome: Note) -> Step:
        """Go back without having moved, keeping the pod that serves. Its status may be Stuck."""

    @abstractmethod
    def pods_expected(self, move: Move) -> int:
        """How many pods there are while the spare overlaps with the old one."""

    def give_way(self, move: Move, outcome: Note) -> Step:
        """End a move that has been overruled, leaving the other writer's change as it is."""
        return Step(outcome, EndMove(move.workload))

    def amend(self, move: Move) -> Write | None:
        """The write that stores the record, if there is anything left to store it on."""
        return AmendMove(move.workload, move.record)

    def most_spares(self, snapshot: Snapshot, has_deadline: bool) -> int:
        """How many pods one move can take together."""
        return 1

    def evicts_for_a_pod(self, move: Move, pod: Pod) -> bool:
        """Whether this pod's eviction makes a new one, which then has to avoid leaving nodes."""
        return True

    def can_overlap(self) -> bool:
        """Whether it can keep both pods for a timer, an offer, or a pod that asks to stay."""
        return True

    def new_pods(self, snapshot: Snapshot, pod: Pod) -> list[Pod]:
        """The pods that must find a node if this one is to move, in the order that they come."""
        return [pod]

    def why_old_pod_must_stay(self, move: Move) -> str:
        """Why the old pod must not go although its spare is ready. Empty if it may."""
        return ""

    def keeps_the_spare(self) -> bool:
        """Whether the spare is the old pod's successor, so that the old pod needs no other room."""
        return True

    def has_spare(self, move: Move) -> bool:
        return move.pods.has_all_spares or (bool(move.pods.spares) and not move.pods.olds)

    def has_finished(self, move: Move) -> bool:
        """Whether it has made its last change, and only the effect is still to be seen."""
        return False

    def maintain(self, move: Move) -> Write | None:
        """What has to be set again while the move waits."""
        return None


def may_evict(move: Move, pod: Pod) -> bool:
    fence = fence_for(move.view, move.snapshot.nodes.get(pod.node))
    if pod.pinned or move.workload.pinned or pod.placement.tolerates(fence):
        return False  # its successor would land on the same node, and so on for ever
    return budget.lets_go(move.snapshot, pod)


def evict(move: Move, pod: Pod) -> Step:
    note = Note(Reason.POD_EVICTED, f"Evicted pod {pod.name} from the leaving node {pod.node}")
    return Step(note, Evict(pod), move.pods.survivors(pod))


def stop(move: Move, old: Pod, why: str) -> Step:
    """Evict the old pod although no other is ready."""
    note = Note(Reason.POD_EVICTED, f"Evicted pod {old.name}, {why}")
    return Step(note, Evict(old), tuple(move.pods.new))


def handing_over(message: str) -> Note:
    return Note(Reason.HANDING_OVER, message)


def moved(move: Move, successors: list[Pod]) -> Note:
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


def count_overruled(snapshot: Snapshot, managers: tuple[str, ...]) -> Note:
    who, count = " and ".join(managers) or "Another writer", snapshot.workload.replicas
    return Note(Reason.OVERRIDDEN, f"{who} set the count to {count}, which stands")
