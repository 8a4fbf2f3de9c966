"""A model of Kubernetes' controllers on virtual time. It works on the model's own objects.

It speaks no API: what the real controllers do is tested on the lab.
"""

import itertools
from collections import Counter, defaultdict, deque
from dataclasses import replace
from functools import reduce
from itertools import product

from reactor.model.limits import Budget
from reactor.model.names import HASH_LABEL, INSTANCE_TYPE_LABEL
from reactor.model.networking import Service
from reactor.model.objects import Autoscaler, Key, Node, Pod, ReplicaSet, Workload, node_key
from reactor.model.placeholders import PlaceholderSettings
from reactor.model.placement import AffinityTerm, Placement, Selector, Spread, Taint, Toleration
from reactor.model.settings import Settings
from reactor.store.store import Store
from reactor.store.view import View

NAMESPACE = "shop"
POOL = "karpenter.sh/nodepool"
HOST = "kubernetes.io/hostname"
PLACEHOLDERS = PlaceholderSettings(namespace="reactor", optional_priority_class="optional")
UNREACHABLE = Taint("node.kubernetes.io/unreachable", "NoSchedule")
BRIEFLY_TOLERATED = Taint("repair", "NoExecute")
DEFAULT_SETTINGS = Settings()
OWN_BUDGET = {"min_available": 1}
ROOM = (("requests.cpu", 64000.0), ("requests.memory", 1e12), ("pods", 1e6))
ONE_POD = (("requests.cpu", 100.0), ("pods", 1000.0))
REQUESTS = {"requests.cpu": 100.0, "pods": 1000.0}


def is_ready(pod):
    """As Kubernetes sees it. reactor's `Pod.ready` overlooks its own mark."""
    return pod.ready and not (pod.isolation and pod.isolation.is_marked_unready)


class Cluster:
    def __init__(self):
        self.now, self.store, self._numbers = 1_800_000_000.0, Store(), itertools.count(1)
        self.unseen = defaultdict(deque)  # the watches: changes by kind
        self.declared = {}  # the count that each workload's owner last asked for
        self.born = Counter()  # pods, by workload
        self.preferred = set()  # the scheduler takes these nodes if it can
        self.heeds_costs = True
        self._placements = {}
        self.pod_fields = defaultdict(dict)  # what a workload's template adds to each new pod
        self.broken_revisions = set()  # the ReplicaSets whose image cannot be pulled
        self._retiring = {}  # the count of each ReplicaSet that a rollout is replacing

    @property
    def truth(self):
        return View(self.store, DEFAULT_SETTINGS, self.now)

    def put(self, item, **changes):
        item = replace(item, **changes, version=next(self._numbers))
        self.store.put(item)
        self.unseen[item.key.kind].append((item.key, item))
        return item

    def delete(self, item):
        self.store.remove(item.key)
        self.unseen[item.key.kind].append((item.key, None))

    def new(self, kind, key, **fields):
        return self.put(kind(key=key, uid=f"uid-{next(self._numbers)}", created=self.now, **fields))

    def add_node(self, name, pool="", capacity=ROOM, **more):
        labels = {POOL: pool, HOST: name, INSTANCE_TYPE_LABEL: more.get("market", "")}
        return self.new(Node, node_key(name), pool=pool, labels=labels, capacity=capacity, **more)

    def add_workload(
        self,
        name,
        kind="Deployment",
        autoscaled=False,
        labels=None,
        pool="",
        on="",
        budget=OWN_BUDGET,
        replicas=1,
        apart=False,
        served=False,
    ):
        key, pod_labels = Key(kind, NAMESPACE, name), {"app": name, "team": "shop"}
        given = {"enabled": "true", **(labels or {})}
        workload = self.new(
            Workload,
            key,
            replicas=replicas,
            policy_labels=tuple((f"reactor/{label}", value) for label, value in given.items()),
            pod_labels=pod_labels,
            first_ordinal=0 if kind == "StatefulSet" else None,
        )
        if kind == "Deployment":
            owned = {"owner": key, "owner_uid": workload.uid}
            self.new(ReplicaSet, Key("ReplicaSet", NAMESPACE, name), **owned)
        if budget:
            self.add_budget(name, {"app": name}, **budget)
        if served:
            self.new(Service, Key("Service", NAMESPACE, name), selector=Selector((("app", name),)))
        if autoscaled:
            self.add_autoscaler(name, key)
        self.declared[key] = replicas
        selector = Selector(((POOL, pool),) if pool else ())
        self._placements[key] = Placement(
            (Toleration(BRIEFLY_TOLERATED.key, seconds=20),), (selector,), (Spread(HOST),) * apart
        )
        if apart:
            own = Selector((("app", name),))
            self.pod_fields[key]["affinities"] = (AffinityTerm(HOST, own, (), repels=True),)
        preferred, self.preferred = self.preferred, {on}
        self.run_controllers()
        self.preferred, self.born[key] = preferred, 0
        return key

    def deploy(self, key, is_broken=False):
        """A rolling update, which stops an old pod only once a new one is ready."""
        workload = self.workload(key)
        self._retiring[self.truth.replica_sets_of(workload)[-1].uid] = workload.replicas
        number = next(self._numbers)
        owned = {"owner": key, "owner_uid": workload.uid, "revision": number}
        new = self.new(ReplicaSet, Key("ReplicaSet", NAMESPACE, f"{key.name}-r{number}"), **owned)
        if is_broken:
            self.broken_revisions.add(new.uid)
        self.run_controllers()

    def add_budget(self, name, labels, **amount):
        key = Key("PodDisruptionBudget", NAMESPACE, name)
        return self.new(Budget, key, selector=Selector(tuple(labels.items())), **amount)

    def add_autoscaler(self, name, target):
        key = Key("HorizontalPodAutoscaler", NAMESPACE, name)
        return self.new(Autoscaler, key, target=target, minimum=1, maximum=1)

    def workload(self, key):
        return self.truth.get(key, Workload)

    def pods(self, key):
        return self.truth.pods_of(self.workload(key))

    def serving(self, key):
        return [pod for pod in self.pods(key) if pod.ready and not pod.is_out_of_traffic]

    def nodes_of(self, key):
        return sorted(pod.node for pod in self.pods(key))

    def placement(self, key):
        return self.pod_fields[key].get("placement", self._placements[key])

    def cordon(self, name, on=True):
        self.put(self.truth.node(name), unschedulable=on)

    def start_pods(self):
        for pod in self.truth.all(Pod):
            if pod.node and not pod.ready:
                self.start(pod)
        self.run_controllers()

    def start(self, pod):
        """A pod gets ready, and a placeholder gets its images."""
        pod = self.store.get(pod.key)
        if self.truth.is_dead(pod.node):
            return
        if pod.owner_uid in self.broken_revisions:
            if not pod.fails_to_run:
                self.put(pod, fails_to_run=True)
        elif not pod.placeholder_for:
            self.put(pod, ready_since=float(int(self.now)), fails_to_run=False)
        elif not pod.has_tried_all_images:
            self.put(pod, has_tried_all_images=True)

    def add_placeholder(self, spec, old):
        """With the old pod's requests and selectors, its own rules, and the chart's priority."""
        groups = product(old.placement.alternatives, *filter(None, spec.node_rules))
        alternatives = tuple(reduce(Selector.combined_with, group) for group in groups)
        self.new(
            Pod,
            spec.key,
            labels={"app": ""},
            placeholder_for=spec.workload,
            placement=Placement(old.placement.tolerations, alternatives),
            resources=old.resources,
            priority=-10 if spec.priority_class == "optional" else -1,
        )

    def sync_kubelets(self):
        """They set a pod Ready again that reactor has marked not ready."""
        for pod in self.truth.all(Pod):
            if pod.isolation and pod.isolation.is_marked_unready:
                self.put(pod, isolation=pod.isolation._replace(is_marked_unready=False))

    def evict(self, pod):
        """As the Eviction API does it."""
        budgets = self.truth.budgets_for(NAMESPACE, pod.labels)
        if len(budgets) > 1 or (is_ready(pod) and any(self._count(one)[0] < 1 for one in budgets)):
            return False
        self.put(pod, disrupted_by="EvictionByEvictionAPI", disrupted_at=self.now)
        self.delete(pod)
        return True

    def set_reachable(self, name, is_reachable):
        """As the node controller does it. A node that is back has yet to start its pods again."""
        node = self.truth.node(name)
        taints = tuple(taint for taint in node.taints if taint != UNREACHABLE)
        taints += () if is_reachable else (UNREACHABLE,)
        self.put(node, ready=is_reachable, is_lost=not is_reachable, taints=taints)
        for pod in () if is_reachable else self.truth.pods_on(name):
            self.put(pod, ready_since=None)

    def kill_node(self, node):
        pods = [pod for pod in self.truth.all(Pod) if pod.node == node.name]
        for item in (*pods, node):
            self.delete(item)

    def run_autoscalers(self):
        for autoscaler in self.truth.all(Autoscaler):
            workload = self.workload(autoscaler.target)
            if workload is None:
                continue
            count = min(max(workload.replicas, autoscaler.minimum), autoscaler.maximum)
            if count != workload.replicas:
                managers = ("kube-controller-manager",)
                self.put(
                    workload, replicas=count, replica_managers=managers, managed_field_entries=()
                )

    def run_controllers(self):
        for workload in self.truth.all(Workload):
            self._scale(workload)
        for pod in sorted(self.truth.all(Pod), key=lambda pod: -pod.priority):
            if not pod.node:
                self._schedule(pod)
        for budget in self.truth.all(Budget):
            allowed, healthy = self._count(budget)
            if (allowed, healthy) != (budget.disruptions_allowed, budget.current_healthy):
                self.put(budget, disruptions_allowed=allowed, current_healthy=healthy)

    def _count(self, budget):
        """How many pods it lets go, and how many are ready. A share is of the workloads' counts."""
        pods = [pod for pod in self.truth.all(Pod) if budget.selector.matches(pod.labels)]
        owners = {one.key: one.replicas for one in map(self.truth.workload_of, pods)}
        expected, healthy = sum(owners.values()), sum(map(is_ready, pods))
        amount = budget.min_available if budget.max_unavailable is None else budget.max_unavailable
        if isinstance(amount, str):
            amount = -(-int(amount[:-1]) * expected // 100)
        needed = amount if budget.max_unavailable is None else expected - amount
        return max(0, healthy - max(0, needed)), healthy

    def _schedule(self, pod):
        taken = {one.node for one in self.truth.all(Pod) if one.labels["app"] == pod.labels["app"]}
        allowed = [
            node
            for node in self.truth.all(Node)
            if not node.fenced and node.admits(pod.placement)
            if not (pod.placement.spreads and node.name in taken)
        ]
        nodes = [node for node in allowed if self._has_space(node, pod, self._pods_on(node))]
        nodes = nodes or self._preempt(pod, allowed)
        if nodes:
            # Otherwise the first by name, which is often the one that leaves.
            node = min(
                nodes, key=lambda one: (one.shunned, one.name not in self.preferred, one.name)
            )
            self.put(
                pod,
                node=node.name,
                unschedulable=False,
                scheduled_at=self.now if pod.unschedulable else None,
            )
        elif not pod.unschedulable:
            self.put(pod, unschedulable=True)

    def _pods_on(self, node):
        placeholders = (pod for pod in self.truth.placeholders() if pod.node == node.name)
        return [*self.truth.pods_on(node.name), *placeholders]

    def _has_space(self, node, pod, others):
        asked = sum(one.resources.get("requests.cpu", 0) for one in (pod, *others))
        return asked <= dict(node.capacity).get("requests.cpu", 0)

    def _preempt(self, pod, nodes):
        """Frees the first node on which removing pods of a lower priority makes room."""
        for node in nodes if pod.priority > -10 else ():
            others = sorted(self._pods_on(node), key=lambda one: one.priority)
            if self._has_space(node, pod, [one for one in others if one.priority >= pod.priority]):
                while not self._has_space(node, pod, others):
                    self.delete(others.pop(0))
                return [node]
        return []

    def _scale(self, workload):
        *retiring, newest = self.truth.replica_sets_of(workload) or [workload]
        self._scale_owner(workload, newest, workload.replicas)
        missing = workload.replicas - sum(
            pod.owner_uid == newest.uid for pod in self.serving(workload.key)
        )
        for owner in retiring:
            self._retiring[owner.uid] = count = max(0, min(self._retiring[owner.uid], missing))
            self._scale_owner(workload, owner, count)
            missing -= sum(pod.owner_uid == owner.uid for pod in self.serving(workload.key))

    def _scale_owner(self, workload, owner, replicas):
        pods = [pod for pod in self.pods(workload.key) if pod.owner_uid == owner.uid]
        if workload.first_ordinal is None:
            pods.sort(key=self._worth)
            surplus = pods[: max(0, len(pods) - replicas)]
            missing = range(replicas - len(pods))
            names = [f"{workload.name}-p{next(self._numbers)}" for _ in missing]
        else:
            wanted = [f"{workload.name}-{ordinal}" for ordinal in range(replicas)]
            surplus = [pod for pod in pods if pod.name not in wanted]
            names = [name for name in wanted if name not in {pod.name for pod in pods}]
        for pod in surplus:
            self.delete(pod)
        for name in names:
            self.born[workload.key] += 1
            fields = {"placement": self._placements[workload.key], "resources": REQUESTS}
            self.new(
                Pod,
                Key("Pod", NAMESPACE, name),
                owner=owner.key,
                owner_uid=owner.uid,
                labels=workload.pod_labels | {HASH_LABEL: "hash"},
                **fields | self.pod_fields[workload.key],
            )

    def _worth(self, pod):
        cost = int(pod.deletion_cost or 0) * self.heeds_costs
        return bool(pod.node), is_ready(pod), cost, -pod.created, -int(pod.uid[4:])
