"""One spot market's losses, for singletons that fall back to on-demand nodes.

There is a singleton for each instance that the trace has at most, and each fills a node. The trace
says how many spot instances can be had. A pod gets one if one is free, and otherwise an on-demand
node, unless it asks for spot alone. An empty node is removed, and nothing else is consolidated.
"""

import heapq
import itertools
import math
import random
from dataclasses import dataclass

from reactor.model.names import INSTANCE_TYPE_LABEL
from reactor.model.node_groups import NodeSupply
from reactor.model.notices import SPOT_NOTICE_SECONDS, Cause
from reactor.model.objects import Node, Pod
from reactor.model.settings import Settings
from reactor.model.writes import StartMove
from tests.simulation.cluster import ONE_POD, POOL
from tests.simulation.simulation import Simulation

CAPACITY_TYPE = "karpenter.sh/capacity-type"
FALLBACKS = {
    "It stays on demand": {},
    "`return-to-spot=30m`": {"return-to-spot": "30m"},
}


@dataclass
class Hours:
    """What the singletons have been through, in all."""

    seconds: float = 0.0
    on_spot: float = 0.0
    down: float = 0.0
    node_seconds: float = 0.0
    losses: int = 0
    moves: int = 0


@dataclass(eq=False)
class Slot:
    """A spot instance that can be had. It has a node's name from its launch on."""

    node: str = ""
    is_lost: bool = False


class FallbackReplay(Simulation):
    def __init__(self, labels, launch, start_up, hours, seed):
        super().__init__(
            Settings(has_webhook=True, node_launch=launch, node_autoscaler=NodeSupply.YES)
        )
        self.labels, self.launch, self.start_up, self.hours = labels, launch, start_up, hours
        self._chance, self._agenda, self._order = random.Random(seed), [], itertools.count()
        self._slots, self._launching, self._doomed = [], {}, set()

    def play(self, counts, tick):
        counts = list(itertools.dropwhile(lambda count: count < max(counts), counts))
        self._slots = [Slot(f"n{number}") for number in range(counts[0])]
        for slot in self._slots:
            self._add_node(slot.node, "spot")
            labels = self.labels | {"start-up": f"{self.start_up}s"}
            self.add_workload(slot.node, labels=labels, pool="pool", on=slot.node, budget=None)
        self.start_pods()
        began = self.now
        for number, count in enumerate(counts, 1):
            self._slots += [Slot() for _ in range(count - len(self._slots))]
            while len(self._slots) > count:
                self._lose(self._slots.pop(self._chance.randrange(len(self._slots))))
            self._run_until(began + number * tick)
        self.hours.moves += sum(isinstance(write, StartMove) for write in self.writes)

    def _lose(self, slot):
        slot.is_lost = True
        if node := self.truth.node(slot.node):
            self.hours.losses += bool(self.truth.pods_on(node.name))
            self._doomed.add(node.name)
            self.sync()
            self.notify(node.name, Cause.INTERRUPTION)
            self.cordon(node.name)
            for pod in self.truth.pods_on(node.name):
                self.evict_by_name(pod)
            self._at(SPOT_NOTICE_SECONDS, lambda: self.kill_node(self.truth.node(node.name)))

    def _run_until(self, end):
        while True:
            self.run_controllers()
            self.sync()
            if self.step():
                continue
            self._provision()
            self.timers = {step: at for step, at in self.timers.items() if at < math.inf}
            following = min([end, *(one[0] for one in self._agenda[:1]), *self.timers.values()])
            self._count_hours(following - self.now)
            self.now = following
            while self._agenda and self._agenda[0][0] <= self.now:
                heapq.heappop(self._agenda)[-1]()
            if self.now >= end:
                return

    def _provision(self):
        """As a node autoscaler does: launch a node for each pending pod, and remove empty ones."""
        for node in self.truth.all(Node):
            if not self._pods_on(node) and node.name not in self._doomed:
                self.delete(node)
                for slot in (slot for slot in self._slots if slot.node == node.name):
                    slot.node = ""
        for pod in self.truth.all(Pod):
            if not pod.node and pod.uid not in self._launching:
                self._launch_for(pod)

    def _launch_for(self, pod):
        slot, name = (
            next((one for one in self._slots if not one.node), None),
            f"m{next(self._order)}",
        )
        as_spot = {POOL: "pool", CAPACITY_TYPE: "spot", INSTANCE_TYPE_LABEL: "traced"}
        if not (slot and pod.placement.selects(as_spot)):
            if pod.placeholder_for:
                return
            slot = None
        if slot:
            slot.node = name

        def arrive():
            del self._launching[pod.uid]
            if not (slot and slot.is_lost):
                self._add_node(name, "spot" if slot else "on-demand")

        self._launching[pod.uid] = name
        self._at(self.launch, arrive)

    def _add_node(self, name, capacity_type):
        market = "traced" if capacity_type == "spot" else ""
        node = self.add_node(name, "pool", ONE_POD, market=market, capacity_type=capacity_type)
        self.put(node, labels=node.labels | {CAPACITY_TYPE: capacity_type})

    def _schedule(self, pod):
        super()._schedule(pod)
        if self.store.get(pod.key).node and not pod.placeholder_for:
            self._at(self.start_up, lambda: self._start(pod.key))

    def _start(self, key):
        if (pod := self.store.get(key)) and not pod.ready:
            self.put(pod, ready_since=self.now)

    def _at(self, delay, action):
        heapq.heappush(self._agenda, (self.now + delay, next(self._order), action))

    def _count_hours(self, seconds):
        self.hours.node_seconds += seconds * (self.truth.count("Node") + len(self._launching))
        for key in self.declared:
            nodes = [self.truth.node(pod.node) for pod in self.serving(key)]
            self.hours.seconds += seconds
            self.hours.down += seconds * (not nodes)
            self.hours.on_spot += seconds * any(node.capacity_type == "spot" for node in nodes)
