"""Whatever makes a move go round, it gets three new pods at most, a back-off and a Warning."""

from collections import Counter

import pytest

from harness.mutating import mutate
from reactor.lab.api import path_of

COST = "controller.kubernetes.io/pod-deletion-cost"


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
