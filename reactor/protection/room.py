"""Judges whether the new pods of a move would find a node."""

from collections.abc import Iterable, Sequence

from reactor.methods.choice import next_method
from reactor.model.node_groups import NodeSupply
from reactor.model.objects import Pod
from reactor.model.reasons import Note, Reason
from reactor.scheduling.filters import needs_colocated_pod
from reactor.scheduling.node_autoscalers import node_supply
from reactor.scheduling.open_nodes import needs_of, requested_on
from reactor.scheduling.room import Room, nodes_of, pods_that_a_drain_moves, room_in
from reactor.scheduling.trial import Preempts, Trial
from reactor.workload.snapshot import Snapshot

_DEVICES = Note(
    Reason.ROOM_UNKNOWN,
    "It gets devices by resource claims, and reactor cannot see whether another node has them free",
    specific_fix="Keep such a device free on another node.",
)
_MOST_RULES_NAMED = 5


def no_room_for_move(snapshot: Snapshot, pod: Pod, in_a_drain: bool = False) -> Note | None:
    """Return NoRoom or RoomUnknown, unless the new pods fit or are known to get a new node.

    `in_a_drain` also counts the room that the other pods of its node would take.
    """
    view, node = snapshot.view, snapshot.nodes.get(pod.node)
    if node is None or pod.pinned or snapshot.workload.pinned:
        return None
    if pod.has_device_claims:
        return _DEVICES
    supply = node_supply(view, node)
    if needs_colocated_pod(view.untracked(), pod):
        supply = NodeSupply.NO  # a new node would not have the pod that it has to run beside
    if supply is NodeSupply.YES:
        return None
    why = why_no_fit(snapshot, pod, in_a_drain)
    return lack_of_room(supply, why) if why else None


def lack_of_room(supply: NodeSupply, why: str) -> Note:
    return Note(Reason.NO_ROOM if supply is NodeSupply.NO else Reason.ROOM_UNKNOWN, why)


def why_no_fit(snapshot: Snapshot, pod: Pod, in_a_drain: bool) -> str:
    """Say why the move's new pods would not fit on today's nodes. Return "" if they would."""
    method, room = next_method(snapshot), room_in(snapshot.view)
    new_pods, what = method.new_pods(snapshot, pod), "A spare"
    replicas = snapshot.pods_of_same_revision(pod)
    if not method.makes_spare():
        replicas, what = [one for one in replicas if one is not pod], "Its next pod"
    replica_nodes = nodes_of(replicas)
    fitting = Trial(room).place_copies(new_pods, replica_nodes, Preempts.LOWER_PRIORITY)
    if fitting < len(new_pods):
        broken = Trial(room).why_no_fit(new_pods[fitting], replica_nodes)
        rules = list(dict.fromkeys((*broken, *(pod.constraints if fitting else ()))))
        because = f" ({'; '.join(rules[:_MOST_RULES_NAMED])})" if rules else ""
        if fitting:
            return f"A move needs two new pods, and only one would fit{because}"
        return f"{what} would fit on no other node{because}"
    if in_a_drain and not _fits_after_neighbours(room, new_pods, replica_nodes):
        return f"{what} would not fit if the other pods of node {pod.node} got their room first"
    return ""


def _fits_after_neighbours(room: Room, new_pods: list[Pod], replica_nodes: Sequence[str]) -> bool:
    """Say whether the new pods would still fit if the node's other pods were placed before them.

    A StatefulSet needs room for its spare only for a while, and the other moves wait for that. So
    only the pods that reactor does not move count against the spare.
    """
    view, pod = room.view, new_pods[-1]
    on_node = pods_that_a_drain_moves(view, pod.node)
    neighbours = [one for one in on_node if one.owner_uid != pod.owner_uid]
    if not neighbours or _has_ample_room(room, new_pods, replica_nodes):
        return True

    def fit_after(others: Iterable[Pod], copies: list[Pod]) -> bool:
        trial = room.trial_after(others)
        return trial.place_copies(copies, replica_nodes, Preempts.LOWER_PRIORITY) == len(copies)

    def is_moved(other: Pod) -> bool:
        workload = view.workload_of(other)
        return workload is not None and view.policy_of(workload).enabled

    unmoved = (one for one in neighbours if not is_moved(one))
    return fit_after(neighbours, [pod]) and (len(new_pods) == 1 or fit_after(unmoved, new_pods))


def _has_ample_room(room: Room, new_pods: list[Pod], replica_nodes: Sequence[str]) -> bool:
    """Say whether the emptiest place could take the whole node, which saves a costly trial."""
    pod, own = new_pods[-1], room.all_nodes.get(new_pods[-1].node)
    place = next(Trial(room).places_for(pod, replica_nodes), None)
    if place is None or own is None or pod.host_ports:
        return False
    requested, free = requested_on(room.view, own), room.open_nodes[place.name].free
    return all(
        free.get(name, 0.0) >= requested.get(name, 0.0) + (len(new_pods) - 1) * amount
        for name, amount in needs_of(pod).items()
    )
