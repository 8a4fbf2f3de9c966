"""Whether pods would fit on nodes that exist and stay.

It heeds requests, selectors and taints, and a pod's rules about its own kind. Affinity to other
workloads' pods, host ports and volumes are left to the scheduler.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial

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


class Room:
    """Worked out once per change of the cluster, so that judging a node walks no others."""

    def __init__(self, view: View) -> None:
        self._nodes = {node.name: node for node in view.all(Node)}
        self._free: list[tuple[Node, Amounts]] = []
        self._open: dict[Placement, list[tuple[Node, Amounts]]] = {}
        self._domains: dict[tuple[Placement, Spread], set[str]] = {}
        for node in self._nodes.values():
            departure, used = view.fact(Departure, node.key), requested_on(view, node)
            if node.ready and not node.fenced and not (departure and departure.is_leaving):
                free = {name: all_of_it - used.get(name, 0.0) for name, all_of_it in node.capacity}
                self._free.append((node, free))
        self._free.sort(key=lambda entry: (-entry[1].get(_CPU, 0.0), entry[0].name))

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
            self._open[placement] = [entry for entry in self._free if entry[0].admits(placement)]
        for node, free in self._open[placement]:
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

    def _domains_of(self, placement: Placement, spread: Spread) -> set[str]:
        if (placement, spread) not in self._domains:
            self._domains[placement, spread] = {
                node.labels[spread.key]
                for node in self._nodes.values()
                if spread.key in node.labels and placement.selects(node.labels)
                if not (spread.heeds_taints and node.repels(placement))
            }
        return self._domains[placement, spread]


def room_in(view: View) -> Room:
    return view.summary(ROOM, Room)
