"""Whether pods would fit on nodes that exist and stay.

It heeds requests, selectors and taints, and a pod's rules about its own kind. Affinity to other
workloads' pods, host ports and volumes are left to the scheduler.
"""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from reactor.model.facts import Departure
from reactor.model.objects import Node, Pod
from reactor.model.placement import Placement, Spread
from reactor.model.store import ROOM
from reactor.model.view import View

_CPU = "requests.cpu"
_AUTOSCALED_CLOUDS = ("gce:", "azure:")  # their autoscalers run outside the cluster

Amounts = Mapping[str, float]
Taken = Counter[tuple[str, str]]


def requested_on(view: View, node: Node) -> Amounts:
    return view.summary(("pods on", node.name), partial(_add_up, node.name))


def _add_up(node: str, view: View) -> Amounts:
    total: dict[str, float] = {}
    for pod in view.pods_on(node):
        for resource, amount in pod.resources.items():
            total[resource] = total.get(resource, 0.0) + amount
    return total


def can_add_nodes(view: View, node: Node) -> bool:
    return bool(
        node.pool or node.instance.startswith(_AUTOSCALED_CLOUDS) or view.node_autoscalers()
    )


class _Vacancy(NamedTuple):
    """An open node. These sort with the most free CPU first."""

    rank: tuple[float, str]
    node: Node
    free: Amounts


class Room:
    """Kept up node by node, so that neither a change nor a question walks the whole cluster."""

    def __init__(self, view: View) -> None:
        self._nodes: dict[str, Node] = {}
        self._vacancies: dict[str, _Vacancy] = {}
        self._open: dict[Placement, list[_Vacancy]] = {}
        self._domains: dict[tuple[Placement, Spread], Counter[str]] = {}  # nodes, by domain
        self._changes_seen = 0
        for node in view.all(Node):
            self._add(view, node)

    def catch_up(self, view: View) -> None:
        changes = view.room_changes()
        for name in set(changes[self._changes_seen :]):
            self._remove(name)
            if node := view.node(name):
                self._add(view, node)
        self._changes_seen = len(changes)

    def first_misfit(self, pods: Iterable[Pod], peers_of: Callable[[Pod], list[Pod]]) -> Pod | None:
        """Place a copy of each on another node than its own, the largest first."""
        taken: Taken = Counter()
        for pod in sorted(pods, key=lambda pod: (-pod.resources.get(_CPU, 0.0), pod.key)):
            beside = [peer.node for peer in peers_of(pod)] if pod.placement.spreads else []
            if self._place(pod, beside, taken) is None:
                return pod
        return None

    def copies_that_fit(self, pod: Pod, peers: Sequence[Pod], most: int) -> int:
        """The first runs beside the pod, and any other once that has gone."""
        taken: Taken = Counter()
        beside = [peer.node for peer in peers]
        for copies in range(most):
            if (node := self._place(pod, beside, taken)) is None:
                return copies
            beside.append(node.name)
            if copies == 0:
                beside.remove(pod.node)
        return most

    def _place(self, pod: Pod, beside: list[str], taken: Taken) -> Node | None:
        needs = {key: one for key, one in pod.resources.items() if not key.startswith("limits.")}
        for node, free in self._with_enough_cpu(pod.placement, needs.get(_CPU, 0.0)):
            fits = (free.get(name, 0.0) - taken[node.name, name] >= needs[name] for name in needs)
            spreads = (self._spreads(pod, one, node, beside) for one in pod.placement.spreads)
            if node.name != pod.node and all(fits) and all(spreads):
                taken.update({(node.name, name): int(amount) for name, amount in needs.items()})
                return node
        return None

    def _with_enough_cpu(self, placement: Placement, cpu: float) -> Iterator[tuple[Node, Amounts]]:
        if placement not in self._open:
            vacancies = self._vacancies.values()
            self._open[placement] = sorted(one for one in vacancies if one.node.admits(placement))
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
        departure, used = view.fact(Departure, node.key), requested_on(view, node)
        if not node.ready or node.fenced or (departure and departure.is_leaving):
            return
        free = {name: all_of_it - used.get(name, 0.0) for name, all_of_it in node.capacity}
        vacancy = _Vacancy((-free.get(_CPU, 0.0), node.name), node, free)
        self._vacancies[node.name] = vacancy
        for placement, vacancies in self._open.items():
            if node.admits(placement):
                insort(vacancies, vacancy)

    def _remove(self, name: str) -> None:
        if node := self._nodes.pop(name, None):
            for (placement, spread), domains in self._domains.items():
                domains -= _count_domains([node], placement, spread)
        if vacancy := self._vacancies.pop(name, None):
            for placement, vacancies in self._open.items():
                if vacancy.node.admits(placement):
                    del vacancies[bisect_left(vacancies, vacancy)]


def _count_domains(nodes: Iterable[Node], placement: Placement, spread: Spread) -> Counter[str]:
    return Counter(
        node.labels[spread.key]
        for node in nodes
        if spread.key in node.labels and placement.selects(node.labels)
        if not (spread.heeds_taints and node.repels(placement))
    )


def room_in(view: View) -> Room:
    room = view.summary(ROOM, Room)
    room.catch_up(view.aside())
    return room
