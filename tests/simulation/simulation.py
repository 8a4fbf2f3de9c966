"""A model of the controllers on virtual time, for testing the pure rules.

It works on the core's slim objects and speaks no API. Each write is checked against the promises
as it is applied. What the real controllers do is tested in tests/cluster.
"""

import itertools
from collections import defaultdict, deque
from dataclasses import replace

from reactor.controller.intake import accept
from reactor.controller.planner import Planner
from reactor.core import decision as actions
from reactor.core.nodes import with_backoff
from reactor.model.notices import Notice, Subject
from reactor.model.objects import (
    FENCE,
    Autoscaler,
    Budget,
    Key,
    Node,
    Object,
    Pod,
    ReplicaSet,
    Selector,
    Workload,
    node_key,
)
from reactor.model.settings import Rules
from reactor.model.store import Cluster

NAMESPACE = "shop"
KINDS = (
    "Node",
    "Pod",
    "Deployment",
    "StatefulSet",
    "ReplicaSet",
    "PodDisruptionBudget",
    "HorizontalPodAutoscaler",
)


class Simulation:
    def __init__(self, rules=None):
        self.now, self.rules = 1_800_000_000.0, rules or Rules()
        self.truth, self._numbers = Cluster(), itertools.count(1)
        self._unseen = defaultdict(deque)
        self.declared = {}  # the count that each workload's owner last asked for
        self.writes, self.news = [], []
        self.restart()

    # The cluster

    def put(self, item, **changes):
        item = replace(item, **changes, version=next(self._numbers))
        self.truth.put(item)
        self._unseen[item.key.kind].append((item.key, item))
        return item

    def delete(self, item):
        self.truth.remove(item.key)
        self._unseen[item.key.kind].append((item.key, None))

    def new(self, kind, key, **fields):
        return self.put(kind(key=key, uid=f"uid-{next(self._numbers)}", created=self.now, **fields))

    def add_node(self, name):
        return self.new(Node, node_key(name))

    def add_workload(self, name, kind="Deployment", autoscaled=False, labels=None):
        key, pod_labels = Key(kind, NAMESPACE, name), {"app": name}
        settings = tuple(
            (f"reactor/{k}", v) for k, v in {"enabled": "true", **(labels or {})}.items()
        )
        ordinal = 0 if kind == "StatefulSet" else None
        workload = self.new(
            Workload, key, settings=settings, pod_labels=pod_labels, first_ordinal=ordinal
        )
        if kind == "Deployment":
            self.new(
                ReplicaSet, Key("ReplicaSet", NAMESPACE, name), owner=key, owner_uid=workload.uid
            )
        selector = Selector(tuple(pod_labels.items()))
        self.new(
            Budget, Key("PodDisruptionBudget", NAMESPACE, name), selector=selector, min_available=1
        )
        if autoscaled:
            self.new(
                Autoscaler,
                Key("HorizontalPodAutoscaler", NAMESPACE, name),
                target=key,
                minimum=1,
                maximum=1,
            )
        self.declared[key] = 1
        self.run_controllers()
        return key

    def workload(self, key):
        return self.truth.get(key, Workload)

    def pods(self, key):
        return self.truth.pods_of(self.workload(key))

    def serving(self, key):
        return [pod for pod in self.pods(key) if pod.ready]

    def start_pods(self):
        for pod in self.truth.all(Pod):
            if pod.node and not pod.ready:
                self.put(pod, ready_since=float(int(self.now)), failing=False)
        self.run_controllers()

    def evict(self, pod):
        """As the Eviction API does it."""
        if pod.ready and len(self.serving(self.truth.workload_of(pod).key)) < 2:
            return False
        self.delete(pod)
        return True

    def kill_node(self, node):
        for item in (*self.truth.pods_on(node.name), node):
            self.delete(item)

    def run_autoscalers(self):
        for scaler in self.truth.all(Autoscaler):
            workload = self.workload(scaler.target)
            count = min(max(workload.replicas, scaler.minimum), scaler.maximum)
            if count != workload.replicas:
                self.put(
                    workload,
                    replicas=count,
                    replica_managers=("kube-controller-manager",),
                    owned=(),
                )

    def run_controllers(self):
        for workload in self.truth.all(Workload):
            self._scale(workload)
        open_nodes = [n.name for n in self.truth.all(Node) if not n.fenced and not n.repels(())]
        for pod in self.truth.all(Pod):
            if not pod.node and open_nodes:
                self.put(pod, node=min(open_nodes))  # the first by name: often the one that leaves
        for budget in self.truth.all(Budget):
            [workload] = self.truth.workloads_selected(NAMESPACE, budget.selector)
            allowed = max(0, len(self.serving(workload.key)) - 1)
            if allowed != budget.allowed:
                self.put(budget, allowed=allowed)

    def _scale(self, workload):
        pods = self.pods(workload.key)
        owner = next(iter(self.truth.replica_sets_of(workload)), workload)
        if workload.first_ordinal is None:
            pods.sort(
                key=lambda p: (bool(p.node), p.ready, int(p.cost or 0), -p.created, -int(p.uid[4:]))
            )
            surplus = pods[: max(0, len(pods) - workload.replicas)]
            names = [
                f"{workload.name}-p{next(self._numbers)}"
                for _ in range(workload.replicas - len(pods))
            ]
        else:
            wanted = [f"{workload.name}-{n}" for n in range(workload.replicas)]
            surplus = [pod for pod in pods if pod.name not in wanted]
            names = [name for name in wanted if name not in {pod.name for pod in pods}]
        for pod in surplus:
            self.delete(pod)
        for name in names:
            self.new(
                Pod,
                Key("Pod", NAMESPACE, name),
                owner=owner.key,
                owner_uid=owner.uid,
                labels=workload.pod_labels,
            )

    # reactor

    def restart(self):
        self._unseen.clear()
        self.view = Cluster()
        for item in self.truth.all(Object):
            self.view.put(item)
        self.planner = Planner(self.view, self.rules)
        self.planner.survey(self.now)

    def notify(self, node, cause, age=0.0):
        notice = Notice(cause, Subject("Node", node), "test", self.now - age)
        return accept(self.planner, notice, self.now, "", self.now)[0]

    def sync(self, kinds=KINDS):
        for kind in kinds:
            while self._unseen[kind]:
                self._learn(*self._unseen[kind].popleft())

    def step(self, key):
        """One decision, on a view that may be stale. Says whether it tried to write."""
        decision = self.planner.plan(key, self.now)
        action = decision.action
        if action is None:
            return False
        afresh = [self._refresh(item) for item in (*decision.relies_on, action.target)]
        if all(afresh):
            self._apply(action)
            self.news += decision.news
            self._refresh(action.target)
        return True

    def settle(self):
        for _ in range(200):
            self.run_autoscalers()
            self.run_controllers()
            self.sync()
            keys = [*self.declared, *self.view.keys("Node")]
            if not any(self.step(key) for key in keys) and not any(self.step(key) for key in keys):
                return
        raise AssertionError(f"reactor does not come to rest: {self.writes[-6:]}")

    def _refresh(self, item):
        current = self.truth.get(item.key, Object)
        if current is None or self.view.get(item.key, Object):
            self._learn(item.key, current)
        return current is not None and current.version == item.version

    def _learn(self, key, item):
        old = self.view.get(key, Object)
        if item is None:
            self.view.remove(key)
        elif old is None or old.version < item.version:
            self.view.put(item)
        else:
            return
        if old != item:
            self.planner.changed(old, item, self.now)

    def _apply(self, action):
        self.writes.append(action)
        target = action.target
        key = target.target if isinstance(target, Autoscaler) else target.key
        workload = self.truth.workload_of(target) if isinstance(target, Pod) else self.workload(key)
        if workload:
            assert ("reactor/enabled", "true") in workload.settings, (
                "wrote to one that did not opt in"
            )
            self.run_controllers()
            served = bool(self.serving(workload.key))
        self._write(action, target)
        if workload:
            self.run_autoscalers()
            self.run_controllers()
            assert not served or self.serving(workload.key), f"{action} removed the only ready pod"

    def _write(self, action, target):
        ours = {"replica_managers": (), "owned": (0,)}
        match action:
            case actions.StartSurge(surge=surge):
                assert surge.baseline == self.declared[target.key], "a wrong baseline"
                self.put(target, replicas=surge.replicas, surging=True, record=surge, **ours)
            case actions.AmendSurge(surge=surge):
                self.put(target, record=surge)
            case actions.EndSurge(replicas=None):
                self.put(target, surging=False, record=None)
            case actions.EndSurge(replicas=replicas):
                assert replicas == self.declared[target.key], "overwrote somebody's count"
                self.put(target, replicas=replicas, surging=False, record=None, **ours)
            case actions.SetBounds():
                self.put(
                    target,
                    minimum=action.minimum,
                    maximum=action.maximum,
                    record=action.record,
                    owned=(0,),
                )
            case actions.SetCost():
                self.put(target, cost=action.cost, cost_was=action.was)
            case actions.Evict():
                self.evict(target)
            case actions.BackOff():
                self.put(target, record=with_backoff(target, action.backoff))
            case actions.MarkNode():
                taints = tuple(t for t in target.taints if t != FENCE) + (FENCE,) * action.fenced
                self.put(target, record=action.record, taints=taints)
            case actions.Disown():
                self.put(target, owned=())
            case _:
                raise AssertionError(f"unexpected: {action}")

    def marks(self):
        def is_marked(item):
            fields = ("owned", "record", "surging", "fenced", "cost")
            return any(getattr(item, field, None) for field in fields)

        return [item for item in self.truth.all(Object) if is_marked(item)]
