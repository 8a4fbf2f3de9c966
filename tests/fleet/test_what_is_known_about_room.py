"""Whether a workload is called protected, by the room that there is or that would be added."""

import pytest

from harness.world import spot
from reactor.kinds.scheduling import placement_of
from reactor.lab import manifests
from reactor.model.node_groups import NodeSupply
from reactor.model.reasons import Reason
from reactor.operations.reserve import smallest_reserve
from reactor.workload.observe import take_snapshot
from tests.move.scene import Scene

POOL = {"karpenter.sh/nodepool": "own"}
GKE_GROUP = "https://compute.example/zones/a/instanceGroups/gke-shop-gpu-1a2b-grp"
REPORT = """
autoscalerStatus: Running
clusterWide:
  scaleUp:
    status: NoActivity
nodeGroups:
- name: {name}
  health:
    status: Healthy
    cloudProviderTarget: {size}
    minSize: 0
    maxSize: 3
"""
EARLIER_REPORT = """
NodeGroups:
  Name:        {name}
  Health:      Healthy (ready=1 registered=1 cloudProviderTarget={size} (minSize=1, maxSize=3))
"""


def protection_on_the_only_node(scene, name="a", provider="aws:///a/i-1", labels=None):
    raw = manifests.node(name, labels, cpu="4")
    scene.create("Node", name, raw["metadata"], spec={"providerID": provider}, status=raw["status"])
    return scene.protection(scene.serve(on=name))


@pytest.mark.parametrize(
    ("provider", "setting", "reason"),
    [
        ("", None, Reason.NO_ROOM),
        ("k3s://a", None, Reason.NO_ROOM),
        ("aws:///a/i-1", None, Reason.ROOM_UNKNOWN),
        ("gce://shop/a/n1", None, Reason.ROOM_UNKNOWN),
        ("azure:///vm/0", None, Reason.ROOM_UNKNOWN),
        ("gce://shop/a/n1", NodeSupply.YES, Reason.PROTECTED),
        ("gce://shop/a/n1", NodeSupply.NO, Reason.NO_ROOM),
    ],
)
def test_a_cloud_alone_is_no_evidence(provider, setting, reason):
    scene = Scene((), node_autoscaler=setting)
    assert protection_on_the_only_node(scene, provider=provider) is reason


@pytest.mark.parametrize(
    ("spec", "has_other_pool", "reason"),
    [
        ({}, False, Reason.PROTECTED),
        ({"limits": {"cpu": 8}}, False, Reason.PROTECTED),
        ({"limits": {"cpu": "6"}}, False, Reason.ROOM_UNKNOWN),
        ({"limits": {"cpu": "4"}}, False, Reason.NO_ROOM),
        ({"limits": {"cpu": "4"}}, True, Reason.ROOM_UNKNOWN),
        ({"replicas": 1}, False, Reason.NO_ROOM),
    ],
)
def test_a_node_pool_grows_only_within_its_limits(spec, has_other_pool, reason):
    scene = Scene(())
    scene.create("NodePool", "own", spec=spec, status={"resources": {"cpu": "4"}})
    if has_other_pool:
        scene.create("NodePool", "other", spec={})
    assert protection_on_the_only_node(scene, labels=POOL) is reason


@pytest.mark.parametrize("report", [REPORT, EARLIER_REPORT], ids=["YAML", "table"])
@pytest.mark.parametrize(
    ("group", "size", "node", "labels", "reason"),
    [
        (GKE_GROUP, 1, "gke-shop-gpu-1a2b-x7", {}, Reason.PROTECTED),
        (GKE_GROUP, 3, "gke-shop-gpu-1a2b-x7", {}, Reason.NO_ROOM),
        (GKE_GROUP, 1, "gke-shop-fixed-9f9f-x7", {}, Reason.ROOM_UNKNOWN),
        ("pool-1", 1, "pool-10-x7", {}, Reason.ROOM_UNKNOWN),
        ("aks-gpu-123-vmss", 2, "aks-gpu-123-vmss000000", {}, Reason.PROTECTED),
        ("eks-gpu-7ac1", 2, "ip-10", {"eks.amazonaws.com/nodegroup": "gpu"}, Reason.PROTECTED),
    ],
)
def test_cluster_autoscalers_report_says_which_groups_grow(
    report, group, size, node, labels, reason
):
    scene, status = Scene(()), {"status": report.format(name=group, size=size)}
    scene.create(
        "ConfigMap", "cluster-autoscaler-status", {"namespace": "kube-system"}, data=status
    )
    assert protection_on_the_only_node(scene, node, labels=labels) is reason


@pytest.mark.parametrize(("cpu", "reason"), [("100m", Reason.NO_ROOM), ("200m", Reason.PROTECTED)])
@pytest.mark.parametrize("enabled", ["true", "false"])
def test_the_other_pods_of_a_node_need_room_too(cpu, reason, enabled):
    scene = Scene("a", node_autoscaler=NodeSupply.NO)
    story = scene.serve()
    scene.serve("neighbour", labels={"enabled": enabled})
    scene.node("b", cpu=cpu)
    assert scene.protection(story) is reason


@pytest.mark.parametrize(
    ("pod", "reason"),
    [
        ({"priority": 1000}, Reason.PROTECTED),
        ({"priority": 0}, Reason.NO_ROOM),
    ],
)
def test_a_pod_of_lower_priority_is_room(pod, reason):
    scene = Scene("a", node_autoscaler=NodeSupply.NO)
    story = scene.serve(pod=pod)
    scene.bare_pod("batch", scene.node("b", cpu="100m"))
    assert scene.protection(story) is reason


@pytest.mark.parametrize(("others", "reason"), [(1, Reason.PROTECTED), (2, Reason.NO_ROOM)])
def test_a_spread_constraint_counts_other_workloads_pods(others, reason):
    scene = Scene("ab", node_autoscaler=NodeSupply.NO)
    rule = {"maxSkew": 1, "topologyKey": manifests.HOSTNAME, "whenUnsatisfiable": "DoNotSchedule"}
    rule["labelSelector"] = {"matchLabels": {"team": "shop"}}
    story = scene.serve(pod={"topologySpreadConstraints": [rule]})
    for number in range(others):
        scene.serve(f"other-{number}", on="b")
    assert scene.protection(story) is reason


@pytest.mark.parametrize(
    ("scope", "reason"),
    [
        ({"scopes": ["NotBestEffort"]}, Reason.NO_QUOTA),
        ({"scopes": ["Terminating"]}, Reason.PROTECTED),
        ({"priority": "high"}, Reason.NO_QUOTA),
        ({"priority": "low"}, Reason.PROTECTED),
    ],
)
def test_a_quota_with_a_scope_counts_the_pods_within_it(scope, reason):
    scene = Scene()
    story = scene.serve(pod={"priorityClassName": "high"})
    if "priority" in scope:
        rule = {"scopeName": "PriorityClass", "operator": "In", "values": [scope["priority"]]}
        scope = {"scopeSelector": {"matchExpressions": [rule]}}
    full = {"hard": {"pods": "1"}, "used": {"pods": "1"}}
    scene.create("ResourceQuota", "quota", spec=scope, status=full)
    assert scene.protection(story) is reason


def test_the_reserve_stays_out_of_the_market_that_it_covers():
    scene = Scene(())
    scene.node("a", labels=spot("x"))
    story = scene.serve()
    [entry] = smallest_reserve([take_snapshot(scene.truth, scene.workload(story.key))])["values"]
    placement = placement_of({"affinity": {"nodeAffinity": entry["nodeAffinity"]}}, {}, False)
    elsewhere = (
        spot("y"),
        spot("x") | {"topology.kubernetes.io/zone": "z2"},
        spot("x") | {"eks.amazonaws.com/capacityType": "ON_DEMAND"},
    )
    assert not placement.selects(spot("x"))
    assert all(map(placement.selects, elsewhere))
