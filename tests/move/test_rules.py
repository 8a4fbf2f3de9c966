"""Rules that need a long time or an exact moment, on virtual time."""

import pytest

from reactor.causes.node_pools import is_active
from reactor.model.karpenter import NodeClaim, PoolBudget
from reactor.model.notices import Cause
from reactor.model.objects import Key, Pod, ReplicaSet
from reactor.model.placement import Selector
from reactor.model.reasons import Reason
from reactor.model.settings import Settings
from reactor.model.writes import DropRecord, Evict, StartMove
from reactor.store.store import Store
from reactor.store.view import View
from tests.simulation.simulation import DENIES, Simulation, at_rest, fenced


def starts(sim):
    return [write.record.started for write in sim.writes if isinstance(write, StartMove)]


def test_blocked_every_two_minutes_for_a_week_costs_under_one_percent():
    sim, key = at_rest()
    [original] = sim.pods(key)
    at_two, week, tick = 0, 7 * 24 * 3600, 60

    for second in range(0, week, tick):
        sim.start_pods()  # so a pod takes a minute to start
        if second % (24 * 3600) == 0:
            sim.restart()
        if second % 120 == 0:
            sim.notify("a", Cause.BLOCKED)
        sim.settle()
        at_two += tick * (sim.workload(key).replicas == 2)
        sim.now += tick

    assert 0 < at_two / week < 0.01
    assert [pod.uid for pod in sim.pods(key)] == [original.uid]
    hours = [round((b - a) / 3600) for a, b in zip(starts(sim), starts(sim)[1:], strict=False)]
    assert hours == [1, 2, 4, 8, 16, 24, 24, 24, 24, 24]
    assert len(sim.writes) < 12 * len(starts(sim))


def test_the_wait_after_a_timeout_doubles_and_a_deadline_cuts_it_short():
    sim, key = at_rest("a", labels={"timeout": "60"})
    sim.put(sim.truth.node("a"), unschedulable=True)

    sim.run_for(1200, every=20)

    first, second, third = starts(sim)
    assert (second - first, third - second) == (60 + 300, 60 + 600)
    assert sim.workload(key).replicas == 1
    sim.notify("a", Cause.INTERRUPTION)
    sim.settle()
    assert sim.workload(key).replicas == 2


def test_silence_does_not_call_a_surge_off():
    sim, key = at_rest(labels={"timeout": "1h"})
    sim.notify("a", Cause.DRAIN)

    sim.run_for(1800, every=100)

    assert (sim.workload(key).replicas, sim.truth.node("a").fenced) == (2, True)
    sim.start_pods()
    sim.settle()
    assert [pod.node for pod in sim.pods(key)] == ["b"]


def test_a_timer_is_honoured_to_the_end_even_if_the_old_pod_is_evicted():
    sim, key = at_rest(labels={"scale-down-after": "2m15s"})
    [old] = sim.pods(key)
    sim.notify("a", Cause.DRAIN)
    sim.settle()
    sim.start_pods()
    sim.settle()
    assert sim.evict(old)

    sim.now += 134.9
    sim.settle()
    assert sim.workload(key).replicas == 2
    sim.now += 0.1
    sim.settle()
    assert (sim.workload(key).replicas, len(sim.serving(key))) == (1, 1)


def test_a_spare_whose_node_is_not_ready_says_so_and_does_not_take_over():
    sim, key = at_rest()
    sim.notify("a", Cause.DRAIN)
    sim.settle()

    sim.put(sim.truth.node("b"), ready=False)
    sim.start_pods()
    sim.settle()

    assert "is on node b, which is not ready" in sim.status(key).message
    assert sorted(pod.node for pod in sim.pods(key)) == ["a", "b"]


def test_a_spare_on_a_cordoned_node_is_waited_for_when_the_old_node_has_a_deadline():
    sim, key = at_rest("abc")
    sim.notify("a", Cause.INTERRUPTION)
    sim.settle()
    sim.put(sim.truth.node("b"), unschedulable=True)
    sim.settle()
    assert sorted(pod.node for pod in sim.pods(key)) == ["a", "b"]

    sim.start_pods()
    sim.settle()
    assert sorted(pod.node for pod in sim.pods(key)) == ["b", "c"]
    sim.start_pods()
    sim.settle()

    assert [pod.node for pod in sim.pods(key)] == ["c"]
    assert len(starts(sim)) == 1
    assert Reason.DOWNTIME not in [note.reason for note in sim.news]


def test_a_namesake_of_the_old_node_that_leaves_too_is_fenced_before_a_pod_is_evicted_from_it():
    sim, key = at_rest()
    sim.notify("a", Cause.INTERRUPTION)
    sim.settle()
    sim.kill_node(sim.truth.node("a"))
    sim.add_node("a")
    sim.kill_node(sim.truth.node("b"))
    sim.settle()
    assert [pod.node for pod in sim.pods(key)] == ["a", "a"]

    sim.now += 1  # within the second of its creation, a notice is taken to be about the old node
    sim.notify("a", Cause.INTERRUPTION)
    sim.settle()

    assert sorted(pod.node for pod in sim.pods(key)) == ["", "a"]


def test_a_pod_that_asks_to_stay_outlives_a_false_alarm_and_its_spare_goes():
    sim, key = at_rest()
    [pod] = sim.pods(key)
    sim.put(
        pod,
        do_not_disrupt_until=float("inf"),
        do_not_disrupt_annotation="karpenter.sh/do-not-disrupt",
    )
    sim.sync()
    sim.notify("a", Cause.INTERRUPTION)

    sim.run_for(3600, every=30, each_time=sim.start_pods)

    assert [p.uid for p in sim.pods(key)] == [pod.uid]
    assert (len(starts(sim)), sim.marks()) == (1, [])


def test_a_pod_that_asks_to_stay_has_its_spare_when_a_far_deadline_comes_and_not_before():
    sim, key = at_rest()
    [pod] = sim.pods(key)
    sim.put(
        pod,
        do_not_disrupt_until=float("inf"),
        do_not_disrupt_annotation="karpenter.sh/do-not-disrupt",
        termination_grace=0,
    )
    deadline = sim.now + 4 * 3600
    sim.new(NodeClaim, Key("NodeClaim", "", "claim"), node="a", deadline=deadline)
    sim.sync(["NodeClaim"])

    sim.run_for(4 * 3600 + 300, every=60, each_time=sim.start_pods)

    assert starts(sim) == [deadline - 600]
    assert sorted(p.node for p in sim.serving(key)) == ["a", "b"]


def test_notices_lead_to_the_same_record_in_any_order():
    records = []
    for ages in ([0, 50, 20], [20, 0, 0, 50], [50, 20, 0]):
        sim, _ = at_rest("a")
        sim.now += 100
        for age in ages:
            sim.notify("a", Cause.INTERRUPTION, age)
        sim.settle()
        records.append(sim.truth.node("a").own_record.notices)

    assert records[0] == records[1] == records[2]
    assert (records[0][0].time, records[0][0].deadline) == (sim.now, sim.now - 50 + 120)


def test_a_surge_that_needs_a_fence_past_the_cap_says_so():
    sim, key = at_rest("abcde", Settings(max_fenced_share=0))
    for name in "abcde":
        sim.notify(name, Cause.INTERRUPTION)

    sim.settle()

    assert len(fenced(sim)) == 3
    assert sim.status(key).reason is Reason.TOO_MANY_NOTICES


def test_the_cap_on_fences_does_not_apply_to_what_nodes_show_themselves():
    sim = Simulation(Settings(max_fenced_share=0))
    for name in "abcde":
        node = sim.add_node(name)
        sim.add_workload(name)
        sim.start_pods()
        sim.put(node, taints=(), conditions=(("DrainInProgress", ""),), unschedulable=True)
    for name in "abcde":
        sim.put(sim.truth.node(name), unschedulable=False)

    sim.settle()

    assert len(sim.truth.fenced_nodes()) == len(starts(sim)) == 5


@pytest.mark.parametrize(
    ("hour", "active"),
    [(8.99, False), (9.01, True), (16.99, True), (17.01, False), (24 * 5 + 10, False)],
)
def test_a_pool_budget_is_active_from_its_schedule_for_its_duration(hour, active):
    monday = 1_767_571_200  # 2026-01-05T00:00:00Z
    budget = PoolBudget("0", schedule="0 9 * * mon-fri", duration=8 * 3600)
    assert is_active(View(Store(), Settings(), monday + hour * 3600), budget) is active


@pytest.mark.parametrize(
    ("operator", "values", "matches"),
    [
        ("In", ("x",), [True, False, False]),
        ("NotIn", ("x",), [False, True, True]),
        ("Exists", (), [True, True, False]),
        ("DoesNotExist", (), [False, False, True]),
    ],
)
def test_selectors_match_as_kubernetes_does(operator, values, matches):
    selector = Selector(expressions=(("k", operator, values),))
    assert [selector.matches(labels) for labels in ({"k": "x"}, {"k": "y"}, {})] == matches


@pytest.mark.parametrize(("gap", "seen_after", "told"), [(0, 4, []), (7, 0, [7]), (7, 60, [7])])
def test_a_gap_is_as_long_as_the_pods_say_however_late_reactor_sees_it(gap, seen_after, told):
    sim, key = at_rest()
    [old] = sim.pods(key)
    sim.notify("a", Cause.INTERRUPTION)
    sim.settle()
    sim.put(sim.truth.get(old.key, Pod), ready_since=None)
    sim.settle()

    sim.now += gap
    [spare] = (pod for pod in sim.pods(key) if pod.uid != old.uid)
    sim.put(spare, ready_since=sim.now)
    sim.now += seen_after
    sim.settle()

    assert [note.seconds for note in sim.news if note.reason is Reason.DOWNTIME] == told
    assert sim.outcomes() == [Reason.MOVED]


@pytest.mark.parametrize(("lag", "is_warned_of"), [(10, False), (60, True)])
def test_a_record_that_a_slow_controller_copies_again_is_dropped_quietly(lag, is_warned_of):
    sim, key = at_rest()
    sim.cordon("a")
    sim.settle()
    record = sim.workload(key).record
    sim.start_pods()
    sim.settle()

    def copy_it_again():
        for replica_set in sim.truth.all(ReplicaSet):
            sim.put(replica_set, record=record)

    sim.run_for(lag, 0.5, copy_it_again)
    sim.run_for(1 if is_warned_of else 20, 1)

    assert (Reason.WRITE_UNDONE in sim.findings) is is_warned_of
    assert sum(isinstance(write, DropRecord) for write in sim.writes) <= 8
    assert is_warned_of or not sim.marks()


def test_once_the_old_pod_is_evicted_a_cost_that_cannot_be_set_does_not_keep_the_count_at_two():
    sim, key = at_rest()
    sim.faults[sim.pods(key)[0].key] = DENIES
    sim.notify("a", Cause.INTERRUPTION)
    sim.settle()
    sim.start_pods()
    while not any(isinstance(write, Evict) for write in sim.writes):
        sim.faults = {} if Reason.WRITE_DENIED in sim.findings else sim.faults
        sim.sync()
        assert sim.step()

    sim.start_pods()  # the third pod is ready before the count has been lowered
    sim.faults = {pod.key: DENIES for pod in sim.pods(key)}
    sim.settle()

    assert (sim.nodes_of(key), sim.outcomes()) == (["b"], [Reason.MOVED])
