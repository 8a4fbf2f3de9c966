"""Works out whether pods would fit on the nodes that exist and stay.

It heeds requests, selectors, taints and a pod's rules about its own replicas, and asks `filters`
about the rest. A node is *open* if it is Ready, is not leaving, and does not have reactor's
NoSchedule taint. Only open nodes count as room.
"""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from reactor.model.objects import Node, Pod
from reactor.model.placement import Placement, Spread
from reactor.scheduling.filters import Filter, filters_for
from reactor.store.facts import NodeSignals
from reactor.store.store import ROOM
from reactor.store.view import View

_CPU = "requests.cpu"

Amounts = Mapping[str, float]
Taken = Counter[tuple[str, str]]  # what a trial placement has used up, by node and resource
NodeFilter = Callable[[Node], bool]


def _any_node(_: Node) -> bool:
    return True


def requested_on(view: View, node: Node) -> Amounts:
    """Return the total resources of the pods on the node.

    The reserve's placeholder pods are left out, since a spare can preempt them.
    """
    return view.cached(("pods on", node.name), partial(_sum_resources_on, node.name))


def has_space(view: View, node: Node, pod: Pod) -> bool:
    """Say whether the pod's requests fit on the node, whether or not that node is open."""
    capacity, used = dict(node.capacity), requested_on(view, node)
    needs = _needs(pod).items()
    return all(capacity.get(name, 0.0) - used.get(name, 0.0) >= amount for name, amount in needs)


def _sum_resources_on(node: str, view: View) -> Amounts:
    total: dict[str, float] = {}
    for pod in view.pods_on(node):
        for resource, amount in () if pod.is_reserve else pod.resources.items():
            total[resource] = total.get(resource, 0.0) + amount
    return total


class _FreeCapacity(NamedTuple):
    """An open node and what is free on it. These sort with the most free CPU first."""

    rank: tuple[float, str]
    node: Node
    free: Amounts


class Room:
    """The free capacity of the open nodes. `room_in` returns the one that all decisions share.

    It is updated node by node, so that neither a change nor a question walks the whole cluster.
    """

    def __init__(self, view: View, counts: NodeFilter = _any_node) -> None:
        """Read every node. One for which `counts` is false is not taken as room."""
        self._view, self._counts = view, counts
        self._nodes: dict[str, Node] = {}
        self._open_nodes: dict[str, _FreeCapacity] = {}
        # For each placement asked about so far, the open nodes that admit it, in sorted order.
        self._open_nodes_by_placement: dict[Placement, list[_FreeCapacity]] = {}
        # For each spread rule asked about so far, the number of nodes in each topology domain.
        self._domains: dict[tuple[Placement, Spread], Counter[str]] = {}
        self._changes_seen = 0
        for node in view.all(Node):
            self._add(view, node)

    def catch_up(self, view: View) -> None:
        """Read again the nodes that have changed since the last call."""
        self._view, changes = view, view.room_changes()
        for name in set(changes[self._changes_seen :]):
            self._remove(name)
            if node := view.node(name):
                self._add(view, node)
        self._changes_seen = len(changes)

    def first_without_room(
        self,
        pods: Sequence[Pod],
        pods_of_same_owner: Callable[[Pod], list[Pod]],
        preempt: bool = True,
    ) -> Pod | None:
        """Return the first pod whose copy fits on no other node, or None if all fit together.

        The copies are placed one after another, the largest CPU request first. They may take the
        room of the reserve's placeholder pods only if `preempt` is set and all of them can preempt.
        """
        taken = self._taken_by_reserve(preempt and all(pod.preempts for pod in pods))
        for pod in sorted(pods, key=lambda pod: (-pod.resources.get(_CPU, 0.0), pod.key)):
            replica_nodes = (
                [replica.node for replica in pods_of_same_owner(pod)]
                if pod.placement.spreads
                else []
            )
            if self._place(pod, replica_nodes, taken) is None:
                return pod
        return None

    def copies_that_fit(
        self, copies: Sequence[Pod], replicas: Sequence[Pod], among: NodeFilter = _any_node
    ) -> int:
        """Return how many of these copies of one pod find another node, taken in their order.

        The first runs beside the old pod, and any other only once that has gone. `replicas` are the
        pods that count for spread rules, and `among` limits the nodes that are tried.
        """
        taken = self._taken_by_reserve(copies[0].preempts)
        replica_nodes = [replica.node for replica in replicas]
        for placed, copy in enumerate(copies):
            if (node := self._place(copy, replica_nodes, taken, among)) is None:
                return placed
            replica_nodes.append(node.name)
            if placed == 0 and copy.node in replica_nodes:
                replica_nodes.remove(copy.node)
        return len(copies)

    def places_for(self, pod: Pod) -> Iterator[Node]:
        """Yield the other nodes on which a copy of the pod fits, with the most free CPU first."""
        filters, taken = filters_for(self._view, pod), self._taken_by_reserve(pod.preempts)
        replica_nodes = [replica.node for replica in self._view.pods_of_same_owner(pod)]
        for node, free in self._with_enough_cpu(pod.placement, _needs(pod).get(_CPU, 0.0)):
            broken = self._broken_rules(pod, node, free, replica_nodes, taken, filters)
            if node.name != pod.node and not any(broken):
                yield node

    def why_no_fit(self, pod: Pod, replicas: Sequence[Pod]) -> list[str]:
        """Return the rules that keep a copy off the other open nodes, in words.

        As in the scheduler's message, only the first rule that each node breaks is listed.
        """
        filters, replica_nodes = (
            filters_for(self._view, pod),
            [replica.node for replica in replicas],
        )
        rules, taken = dict[str, None](), self._taken_by_reserve(pod.preempts)
        for _, node, free in self._open_nodes.values():
            if node.name != pod.node:
                broken = self._broken_rules(pod, node, free, replica_nodes, taken, filters)
                rules[next(broken, "")] = None
        return sorted(filter(None, rules))

    def _taken_by_reserve(self, is_preempted: bool) -> Taken:
        """Return the room that the placeholder pods take, which is none if they are preempted."""
        taken: Taken = Counter()
        for pod in () if is_preempted else self._view.reserve_pods():
            taken.update({(pod.node, name): int(amount) for name, amount in _needs(pod).items()})
        return taken

    def _place(
        self, pod: Pod, replica_nodes: list[str], taken: Taken, among: NodeFilter = _any_node
    ) -> Node | None:
        """Find another node for a copy of the pod, and add what it needs there to `taken`."""
        filters, needs = filters_for(self._view, pod), _needs(pod)
        for node, free in self._with_enough_cpu(pod.placement, needs.get(_CPU, 0.0)):
            broken = self._broken_rules(pod, node, free, replica_nodes, taken, filters)
            if node.name != pod.node and among(node) and not any(broken):
                taken.update({(node.name, name): int(amount) for name, amount in needs.items()})
                taken.update((node.name, f"port {one.port}") for one in pod.host_ports)
                return node
        return None

    def _broken_rules(
        self,
        pod: Pod,
        node: Node,
        free: Amounts,
        replica_nodes: list[str],
        taken: Taken,
        filters: list[Filter],
    ) -> Iterator[str]:
        """Yield, in words, each rule that keeps a copy of the pod off this node."""
        if not pod.placement.selects(node.labels):
            yield "its node selector or node affinity"
        if node.repels(pod.placement):
            yield "a cordon, or a taint that it does not tolerate"
        for name, amount in _needs(pod).items():
            if free.get(name, 0.0) - taken[node.name, name] < amount:
                yield f"too little {name.removeprefix('requests.')}"
        for spread in pod.placement.spreads:
            if not self._satisfies_spread(pod, spread, node, replica_nodes):
                rule = "topology spread" if spread.max_skew else "required pod anti-affinity"
                yield f"{rule} by {spread.key}"
        yield from (rule for rule, passes in filters if not passes(node))
        if any(taken[node.name, f"port {one.port}"] for one in pod.host_ports):
            yield "a host port"

    def _with_enough_cpu(self, placement: Placement, cpu: float) -> Iterator[tuple[Node, Amounts]]:
        """Yield the open nodes that admit the placement and have this much CPU free."""
        if placement not in self._open_nodes_by_placement:
            open_nodes = self._open_nodes.values()
            self._open_nodes_by_placement[placement] = sorted(
                one for one in open_nodes if one.node.admits(placement)
            )
        for _, node, free in self._open_nodes_by_placement[placement]:
            if free.get(_CPU, 0.0) < cpu:
                return
            yield node, free

    def _satisfies_spread(
        self, pod: Pod, spread: Spread, node: Node, replica_nodes: list[str]
    ) -> bool:
        """Say whether one more replica on this node would keep to the spread rule."""
        domain = node.labels.get(spread.key)
        hosts = (self._nodes[name] for name in replica_nodes if name in self._nodes)
        counts = Counter(host.labels.get(spread.key) for host in hosts)
        if spread.max_skew == 0:
            return domain is None or not counts[domain]
        domains = self._domains_of(pod.placement, spread)
        is_enough = len(domains) >= spread.min_domains
        fewest = min((counts[one] for one in domains), default=0) if is_enough else 0
        return domain is not None and counts[domain] + 1 - fewest <= spread.max_skew

    def _domains_of(self, placement: Placement, spread: Spread) -> Counter[str]:
        """Return how many nodes each topology domain of the spread rule has."""
        if (placement, spread) not in self._domains:
            nodes = self._nodes.values()
            self._domains[placement, spread] = _count_domains(nodes, placement, spread)
        return self._domains[placement, spread]

    def _add(self, view: View, node: Node) -> None:
        self._nodes[node.name] = node
        for (placement, spread), domains in self._domains.items():
            domains.update(_count_domains([node], placement, spread))
        node_signals = view.fact(NodeSignals, node.key)
        is_closed = not node.ready or node.fenced or (node_signals and node_signals.is_leaving)
        if is_closed or not self._counts(node):
            return
        used = requested_on(view, node)
        free = {name: allocatable - used.get(name, 0.0) for name, allocatable in node.capacity}
        free_capacity = _FreeCapacity((-free.get(_CPU, 0.0), node.name), node, free)
        self._open_nodes[node.name] = free_capacity
        for placement, open_nodes in self._open_nodes_by_placement.items():
            if node.admits(placement):
                insort(open_nodes, free_capacity)

    def _remove(self, name: str) -> None:
        if node := self._nodes.pop(name, None):
            for (placement, spread), domains in self._domains.items():
                domains -= _count_domains([node], placement, spread)
        if free_capacity := self._open_nodes.pop(name, None):
            for placement, open_nodes in self._open_nodes_by_placement.items():
                if free_capacity.node.admits(placement):
                    del open_nodes[bisect_left(open_nodes, free_capacity)]


def _needs(pod: Pod) -> Amounts:
    """Return what the pod takes of a node's capacity: its requests, and one of its pods."""
    return {name: one for name, one in pod.resources.items() if not name.startswith("limits.")}


def _count_domains(nodes: Iterable[Node], placement: Placement, spread: Spread) -> Counter[str]:
    """Count the nodes that the spread rule considers, by their value of its topology key."""
    return Counter(
        node.labels[spread.key]
        for node in nodes
        if spread.key in node.labels and placement.selects(node.labels)
        if not (spread.heeds_taints and node.repels(placement))
    )


def room_in(view: View) -> Room:
    """Return the shared `Room`, brought up to date. The caller then depends on all of it."""
    room = view.cached(ROOM, Room)
    room.catch_up(view.untracked())
    return room
