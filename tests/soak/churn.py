"""Singletons on nodes that keep leaving, in every way that reactor knows."""

import threading
import time
from collections import Counter, defaultdict
from contextlib import suppress
from functools import partial

import urllib3

from harness.volumes import with_claim_template
from harness.world import KARPENTER_TAINT, spot
from reactor.lab import manifests
from reactor.lab.api import ApiRefusalError

WORKLOADS, NODES, MARKETS = 50, 12, 4
METHODS = ("scale", "detach", "restart", "detach")
WAYS = {"notice": 6, "cordon": 2, "taint": 2, "drain": 4, "maintenance": 1.5, "drift": 1.5}
WIDE, WIDE_SHARE = (6, 8), 0.03  # the fence's cap is a quarter of the nodes
# The workloads behind a Service, and their reactor/isolate-for. Each wait delays a whole node.
SERVED = {8: "1s", 10: "1s", 11: "1s", 14: "1s", 19: "8s"}
# These can have no spare, and so have a gap whenever they are evicted.
RECREATED = ("w4", "w16", "w26", "w30")
DIES_EARLY = 0.03


def patiently(call, *arguments):
    """The lab's own calls must ride out the API server's restarts too."""
    for _ in range(600):
        with suppress(urllib3.exceptions.HTTPError, ApiRefusalError):
            return call(*arguments)
        time.sleep(0.2)
    return call(*arguments)


def is_early(name):
    return int(name[1:]) % 5 in (0, 3)


def create_once(create, *arguments):
    try:
        create(*arguments)
    except ApiRefusalError as refusal:
        if refusal.status != 409:  # an earlier try landed
            raise


class Churn:
    def __init__(self, world, chance):
        self.world, self._chance = world, chance
        self._added_at = defaultdict(float)
        self._nodes = [self._add_node(f"n{n}") for n in range(NODES)]
        self._made, self._free_names = NODES, []
        self._lock, self._wide = threading.Lock(), threading.Lock()
        self._leaving = {}  # for each node that is leaving, the workloads seen on it since
        self._ways = {}  # for each node that is leaving, how that was announced
        self._resting_pod = {}
        self._stays = Counter()  # by node and workload, how often it has come to rest there
        self.under_budget = set()
        self.stories = {f"w{n}": self._deploy(n) for n in range(WORKLOADS)}
        world.until(lambda: all(story.serving() for story in self.stories.values()))
        self.moves = Counter()  # by workload
        self.arrivals = defaultdict(list)  # by workload, when it came to rest on which node
        self.nodes_left = defaultdict(list)  # by workload, each node that left under it, and how
        self.happened, self.sent = Counter(), []
        self.forced = defaultdict(list)  # by workload, when its node was killed under it
        self.let_through = defaultdict(list)  # by workload, when a drainer evicted which pod
        self.is_upgraded = self.is_over = False
        for name, story in self.stories.items():
            [self._resting_pod[name]] = story.pods
        world.lab.feed("Pod").subscribers.append(self._see_pod)

    def _add_node(self, name):
        """Markets are retired too, so that there is always one whose wave has yet to come."""
        number = int(name[1:])
        return self.world.node(name, labels=spot(f"type-{number % MARKETS}-{number // NODES}"))

    def _deploy(self, number):
        world, name = self.world, f"w{number}"
        kind = "StatefulSet" if number % 10 == 0 else "Deployment"
        labels = {"scale-down-after": "1s"} if number % 3 == 0 else {}
        if kind == "Deployment" and number % 10 != 1:
            labels["method"] = METHODS[number // 2 % len(METHODS)]
        spec = {}
        if name in RECREATED:
            labels.pop("method", None)
            spec = {"strategy": {"type": "Recreate"}}
            if kind == "StatefulSet":
                spec = with_claim_template(world, name)
        if number in SERVED:
            labels["isolate-for"] = SERVED[number]
        if is_early(name):
            labels["early"] = "true"
        startup = self._chance.uniform(0.2, 1.5)
        world.api.create(world.manifest(name, kind=kind, startup=startup, labels=labels, spec=spec))
        if number % 2 or number % 20 == 0:  # the others have only the webhook
            world.budget(name)
            self.under_budget.add(name)
        if number % 10 == 1:
            world.hpa(name)
        if number in SERVED:
            world.create("Service", name, spec={"selector": {"app": name}, "ports": [{"port": 80}]})
        return world.story(name)

    def _see_pod(self, _, pod):
        """A workload has moved when it is at rest on another pod than the last time."""
        name = pod["metadata"].get("labels", {}).get("app")
        if name not in self.stories:
            return
        self._leaving.get(pod["spec"].get("nodeName"), set()).add(name)
        story = self.stories[name]
        if len(story.pods) == len(story.serving()) == 1:
            [(uid, only)] = story.pods.items()
            if only["metadata"]["name"] == f"{name}-1":  # a StatefulSet's spare, halfway through
                return
            if uid != self._resting_pod[name]:
                self.moves[name] += 1
                self.arrivals[name].append((time.time(), only["spec"]["nodeName"]))
                self._stays[only["spec"]["nodeName"], name] += 1
            self._resting_pod[name] = uid

    def residents(self, node):
        def is_on_node(story):
            return any(pod["spec"].get("nodeName") == node for pod in list(story.pods.values()))

        return {name for name, story in self.stories.items() if is_on_node(story)}

    def retire_nodes(self, moves):
        while self.moves.total() < moves and not self.is_over:
            # The earlier release runs without its webhook, so the hard cases wait for the upgrade.
            is_wide = self.is_upgraded and self._chance.random() < WIDE_SHARE
            if is_wide and self._wide.acquire(blocking=False):
                self.happened["wide reclaim"] += 1
                self._retire(self._replace(self._chance.randint(*WIDE)), "notice")
                self._wide.release()
            else:
                [way] = self._chance.choices(list(WAYS), list(WAYS.values()))
                way = "cordon" if way == "drain" and not self.is_upgraded else way
                self.happened[way] += 1
                self._retire(self._replace(1), way)

    def _replace(self, count):
        """Add this many nodes, and return as many of the oldest."""
        names = [self._new_name() for _ in range(count)]
        for name in names:
            patiently(create_once, self._add_node, name)
            self._added_at[f"{self.world.namespace}-{name}"] = time.time()
        with self._lock:
            self._nodes += [f"{self.world.namespace}-{name}" for name in names]
            return [self._nodes.pop(0) for _ in names]

    def _new_name(self):
        with self._lock:
            if self._free_names and self._chance.random() < 0.2:
                self.happened["node name reused"] += 1
                return self._free_names.pop()
            self._made += 1
            return f"n{self._made}"

    def _retire(self, nodes, way):
        # In the second of a node's creation, a notice is taken to be about its last namesake.
        time.sleep(max(0.0, max(self._added_at[node] for node in nodes) + 1 - time.time()))
        world, began = self.world, time.time()
        for node in nodes:
            self._leaving[node] = set()
            self._leaving[node].update(self.residents(node))
            for name, story in self.stories.items():
                resting = story.pods.get(self._resting_pod[name])
                self._stays[node, name] = int(bool(resting and resting["spec"]["nodeName"] == node))
            self._ways[node] = way
            self._announce(node, way)
        for node in nodes:
            if self._chance.random() < DIES_EARLY:
                self.happened["node died early"] += 1
                time.sleep(self._chance.uniform(0, 0.5))
                for name in self.residents(node):
                    self.forced[name].append(time.time())
            else:
                world.until(partial(self._is_empty, node), f"{node} to empty", 300)
            del self._ways[node]
            patiently(world.lab.kubelets.kill_node, node)
            if way == "drift":
                patiently(world.api.delete, "NodeClaim", "", f"claim-{node}")
            for name in self._leaving.pop(node):
                # A spare with a deadline may use a node whose maintenance is still ahead. So one
                # workload can have to leave such a node more than once before the node is empty.
                stays = max(1, self._stays[node, name]) if way in ("maintenance", "drift") else 1
                self.nodes_left[name] += [(began, node, way)] * stays
            self._free_names.append(node.rpartition("-")[2])

    def _is_empty(self, node):
        """A pod that is recreated goes only if somebody evicts it, as a drainer would."""
        residents = self.residents(node)
        if residents and residents <= set(RECREATED):
            patiently(self.world.cordon, node)
            self._evict_from(node)
            time.sleep(0.2)
        return not residents

    def repeat_notices(self):
        """As it stops, 0.3.0 drops the notices of nodes that have no opted-in pod just then."""
        for node, way in list(self._ways.items()):
            if way in ("notice", "maintenance"):
                self._announce(node, way)

    def _announce(self, node, way):
        world = self.world
        if way == "notice":
            self.sent.append(manifests.spot_warning(node))
            world.lab.kafka.producer.produce(world.topic, self.sent[-1])
        elif way == "maintenance":
            world.announce_maintenance(node, time.time() + 600)
        elif way in ("cordon", "drain"):
            patiently(world.cordon, node)
        else:
            if way == "drift":  # Karpenter takes such a node once no budget holds it
                patiently(create_once, world.claim, node, "Drifted")
                world.until(
                    lambda: self.under_budget.isdisjoint(self.residents(node)),
                    f"the budgets to leave {node}",
                    300,
                )
            patiently(world.taint, node, KARPENTER_TAINT)
        if way == "drain":
            self._evict_from(node)

    def _evict_from(self, node):
        for name in self.residents(node):
            for pod in self.stories[name].serving():
                if pod["spec"]["nodeName"] != node:
                    continue
                began, exactly = time.time(), {"preconditions": {"uid": pod["metadata"]["uid"]}}
                status, words = patiently(partial(self.world.evict, pod, **exactly))
                if "reactor is moving" in words or "has a place" in words:
                    self.happened["eviction held by the webhook"] += 1
                elif status == 201:
                    self.happened["eviction let through"] += 1
                    self.let_through[name].append((began, pod["metadata"]["name"]))
