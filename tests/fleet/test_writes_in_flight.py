"""A node's write takes time, and the plan may be made again before it has landed."""

from reactor.controller.engine import PLAN
from reactor.model.notices import Cause
from reactor.model.objects import Key, node_key
from reactor.model.writes import MarkNode
from reactor.store.facts import Fence, Permission
from tests.simulation.simulation import Simulation, at_rest, fenced


def decide(simulation, step):
    """Run a step, and leave its write in flight."""
    decision = simulation.engine.run(step, simulation.now).decision
    return decision and decision.write


def hear(simulation, node, cause, workload):
    simulation.notify(node, cause)
    for step in (Key("NodeSignals", "", node), workload, PLAN):
        decide(simulation, step)


def fenced_but_not_started():
    simulation, key = at_rest()
    hear(simulation, "a", Cause.INTERRUPTION, key)
    write = decide(simulation, node_key("a"))
    simulation._apply(write, strip=False)
    assert (fenced(simulation), simulation.workload(key).replicas) == (["a"], 1)
    return simulation, key


def test_a_new_leader_keeps_the_fence_of_a_move_that_was_about_to_start():
    simulation, _ = fenced_but_not_started()

    simulation.restart()

    assert decide(simulation, node_key("a")) is None


def test_no_move_starts_behind_a_fence_that_is_being_lifted():
    simulation, key = fenced_but_not_started()
    simulation.sync()
    decide(simulation, Key("NodeSignals", "", "a"))
    simulation.cache.remove(node_key("a"), Fence)
    lifting = decide(simulation, node_key("a"))
    assert isinstance(lifting, MarkNode)
    assert not lifting.fenced

    decide(simulation, PLAN)

    assert simulation.cache.table(Permission)[key].refusal is not None
    simulation._apply(lifting, strip=False)
    simulation.preferred = {"a"}
    simulation.run_for(20, every=4, each_time=simulation.start_pods)
    assert (simulation.nodes_of(key), simulation.born[key]) == (["b"], 1)


def test_a_fence_that_is_going_up_counts_towards_the_cap_after_it_has_lost_its_place():
    simulation = Simulation()
    for name in "abcdefg":
        simulation.add_node(name)
    keys = {name: simulation.add_workload(name, on=name) for name in "abcd"}
    simulation.start_pods()
    simulation.settle()
    for name in "abc":
        hear(simulation, name, Cause.DRAIN, keys[name])
    assert all(decide(simulation, node_key(name)).fenced for name in "abc")

    hear(simulation, "d", Cause.INTERRUPTION, keys["d"])

    assert node_key("d") not in simulation.cache.table(Fence)
    simulation.settle()
    assert simulation.born[keys["d"]] == 1


def test_a_move_that_has_yet_to_start_goes_ahead_of_one_that_runs():
    simulation, running = at_rest()
    simulation.notify("a", Cause.INTERRUPTION)
    simulation.settle()
    simulation.add_node("late")
    waiting = simulation.add_workload("waiting", on="late")
    simulation.now += 30
    simulation.sync()

    hear(simulation, "late", Cause.INTERRUPTION, waiting)

    assert simulation.workload(running).replicas == 2
    assert simulation.engine.priority_of(waiting) < simulation.engine.priority_of(running)
