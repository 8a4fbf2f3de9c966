"""Knative judges a revision by its Deployment, which has no ready replica while a pod is detached.

It then reads one pod, the first by name. If that is a spare without a node, it fails the revision
and drops its minimum scale, so that an idle one is scaled to zero.
"""

import time

import pytest

from harness.neighbours.knative import SERVING, deployment_of, service
from reactor.lab.api import path_of
from reactor.operations.history import account_in

pytestmark = pytest.mark.neighbours

STARTUP = 3
BEYOND_STABLE_WINDOW = 70  # Knative scales no revision to zero in its first 60 seconds
# Pods' names are random. Of eight spares, one comes before its old pod in 255 runs of 256.
MANY = [f"app-{letter}" for letter in "abcdefgh"]


def deploy(world, knative, node, names, startup=STARTUP, method=None):
    """Returns the story of each Deployment, by its name."""
    services = path_of("Service", world.namespace, version=SERVING)
    world.cleanups.append(lambda: world.api.call("DELETE", services))
    world.lab.kubelets.startups[node] = "0.1"
    for name in names:
        world.api.create(service(world.namespace, name, startup))
    wait_until_content(world, knative, names)
    labels = {"reactor/enabled": "true", "reactor/method": method}
    for name in names:
        world.patch("Deployment", deployment_of(name), {"metadata": {"labels": labels}})
    return {name: world.story(name) for name in map(deployment_of, names)}


def wait_until_content(world, knative, names):
    world.until(
        lambda: all(knative.is_content(world.namespace, name) for name in names),
        "Knative to report every Service, Route and Revision ready",
    )


def promised_method(world):
    rows = world.cli_json("check", "-n", world.namespace)["workloads"]
    [method] = {row["method"] for row in rows}
    return method


def expect_moved(world, stories, node, method):
    """Only `recreate` may have a gap, and no method may make Knative change the count."""
    for name, story in stories.items():
        assert account_in(world.event("Moved", name))["method"] == method
        world.until(lambda story=story: len(story.pods) == 1, "the old pod to go")
        assert (story.nodes(), story.counts, story.new_pods) == ([node], [1], 1)
        assert story.had_gap == (method == "recreate")
    world.expect_clean(nodes=False)
    world.expect_quiet()


@pytest.mark.parametrize("has_notice", [False, True], ids=["drain", "spot_notice"])
def test_with_room_it_moves_as_check_says(world, knative, has_notice):
    leaving = world.node("a")
    stories = deploy(world, knative, leaving, ["api"])
    new = world.node("b")
    world.start_with_webhook()
    method = promised_method(world)

    if has_notice:
        world.tell(leaving, "SpotInterrupted")
        world.until(lambda: world.events(deployment_of("api")), "the move to start")
    drain = world.drain(leaving)

    assert drain.wait(60) == 0, drain.output()
    expect_moved(world, stories, new, method)
    wait_until_content(world, knative, ["api"])


@pytest.mark.timeout(240)
def test_revisions_stay_ready_and_keep_their_pods_while_a_drain_waits_for_a_node(world, knative):
    leaving = world.node("a")
    stories = deploy(world, knative, leaving, MANY)
    world.start_with_webhook("--node-autoscaler=yes")
    method, began = promised_method(world), time.time()

    drain = world.drain(leaving)
    time.sleep(BEYOND_STABLE_WINDOW)

    assert knative.changes(world.namespace, since=began) == []
    assert [(one.counts, one.had_gap) for one in stories.values()] == [([1], False)] * len(MANY)

    new = world.node("b")

    assert drain.wait(60) == 0, drain.output()
    expect_moved(world, stories, new, method)
    wait_until_content(world, knative, MANY)


@pytest.mark.timeout(240)
def test_detach_does_no_harm_if_the_spare_has_a_node_and_is_only_slow(world, knative):
    leaving = world.node("a")
    stories = deploy(world, knative, leaving, MANY, BEYOND_STABLE_WINDOW, method="detach")
    new = world.node("b")
    world.start_with_webhook()
    began = time.time()

    drain = world.drain(leaving)

    assert drain.wait(BEYOND_STABLE_WINDOW + 60) == 0, drain.output()
    expect_moved(world, stories, new, "detach")
    assert knative.changes(world.namespace, since=began) == []
