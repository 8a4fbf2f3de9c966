"""Keeps the free capacity of the nodes that can take a new pod.

A node is *open* if it is Ready, is not leaving, and does not have reactor's NoSchedule taint. Only
open nodes count as room.
"""

import math
from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from reactor.model.objects import Node, Pod
from reactor.model.placement import Placement, Spread
from reactor.store.facts import NodeSignals
from reactor.store.view import View

CPU = "requests.cpu"

Amounts = Mapping[str, float]
NodeFilter = Callable[[Node], bool]


def any_node(_: Node) -> bool:
    return True


def needs_of(pod: Pod) -> Amounts:
    """Return what the pod takes of a node's capacity: its requests, and one of its pods."""
    return {name: one for name, one in pod.resources.items() if not name.startswith("limits.")}


def requested_on(view: View, node: Node) -> Amounts:
    """Return the total resources of the pods on the node.

    Placeholders and the reserve are left out, since any other pod can preempt them.
    """
    return _usage_of(view, node).requested


def has_space(view: View, node: Node, pod: Pod, copies: int = 1) -> bool:
    """Say whether the pod's requests fit on the node, whether or not that node is open."""
    capacity, used = dict(node.capacity), requested_on(view, node)
    return all(
        capacity.get(name, 0.0) - used.get(name, 0.0) >= copies * amount
        for name, amount in needs_of(pod).items()
    )


class _Usage(NamedTuple):
    requested: Amounts
    lowest_priority: float


def _usage_of(view: View, node: Node) -> _Usage:
    return view.cached(("pods on", node.name), partial(_add_up_pods_on, node.name))


def _add_up_pods_on(node: str, view: View) -> _Usage:
    total: dict[str, float] = {}
    pods = [pod for pod in view.pods_on(node) if not pod.only_holds_room]
    for pod in pods:
        for resource, amount in pod.resources.items():
            total[resource] = total.get(resource, 0.0) + amount
    return _Usage(total, min((pod.priority for pod in pods), default=math.inf))


class FreeCapacity(NamedTuple):
    """An open node and what is free on it. These sort with the most free CPU first."""

    rank: tuple[float, str]
    node: Node
    free: Amounts
    lowest_priority: float  # of its pods


class OpenNodes:
    """The free capacity of the open nodes.

    It is updated node by node, so that neither a change nor a question walks the whole cluster.
    """

    def __init__(self, view: View, counts: NodeFilter = any_node) -> None:
        """Read every node. One for which `counts` is false is not taken as room."""
        self.view, self._counts = view, counts
        self.all_nodes: dict[str, Node] = {}
        self.open_nodes: dict[str, FreeCapacity] = {}
        # For each placement asked about so far, the open nodes that admit it, in sorted order.
        self._admitting: dict[Placement, list[FreeCapacity]] = {}
        # For each spread rule asked about so far, the number of nodes in each topology domain.
        self._domains: dict[tuple[Placement, Spread], Counter[str]] = {}
        self._changes_seen = 0
        for node in view.all(Node):
            self._add(node)

    def catch_up(self, view: View) -> None:
        """Read again the nodes that have changed since the last call."""
        self.view, changes = view, view.room_changes()
        for name in set(changes[self._changes_seen :]):
            self._remove(name)
            if node := view.node(name):
                self._add(node)
        self._changes_seen = len(changes)

    def admitting(self, placement: Placement) -> Sequence[FreeCapacity]:
        """Return the open nodes that its selectors and tolerations allow, the emptiest first."""
        placement = _without_spreads(placement)
        if placement not in self._admitting:
            admitting = (one for one in self.open_nodes.values() if one.node.admits(placement))
            self._admitting[placement] = sorted(admitting)
        return self._admitting[placement]

    def domains_of(self, placement: Placement, spread: Spread) -> Counter[str]:
        """Return how many nodes each topology domain of the spread rule has."""
        rule = _without_spreads(placement), spread._replace(selector=None)
        if rule not in self._domains:
            self._domains[rule] = _count_domains(self.all_nodes.values(), *rule)
        return self._domains[rule]

    def _add(self, node: Node) -> None:
        self.all_nodes[node.name] = node
        for (placement, spread), domains in self._domains.items():
            domains.update(_count_domains([node], placement, spread))
        node_signals = self.view.fact(NodeSignals, node.key)
        is_closed = not node.ready or node.fenced or (node_signals and node_signals.is_leaving)
        if is_closed or not self._counts(node):
            return
        used, lowest_priority = _usage_of(self.view, node)
        free = {name: allocatable - used.get(name, 0.0) for name, allocatable in node.capacity}
        free_capacity = FreeCapacity((-free.get(CPU, 0.0), node.name), node, free, lowest_priority)
        self.open_nodes[node.name] = free_capacity
        for placement, open_nodes in self._admitting.items():
            if node.admits(placement):
                insort(open_nodes, free_capacity)

    def _remove(self, name: str) -> None:
        if node := self.all_nodes.pop(name, None):
            for (placement, spread), domains in self._domains.items():
                domains -= _count_domains([node], placement, spread)
        if free_capacity := self.open_nodes.pop(name, None):
            for placement, open_nodes in self._admitting.items():
                if free_capacity.node.admits(placement):
                    del open_nodes[bisect_left(open_nodes, free_capacity)]


def _without_spreads(placement: Placement) -> Placement:
    """Return the part of a placement that many workloads share, to keep the indexes few."""
    return placement._replace(spreads=()) if placement.spreads else placement


def _count_domains(nodes: Iterable[Node], placement: Placement, spread: Spread) -> Counter[str]:
    """Count the nodes that the spread rule considers, by their value of its topology key."""
    return Counter(
        node.labels[spread.key]
        for node in nodes
        if spread.key in node.labels and placement.selects(node.labels)
        if not (spread.heeds_taints and node.repels(placement))
    )
