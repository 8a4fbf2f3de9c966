import time

import pytest

from harness.nodes import event, marks, rehearse_evictions, replica_nodes
from reactor.lab import manifests
from reactor.lab.processes import wait_for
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


def test_a_pod_on_a_node_that_falls_silent_is_replaced_once_the_node_is_marked(
    cluster, open_shop, record_property
):
    _, _, third = replica_nodes(cluster)
    shop = open_shop(manifests.OPT_IN, server=PATIENT, on=third)

    with cluster.cut_off(third):
        wait_for(lambda: shop.story.had_gap, "the node controller to mark the node", 120)
        moved = event(cluster, shop, "Moved")

    wait_for(
        lambda: len(shop.story.pods) == 1 and not marks(cluster, shop), "the old pod to go", 120
    )
    wait_for(lambda: not cluster.api.get("Node", "", third)["spec"].get("taints"), "the node", 120)
    assert "Cause node-lost" in moved
    assert ([count for _, count in shop.story.ready], shop.story.new_pods) == ([1, 0, 1], 1)
    record_property("seconds from the mark to a ready pod", round(shop.story.downtime(), 1))
