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
