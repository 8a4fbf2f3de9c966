import time
from itertools import pairwise

import pytest

from harness.karpenter import HOLDS
from reactor.lab.stage import BIG, SMALL

pytestmark = pytest.mark.karpenter


def protected(cloud, count=1, cpu=SMALL, kind="Deployment", hold="budget", **options):
    stage = cloud.stage(**options)
    stage.deploy(count, cpu, kind=kind, **HOLDS[hold])
    return stage


def expect(cloud, stage, new_pods, launched):
    cost = stage.finish(stage.is_replaced)
    assert (cost.down, cost.new_pods, cost.launched) == (0, new_pods, launched)
    cloud.world.until(lambda: not cloud.marks(stage), "the marks to go")


def test_deleting_a_node_claim_launches_one_node_whatever_runs_on_it(cloud):
    small, big = protected(cloud), protected(cloud, cpu=BIG)
    ordered = protected(cloud, kind="StatefulSet")
    graceful = protected(cloud, cpu=BIG, template={"terminationGracePeriod": "120s"})
    labelled = protected(cloud, cpu=BIG, hold="webhook")
    labelled_set = protected(cloud, kind="StatefulSet", hold="webhook")
    cloud.start()

    for stage in (small, big, ordered, graceful, labelled, labelled_set):
        stage.delete_claim()

    for stage in (small, big, graceful, labelled):
        expect(cloud, stage, new_pods=[1], launched=1)
    for stage in (ordered, labelled_set):
        expect(cloud, stage, new_pods=[2], launched=1)


@pytest.mark.parametrize("hold", ["budget", "webhook"])
def test_three_drifted_nodes_roll_within_the_budget_and_no_other_pool_is_fenced(cloud, hold):
    stage, other = protected(cloud, 3, hold=hold), cloud.stage()
    other.deploy(1)
    other.drift(budget="0")
    cloud.start()

    stage.drift(budget="1")

    expect(cloud, stage, new_pods=[1, 1, 1], launched=1)
    spans = sorted((story.replicas[1][0], story.replicas[2][0]) for story in stage.stories)
    assert all(ended <= begun for (_, ended), (begun, _) in pairwise(spans))
    assert cloud.fenced.isdisjoint(other.nodes())


def test_a_roll_goes_on_when_reactor_is_killed_in_the_middle_of_it(cloud):
    stage = protected(cloud, 2, BIG, template={"terminationGracePeriod": "10m"})
    cloud.start()
    stage.drift(budget="1")

    for moves in (1, 2):
        cloud.world.until(lambda n=moves: sum(stage.cost().new_pods) >= n, "a spare", 180)
        cloud.stop()
        time.sleep(3)
        cloud.start()

    expect(cloud, stage, new_pods=[1, 1], launched=2)


def test_an_offer_that_karpenter_declines_keeps_the_pod_and_adds_no_node(cloud):
    stage = protected(cloud, 2)
    cloud.start("--offer-hold=10s")  # shorter than the 15 s for which Karpenter thinks it over

    stage.begin()

    cloud.world.until(lambda: cloud.reasons(stage).count("OfferDeclined") == 2, "both offers", 300)
    cost = stage.finish(lambda: True)
    assert (cost.down, cost.new_pods, cost.launched) == (0, [1, 1], 0)
    assert sorted(node for story in stage.stories for node in story.nodes()) == stage.first_nodes
