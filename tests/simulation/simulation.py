"""reactor's engine on the modelled cluster. It runs only the steps that were woken.

Each write is checked against the promises as it is applied. Whenever nothing is left to run, a full
pass must change nothing, and every fence must have a reason.
"""

import math
from collections import defaultdict
from dataclasses import replace

from reactor.controller.engine import DERIVED_TASKS, Engine
from reactor.eviction.rulings import Answer
from reactor.kube import leader_state
from reactor.leaving.accept import Acceptor
from reactor.model import writes
from reactor.model.notices import Cause, Notice, Subject
from reactor.model.objects import Autoscaler, Node, Object, Pod
from reactor.model.phases import Phase
from reactor.model.placement import FENCE
from reactor.model.reasons import OUTCOMES, Note, Reason
from reactor.model.settings import Settings
from reactor.report.accounts import account_of, account_of_loss
from reactor.store.facts import (
    Assessment,
    Fence,
    GiveWay,
    MoveRequest,
    NodeSignals,
    Permission,
    Shun,
    WantedPlaceholder,
)
from reactor.store.store import Store
from reactor.store.workload_state import WorkloadState
from tests.simulation.cluster import PLACEHOLDERS, Cluster
from tests.simulation.transitions import TRANSITIONS
from tests.simulation.webhook import ask_the_webhook
from tests.simulation.writes import apply_write

KINDS = (
    "Node",
    "NodeClaim",
    "NodePool",
    "Pod",
    "Deployment",
    "StatefulSet",
    "ReplicaSet",
    "PodDisruptionBudget",
    "HorizontalPodAutoscaler",
    "Service",
)
FAILS, DENIES, STRIPS = "fails", "denies", "strips"
_WORKED_OUT = (
    NodeSignals,
    MoveRequest,
    WorkloadState,
    Assessment,
    Permission,
    Fence,
    Shun,
    GiveWay,
    WantedPlaceholder,
)


class Simulation(Cluster):
    def __init__(self, settings=None):
        super().__init__()
        self.settings = replace(settings or Settings(), placeholders=PLACEHOLDERS)
        self.faults = {}  # what happens to writes, by their target's key
        self.denies = lambda write: False  # as an admission policy would
        self.writes, self.news, self.findings = [], [], set()
        self.gaps_told = []  # the Events Down, each with its workload
        self.ledger = []  # the evictions that the webhook has allowed
        self.noticed = defaultdict(list)  # by the node's uid
        self.lease, self.accounts = {}, []  # its annotations, and the accounts that have reached it
        self.restart()

    def restart(self, cache=None):
        """The leader dies. The next has the cluster, the Lease, and perhaps a standby's cache."""
        if cache is None:
            self.unseen.clear()
            cache = Store()
            for item in self.truth.all(Object):
                cache.put(item)
        self.cache, self.woken, self.timers, self.decisions = cache, {}, {}, {}
        self._unposted, self._posted = [], None
        leader_state.take_in(cache, leader_state.read(self.lease, cache))
        self.engine = Engine(cache, self.settings, self._wake)
        self.engine.start(self.now)

    def post(self):
        """Renews the Lease."""
        state = leader_state.collect(self.engine.view(self.now), is_watching=True)
        if state != self._posted:
            changes = leader_state.annotations_for(state)
            self.lease = {name: text for name, text in changes.items() if text}
        self.accounts += self._unposted
        self._unposted, self._posted = [], state

    def notify(self, node, cause, age=0.0, source="test", **times):
        return self.accept(Notice(cause, Subject("Node", node), source, self.now - age, **times))

    def accept(self, notice):
        inboxes = {}
        outcome, found = Acceptor(self.engine.view(self.now), inboxes).accept(notice, self.now, "")
        for inbox in inboxes.values():
            self.cache.put(inbox)
            self.noticed[found.uid].append(notice)
        return outcome

    def evict_by_name(self, pod, standby=None):
        """A drainer's eviction, which the webhook sees first if there is one."""
        if standby is None:
            self.sync()
        if self.settings.has_webhook:
            self.ruling = ask_the_webhook(self, standby or self, pod)
            if self.ruling.answer is not Answer.ALLOW:
                return False
        return self.evict(pod)

    def sync(self, kinds=KINDS):
        for kind in kinds:
            while self.unseen[kind]:
                self._learn(*self.unseen[kind].popleft())

    def step(self, choice=0):
        """Run one woken step, on a view that may be stale. Says whether there was one."""
        for step in [step for step, at in self.timers.items() if at <= self.now]:
            self._wake(step, DERIVED_TASKS.get(step.kind, math.inf), 0.0)
        if not self.woken:
            return False
        order = sorted(
            self.woken, key=lambda step: (step.kind not in DERIVED_TASKS, self.woken[step])
        )
        step = order[choice % len(order)]
        del self.woken[step]
        decision, self.timers[step], losses, down = self.engine.run(step, self.now)
        self.gaps_told += [(step, down)] if down else []
        self._unposted += [account_of_loss(step, loss, self.now) for loss in losses]
        if decision:
            self._carry_out(step, decision)
        return True

    def settle(self):
        for _ in range(5000):
            if not self.woken:
                self.run_autoscalers()
                self.run_controllers()
            self.sync()
            if not self.step():
                self._check_that_nothing_was_forgotten()
                self._check_fences()
                self._check_isolation()
                self._check_placeholders()
                self.post()
                return
        raise AssertionError(f"reactor does not come to rest: {self.writes[-6:]}")

    def run_for(self, seconds, every, each_time=lambda: None):
        for _ in range(int(seconds / every)):
            each_time()
            self.settle()
            self.now += every

    def outcomes(self):
        return [note.reason for note in self.news if note.reason in OUTCOMES]

    def status(self, key):
        return self.decisions[key].status

    def marks(self):
        fields = (
            "managed_field_entries",
            "record",
            "has_surging_label",
            "fenced",
            "shunned",
            "deletion_cost",
            "own_autoscaler_hints",
            "move_triggers",
            "held_since",
            "isolation",
            "placeholder_for",
        )
        items = self.truth.all(Object)
        return [item for item in items if any(getattr(item, field, None) for field in fields)]

    def _wake(self, step, priority, delay):
        self.woken[step] = min(priority, self.woken.get(step, math.inf))

    def _check_that_nothing_was_forgotten(self):
        before = [dict(self.cache.table(kind)) for kind in _WORKED_OUT]
        for step in self.engine.tasks():
            if decision := self.engine.run(step, self.now).decision:
                assert decision.write is None, f"{step} was not woken for {decision.write}"
                stale = f"{step} was not woken for {decision.status}, and says {self.status(step)}"
                assert decision.status.reason is self.status(step).reason, stale
        for kind, earlier in zip(_WORKED_OUT, before, strict=True):
            # While a record cannot be stored, its times are worked out afresh at each decision.
            for key in (earlier.keys() | self.cache.table(kind).keys()) - self._failing_workloads():
                was, now = earlier.get(key), self.cache.table(kind).get(key)
                assert was == now, f"nothing was woken to change\n{was}\ninto\n{now}"

    def _failing_workloads(self):
        return {key for key in self.declared if self.faults.get(key)}

    def _check_isolation(self):
        """A pod is out of traffic only during a move, and while another pod serves."""
        for key in filter(self.workload, self.declared):
            for pod in self.pods(key):
                if pod.is_out_of_traffic and not self.faults.get(pod.key):
                    assert self.truth.is_moving(self.workload(key)), f"{pod.name} is left isolated"
                    assert self.serving(key), f"{pod.name} is isolated, and no other pod serves"

    def _check_placeholders(self):
        """A placeholder exists only for a move that is running or queued."""
        for pod in self.truth.placeholders():
            decision = self.decisions.get(pod.placeholder_for)
            is_needed = decision and decision.phase is not Phase.RESTING
            assert is_needed or self.faults.get(pod.key), f"{pod.name} has outlived its move"

    def _check_fences(self):
        for node in self.truth.fenced_nodes():
            if node.key not in self.faults:
                assert any(self._needs_fence(key, node) for key in self.declared), (
                    node.name,
                    [(self.status(key), self.nodes_of(key)) for key in self.declared],
                )

    def _needs_fence(self, key, node):
        record, pods = self.truth.record_of(self.workload(key)), self.pods(key)
        if record is None and self.decisions[key].phase in (Phase.STARTING, Phase.HANDING_OVER):
            record = self.decisions[key].record  # it went with the old pod
        if not self.placement(key).selects(node.labels):
            return False
        if record and record.node_uid == node.uid:
            return True
        is_steered = record and (record.to_spot or (record.early and node.market))
        if is_steered and not all(pod.node for pod in pods):
            return True
        age = self.settings.max_notice_age
        fresh = (one for one in self.noticed[node.uid] if self.now < (one.starts or one.time) + age)
        claim = self.truth.node_claim_of(node)
        is_leaving = node.unschedulable or node.conditions or node.taints != (FENCE,) or claim
        is_leaving = is_leaving or any(notice.cause is not Cause.BLOCKED for notice in fresh)
        is_asking = self.status(key).reason in (Reason.FENCING, Reason.TOO_MANY_NOTICES)
        is_asking |= self.status(key).reason is Reason.ROLLOUT_IN_PROGRESS and not all(
            pod.ready for pod in pods
        )
        is_asking |= self.status(key).message.endswith("a placeholder is asking for a node")
        is_asking |= bool(record and not record.makes_spare)  # its next pod is yet to be created
        return is_leaving and (is_asking or (record and not all(pod.node for pod in pods)))

    def _carry_out(self, step, decision):
        earlier = self.decisions.get(step, decision)
        # A new leader that has waited for its watch finds the move in any phase.
        has_waited = earlier.status.reason is Reason.SETTLING and earlier.phase is Phase.RESTING
        before = decision.phase if has_waited else earlier.phase
        assert decision.phase in (before, *TRANSITIONS[before]), f"{before} to {decision.phase}"
        self.decisions[step], write = decision, decision.write
        if write is None:
            self.news += decision.action.events
            if decision.ended:
                self._unposted.append(account_of(step, decision.record, decision.ended))
                self.news.append(decision.ended.outcome)
            self.findings.update(note.reason for note in decision.findings)
            return
        self._wake(step, math.inf, 0.0)
        if writes.removes_a_record(write):
            self.post()
        if not all([self.refresh(item) for item in (*decision.action.relies_on, write.target)]):  # noqa: C419
            return
        self.writes.append(write)
        fault = DENIES if self.denies(write) else self.faults.get(write.target.key)
        if fault in (FAILS, DENIES):
            reason = Reason.WRITE_FAILED if fault == FAILS else Reason.WRITE_DENIED
            failure = self.engine.refused(step, decision, Note(reason, fault), self.now)
        else:
            self._apply(write, strip=fault == STRIPS)
            self.news += decision.action.events
            self.refresh(write.target)
            failure = self.engine.wrote(step, decision, self.now)
        if failure:
            self.findings.add(failure.note.reason)

    def refresh(self, item):
        current = self.store.get(item.key)
        if current is None or self.cache.get(item.key):
            self._learn(item.key, current)
        return current is not None and current == item

    def _learn(self, key, item):
        old = self.cache.get(key)
        if item is None:
            self.cache.remove(key)
        elif old is None or old.version < item.version:
            self.cache.put(item)

    def _apply(self, write, strip):
        target = write.target
        key = target.target if isinstance(target, Autoscaler) else target.key
        workload = self.truth.workload_of(target) if isinstance(target, Pod) else self.workload(key)
        if workload:
            assert self._has_opted_in(workload), "it did not opt in"
            self.run_controllers()
            record = self.truth.record_of(workload)
            is_stopped = isinstance(write, writes.Evict) and record and record.hold_opened
            if isinstance(write, writes.Evict) and record and not record.makes_spare:
                assert Cause.REQUEST in dict(target.move_triggers), "it restarted the pod unasked"
                is_stopped = True
            is_wanted = self.declared[workload.key] > 0 and not is_stopped
            served = is_wanted and bool(self.serving(workload.key))
        apply_write(self, write, target, strip)
        if workload:
            self.run_autoscalers()
            self.run_controllers()
            assert not served or self.serving(workload.key), f"{write} removed the only ready pod"

    def _has_opted_in(self, workload):
        return ("reactor/enabled", "true") in workload.policy_labels


def at_rest(nodes="ab", settings=None, **options):
    """A cluster with these nodes, and one workload on the first."""
    simulation = Simulation(settings)
    for name in nodes:
        simulation.add_node(name)
    key = simulation.add_workload("api", **options)
    simulation.start_pods()
    simulation.settle()
    return simulation, key


def fenced(simulation):
    return sorted(node.name for node in simulation.truth.all(Node) if node.fenced)
