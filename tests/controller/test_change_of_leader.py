"""What a new leader knows, whenever the last one has died."""

import random

import pytest

from reactor.kube import leader_state
from reactor.model.notices import Cause
from reactor.model.objects import Key, Object, node_key
from reactor.model.writes import EndMove, removes_a_record
from reactor.store.facts import NodeSignals
from reactor.store.store import Store
from reactor.store.workload_state import WorkloadState
from tests.simulation.simulation import at_rest
from tests.simulation.webhook import Standby


def outcomes(sim):
    return [account["outcome"] for account in sim.accounts]


def test_no_spare_lands_on_a_node_whose_notice_only_the_last_leader_had_heard():
    sim, key = at_rest("abc")
    sim.notify("b", Cause.INTERRUPTION)
    sim.settle()
    assert sim.truth.node("b").record is None

    for _ in range(2):
        sim.restart()
        sim.settle()
    sim.put(sim.truth.node("a"), unschedulable=True)
    sim.settle()

    assert sim.nodes_of(key) == ["a", "c"]
    sim.run_for(10, every=1, each_time=sim.start_pods)
    assert sim.nodes_of(key) == ["c"]


def test_a_drain_that_was_called_off_while_nobody_led_is_not_passed_on():
    sim, _ = at_rest("abc")
    sim.put(sim.truth.node("b"), unschedulable=True)
    sim.notify("b", Cause.DRAIN)
    sim.settle()

    sim.now += 5
    sim.put(sim.truth.node("b"), unschedulable=False)
    sim.restart()
    sim.settle()

    assert not sim.cache.table(NodeSignals)[node_key("b")].is_leaving


@pytest.mark.parametrize("changes_leader", [False, True])
def test_a_notice_does_not_hit_a_node_that_was_made_anew_within_its_second(changes_leader):
    sim, _ = at_rest("ab")
    sim.now += 60
    sim.kill_node(sim.truth.node("b"))
    sim.add_node("b")
    sim.put(sim.truth.node("b"), created=sim.now)
    sim.settle()
    if changes_leader:
        sim.restart()

    sim.now += 20
    assert sim.notify("b", Cause.INTERRUPTION, age=20) == "stale"
    assert sim.notify("b", Cause.INTERRUPTION, age=19) == "no_workload"


@pytest.mark.parametrize("method", ["scale", "detach"])
@pytest.mark.parametrize("crashes_after", range(1, 45))
def test_a_move_has_one_account_whenever_the_leader_dies(method, crashes_after):
    sim, key = at_rest(labels={"method": method})
    sim.put(sim.truth.node("a"), unschedulable=True)

    step_by_step(sim, crashes_after)

    assert sim.nodes_of(key) == ["b"]
    assert outcomes(sim) == ["Moved"]


def step_by_step(sim, crashes_after):
    for number in range(200):
        sim.run_controllers()
        sim.sync()
        if not sim.step():
            sim.post()
            sim.start_pods()
            sim.now += 1
        if number == crashes_after:
            sim.restart()


def test_a_leader_whose_cache_still_shows_a_finished_move_does_not_report_it_again():
    sim, key = at_rest()
    sim.put(sim.truth.node("a"), unschedulable=True)
    sim.settle()
    standby = Standby(sim)
    sim.run_for(10, every=1, each_time=sim.start_pods)
    assert outcomes(sim) == ["Moved"]

    sim.restart(standby.cache)
    standby_catches_up(sim)
    sim.settle()

    assert outcomes(sim) == ["Moved"]
    assert sim.nodes_of(key) == ["b"]


@pytest.mark.parametrize("method", ["scale", "detach"])
@pytest.mark.parametrize("stale_from", range(0, 24, 3))
def test_a_new_leader_whose_cache_is_behind_gives_the_true_account(method, stale_from):
    sim, key = at_rest(labels={"method": method})
    sim.put(sim.truth.node("a"), unschedulable=True)
    standby = Standby(sim)
    for number in range(200):
        if number == stale_from:
            standby.catch_up()
        if any(removes_a_record(write) for write in sim.writes):
            break
        sim.start_pods()
        sim.sync()
        sim.now += 0 if sim.step() else 1

    sim.restart(standby.cache)
    for _ in range(20):
        sim.step()
    standby_catches_up(sim)
    sim.run_for(10, every=1, each_time=sim.start_pods)

    assert (outcomes(sim), sim.nodes_of(key)) == (["Moved"], ["b"])


def standby_catches_up(sim):
    sim.unseen.clear()
    for item in sim.engine.view(sim.now).all(Object):
        if sim.store.get(item.key) is None:
            sim.cache.remove(item.key)
    for item in sim.truth.all(Object):
        sim.cache.put(item)


def test_an_early_move_is_remembered_by_a_leader_that_takes_over_just_after_it():
    sim, key = at_rest(labels={"early": "true"})
    sim.notify("a", Cause.REBALANCE)
    while not any(isinstance(write, EndMove) for write in sim.writes):
        sim.start_pods()
        sim.run_controllers()
        sim.sync()
        sim.now += 0 if sim.step() else 1

    sim.restart()
    sim.add_node("c")
    sim.settle()
    sim.notify("b", Cause.REBALANCE)
    sim.settle()

    assert "one early move an hour" in sim.status(key).message


@pytest.mark.parametrize("dies", ["never", "before the eviction", "during the gap", "after it"])
def test_a_pod_that_was_let_go_has_one_account_whenever_the_leader_dies(dies):
    sim, key = at_rest()
    standby = Standby(sim)
    [pod] = sim.pods(key)

    def take_over(moment):
        if dies == moment:
            standby.catch_up()
            sim.restart(standby.cache)

    standby.cache.put(sim.put(pod, disrupted_by="EvictionByEvictionAPI", disrupted_at=sim.now))
    sim.delete(pod)
    take_over("before the eviction")
    sim.settle()
    take_over("during the gap")
    sim.now += 30
    sim.start_pods()
    sim.settle()
    take_over("after it")
    sim.settle()

    assert [(one["outcome"], one["pod"], one["downSeconds"]) for one in sim.accounts] == [
        ("LetGo", pod.name, 30)
    ]


def test_a_leader_that_was_too_busy_to_see_the_gap_still_accounts_for_it():
    sim, key = at_rest(budget=None)
    for _ in range(2):
        sim.evict(*sim.pods(key))
        sim.run_controllers()
        sim.now += 10
        sim.start_pods()
        sim.sync()
    sim.now += 10

    sim.settle()

    assert outcomes(sim) == ["LetGo", "LetGo"]
    assert min(account["downSeconds"] for account in sim.accounts) == 10


def test_the_state_of_the_largest_storm_fits_on_the_lease_and_keeps_what_is_unfinished():
    sim, key = at_rest(labels={"method": "detach"})
    sim.put(sim.truth.node("a"), unschedulable=True)
    sim.settle()
    chance = random.Random(1)
    for _ in range(10_000):
        name = f"{chance.getrandbits(200):x}"
        other = Key("Deployment", name, name)
        sim.cache.put(WorkloadState(key=other, workload_uid=name, next_early_move=sim.now + 1))

    sim.post()

    assert sum(map(len, sim.lease.values())) <= leader_state.MOST_BYTES
    posted = leader_state.read(sim.lease, sim.cache)
    assert not posted.is_complete
    assert posted.workloads[0].move == sim.truth.record_of(sim.workload(key))
    assert len(posted.workloads) > 1000


@pytest.mark.parametrize("text", ["", "?", "AAAA", "eJwDAAAAAAE=", "\u00e9"])
def test_a_state_that_cannot_be_read_is_blank(text):
    assert leader_state.read({"reactor/state": text}, Store()) == leader_state.LeaderState()
