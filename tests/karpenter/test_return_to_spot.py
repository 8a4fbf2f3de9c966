import time

import pytest

from reactor.lab.karpenter import FOUR_CPUS
from reactor.lab.manifests import OPT_IN
from reactor.lab.stage import BIG

pytestmark = pytest.mark.karpenter

CAPACITY_TYPE, TYPE = "karpenter.sh/capacity-type", "node.kubernetes.io/instance-type"


def offering(instance_type, *capacity_types):
    required = {TYPE: [instance_type], CAPACITY_TYPE: list(capacity_types)}
    terms = [{"key": key, "operator": "In", "values": values} for key, values in required.items()]
    return {"requirements": terms}


def test_a_workload_falls_back_to_on_demand_and_returns_in_a_pool_that_does_not_consolidate(cloud):
    api, stage = cloud.lab.api, cloud.stage(capacity_type="spot")
    [story] = stage.deploy(1, BIG, labels=OPT_IN | {"reactor/return-to-spot": "20s"})
    cloud.start()

    def capacity_types():
        return [
            api.get("Node", "", one)["metadata"]["labels"][CAPACITY_TYPE] for one in story.nodes()
        ]

    # The pool removes empty nodes, and does nothing else.
    budgets = [{"nodes": "0", "reasons": ["Drifted", "Underutilized"]}, {"nodes": "100%"}]
    only_empty = {"consolidationPolicy": "WhenEmpty", "consolidateAfter": "5s", "budgets": budgets}
    stage.begin(launch=10, **only_empty)
    cloud.karpenter.change(stage.name, template={"spec": offering(FOUR_CPUS, "on-demand")})
    [first], [claim] = story.nodes(), cloud.karpenter.claims(stage.name)
    cloud.interrupt(first)
    api.delete("NodeClaim", "", claim["metadata"]["name"])
    cloud.world.until(lambda: capacity_types() == ["on-demand"], "the fallback", 120)
    [fallback] = story.nodes()

    # While no spot node is on offer, it asks for one and restarts nothing.
    cloud.world.until(lambda: cloud.world.placeholders(stage.name), "a placeholder", 120)
    time.sleep(15)
    assert (story.nodes(), story.new_pods, stage.cost().launched) == ([fallback], 1, 1)
    again = offering("c-8x-amd64-linux", "spot", "on-demand")
    cloud.karpenter.change(stage.name, template={"spec": again})

    cost = stage.finish(lambda: fallback not in stage.nodes())
    assert capacity_types() == ["spot"]
    assert (cost.down, cost.new_pods, cost.launched, len(stage.nodes())) == (0, [2], 2, 1)
    cloud.world.until(lambda: not cloud.marks(stage), "the marks to go")
