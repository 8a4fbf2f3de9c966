"""Karpenter does not run here: each test does what it would do."""

import pytest

from harness.world import BLOCKED, KARPENTER_TAINT
from reactor.lab import manifests
from reactor.model.karpenter import NodePool
from reactor.model.notices import Cause
from reactor.model.objects import Key
from reactor.model.placement import Taint
from reactor.model.reasons import Reason
from tests.move.test_protected import apart
from tests.simulation.simulation import Simulation


def test_an_offer_is_withdrawn_by_all_its_workloads_when_one_spare_is_unschedulable(world):
    a, b = world.nodes()
    squatter = manifests.pod_template("squatter")
    world.create(
        "Pod", "squatter", metadata=squatter["metadata"], spec=squatter["spec"] | {"nodeName": b}
    )
    shy = apart("squatter")  # a namespace selector is left to the scheduler
    [[term]] = shy["affinity"]["podAntiAffinity"].values()
    term["namespaceSelector"] = {}
    stories = [world.deploy(on=a, pod=shy), world.deploy("web", on=a)]
    world.start()

    world.tell(a, "DisruptionBlocked", BLOCKED)

    assert "anti-affinity" in world.event("OfferWithdrawn")["message"]
    world.event("OfferWithdrawn", "web")
    for story in stories:
        world.expect_stayed(story)


def with_an_open_offer():
    simulation = Simulation()
    pool = simulation.new(NodePool, Key("NodePool", "", "default"))
    for name in "abc":
        simulation.add_node(name, "default")
    key = simulation.add_workload("api")
    simulation.start_pods()
    simulation.settle()
    simulation.notify("a", Cause.BLOCKED)
    simulation.run_for(10, every=5, each_time=simulation.start_pods)
    return simulation, pool, key


@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_taken_offer_that_leaves_the_pool_as_large_is_not_followed_by_another(is_replaced):
    simulation, _, key = with_an_open_offer()
    simulation.put(simulation.truth.node("a"), taints=(Taint(**KARPENTER_TAINT),))
    simulation.settle()
    simulation.kill_node(simulation.truth.node("a"))
    if is_replaced:
        simulation.add_node("d", "default")
    simulation.now += 200
    simulation.restart()

    simulation.notify("b", Cause.BLOCKED)
    simulation.settle()

    assert simulation.outcomes() == [Reason.MOVED]
    expected = Reason.BACKING_OFF if is_replaced else Reason.WAITING_FOR_SPARE
    assert simulation.status(key).reason is expected


@pytest.mark.parametrize(("consolidate_after", "open_for"), [(0, 360), (60, 420), (86400, 1260)])
def test_an_offer_stays_open_until_karpenter_may_count_on_the_spares_node(
    consolidate_after, open_for
):
    simulation, pool, key = with_an_open_offer()
    simulation.put(pool, consolidate_after=consolidate_after)

    simulation.run_for(open_for - 20, every=10)
    assert simulation.status(key).reason is Reason.OFFER_OPEN
    simulation.run_for(40, every=10)
    assert simulation.outcomes() == [Reason.OFFER_DECLINED]
