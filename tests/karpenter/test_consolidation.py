import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.karpenter import HOLDS
from reactor.lab.karpenter import FOUR_CPUS
from reactor.lab.stage import FULL

pytestmark = pytest.mark.karpenter

STILL_FOR = int(os.environ.get("STILL_FOR", "600"))


def test_every_pool_consolidates_with_one_new_pod_and_then_stays_still(cloud):
    """The cases are pools of one cluster, so that they share the ten minutes."""
    plain, beside_full, patient, labelled = halves = [cloud.stage() for _ in range(4)]
    oversized, drifted = cloud.stage(types=(FOUR_CPUS, "c-1x-amd64-linux")), cloud.stage()
    beside_full.deploy(1, FULL)

    def deploy(stage):
        hold = "budget" if stage in (plain, beside_full, patient) else "webhook"
        stage.deploy(2 if stage in halves else 1, **HOLDS[hold])

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(deploy, (*halves, oversized, drifted)))
    cloud.start()

    plain.begin(), beside_full.begin(), patient.begin(consolidateAfter="1m")
    labelled.begin(), oversized.begin(), drifted.drift()

    # An edit makes Karpenter look again, as in a busy cluster. A quiet one takes 5 minutes more.
    for weight in range(1, 30):
        if not patient.has_shrunk():
            time.sleep(15)
            cloud.karpenter.change(patient.name, weight=weight)
    for stage in halves:
        stage.finish(stage.has_shrunk)
    for stage in (oversized, drifted):
        stage.finish(stage.is_replaced)
    time.sleep(STILL_FOR)
    for stage in (*halves, oversized, drifted):
        cost, is_half = stage.cost(), stage in halves
        assert (sum(cost.new_pods), cost.launched, cost.down) == (1, not is_half, 0), stage.name
        assert len(stage.nodes()) == len(stage.first_nodes) - is_half
        assert cloud.reasons(stage).count("SurgeStarted") == 1
        assert cloud.marks(stage) == []
    assert "OfferPointless" in cloud.reasons(plain)
