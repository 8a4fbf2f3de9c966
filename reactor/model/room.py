"""Whether pods would fit on nodes that exist and stay, by requests, selectors and taints."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import partial

from reactor.model.facts import Departure
from reactor.model.objects import Node, Pod
from reactor.model.placement import Placement
from reactor.model.store import ROOM
from reactor.model.view import View

_CPU = "requests.cpu"

Amounts = Mapping[str, float]


def requested_on(view: View, node: Node) -> Amounts:
    return view.summary(("pods on", node.name), partial(_add_up, node.name))


def _add_up(node: str, view: View) -> Amounts:
    total: dict[str, float] = {}
    for pod in view.pods_on(node):
        for resource, amount in pod.resources.items():
            total[resource] = total.get(resource, 0.0) + amount
    return total


class Room:
    """Worked out once per change of the cluster, so that judging a node walks no others."""

    def __init__(self, view: View) -> None:
        self._free: list[tuple[Node, Amounts]] = []
        self._open: dict[Placement, list[tuple[Node, Amounts]]] = {}
        for node in view.all(Node):
            departure, used = view.fact(Departure, node.key), requested_on(view, node)
            if node.ready and not node.fenced and not (departure and departure.is_leaving):
                free = {name: all_of_it - used.get(name, 0.0) for name, all_of_it in node.capacity}
                self._free.append((node, free))
        self._free.sort(key=lambda entry: (-entry[1].get(_CPU, 0.0), entry[0].name))

    def first_misfit(self, pods: Iterable[Pod]) -> Pod | None:
        """Place a copy of each on another node than its own, the largest first."""
        taken: Counter[tuple[str, str]] = Counter()
        for pod in sorted(pods, key=lambda pod: (-pod.resources.get(_CPU, 0.0), pod.key)):
            needs = {name: amount for name, amount in pod.resources.items() if _is_placed(name)}
            node = self._node_for(pod, needs, taken)
            if node is None:
                return pod
            taken.update({(node.name, name): int(amount) for name, amount in needs.items()})
        return None

    def _node_for(self, pod: Pod, needs: Amounts, taken: Counter[tuple[str, str]]) -> Node | None:
        if pod.placement not in self._open:
            self._open[pod.placement] = [one for one in self._free if one[0].admits(pod.placement)]
        for node, free in self._open[pod.placement]:
            if free.get(_CPU, 0.0) < needs.get(_CPU, 0.0):
                break
            fits = (free.get(name, 0.0) - taken[node.name, name] >= needs[name] for name in needs)
            if node.name != pod.node and all(fits):
                return node
        return None


def room_in(view: View) -> Room:
    return view.summary(ROOM, Room)


def _is_placed(resource: str) -> bool:
    return not resource.startswith("limits.")
