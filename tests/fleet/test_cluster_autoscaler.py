"""Cluster Autoscaler does not run here: each test does what it would do."""

import pytest

from harness.imitations import SCALE_DOWN_TAINT, stops_a_scale_down
from reactor.kinds.node import slim_node
from reactor.lab import manifests
from reactor.scheduling.node_autoscalers import fence_for
from tests.simulation.cluster import Cluster

STATUS_TAINT = "status-taint.cluster-autoscaler.kubernetes.io/reactor"


@pytest.mark.parametrize(
    ("provider", "labels", "neighbour", "is_skipped"),
    [
        ("aws:///a/i-1", {}, "api", False),
        ("aws:///a/i-1", {}, "aws-cluster-autoscaler", True),
        ("aws:///a/i-1", {"eks.amazonaws.com/nodegroup": "spot"}, "api", True),
        ("gce://shop/a/n1", {}, "api", True),
        ("azure:///vm/0", {"karpenter.sh/nodepool": "default"}, "api", True),
        ("digitalocean://1", {}, "api", True),
        ("kwok://n1", {"karpenter.sh/nodepool": "default"}, "api", False),
    ],
)
def test_the_fence_has_the_key_that_it_skips_wherever_it_may_be(
    provider, labels, neighbour, is_skipped
):
    cluster, raw = Cluster(), manifests.node("n1", labels)
    cluster.add_workload(neighbour)
    raw["metadata"] |= {"uid": "u", "resourceVersion": "1"}
    raw["spec"]["providerID"] = provider

    key = fence_for(cluster.truth, slim_node(raw)).key

    assert key == (STATUS_TAINT if is_skipped else "reactor/leaving")


def test_the_charts_account_may_set_that_fence_and_check_fails_on_another(world):
    a, b = world.nodes()
    story = world.deploy(on=a)
    world.deploy("cluster-autoscaler", on=b, labels={"enabled": None})
    world.deploy(
        "tolerant", on=b, pod={"tolerations": [{"key": STATUS_TAINT, "operator": "Exists"}]}
    )
    world.hold_starts(b)
    world.start()

    world.interrupt(a)

    world.until(lambda: len(story.pods) == 2)
    assert [taint["key"] for taint in world.get("Node", a)["spec"]["taints"]] == [STATUS_TAINT]
    world.event("ToleratesFence", "tolerant")
    for flags, failed in ((), []), (("--fence-taint=reactor/leaving",), ["Cluster Autoscaler"]):
        setup = world.cli_json("check", "-n", world.namespace, *flags)["setup"]
        assert [one["check"] for one in setup if not one["ok"]] == failed


@pytest.mark.parametrize(
    ("method", "budget"), [("detach", False), ("scale", {"maxUnavailable": 1})]
)
def test_its_second_look_passes_and_one_spare_does_although_it_gives_up(world, method, budget):
    a, b = world.nodes()
    story = world.deploy(on=a, budget=budget, labels={"method": method})
    [old] = story.serving()
    world.hold_starts(b)
    world.start_with_webhook()

    world.taint(a, SCALE_DOWN_TAINT)

    world.pods_on(b, story)
    world.until(
        lambda: not budget or not world.get("PodDisruptionBudget")["status"]["disruptionsAllowed"]
    )
    assert not stops_a_scale_down(world, old)
    # Or else it would launch a node for the old pod, if the spare has taken the only room.
    assert "pod-scale-up-delay" in str(
        world.get("Pod", old["metadata"]["name"])["metadata"]["annotations"]
    )
    assert world.evict(old)[0] == 429
    world.until(lambda: "eviction-refused" in str(world.marks()))
    world.taint(a)
    world.until(lambda: len(world.get("Node", a)["spec"].get("taints", ())) == 1, "the fence")
    world.ready_on(b, story)
    world.expect_moved(story, to=b, counts=[1] if method == "detach" else [1, 2, 1])
