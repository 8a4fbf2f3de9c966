"""Turns for the surges that can wait."""

from reactor.controller.pools import allowed_disruptions, in_disruption, pool_of
from reactor.model.notices import Cause
from reactor.model.objects import Key, Node
from reactor.model.records import Surge
from reactor.model.settings import Rules
from reactor.model.store import Cluster

_CENSUS_LIFE = 1.0


class Pacer:
    def __init__(self, cluster: Cluster, rules: Rules) -> None:
        self._cluster, self._rules = cluster, rules
        self._turns: dict[Key, str] = {}  # admitted or running, with the node
        self._census: dict[str, tuple[float, set[str], set[str]]] = {}
        self.waiting: set[Key] = set()

    def ask(self, key: Key, together: tuple[Key, ...], node: Node, cause: Cause, now: float) -> str:
        """Give the workloads their turn, or say what they wait for."""
        if key not in self._turns:
            new = {key, *together} - self._turns.keys()
            cap = self._rules.max_paced_surges
            obstacle = f"Waiting for one of the {cap} turns that --max-paced-surges allows"
            if len(self._turns) + len(new) <= cap:
                obstacle = self._pool_obstacle(node, cause, now)
            if obstacle:
                self.waiting.add(key)
                return obstacle
            self._turns |= dict.fromkeys(new, node.name)
        self.waiting.discard(key)
        return ""

    def has_turn(self, key: Key) -> bool:
        return key in self._turns

    def note(self, key: Key, running: Surge | None) -> bool:
        """Record a workload that is not asking, and say whether that freed a turn."""
        self.waiting.discard(key)
        if running and running.cause.paced:
            self._turns[key] = running.node
            return False
        return self._turns.pop(key, None) is not None

    def _pool_obstacle(self, node: Node, cause: Cause, now: float) -> str:
        pool = pool_of(self._cluster, node)
        if pool is None:
            return ""
        # Every waiting workload asks when a turn comes free, and a pool can be large.
        taken, members, disrupted = self._census.get(pool.name, (0.0, set(), set()))
        if now - taken > _CENSUS_LIFE:
            nodes = self._cluster.nodes_in_pool(pool.name)
            members, disrupted = {n.name for n in nodes}, in_disruption(self._cluster, nodes)
            self._census[pool.name] = now, members, disrupted
        allowed = allowed_disruptions(pool, len(members), cause, now)
        busy = (disrupted | (members & set(self._turns.values()))) - {node.name}
        if allowed is not None and len(busy) >= allowed:
            return f"The disruption budget of NodePool {pool.name} has no room now"
        return ""
