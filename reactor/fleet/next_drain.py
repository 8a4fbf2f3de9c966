"""Keeps room for the node that may be drained next, where no node is known to be added.

An upgrade often cordons all the old nodes, adds one new node, and then drains the first. Until that
drain shows which node is first, a spare from any other node could take the room that it needs.
"""

from collections.abc import Iterable
from typing import NamedTuple

from reactor.model.objects import Node, Pod
from reactor.scheduling.open_nodes import CPU
from reactor.scheduling.room import pods_that_a_drain_moves, room_in
from reactor.scheduling.trial import Trial
from reactor.store.facts import MoveRequest, NodeSignals
from reactor.store.view import View


class NextDrain(NamedTuple):
    node: str
    trial: Trial  # in which that node's pods have been placed


class NextDrains:
    """Finds the fullest cordoned node in each node group, within one plan."""

    def __init__(self, view: View, running: Iterable[MoveRequest]) -> None:
        self._view = view
        self._moving: set[str] = set()  # the owners of the pods that have claimed their room
        self._by_group: dict[str, list[Node]] = {}
        for request in running:
            self.note_move(request)

    def note_move(self, request: MoveRequest) -> None:
        if request.template_pod:
            self._moving.add(request.template_pod.owner_uid)

    def after_fullest_other_node(self, request: MoveRequest, claimed: Trial) -> NextDrain | None:
        """Return what would be left of the room, had another node of the group been drained."""
        own = self._view.node(request.node)
        for node in self._cordoned_nodes(own.group) if own else ():
            if node.name != request.node and (pods := self._pods_to_place(node)):
                return NextDrain(node.name, room_in(self._view).trial_after(pods, claimed))
        return None

    def _cordoned_nodes(self, group: str) -> list[Node]:
        """Return the group's nodes that are cordoned or being drained, the fullest first."""

        def emptiness(node: Node) -> tuple[float, str]:
            return -sum(pod.resources.get(CPU, 0.0) for pod in self._pods_to_place(node)), node.name

        if group not in self._by_group:
            nodes = (one.node for one in self._view.facts(NodeSignals) if one.draining)
            self._by_group[group] = sorted(
                (one for one in nodes if one.group == group), key=emptiness
            )
        return self._by_group[group]

    def _pods_to_place(self, node: Node) -> list[Pod]:
        pods = pods_that_a_drain_moves(self._view, node.name)
        return [pod for pod in pods if pod.owner_uid not in self._moving and not pod.is_detached]
