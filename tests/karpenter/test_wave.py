import pytest

from reactor.lab.karpenter import FOUR_CPUS
from reactor.lab.manifests import OPT_IN
from reactor.lab.stage import BIG

pytestmark = pytest.mark.karpenter

DEARER = "c-8x-amd64-linux"
TYPE, ZONE = "node.kubernetes.io/instance-type", "topology.kubernetes.io/zone"


def offering(*types):
    required = {TYPE: types, ZONE: ["test-zone-a"], "karpenter.sh/capacity-type": ["spot"]}
    terms = [{"key": key, "operator": "In", "values": list(of)} for key, of in required.items()]
    return {"requirements": terms}


def wave(cloud, then_on_offer):
    """Three models, each on a node of one market. The first loses its node."""
    stage = cloud.stage(template=offering(FOUR_CPUS))
    stage.deploy(3, BIG, labels=OPT_IN | {"reactor/early": "true"})
    cloud.start()
    cloud.karpenter.slow_down(stage.name)
    # Its budgets stay shut, or Karpenter would replace the nodes for no longer being on offer.
    cloud.karpenter.change(stage.name, template={"spec": offering(then_on_offer)})
    homes = [node for story in stage.stories for node in story.nodes()]
    cloud.interrupt(homes[0])
    return stage, homes


def refused_placeholders(cloud, stage):
    """How many of this stage's placeholders Karpenter has said that it launches no node for."""
    refused = {
        event["involvedObject"]["name"]
        for event in cloud.lab.api.list("Event", "reactor")
        if (event["reason"], event["source"].get("component")) == ("FailedScheduling", "karpenter")
    }
    return sum(name.startswith(f"for-{stage.name}-") for name in refused)


def test_a_wave_moves_its_markets_models_to_another_type_unless_there_is_none(cloud):
    stage, homes = wave(cloud, DEARER)
    cost = stage.finish(lambda: cloud.reasons(stage).count("Moved") == 3)
    hosts = [cloud.lab.api.get("Node", "", *story.nodes()) for story in stage.stories]
    assert {host["metadata"]["labels"][TYPE] for host in hosts} == {DEARER}
    assert (cost.down, cost.new_pods, cost.launched) == (0, [1, 1, 1], 1)

    stage, homes = wave(cloud, FOUR_CPUS)
    stage.finish(
        lambda: "Moved" in cloud.reasons(stage) and refused_placeholders(cloud, stage) == 2
    )
    assert [node for story in stage.stories[1:] for node in story.nodes()] == homes[1:]
    cost = stage.cost()
    assert (cost.down, cost.new_pods, cost.launched) == (0, [0, 0, 1], 1)
