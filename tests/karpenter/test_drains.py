import pytest

from reactor.lab.stage import BIG
from tests.karpenter.stages import expect, protected

pytestmark = pytest.mark.karpenter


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


def test_an_offer_that_karpenter_declines_keeps_the_pod_and_adds_no_node(cloud):
    stage = protected(cloud, 2)
    cloud.start("--offer-hold=10s")  # shorter than the 15 s for which Karpenter thinks it over

    stage.begin()

    cloud.world.until(lambda: cloud.reasons(stage).count("OfferDeclined") == 2, "both offers", 300)
    cost = stage.finish(lambda: True)
    assert (cost.down, cost.new_pods, cost.launched) == (0, [1, 1], 0)
    assert sorted(node for story in stage.stories for node in story.nodes()) == stage.first_nodes
