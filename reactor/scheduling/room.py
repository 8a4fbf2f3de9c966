"""Answers the usual questions about whether pods would fit on the nodes that exist and stay."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from reactor.model.objects import Node, Pod
from reactor.scheduling.open_nodes import CPU, OpenNodes
from reactor.scheduling.trial import Preempts, Trial
from reactor.store.store import ROOM
from reactor.store.view import View


class Room(OpenNodes):
    """The open nodes, with a fresh `Trial` for each question. `room_in` returns the shared one."""

    def first_without_room(
        self,
        pods: Sequence[Pod],
        pods_of_same_owner: Callable[[Pod], list[Pod]],
        preempts: Preempts = Preempts.RESERVE,
    ) -> Pod | None:
        """Return the first pod whose copy fits on no other node, or None if all fit together.

        The copies are placed one after another, the largest CPU request first.
        """
        trial = Trial(self)
        for pod in largest_first(pods):
            replicas = pods_of_same_owner(pod) if pod.placement.spreads else []
            if trial.place(pod, nodes_of(replicas), preempts) is None:
                return pod
        return None

    def copies_that_fit(self, copies: Sequence[Pod], replicas: Sequence[Pod]) -> int:
        """Return how many of a move's new pods find another node, taken in their order."""
        return Trial(self).place_copies(copies, nodes_of(replicas))

    def places_for(self, pod: Pod, replicas: Sequence[Pod] | None = None) -> Iterator[Node]:
        """Yield the other nodes on which a copy of the pod fits, with the most free CPU first.

        `replicas` count for its spread rules. By default they are all the pods of its owner.
        """
        if replicas is None:
            replicas = self.view.pods_of_same_owner(pod)
        return Trial(self).places_for(pod, nodes_of(replicas))

    def trial_after(self, pods: Iterable[Pod], start: Trial | None = None) -> Trial:
        """Return a trial in which a copy of each of these pods has been placed, if it fits."""
        trial = start.copy() if start else Trial(self)
        for pod in largest_first(pods):
            replicas = self.view.pods_of_same_owner(pod) if pod.placement.spreads else []
            trial.place(pod, nodes_of(replicas), Preempts.LOWER_PRIORITY)
        return trial


def room_in(view: View) -> Room:
    """Return the shared `Room`, brought up to date. The caller then depends on all of it."""
    room = view.cached(ROOM, Room)
    room.catch_up(view.untracked())
    return room


def pods_that_a_drain_moves(view: View, node: str) -> list[Pod]:
    """Return the node's pods that their controllers would create again on another node."""
    pods = (pod for pod in view.pods_on(node) if pod.owner and not pod.belongs_to_node)
    return [pod for pod in pods if not pod.only_holds_room]


def nodes_of(pods: Iterable[Pod]) -> tuple[str, ...]:
    """Return the node of each pod that has one."""
    return tuple(pod.node for pod in pods if pod.node)


def largest_first(pods: Iterable[Pod]) -> list[Pod]:
    return sorted(pods, key=lambda pod: (-pod.resources.get(CPU, 0.0), pod.key))
