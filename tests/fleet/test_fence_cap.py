"""Who gets a fence when notices ask for more than the cap allows."""

from reactor.model.notices import Cause
from tests.simulation.simulation import Simulation, fenced


def test_a_move_that_can_wait_leaves_the_last_fence_to_a_node_that_is_going_now():
    sim = Simulation()
    for name in "abcdefghijkl":
        sim.add_node(name)
    sim.add_workload("later", on="a")
    urgent = sim.add_workload("urgent", on="b")
    sim.start_pods()
    sim.settle()
    sim.notify("a", Cause.MAINTENANCE)
    sim.settle()
    assert fenced(sim) == ["a"]

    sim.preferred = {"c", "d"}
    for name in "bcd":
        sim.notify(name, Cause.INTERRUPTION)
    sim.settle()

    assert sim.born[urgent] == 1
    assert set(sim.nodes_of(urgent)).isdisjoint("cd")


def test_past_the_cap_spares_prefer_the_nodes_that_stay():
    sim = Simulation()
    for name in "abcdefghijkl":
        sim.add_node(name)
    workloads = [sim.add_workload(f"on-{name}", on=name) for name in "abcdefgh"]
    sim.start_pods()
    sim.settle()
    sim.preferred = set("abcdefgh")

    for name in "abcdefgh":
        sim.notify(name, Cause.INTERRUPTION)
    sim.settle()

    assert len(fenced(sim)) == 3
    assert [sim.born[workload] for workload in workloads] == [1] * 8
    assert all(set(sim.nodes_of(workload)) & set("ijkl") for workload in workloads)
