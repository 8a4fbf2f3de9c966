"""Which nodes must be fenced now. Derived from the workloads' decisions, so nothing is stored."""

from collections import Counter
from collections.abc import Iterable

from reactor.controller.departures import Departures
from reactor.model.objects import Key, Node, Toleration
from reactor.model.settings import Rules
from reactor.model.store import Cluster

FEWEST_ALLOWED = 3


class Fences:
    def __init__(self, cluster: Cluster, departures: Departures, rules: Rules) -> None:
        self._cluster, self._departures, self._rules = cluster, departures, rules
        self._required: dict[Key, frozenset[str]] = {}
        self._askers: Counter[str] = Counter()
        self._placing: dict[Key, tuple[Toleration, ...]] = {}
        self._tolerations: Counter[tuple[Toleration, ...]] = Counter()  # few, for many pods
        self._hurrying: set[Key] = set()
        self.refused: set[str] = set()  # nodes that the API server will not let reactor patch

    @property
    def hurrying(self) -> bool:
        """Whether a spare with a deadline is looking for a node. It may use a drifted one."""
        return bool(self._hurrying)

    @property
    def limit(self) -> int:
        return max(FEWEST_ALLOWED, int(self._cluster.count("Node") * self._rules.max_fenced_share))

    def affordable(self, names: frozenset[str]) -> bool:
        new = self._on_hearsay(name for name in names if name not in self._askers)
        if not new:
            return True
        standing = self._standing_on_hearsay()
        return new <= standing or len(new | standing) <= self.limit

    def ask(
        self, key: Key, names: frozenset[str], placing: tuple[Toleration, ...] | None, hurried: bool
    ) -> set[str]:
        """Replace a workload's needs, and return the nodes whose fence has to change.

        `placing` is the tolerations of a pod that is about to be scheduled, if there is one.
        """
        before, mode = self._required.pop(key, frozenset()), self._mode()
        if names:
            self._required[key] = names
        touched = set()
        for name in names ^ before:
            self._askers[name] += 1 if name in names else -1
            if self._askers[name] == (name in names):
                touched.add(name)
            if not self._askers[name]:
                del self._askers[name]
        tolerated = set(self._tolerations)
        self._set_placing(key, placing, hurried)
        going, unwanted = self._mode()
        other_pods = tolerated != set(self._tolerations)
        if going != mode[0] or other_pods:
            touched |= self._departures.going
        if unwanted != mode[1] or (unwanted and other_pods):
            touched |= self._departures.unwanted
        nodes = filter(None, map(self._cluster.node, touched))
        return {node.name for node in nodes if node.fenced != self.wanted(node)}

    def granted(self, key: Key) -> frozenset[str]:
        return self._required.get(key, frozenset())

    def wanted(self, node: Node) -> bool:
        if node.name in self._askers:
            return True
        going, unwanted = self._mode()
        departures = self._departures
        avoided = (going and node.name in departures.going) or (
            unwanted and node.name in departures.unwanted
        )
        if not avoided or not (node.fenced or self._is_open(node)):
            return False
        return node.name in departures.shown or self._hearsay_fits()

    def missing(self, names: frozenset[str]) -> list[str]:
        """The fences that do not stand yet, of these and of those that every new pod needs."""
        departures = self._departures
        going, unwanted = self._mode()
        others = (departures.going if going else set()) | (
            departures.unwanted if unwanted else set()
        )
        others -= self.refused | names
        if others and not self._hearsay_fits():
            others &= departures.shown
        nodes = (self._cluster.node(name) for name in (*names, *others))
        unfenced = (node for node in nodes if node and not node.fenced)
        return [node.name for node in unfenced if node.name in names or self._is_open(node)]

    def _set_placing(self, key: Key, placing: tuple[Toleration, ...] | None, hurried: bool) -> None:
        if key in self._placing:
            self._tolerations -= Counter([self._placing.pop(key)])
        self._hurrying.discard(key)
        if placing is not None:
            self._placing[key] = placing
            self._tolerations[placing] += 1
            if hurried:
                self._hurrying.add(key)

    def _mode(self) -> tuple[bool, bool]:
        """Whether other nodes are fenced: those that are going, and those that are unwanted."""
        return bool(self._placing), bool(self._placing) and not self._hurrying

    def _is_open(self, node: Node) -> bool:
        return not all(map(node.repels, self._tolerations))

    def _hearsay_fits(self) -> bool:
        hearsay, limit = self._departures.hearsay, self.limit
        return len(hearsay) <= limit and len(hearsay | self._standing_on_hearsay()) <= limit

    def _standing_on_hearsay(self) -> set[str]:
        fenced = (node.name for node in self._cluster.fenced_nodes())
        return self._on_hearsay((*fenced, *self._askers))

    def _on_hearsay(self, names: Iterable[str]) -> set[str]:
        return set(names) - self._departures.shown
