import time
from itertools import pairwise

import pytest

from reactor.lab.stage import BIG
from tests.karpenter.stages import expect, protected

pytestmark = pytest.mark.karpenter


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
