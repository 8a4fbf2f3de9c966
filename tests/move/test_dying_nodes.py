"""Nodes that go without asking. The lab imitates the node controller and the kubelet's shutdown."""

import pytest

from harness.world import preferring
from reactor.lab.api import path_of
from reactor.model.reasons import OUTCOMES

REPAIR = {"key": "repair", "effect": "NoExecute"}


def outcomes(world):
    return [one for one in world.reasons() if one in (*OUTCOMES, "LetGo")]


def test_a_pod_on_an_unreachable_node_gets_a_spare_at_once_and_one_account(world):
    a, b = world.nodes()
    story = world.deploy(on=a, budget=False)
    world.start_with_webhook()

    world.lab.kubelets.set_reachable(a, False)

    assert "Cause node-lost" in world.event("Moved")["message"]
    world.lab.kubelets.set_reachable(a, True)
    world.until(lambda: story.nodes() == [b] and len(story.pods) == 1)
    world.expect_clean()
    assert [count for _, count in story.ready] == [1, 0, 1]
    assert (story.counts, story.new_pods, outcomes(world)) == ([1], 1, ["Moved"])


def test_a_node_that_comes_back_before_the_spare_is_ready_keeps_its_pod(world):
    a, b = world.nodes()
    story = world.deploy(on=a, budget=False)
    world.start_with_webhook()
    world.hold_starts(b)
    world.lab.kubelets.set_reachable(a, False)
    world.pods_on(b, story)

    world.lab.kubelets.set_reachable(a, True)

    world.event("CalledOff")
    world.until(lambda: len(story.pods) == 1)
    world.expect_clean()
    assert ([count for _, count in story.ready], story.nodes()) == ([1, 0, 1], [a])


def test_a_spare_whose_node_dies_is_replaced_within_the_notice(world):
    a, b, c = world.nodes(3)
    story = world.deploy(budget=False, pod=preferring(a, b, c))
    world.start_with_webhook()
    world.hold_starts(b)
    world.interrupt(a)
    world.pods_on(b, story)

    world.lab.kubelets.set_reachable(b, False)

    world.event("Moved")
    world.lab.kubelets.set_reachable(b, True)
    world.expect_moved(story, to=c, new_pods=2)


def test_a_taint_that_is_tolerated_for_a_while_is_a_notice(world):
    a, b = world.nodes()
    briefly, always = (
        REPAIR | {"operator": "Exists"} | more for more in ({"tolerationSeconds": 40}, {})
    )
    story = world.deploy(on=a, budget=False, pod={"tolerations": [briefly]})
    stays = world.deploy("stays", on=a, budget=False, pod={"tolerations": [always]})
    world.deploy("goes", on=a, budget=False)
    world.start_with_webhook()
    world.until(lambda: world.services[0].metric("reactor_protected_workloads") == 3)

    world.taint(a, REPAIR)

    world.expect_moved(story, to=b)
    assert "margin" in world.event("Moved")["message"]
    assert "was deleted for a NoExecute taint" in world.event("LetGo", "goes")["message"]
    assert (stays.nodes(), stays.new_pods) == ([a], 0)


@pytest.mark.parametrize("method", ["auto", "scale"])
def test_a_graceful_shutdown_costs_one_new_pod(world, method):
    a, b = world.nodes()
    story = world.deploy(on=a, budget=False, labels={"method": method})
    [old] = story.serving()
    world.start_with_webhook()
    world.hold_starts(b)

    world.taint(a, {"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"})
    world.set_condition(a, "Ready", "node is shutting down", "False")
    world.pods_on(b, story) if method == "auto" else world.expect_quiet(2)
    path = f"{path_of('Pod', world.namespace, old['metadata']['name'])}/status"
    stopped = {"status": {"phase": "Failed", "conditions": []}}
    world.api.call("PATCH", path, stopped, "application/merge-patch+json")
    world.ready_on(b, story)

    world.until(lambda: story.nodes() == [b])
    world.expect_clean(nodes=False)
    assert (story.counts, story.new_pods) == ([1], 1)
