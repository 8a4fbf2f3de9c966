"""The operator puts its StatefulSets' counts back, so their pods are recreated."""

import pytest

from harness.volumes import ONE_NODE, SIZE, volume_for
from reactor.operations.history import account_in
from tests.neighbours.moves import start_drain

pytestmark = pytest.mark.neighbours

OPT_IN = {"reactor/enabled": "true"}
STARTUP = 2
ONE_CPU = {"requests": {"cpu": "1"}}


def deploy(world, operator, kind):
    """The label goes on the operator's own resource. Only Prometheus is given a volume."""
    spec = {"resources": ONE_CPU}
    if kind == "Prometheus":
        volume_for(world, "data-prometheus-main-0")
        claim = {"accessModes": ONE_NODE, "resources": {"requests": SIZE}}
        spec["storage"] = {"volumeClaimTemplate": {"metadata": {"name": "data"}, "spec": claim}}
    return operator.deploy(world, kind, OPT_IN, STARTUP, **spec)


def wait_for_placeholder_without_a_node(world, old):
    world.until(world.placeholders, "a placeholder")
    world.until(lambda: "has no node" in world.evict(old, dryRun=["All"])[1], "the scheduler")


@pytest.mark.parametrize("has_notice", [False, True], ids=["drain", "spot_notice"])
@pytest.mark.parametrize("kind", ["Alertmanager", "Prometheus"])
def test_the_pod_is_recreated_once_a_node_is_ready(world, prometheus_operator, kind, has_notice):
    leaving = world.node("a")
    name = deploy(world, prometheus_operator, kind)
    story = world.story(name)
    [old] = world.until(story.serving, "the pod to be ready")
    world.start_with_webhook("--node-autoscaler=yes")
    [row] = world.cli_json("check", "-n", world.namespace)["workloads"]
    assert (row["method"], row["protected"]) == ("recreate", False)
    generation = world.get("StatefulSet", name)["metadata"]["generation"]

    if has_notice:
        world.tell(leaving, "SpotInterrupted")
        world.until(world.placeholders, "a placeholder before any drain")
    drain = start_drain(world, leaving)
    wait_for_placeholder_without_a_node(world, old)
    assert (story.new_pods, story.had_gap) == (0, False)
    new = world.node("b")

    assert drain.wait(60) == 0, drain.output()
    world.until(lambda: story.nodes() == [new], f"the pod to be on {new}")
    assert account_in(world.event("Moved", name))["method"] == row["method"]
    prometheus_operator.wait_until_content(world, kind)
    world.expect_clean(nodes=not has_notice)
    world.expect_quiet()
    assert [ready for _, ready in story.ready] == [1, 0, 1]
    assert (story.counts, story.new_pods) == ([1], 1)
    assert world.get("StatefulSet", name)["metadata"]["generation"] == generation
    assert "statefulsets" not in dict(world.writes())


def test_a_spot_notice_alone_gets_a_node_ready_and_leaves_the_pod(world, prometheus_operator):
    leaving = world.node("a")
    name = deploy(world, prometheus_operator, "Alertmanager")
    story, new = world.story(name), world.node("b")
    world.start_with_webhook()

    world.tell(leaving, "SpotInterrupted")

    assert new in world.event("PlaceReady", name)["message"]
    world.expect_quiet()
    assert (story.new_pods, story.had_gap) == (0, False)

    world.lab.kubelets.kill_node(leaving)

    world.until(lambda: story.nodes() == [new], f"the pod to be on {new}")
    prometheus_operator.wait_until_content(world, "Alertmanager")
    world.expect_clean()
    assert (story.counts, story.new_pods) == ([1], 1)
    assert "statefulsets" not in dict(world.writes())
