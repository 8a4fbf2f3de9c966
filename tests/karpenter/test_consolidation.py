import time

import pytest

from reactor.lab.manifests import OPT_IN
from reactor.lab.stage import FULL

pytestmark = pytest.mark.karpenter

STILL_FOR = 600


def test_half_empty_nodes_become_one_with_one_new_pod_and_then_stay_still(cloud):
    """The cases are pools of one cluster, so that they share the ten minutes."""
    plain, beside_full, patient = stages = [cloud.stage() for _ in range(3)]
    beside_full.deploy(2, FULL)
    for stage in stages:
        stage.deploy(2, labels=OPT_IN, budget=True)
    cloud.start()

    plain.begin(), beside_full.begin(), patient.begin(consolidateAfter="1m")

    for stage in stages:
        stage.finish(stage.has_shrunk)
    time.sleep(STILL_FOR)
    for stage in stages:
        cost = stage.cost()
        assert (sum(cost.new_pods), cost.launched, cost.down) == (1, 0, 0)
        assert len(stage.nodes()) == len(stage.first_nodes) - 1
        assert cloud.reasons(stage).count("SurgeStarted") == 1
        assert cloud.marks(stage) == []
    assert "OfferPointless" in cloud.reasons(plain)
