"""Karpenter takes a PreferNoSchedule taint for a hard rule, so shunning could cost a node."""

import time

import pytest

from reactor.lab import manifests
from reactor.lab.karpenter import POOL
from reactor.lab.manifests import OPT_IN
from reactor.lab.stage import SMALL

pytestmark = pytest.mark.karpenter


def test_shunning_launches_no_node_for_the_other_pods_of_a_node_that_is_removed(cloud):
    """The spare fits on both other nodes, and its big neighbour only on the retiring one."""
    api, stage = cloud.lab.api, cloud.stage()
    [story] = stage.deploy(1, SMALL, labels=OPT_IN)
    [retiring], _ = (stage.deploy(1, cpu)[0].nodes() for cpu in ("600m", "3000m"))
    [home] = story.nodes()
    api.patch("Node", "", retiring, {"metadata": {"labels": {"reactor/retiring": "true"}}})
    template = manifests.pod_template("neighbour", home)
    template["spec"]["nodeSelector"] = {POOL: stage.name}
    template["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "2000m"
    api.create(manifests.workload("Deployment", stage.name, "neighbour", template, {}))
    api.create(manifests.budget(stage.name, "neighbour"))  # keeps it in Karpenter's sums
    cloud.world.until(lambda: cloud.lab.history.of(stage.name, "neighbour").nodes() == [home])
    cloud.start()
    # While this quota keeps the spare from being created, the nodes stay shunned.
    quota = {"hard": {"count/pods": "99", "limits.memory": "1Ti"}}
    name = {"name": "needs-limits", "namespace": stage.name}
    api.create({"kind": "ResourceQuota", "metadata": name, "spec": quota})
    cloud.world.until(lambda: api.get("ResourceQuota", stage.name, "needs-limits")["status"])

    stage.begin(consolidateAfter="Never")
    api.delete("Node", "", home)
    cloud.world.until(lambda: story.counts == [1, 2], "the move to start")
    time.sleep(15)  # Karpenter decides every 10 s
    api.delete("ResourceQuota", stage.name, "needs-limits")

    cost = stage.finish(lambda: "Moved" in cloud.reasons(stage))
    assert (cost.down, cost.new_pods[-1], cost.launched) == (0, 1, 0)
