"""Whatever happens in whatever order, the promises hold. `Simulation` checks each write."""

import os
from dataclasses import replace

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from reactor.model.networking import Service
from reactor.model.node_groups import NodeSupply
from reactor.model.notices import Cause
from reactor.model.objects import Autoscaler, Node, Pod, node_key
from reactor.model.placement import is_own
from reactor.model.settings import Settings
from tests.simulation.cluster import BRIEFLY_TOLERATED, ROOM
from tests.simulation.histories import DENIALS
from tests.simulation.simulation import DENIES, FAILS, KINDS, STRIPS, Simulation

NAMES = st.sampled_from("abcd")
PICK = st.integers(0, 50)
CAUSES = st.sampled_from([Cause.INTERRUPTION, Cause.DRAIN, Cause.MAINTENANCE, Cause.BLOCKED])


def pick(items, number):
    return sorted(items, key=lambda item: item.key)[number % len(items)] if items else None


class Promises(RuleBasedStateMachine):
    @initialize(
        timer=st.sampled_from(["0", "20s"]),
        shape=st.sampled_from(["plain", "hpa", "set", "detach", "recreate", "all"]),
        has_webhook=st.booleans(),
        supply=st.sampled_from(list(NodeSupply)),
        is_tight=st.booleans(),
        isolation=st.sampled_from([None, "auto", "25s", "balanced"]),
    )
    def set_up(self, timer, shape, has_webhook, supply, is_tight, isolation):
        usual = Settings(backoff=60, offer_hold=40)
        self.sim = sim = Simulation(replace(usual, has_webhook=has_webhook, node_autoscaler=supply))
        self.capacity = (("requests.cpu", 200.0), ("pods", 1e6)) if is_tight else ROOM
        for name in "abcd":
            sim.add_node(name, capacity=self.capacity)
        labels = {"scale-down-after": timer, "timeout": "100s"}
        labels |= {"isolate-for": isolation.replace("balanced", "auto")} if isolation else {}
        options = {"plain": {}, "hpa": {"autoscaled": True}, "set": {"kind": "StatefulSet"}}
        options["recreate"] = {"labels": labels | {"method": "recreate"}}
        options["detach"] = {"labels": labels | {"method": "detach"}}
        for name in options if shape == "all" else [shape]:
            sim.add_workload(name, served=bool(isolation), **{"labels": labels} | options[name])
        for service in sim.truth.all(Service):
            sim.put(service, has_cloud_load_balancer=isolation == "balanced")
        sim.add_workload("neighbour", labels={"enabled": "false"})
        sim.start_pods()
        sim.settle()
        sim.now += 1000

    @rule(
        name=NAMES,
        cause=CAUSES,
        age=st.sampled_from([0, 0, 100, 590, 700]),
        times=st.integers(1, 2),
    )
    def a_notice_comes_perhaps_late_or_twice(self, name, cause, age, times):
        for _ in range(times):
            self.sim.notify(name, cause, age)

    @rule(number=PICK, cause=CAUSES)
    def a_node_with_a_pod_leaves(self, number, cause):
        self.sim.notify(pick(self.sim.truth.all(Pod), number).node, cause)
        self.sim.settle()

    @rule(name=NAMES, on=st.booleans())
    def a_node_is_cordoned_or_not(self, name, on):
        self.sim.put(self.sim.truth.node(name), unschedulable=on)

    @rule(name=NAMES)
    def a_node_dies_and_its_name_is_reused(self, name):
        self.sim.kill_node(self.sim.truth.node(name))
        self.sim.add_node(name, capacity=self.capacity)
        self.sim.run_controllers()

    @rule(name=NAMES, is_reachable=st.booleans())
    def a_node_falls_silent_or_is_back(self, name, is_reachable):
        self.sim.set_reachable(name, is_reachable)

    @rule(name=NAMES, on=st.booleans())
    def a_node_gets_a_taint_that_its_pods_tolerate_briefly(self, name, on):
        node = self.sim.truth.node(name)
        others = tuple(taint for taint in node.taints if taint != BRIEFLY_TOLERATED)
        self.sim.put(node, taints=others + (BRIEFLY_TOLERATED,) * on)

    @rule(what=st.sampled_from(list(DENIALS)))
    def the_platform_denies_a_write(self, what):
        self.sim.denies = DENIALS[what]

    @rule(number=PICK)
    def the_owner_applies_the_count_that_is_there(self, number):
        sim = self.sim
        workload = pick([sim.workload(key) for key in sim.declared], number)
        if not sim.truth.autoscalers_of(workload.key):
            sim.declared[workload.key] = workload.replicas
            sim.put(workload, applied_replicas=workload.replicas)

    @rule(number=PICK, ready=st.booleans())
    def a_pod_starts_or_fails(self, number, ready):
        pod = pick(self.sim.truth.all(Pod), number)
        if pod.node and not pod.placeholder_for and not self.sim.truth.is_dead(pod.node):
            self.sim.put(pod, ready_since=self.sim.now if ready else None)

    @rule()
    def the_kubelets_sync(self):
        self.sim.sync_kubelets()

    @rule()
    def all_pods_start(self):
        self.sim.start_pods()

    @rule(number=PICK)
    def a_drainer_evicts(self, number):
        self.sim.evict_by_name(pick(self.sim.truth.all(Pod), number))
        self.sim.run_controllers()

    @rule(number=PICK, count=st.integers(1, 3), manager=st.sampled_from(["kubectl", "argocd"]))
    def somebody_sets_the_count(self, number, count, manager):
        sim = self.sim
        workload = pick([sim.workload(key) for key in sim.declared], number)
        is_edit = count not in (workload.replicas, workload.record and workload.record.replicas)
        if is_edit and not sim.truth.autoscalers_of(workload.key):
            sim.declared[workload.key] = count
            sim.put(
                workload,
                replicas=count,
                applied_replicas=count,
                replica_managers=(manager,),
                managed_field_entries=(),
            )
            sim.run_controllers()

    @rule(seconds=st.sampled_from([1, 15, 60, 130, 700]))
    def time_passes(self, seconds):
        self.sim.now += seconds

    @rule(kinds=st.sets(st.sampled_from(KINDS)), steps=st.lists(PICK, min_size=1, max_size=20))
    def reactor_acts_on_a_partly_stale_view(self, kinds, steps):
        self.sim.sync(sorted(kinds))
        for number in steps:
            self.sim.step(number)

    @rule(name=NAMES, fault=st.sampled_from([None, FAILS, DENIES, STRIPS]))
    def writes_to_one_node_fail(self, name, fault):
        self.sim.faults = dict.fromkeys(self.sim.faults) | {node_key(name): fault}

    @rule(heeds=st.booleans())
    def the_controller_heeds_costs_or_not(self, heeds):
        self.sim.heeds_costs = heeds

    @rule(number=PICK)
    def a_pod_fails_just_after_reactor_saw_it_ready(self, number):
        sim = self.sim
        sim.start_pods()
        sim.sync()
        sim.put(pick(sim.truth.all(Pod), number), ready_since=None)
        for _ in range(16):
            sim.step()

    @rule()
    def reactor_catches_up(self):
        self.sim.settle()

    @rule()
    def reactor_restarts(self):
        self.sim.restart()

    @invariant()
    def there_is_at_most_one_extra_replica(self):
        for key, declared in self.sim.declared.items():
            assert declared <= self.sim.workload(key).replicas <= declared + 1

    def teardown(self):
        """Once the faults stop, everything goes back and stays there."""
        if not (sim := getattr(self, "sim", None)):
            return
        for node in sim.truth.all(Node):
            sim.put(node, unschedulable=False, taints=tuple(filter(is_own, node.taints)))
            sim.set_reachable(node.name, True)
        sim.denies = DENIALS["nothing"]
        sim.add_node("e")
        sim.faults = dict.fromkeys(sim.faults)
        for pause in (0, 30, 30, 200, 700, 700, 700, 3 * 24 * 3600, 0):
            sim.now += pause
            sim.settle()
            sim.start_pods()
        sim.run_for(240, every=20)
        sim.settle()
        assert {key: sim.workload(key).replicas for key in sim.declared} == sim.declared
        assert all((one.minimum, one.maximum) == (1, 1) for one in sim.truth.all(Autoscaler))
        # The time of a drain that was given up stays for as long as the workload is not protected.
        for key in sim.declared:
            labels = (*sim.workload(key).policy_labels, ("reactor/timeout", "2h"))
            sim.put(sim.workload(key), policy_labels=labels)
        sim.settle()
        assert sim.marks() == []


TestPromises = Promises.TestCase
TestPromises.settings = settings(
    max_examples=int(os.environ.get("PROMISES_EXAMPLES", "150")),
    stateful_step_count=40,
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
