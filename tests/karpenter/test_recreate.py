"""A node first: beside the real Karpenter, the launch is no part of a recreated pod's gap."""

import time

import pytest

from harness.volumes import Namespace, in_zone, mounting, with_claim_template
from reactor.lab.manifests import OPT_IN
from reactor.lab.stage import BIG

pytestmark = pytest.mark.karpenter

LAUNCH, STOP, STARTUP = 60, 4, 10
ZONE = in_zone("test-zone-b", "topology.kubernetes.io/zone")


def database(cloud, kind):
    """The pool has one zone until the pod runs, and then all four."""
    stage = cloud.stage()
    anywhere = cloud.lab.api.get("NodePool", "", stage.name)["spec"]["template"]["spec"][
        "requirements"
    ]
    [one_zone] = ZONE["nodeAffinity"]["required"]["nodeSelectorTerms"][0]["matchExpressions"]
    cloud.karpenter.change(stage.name, template={"spec": {"requirements": [*anywhere, one_zone]}})
    namespace = Namespace(cloud.lab.api, stage.name)
    if kind == "StatefulSet":
        volume = {"spec": with_claim_template(namespace, f"{stage.name}-0", **ZONE)}
    else:
        volume = {"pod": mounting(namespace, "data", **ZONE)}
    stage.deploy(1, BIG, OPT_IN, kind=kind, startup=STARTUP, **volume)
    cloud.karpenter.change(stage.name, template={"spec": {"requirements": anywhere}})
    return stage


def test_a_drain_and_a_notice_each_cost_one_node_and_only_the_stop_and_the_start(
    cloud, monkeypatch, record_property
):
    ways = ("Karpenter's drain", "kubectl drain", "a spot notice")
    stages = {
        (kind, way): database(cloud, kind) for kind in ("Deployment", "StatefulSet") for way in ways
    }
    monkeypatch.setattr(cloud.lab.kubelets, "shutdown", STOP)
    cloud.start()
    for (_, way), stage in stages.items():
        [story] = stage.stories
        [node] = story.nodes()
        if way == "kubectl drain":
            stage.begin(launch=LAUNCH, consolidateAfter="0s", consolidationPolicy="WhenEmpty")
            cloud.world.drain(node)
            continue
        if way == "a spot notice":
            cloud.interrupt(node)
        stage.delete_claim(LAUNCH)
    began = time.time()

    for (kind, way), stage in stages.items():
        [story] = stage.stories
        cost = stage.finish(lambda story=story: story.new_pods > 0)
        went = next(at for at, ready in story.ready if not ready)
        record_property(f"{kind}, {way}", f"down {cost.down:.1f} s, {cost.launched} launched")
        assert (cost.new_pods, cost.launched) == ([1], 1), (kind, way)
        assert went - began > LAUNCH - 5, (kind, way)
        assert max(story.born.values()) >= went, (kind, way)
        assert cost.down <= STOP + STARTUP + 3, (kind, way)
        cloud.world.until(lambda stage=stage: not cloud.marks(stage), "the marks to go")
