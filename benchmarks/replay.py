"""One market's losses, played through reactor's rules on virtual time.

Each instance of the trace runs a singleton that fills it. A spare goes to a second market, which
always has a node to launch and never loses one. A singleton that has arrived there leaves the
replay, and an instance that it left early gets a new one when the trace's wave is over.
"""

import heapq
import itertools
import math
import random
from dataclasses import dataclass, field
from typing import NamedTuple

from reactor.causes import wave
from reactor.model.node_groups import NodeSupply
from reactor.model.notices import SPOT_NOTICE_SECONDS, Cause
from reactor.model.objects import Node, Pod
from reactor.model.settings import Settings
from reactor.model.writes import StartMove
from tests.simulation.cluster import ONE_POD
from tests.simulation.simulation import Simulation

TRACED, OTHER, POOL = "traced", "other", "pool"


class Strategy(NamedTuple):
    name: str
    labels: dict[str, str]
    reserve: bool = False
    second_replica: bool = False


STRATEGIES = (
    Strategy("No reactor", {"enabled": "false"}),
    Strategy("reactor", {}),
    Strategy("With `early`", {"early": "true"}),
    Strategy("With `early` and a reserve of one", {"early": "true"}, reserve=True),
    Strategy("Two replicas in two markets", {"enabled": "false"}, second_replica=True),
)


@dataclass
class Tally:
    gaps: list[float] = field(default_factory=list)  # one for each loss
    moves: int = 0
    needless: int = 0  # early moves off an instance that outlived the wave
    node_seconds: float = 0.0
    workload_seconds: float = 0.0


@dataclass(eq=False)
class Instance:
    node: str
    workload: object
    down: float = 0.0
    is_lost: bool = False


class Replay(Simulation):
    def __init__(self, strategy, launch, start_up, tally, seed):
        super().__init__(
            Settings(has_webhook=True, node_launch=launch, node_autoscaler=NodeSupply.YES)
        )
        self._has_changed = True
        self.strategy, self.launch, self.start_up, self.tally = strategy, launch, start_up, tally
        self._chance, self._agenda = random.Random(seed), []
        self._running, self._occupied, self._launching = [], [], 0
        self._names, self._is_stocking, self._last_loss = itertools.count(), False, 0.0

    def put(self, item, **changes):
        self._has_changed = True
        return super().put(item, **changes)

    def delete(self, item):
        self._has_changed = True
        super().delete(item)

    def run_controllers(self):
        """They take most of a replay's time, so they run only after a change."""
        if self._has_changed:
            self._has_changed = False
            super().run_controllers()

    def play(self, counts, tick):
        began = self.now
        for number, count in enumerate(counts):
            self._run_until(began + number * tick)
            while len(self._running) < count:
                self._running.append(self._stock())
            while len(self._running) > count:
                self._lose(self._running.pop(self._chance.randrange(len(self._running))))
        self._run_until(self.now + 2 * wave.WAVE_SECONDS)
        self.tally.moves += sum(isinstance(write, StartMove) for write in self.writes)

    def _stock(self):
        """An instance with a singleton that is already running."""
        name = f"n{next(self._names)}"
        self.add_node(name, POOL, ONE_POD, market=TRACED)
        labels = self.strategy.labels | {"start-up": f"{self.start_up}s"}
        self._is_stocking, apart = True, self.strategy.second_replica
        if apart:
            self._add_other_node()
        key = self.add_workload(
            name, labels=labels, pool=POOL, on=name, budget=None, replicas=1 + apart
        )
        self._is_stocking = False
        for pod in self.pods(key):
            self.put(pod, ready_since=self.now)
        self._occupied.append(Instance(name, key))
        return self._occupied[-1]

    def _lose(self, instance):
        instance.is_lost, self._last_loss = True, self.now
        if instance not in self._occupied:
            self.tally.gaps.append(instance.down)
        if node := self.truth.node(instance.node):
            self.sync()
            self.notify(node.name, Cause.INTERRUPTION)
            self.cordon(node.name)
            for pod in self.truth.pods_on(node.name):
                self.evict_by_name(pod)
            self._at(SPOT_NOTICE_SECONDS, lambda: self._remove(node.name))

    def _run_until(self, end):
        while True:
            self._react()
            following = min([end, *(one[0] for one in self._agenda[:1]), *self.timers.values()])
            self._count_cost(following - self.now)
            self.now = following
            while self._agenda and self._agenda[0][0] <= self.now:
                heapq.heappop(self._agenda)[-1]()
            if self.now >= end:
                return

    def _react(self):
        while True:
            self.run_controllers()
            self.sync()
            if not self.step() and not self._tidy():
                break
        self.timers = {step: at for step, at in self.timers.items() if at < math.inf}
        self._provision()

    def _provision(self):
        """As a node autoscaler does. The reserve is one empty node, while anything runs."""
        pending = sum(not pod.node for pod in self.truth.all(Pod))
        others = (node for node in self.truth.all(Node) if node.market == OTHER)
        empty = [node for node in others if not self._pods_on(node)]
        wanted = pending + bool(self.strategy.reserve and self._occupied)
        for node in empty[wanted:]:
            self.delete(node)
        for _ in range(wanted - len(empty) - self._launching):
            self._launching += 1
            self._at(self.launch, self._arrive)

    def _arrive(self):
        self._launching -= 1
        self._add_other_node()

    def _add_other_node(self):
        self.add_node(f"o{next(self._names)}", POOL, ONE_POD, market=OTHER)

    def _tidy(self):
        """Takes out the singletons that have arrived. Says whether there was one."""
        arrived = [one for one in self._occupied if self._has_arrived(one)]
        for instance in arrived:
            self._occupied.remove(instance)
            workload, pods = self.workload(instance.workload), self.pods(instance.workload)
            for name in (instance.node, *(pod.node for pod in pods)):
                self._remove(name)
            for item in (*self.truth.replica_sets_of(workload), workload):
                self.delete(item)
            if instance.is_lost:
                self.tally.gaps.append(instance.down)
            else:
                self._restock(instance)
        return bool(arrived)

    def _has_arrived(self, instance):
        pods, workload = self.pods(instance.workload), self.workload(instance.workload)
        is_elsewhere = all(pod.ready and pod.node != instance.node for pod in pods)
        return (
            len(pods) == workload.replicas and is_elsewhere and not self.truth.is_moving(workload)
        )

    def _restock(self, instance):
        ends = self._last_loss + wave.WAVE_SECONDS
        if instance.is_lost:
            return
        if ends > self.now:
            self._at(ends - self.now, lambda: self._restock(instance))
        else:
            self.tally.needless += 1
            self._running[self._running.index(instance)] = self._stock()

    def _remove(self, name):
        if node := self.truth.node(name):
            self.kill_node(node)

    def _schedule(self, pod):
        super()._schedule(pod)
        placed = self.store.get(pod.key)
        if placed.node and not self._is_stocking and not placed.placeholder_for:
            self._at(self.start_up, lambda: self._start(placed.key))

    def _has_space(self, node, pod, others):
        """A node that its pod has left is given back, and is no room for another."""
        is_its_own = node.name == pod.labels["app"] and self._is_stocking
        return (node.market == OTHER or is_its_own) and super()._has_space(node, pod, others)

    def _start(self, key):
        if pod := self.store.get(key):
            self.put(pod, ready_since=self.now)

    def _at(self, delay, action):
        heapq.heappush(self._agenda, (self.now + delay, next(self._names), action))

    def _count_cost(self, seconds):
        self.tally.node_seconds += seconds * (self.truth.count("Node") + self._launching)
        self.tally.workload_seconds += seconds * len(self._occupied)
        for instance in self._occupied:
            instance.down += seconds * (not self.serving(instance.workload))
