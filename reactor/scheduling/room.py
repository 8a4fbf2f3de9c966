"""Whether pods would fit on nodes that exist and stay.

It heeds requests, selectors, taints and a pod's rules about its own replicas, and asks `filters`
about the rest.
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
Taken = Counter[tuple[str, str]]
NodeFilter = Callable[[Node], bool]


def _any_node(_: Node) -> bool:
    return True


def requested_on(view: View, node: Node) -> Amounts:
    """Less the reserve, whose place a spare can take."""
    return view.cached(("pods on", node.name), partial(_add_up, node.name))


def has_space(view: View, node: Node, pod: Pod) -> bool:
    """By requests alone, and whether or not the node is open."""
    capacity, used = dict(node.capacity), requested_on(view, node)
    needs = _needs(pod).items()
    return all(capacity.get(name, 0.0) - used.get(name, 0.0) >= amount for name, amount in needs)


def _add_up(node: str, view: View) -> Amounts:
    total: dict[str, float] = {}
    for pod in view.pods_on(node):
        for resource, amount in () if pod.is_reserve else pod.resources.items():
            total[resource] = total.get(resource, 0.0) + amount
    return total


class _FreeCapacity(NamedTuple):
    """An open node. These sort with the most free CPU first."""

    rank: tuple[float, str]
    node: Node
    free: Amounts


class Room:
    """Kept up node by node, so that neither a change nor a question walks the whole cluster."""

    def __init__(self, view: View, counts: NodeFilter = _any_node) -> None:
        self._view, self._counts = view, counts
        self._nodes: dict[str, Node] = {}
        self._open_nodes: dict[str, _FreeCapacity] = {}
        self._open: dict[Placement, list[_FreeCapacity]] = {}
        self._domains: dict[tuple[Placement, Spread], Counter[str]] = {}  # nodes, by domain
        self._changes_seen = 0
        for node in view.all(Node):
            self._add(view, node)

    def catch_up(self, view: View) -> None:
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
        """Place a copy of each on another node than its own, the largest first."""
        taken = self._reserved(preempt and all(pod.preempts for pod in pods))
        for pod in sorted(pods, key=lambda pod: (-pod.resources.get(_CPU, 0.0), pod.key)):
            beside = (
                [replica.node for replica in pods_of_same_owner(pod)]
                if pod.placement.spreads
                else []
            )
            if self._place(pod, beside, taken) is None:
                return pod
        return None

    def copies_that_fit(
        self, copies: Sequence[Pod], replicas: Sequence[Pod], among: NodeFilter = _any_node
    ) -> int:
        """How many of these copies of one pod find another node, in their order.

        The first runs beside the old pod, and any other once that has gone.
        """
        taken = self._reserved(copies[0].preempts)
        beside = [replica.node for replica in replicas]
        for placed, copy in enumerate(copies):
            if (node := self._place(copy, beside, taken, among)) is None:
                return placed
            beside.append(node.name)
            if placed == 0 and copy.node in beside:
                beside.remove(copy.node)
        return len(copies)

    def places_for(self, pod: Pod) -> Iterator[Node]:
        """The other nodes on which a copy fits, the emptiest first."""
        filters, taken = filters_for(self._view, pod), self._reserved(pod.preempts)
        beside = [replica.node for replica in self._view.pods_of_same_owner(pod)]
        for node, free in self._with_enough_cpu(pod.placement, _needs(pod).get(_CPU, 0.0)):
            broken = self._broken_rules(pod, node, free, beside, taken, filters)
            if node.name != pod.node and not any(broken):
                yield node

    def why_no_fit(self, pod: Pod, replicas: Sequence[Pod]) -> list[str]:
        """The rules that keep a copy off the other nodes, as the scheduler would list them."""
        filters, beside = filters_for(self._view, pod), [replica.node for replica in replicas]
        rules, taken = dict[str, None](), self._reserved(pod.preempts)
        for _, node, free in self._open_nodes.values():
            if node.name != pod.node:
                broken = self._broken_rules(pod, node, free, beside, taken, filters)
                rules[next(broken, "")] = None
        return sorted(filter(None, rules))

    def _reserved(self, is_preempted: bool) -> Taken:
        taken: Taken = Counter()
        for pod in () if is_preempted else self._view.reserve_pods():
            taken.update({(pod.node, name): int(amount) for name, amount in _needs(pod).items()})
        return taken

    def _place(
        self, pod: Pod, beside: list[str], taken: Taken, among: NodeFilter = _any_node
    ) -> Node | None:
        filters, needs = filters_for(self._view, pod), _needs(pod)
        for node, free in self._with_enough_cpu(pod.placement, needs.get(_CPU, 0.0)):
            broken = self._broken_rules(pod, node, free, beside, taken, filters)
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
        beside: list[str],
        taken: Taken,
        filters: list[Filter],
    ) -> Iterator[str]:
        if not pod.placement.selects(node.labels):
            yield "its node selector or node affinity"
        if node.repels(pod.placement):
            yield "a cordon, or a taint that it does not tolerate"
        for name, amount in _needs(pod).items():
            if free.get(name, 0.0) - taken[node.name, name] < amount:
                yield f"too little {name.removeprefix('requests.')}"
        for spread in pod.placement.spreads:
            if not self._spreads(pod, spread, node, beside):
                rule = "topology spread" if spread.max_skew else "required pod anti-affinity"
                yield f"{rule} by {spread.key}"
        yield from (rule for rule, passes in filters if not passes(node))
        if any(taken[node.name, f"port {one.port}"] for one in pod.host_ports):
            yield "a host port"

    def _with_enough_cpu(self, placement: Placement, cpu: float) -> Iterator[tuple[Node, Amounts]]:
        if placement not in self._open:
            open_nodes = self._open_nodes.values()
            self._open[placement] = sorted(one for one in open_nodes if one.node.admits(placement))
        for _, node, free in self._open[placement]:
            if free.get(_CPU, 0.0) < cpu:
                return
            yield node, free

    def _spreads(self, pod: Pod, spread: Spread, node: Node, beside: list[str]) -> bool:
        domain = node.labels.get(spread.key)
        hosts = (self._nodes[name] for name in beside if name in self._nodes)
        counts = Counter(host.labels.get(spread.key) for host in hosts)
        if spread.max_skew == 0:
            return domain is None or not counts[domain]
        domains = self._domains_of(pod.placement, spread)
        is_enough = len(domains) >= spread.min_domains
        fewest = min((counts[one] for one in domains), default=0) if is_enough else 0
        return domain is not None and counts[domain] + 1 - fewest <= spread.max_skew

    def _domains_of(self, placement: Placement, spread: Spread) -> Counter[str]:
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
        free = {name: all_of_it - used.get(name, 0.0) for name, all_of_it in node.capacity}
        free_capacity = _FreeCapacity((-free.get(_CPU, 0.0), node.name), node, free)
        self._open_nodes[node.name] = free_capacity
        for placement, open_nodes in self._open.items():
            if node.admits(placement):
                insort(open_nodes, free_capacity)

    def _remove(self, name: str) -> None:
        if node := self._nodes.pop(name, None):
            for (placement, spread), domains in self._domains.items():
                domains -= _count_domains([node], placement, spread)
        if free_capacity := self._open_nodes.pop(name, None):
            for placement, open_nodes in self._open.items():
                if free_capacity.node.admits(placement):
                    del open_nodes[bisect_left(open_nodes, free_capacity)]


def _needs(pod: Pod) -> Amounts:
    return {name: one for name, one in pod.resources.items() if not name.startswith("limits.")}


def _count_domains(nodes: Iterable[Node], placement: Placement, spread: Spread) -> Counter[str]:
    return Counter(
        node.labels[spread.key]
        for node in nodes
        if spread.key in node.labels and placement.selects(node.labels)
        if not (spread.heeds_taints and node.repels(placement))
    )


def room_in(view: View) -> Room:
    room = view.cached(ROOM, Room)
    room.catch_up(view.untracked())
    return room
