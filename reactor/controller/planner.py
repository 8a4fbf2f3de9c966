"""Decisions for a whole cluster: one workload's own, held back by what all of them share.

It does no I/O. `run`, `--dry-run`, `check`, `status`, `explain` and `release` all ask it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

from reactor.controller.departures import Departures
from reactor.controller.fences import Fences
from reactor.controller.observe import Observer
from reactor.controller.pacing import Pacer
from reactor.controller.queue import FIRST, LAST
from reactor.core.decide import decide
from reactor.core.decision import BackOff, Decision, Disown, EndSurge
from reactor.core.nodes import decide_node
from reactor.core.upkeep import restore_bounds
from reactor.model.notices import Signal, earliest
from reactor.model.objects import (
    Autoscaler,
    Budget,
    Key,
    Namespace,
    Node,
    NodeClaim,
    NodePool,
    Object,
    Pod,
    ReplicaSet,
    Workload,
    node_key,
)
from reactor.model.reasons import Note, Reason
from reactor.model.records import Surge
from reactor.model.settings import Rules
from reactor.model.store import Cluster

Wake = Callable[[Key, float, float], None]  # key, priority, delay

NO_DEADLINE = 1e12  # after every deadline, before everything that is not a leaving node
_MARK_DELAY = 0.05  # storing a notice must not compete with the surges that it starts
_ASK_AGAIN = 2.0
_PACED_ASK_AGAIN = 15.0


class Planner:
    def __init__(self, cluster: Cluster, rules: Rules, wake: Wake = lambda *_: None) -> None:
        self.cluster, self.rules, self._wake = cluster, rules, wake
        self.departures = Departures(cluster, rules)
        self.observer = Observer(cluster, self.departures, rules)
        self.fences = Fences(cluster, self.departures, rules)
        self._pacer = Pacer(cluster, rules)
        self._attended: set[Key] = set()  # workloads whose pods and nodes matter
        self._gated: dict[str, dict[Key, float]] = defaultdict(dict)
        self._running: dict[Key, tuple[Surge, int]] = {}
        self.unstored_notices: set[str] = set()  # names of nodes

    def survey(self, now: float) -> dict[Key, Decision]:
        return {key: self.plan(key, now) for key in self.take_stock(now)}

    def take_stock(self, now: float) -> list[Key]:
        """Everything to decide on. Nodes come last, since their fences follow from the rest."""
        nodes = self.cluster.all(Node)
        for node in nodes:
            self.departures.recall(node, now)
            self.departures.classify(node.name, now)
        # Running surges first: they hold turns and fences that the others must reckon with.
        workloads = sorted(self.cluster.all(Workload), key=lambda w: (not w.surging, w.key))
        marked = (a.target for a in self.cluster.all(Autoscaler) if a.record or a.owned)
        return list(dict.fromkeys((*(w.key for w in workloads), *marked, *(n.key for n in nodes))))

    def plan(self, key: Key, now: float) -> Decision:
        if key.kind == "Node":
            return self._plan_node(key.name, now)
        decision = self._paced(key, self._decide(key, now), now)
        return self._fenced(key, decision, now)

    def hear(self, node: Node, signal: Signal, now: float) -> bool:
        """Take in a notice, and say whether it was news."""
        if not self.departures.hear(node, signal, now):
            return False
        self.departures.classify(node.name, now)
        self.unstored_notices.add(node.name)
        self._wake_workloads_on(node.name, signal.deadline or NO_DEADLINE)
        self._wake(node.key, NO_DEADLINE, _MARK_DELAY)
        return True

    def changed(self, old: Object | None, new: Object | None, now: float) -> None:
        """Wake whatever a change in the cluster may concern."""
        if isinstance(old, Node) and (new is None or new.uid != old.uid):
            self.departures.forget(old)
        if isinstance(new, Node):
            self.departures.recall(new, now)
        item = new or old
        match item:
            case Node():
                self._node_changed(item.name, now)
            case NodeClaim():
                if node := self.cluster.node_of_claim(item):
                    self._node_changed(node.name, now)
            case Pod():
                self._pod_changed(item, arrived=not isinstance(old, Pod) or old.node != item.node)
            case _:
                for state in filter(None, (old, new)):
                    self._wake_all(self._concerned(state))

    def _decide(self, key: Key, now: float) -> Decision:
        workload = self.cluster.get(key, Workload)
        last_seen, seen_version = self._running.pop(key, (None, 0))
        self._attended.discard(key)
        if not self.rules.serves(key.namespace):
            return Decision(status=Note(Reason.NOT_OPTED_IN, "Its namespace is not served"))
        if workload is None:
            self.observer.unstored.pop(key, None)
            return self._after_deletion(key, last_seen, now)
        snapshot = self.observer.snapshot(workload, now)
        same = last_seen and last_seen.workload_uid == workload.uid
        if same and not workload.surging and workload.version > seen_version:
            snapshot = replace(snapshot, vanished=last_seen)
        decision = decide(snapshot, now)

        remembering = isinstance(decision.action, BackOff) and not workload.surging
        ours_to_end = workload.surging and not isinstance(decision.action, EndSurge)
        if decision.surge and (ours_to_end or remembering):
            self._running[key] = decision.surge, seen_version if remembering else workload.version
        idle = decision.status.reason in (Reason.NOT_OPTED_IN, Reason.ENOUGH_REPLICAS)
        small = workload.replicas <= snapshot.policy.up_to_replicas
        if not idle or (snapshot.policy.enabled and small):
            self._attended.add(key)
        return decision

    def _after_deletion(self, key: Key, surge: Surge | None, now: float) -> Decision:
        gone = Decision(status=Note(Reason.NOT_OPTED_IN, "It does not exist"))
        scaler = self.cluster.autoscaler_of(key)
        if surge:
            self._wake(key, LAST, 0.0)
            note = Note(Reason.CALLED_OFF, "The workload was deleted", now - surge.started)
            return replace(gone, news=(note,), surge=surge)
        if scaler and (scaler.record or scaler.owned):
            action = restore_bounds(scaler) if scaler.record else Disown(scaler)
            return Decision(status=Note(Reason.CLEANED_UP, f"Restored {scaler.key}"), action=action)
        return gone

    def _paced(self, key: Key, decision: Decision, now: float) -> Decision:
        signal, surge = decision.signal, decision.surge
        node = self.cluster.node(surge.node) if surge else None
        if not (signal and signal.cause.paced and node):
            if self._pacer.note(key, surge):
                self._wake_all(self._pacer.waiting)
            return decision
        if self.fences.hurrying:
            message = "Waiting while a spare with a deadline is placed"
            return _held(decision, Note(Reason.PACED, message), now + _ASK_AGAIN)
        is_new = not self._pacer.has_turn(key)
        if obstacle := self._pacer.ask(key, decision.together, node, signal.cause, now):
            return _held(decision, Note(Reason.PACED, obstacle), now + _PACED_ASK_AGAIN)
        if is_new:
            self._wake_all(decision.together)
        return decision

    def _fenced(self, key: Key, decision: Decision, now: float) -> Decision:
        fences, names = self.fences, decision.fences
        deadline = decision.surge.deadline if decision.surge else None
        too_many = None
        if not fences.affordable(names):
            self._wake_all(node.key for node in self.cluster.fenced_nodes())
            message = f"No more than {fences.limit} nodes may be fenced on notices alone"
            too_many = Note(Reason.TOO_MANY_NOTICES, message)
            decision = _held(decision, too_many, now + _ASK_AGAIN) if decision.signal else decision
            names = decision.fences & fences.granted(key)
        placing = decision.tolerations if decision.placing else None
        for name in fences.ask(key, names, placing, deadline is not None):
            self._wake(node_key(name), FIRST if decision.placing else LAST, 0.0)

        missing = fences.missing(decision.fences) if decision.makes_a_pod else None
        if not missing:
            return decision
        self._gated[missing[-1]][key] = deadline or NO_DEADLINE
        status = Note(Reason.FENCING, f"Fencing node {missing[0]}. Then: {decision.status.message}")
        if missing[0] in fences.refused:
            status = Note(Reason.WRITE_DENIED, f"Node {missing[0]} cannot be fenced")
        wake_at = earliest(decision.wake_at, now + _ASK_AGAIN)
        return replace(decision, status=too_many or status, action=None, news=(), wake_at=wake_at)

    def _plan_node(self, name: str, now: float) -> Decision:
        node = self.cluster.node(name)
        if self.departures.classify(name, now):
            self._wake_workloads_on(name, NO_DEADLINE)
        if node is None:
            self.unstored_notices.discard(name)
            self.fences.refused.discard(name)
            return Decision(status=Note(Reason.CLEANED_UP, "It does not exist"))
        snapshot = self.observer.node_snapshot(node, self.fences.wanted(node), now)
        decision = decide_node(snapshot, now)
        if decision.action is None:
            self.unstored_notices.discard(name)
            self.fences.refused.discard(name)
        wake_at = earliest(decision.wake_at, self.departures.next_change(node, now))
        return replace(decision, wake_at=wake_at)

    def _node_changed(self, name: str, now: float) -> None:
        self.departures.classify(name, now)
        for key, priority in self._gated.pop(name, {}).items():
            self._wake(key, priority, 0.0)
        self._wake_workloads_on(name, NO_DEADLINE if name in self.departures.signalled else LAST)
        self._wake_all(key for key, (surge, _) in self._running.items() if surge.node == name)
        self._wake(node_key(name), NO_DEADLINE, 0.0)

    def _pod_changed(self, pod: Pod, arrived: bool) -> None:
        workload = self.cluster.workload_of(pod)
        if workload and (workload.key in self._attended or pod.cost_was is not None):
            self._wake(workload.key, LAST, 0.0)
        node = self.cluster.node(pod.node)
        left = pod.deleting or self.cluster.get(pod.key, Pod) is None
        if node and (arrived or left) and (node.record or node.name in self.departures.signalled):
            self._wake(node.key, LAST, _MARK_DELAY)
            if left and node.name not in self.departures.going:
                self._wake_workloads_on(node.name, LAST)  # it may have been what held the node

    def _concerned(self, item: Object) -> Iterable[Key]:
        cluster, namespace = self.cluster, item.key.namespace
        match item:
            case Workload():
                pods = cluster.pods_of(item) if item.key in self._attended or item.settings else ()
                heard = self.departures.signalled & {pod.node for pod in pods}
                for name in heard:  # opting in or out changes what its node must store
                    self._wake(node_key(name), LAST, _MARK_DELAY)
                return [item.key]
            case ReplicaSet(owner=owner):
                return [owner] if owner else []
            case Autoscaler():
                return [item.target]
            case Budget(selector=selector):
                selected = cluster.workloads_selected(namespace, selector) if selector else []
                return [workload.key for workload in selected]
            case Namespace():
                return [workload.key for workload in cluster.workloads_in(item.name)]
            case NodePool():
                return list(self._pacer.waiting)
        return [w.key for w in cluster.workloads_in(namespace) if w.key in self._attended]

    def _wake_workloads_on(self, node: str, priority: float) -> None:
        for workload in self.cluster.workloads_on(node):
            if workload.key in self._attended:
                self._wake(workload.key, priority, 0.0)

    def _wake_all(self, keys: Iterable[Key]) -> None:
        for key in list(keys):
            self._wake(key, LAST, 0.0)


def _held(start: Decision, why: Note, wake_at: float) -> Decision:
    return Decision(status=why, wake_at=wake_at, findings=start.findings, signal=start.signal)
