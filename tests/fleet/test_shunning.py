"""Only a node that is older than another of its own kind is taken for an upgrade's old node."""

import pytest

from reactor.lab import manifests
from reactor.model.reasons import Reason
from reactor.model.writes import MarkNode
from tests.move.scene import Scene

SYSTEM = {"kubeletVersion": "v1.33.4", "osImage": "Amazon Linux 2023", "architecture": "amd64"}
MANAGED = {
    "eks.amazonaws.com/nodegroup-image": "ami-1",
    "eks.amazonaws.com/capacityType": "ON_DEMAND",
}


def shunned(older, newer):
    """Return the nodes that are shunned for a spare off `a`. Each side is labels and nodeInfo."""
    scene = Scene("")
    for name, (labels, system) in (("a", older), ("b", older), ("c", newer)):
        raw = manifests.node(name, labels)
        status = raw["status"] | {"nodeInfo": SYSTEM | system}
        scene.create("Node", name, raw["metadata"], spec=raw["spec"], status=status)
        scene.now += 100
    story = scene.serve()
    scene.interrupt("a")
    scene.event(story, Reason.MOVED)
    return {one.target.name for one in scene.writes if isinstance(one, MarkNode) and one.shunned}


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ((MANAGED, {}), ({"karpenter.sh/nodepool": "x", "karpenter.sh/capacity-type": "spot"}, {})),
        (
            ({}, {"kernelVersion": "6.1.x86_64"}),
            ({}, {"kernelVersion": "6.1.aarch64", "architecture": "arm64"}),
        ),
        (({}, {}), ({}, {"osImage": "Bottlerocket OS 1.40", "kubeletVersion": "v1.33.5"})),
    ],
)
def test_a_mixed_fleet_is_no_upgrade(older, newer):
    assert shunned(older, newer) == set()


@pytest.mark.parametrize(
    "newer",
    [
        (MANAGED, {"kubeletVersion": "v1.34.0"}),
        (
            MANAGED
            | {
                "eks.amazonaws.com/nodegroup-image": "ami-2",
                "eks.amazonaws.com/nodegroup": "green",
            },
            {},
        ),
    ],
)
def test_an_upgrade_is_one_even_into_another_node_group(newer):
    assert shunned((MANAGED, {}), newer) == {"b"}


def test_cluster_api_marks_a_spot_node_with_an_empty_label():
    scene = Scene("a")
    scene.node("b", labels={"cluster.x-k8s.io/interruptible": ""})

    assert [scene.truth.node(name).capacity_type for name in "ab"] == ["unknown", "spot"]
