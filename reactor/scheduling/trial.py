"""Places pods on the open nodes, one after another and only in memory, to see whether they fit."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import IntEnum

from reactor.model.objects import Node, Pod
from reactor.scheduling.filters import Filter, filters_for
from reactor.scheduling.open_nodes import CPU, Amounts, NodeFilter, OpenNodes, any_node, needs_of
from reactor.scheduling.spread import spread_filters


class Preempts(IntEnum):
    """Whose room a pod may take, if its own priority and preemptionPolicy let it."""

    NOTHING = 0
    RESERVE = 1
    LOWER_PRIORITY = 2  # the reserve, and as a last resort any pod of a lower priority


class Trial:
    """Remembers what the pods that it has placed have used up.

    A pod is given as the one that it is to replace, so it is never placed on its own `node`.
    """

    def __init__(self, nodes: OpenNodes) -> None:
        self._nodes = nodes
        self._taken: defaultdict[tuple[str, str], float] = defaultdict(
            float
        )  # by node and resource
        self._most_cpu_freed = 0.0  # on any one node; it says how far down the list to look

    def copy(self) -> "Trial":
        trial = Trial(self._nodes)
        trial._taken, trial._most_cpu_freed = self._taken.copy(), self._most_cpu_freed
        return trial

    def take(self, pod: Pod, node: str, copies: int = 1) -> None:
        """Use up the pod's room on that node. A negative number of copies frees room."""
        for name, amount in needs_of(pod).items():
            self._taken[node, name] += copies * amount
        for port in pod.host_ports:
            self._taken[node, f"port {port.port}"] += copies
        self._most_cpu_freed = max(self._most_cpu_freed, -self._taken.get((node, CPU), 0.0))

    def is_overbooked(self, node: str) -> bool:
        """Say whether more of this node has been taken than it has free."""
        open_node = self._nodes.open_nodes.get(node)
        free = open_node.free.items() if open_node else ()
        return any(self._taken.get((node, name), 0.0) > max(amount, 0.0) for name, amount in free)

    def places_for(
        self, pod: Pod, replica_nodes: Sequence[str], preempts: Preempts = Preempts.RESERVE
    ) -> Iterator[Node]:
        """Yield the other nodes on which the pod fits, with the most free CPU first.

        Those on which it has to preempt a workload come last. `replica_nodes` has the node of each
        replica that counts for its spread rules.
        """
        admitting, needs = self._nodes.admitting(pod.placement), needs_of(pod)
        filters, reserved = self._filters(pod, replica_nodes), self._reserved(pod, preempts)

        def fits(node: Node, free: Amounts) -> bool:
            broken = self._broken_rules(pod, node, free, reserved, filters)
            return node.name != pod.node and not any(broken)

        for _, node, free, _ in admitting:
            if free.get(CPU, 0.0) + self._most_cpu_freed < needs.get(CPU, 0.0):
                break
            if fits(node, free):
                yield node
        if preempts is Preempts.LOWER_PRIORITY and pod.preempts:
            for _, node, free, lowest_priority in admitting:
                is_worth_trying = lowest_priority < pod.priority and not fits(node, free)
                if is_worth_trying and fits(node, self._free_after_preemption(pod, node, free)):
                    yield node

    def place(
        self,
        pod: Pod,
        replica_nodes: Sequence[str],
        preempts: Preempts = Preempts.RESERVE,
        among: NodeFilter = any_node,
    ) -> Node | None:
        """Find another node for the pod, and use up its room there."""
        node = next(filter(among, self.places_for(pod, replica_nodes, preempts)), None)
        if node:
            self.take(pod, node.name)
        return node

    def place_copies(
        self,
        copies: Sequence[Pod],
        replica_nodes: Sequence[str],
        preempts: Preempts = Preempts.RESERVE,
        among: NodeFilter = any_node,
    ) -> int:
        """Place the new pods of one move in their order, and return how many have found a node.

        The first runs beside the old pod, and any other only once that has gone.
        """
        replica_nodes = list(replica_nodes)
        for placed, copy in enumerate(copies):
            if (node := self.place(copy, replica_nodes, preempts, among)) is None:
                return placed
            replica_nodes.append(node.name)
            if placed == 0 and copy.node in replica_nodes:
                replica_nodes.remove(copy.node)
        return len(copies)

    def why_no_fit(self, pod: Pod, replica_nodes: Sequence[str]) -> list[str]:
        """Return the rules that keep the pod off the other open nodes, in words.

        As in the scheduler's message, only the first rule that each node breaks is listed.
        """
        filters, reserved = self._filters(pod, replica_nodes), self._reserved(pod, Preempts.RESERVE)
        rules = set()
        for _, node, free, _ in self._nodes.open_nodes.values():
            if node.name == pod.node:
                continue
            if not pod.placement.selects(node.labels):
                rules.add("its node selector or node affinity")
            elif node.repels(pod.placement):
                rules.add("a cordon, or a taint that it does not tolerate")
            else:
                rules.add(next(self._broken_rules(pod, node, free, reserved, filters), ""))
        return sorted(filter(None, rules))

    def _filters(self, pod: Pod, replica_nodes: Sequence[str]) -> list[Filter]:
        spreads = spread_filters(self._nodes, pod, replica_nodes)
        return [*spreads, *filters_for(self._nodes.view, pod)]

    def _reserved(self, pod: Pod, preempts: Preempts) -> "Trial | None":
        """Return the room that the reserve takes, or None if the pod may preempt it."""
        if preempts and pod.preempts:
            return None
        reserved = Trial(self._nodes)
        for holder in self._nodes.view.reserve_pods():
            reserved.take(holder, holder.node)
        return reserved

    def _free_after_preemption(self, pod: Pod, node: Node, free: Amounts) -> Amounts:
        freed = dict(free)
        for other in self._nodes.view.pods_on(node.name):
            if other.priority < pod.priority and not other.only_holds_room:
                for name, amount in needs_of(other).items():
                    freed[name] = freed.get(name, 0.0) + amount
        return freed

    def _broken_rules(
        self, pod: Pod, node: Node, free: Amounts, reserved: "Trial | None", filters: list[Filter]
    ) -> Iterator[str]:
        """Yield, in words, each rule that keeps the pod off a node that admits it."""
        for name, amount in needs_of(pod).items():
            taken = self._taken.get((node.name, name), 0.0)
            if reserved:
                taken += reserved._taken.get((node.name, name), 0.0)
            if free.get(name, 0.0) - taken < amount:
                yield f"too little {name.removeprefix('requests.')}"
        yield from (rule for rule, passes in filters if not passes(node))
        if any(self._taken.get((node.name, f"port {one.port}"), 0) > 0 for one in pod.host_ports):
            yield "a host port"
