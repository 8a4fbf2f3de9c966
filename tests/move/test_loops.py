"""Whatever makes a move go round, it gets three new pods at most, a back-off and a Warning."""

from collections import Counter

import pytest

from harness.mutating import mutate
from harness.world import preferring
from reactor.lab.api import path_of

COST = "controller.kubernetes.io/pod-deletion-cost"


def test_a_workload_that_heeds_rebalances_moves_once_past_the_nodes_that_have_one(world):
    a, b, clean = world.nodes(3)
    story = world.deploy(labels={"on-rebalance": "true"}, pod=preferring(a, b))
    world.start()

    world.tell(b, "SpotRebalanceRecommendation", partition=0)
    world.tell(a, "SpotRebalanceRecommendation", partition=0)

    world.expect_moved(story, to=clean)
    world.expect_quiet()


@pytest.fixture
def ignored_costs(world):
    controllers = world.lab.control_plane.controller_manager
    usual = list(controllers.command)

    def restart(command):
        controllers.kill()
        controllers.command = command
        controllers.start()

    restart([*usual, "--feature-gates=PodDeletionCost=false"])
    world.cleanups.append(lambda: restart(usual))


@pytest.mark.usefixtures("ignored_costs")
def test_where_deletion_costs_are_ignored_nothing_is_called_moved_and_it_backs_off(world):
    a, _ = world.nodes()
    story = world.deploy(on=a)
    service = world.start()

    world.cordon(a)

    world.until(lambda: world.reasons().count("NotMoved") == 2)
    world.expect_stayed(story, counts=[1, 2, 1, 2, 1])
    world.expect_quiet(2)
    assert world.event("NotMoved")["type"] == "Warning"
    assert "Moved" not in world.reasons()
    assert world.cli_json("explain", "deploy/api", "-n", world.namespace)["reason"] == "BackingOff"

    world.interrupt(a)  # a deadline is worth an eviction and a third pod

    world.event("Moved")
    assert a not in story.nodes()
    assert not story.had_gap
    assert service.metric('reactor_reports_total{reason="NotMoved"}') == 2


def test_a_webhook_that_strips_the_fence_costs_three_pods_and_a_few_patches(world):
    a, _ = world.nodes()
    story = world.deploy(on=a)

    def strip(node):
        return [{"op": "remove", "path": "/spec/taints"}] * bool(node["spec"].get("taints"))

    mutate(world, "nodes", strip, path_of("Node", "", a))
    world.start()

    world.interrupt(a)

    assert world.event("Looping")["type"] == "Warning"
    world.expect_quiet(2)
    assert (story.new_pods, story.had_gap) == (3, False)
    assert Counter(world.writes())["nodes", a] <= 6


def test_a_webhook_that_strips_the_cost_gets_a_few_patches_and_the_count_comes_back(world):
    a, _ = world.nodes()
    story = world.deploy(on=a)
    old = story.serving()[0]["metadata"]["name"]

    def strip(pod):
        removal = {"op": "remove", "path": f"/metadata/annotations/{COST.replace('/', '~1')}"}
        return [removal] * (COST in pod["metadata"]["annotations"])

    mutate(world, "pods", strip, path_of("Pod", world.namespace, old))
    world.start()

    world.cordon(a)

    assert world.event("WriteUndone")["type"] == "Warning"
    world.expect_quiet()
    assert Counter(world.writes())["pods", old] <= 5
    world.time_out()
    world.event("TimedOut")
    world.until(lambda: story.counts == [1, 2, 1] and len(story.pods) == 1)
    assert (story.new_pods, story.had_gap) == (1, False)


def test_a_cordon_that_flaps_gets_three_spares(world):
    a, b = world.nodes()
    story = world.deploy(on=a)
    world.hold_starts(b)
    service = world.start()
    for flaps in (1, 2, 3):
        world.cordon(a)
        world.until(lambda flaps=flaps: story.new_pods == flaps)
        world.cordon(a, on=False)
        world.until(lambda flaps=flaps: world.reasons().count("CalledOff") == flaps)

    world.cordon(a)

    world.event("Looping")
    world.until(lambda: world.posted_backoffs())
    world.restart(service)
    service.wait_for_kafka()
    world.expect_quiet()
    assert story.new_pods == 3
