import time

import pytest

from harness.nodes import rehearse_evictions, replica_nodes
from reactor.lab import manifests
from tests.nodes.conftest import PATIENT

pytestmark = pytest.mark.nodes

TAKEOVER = 20  # seconds; the dead replica is still in its Service long after that


@pytest.mark.parametrize("role", ["leader", "standby"])
def test_the_hold_survives_a_replica_whose_node_falls_silent(cluster, open_shop, role):
    leader, standby, third = replica_nodes(cluster)
    dead = leader if role == "leader" else standby
    held, plain = (open_shop(one, server=PATIENT, on=third) for one in (manifests.OPT_IN, {}))
    assert held.story.nodes() == plain.story.nodes() == [third]
    statuses = []

    with cluster.cut_off(dead):
        began = time.monotonic()
        while time.monotonic() < began + TAKEOVER:
            statuses += rehearse_evictions(cluster, *held.story.serving())[0]
        others, _ = rehearse_evictions(cluster, *plain.story.serving())
        cluster.kubectl("cordon", dead)  # it still looks Ready to the scheduler
        outcome = held.drain()

    assert (set(statuses), set(others)) == ({429}, {201})
    assert (outcome.requests.failures, outcome.downtime, outcome.new_pods) == ([], 0, 1)
