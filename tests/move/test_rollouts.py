"""A deploy does not switch protection off, and trades no healthy pod for a doomed one."""

import time

import pytest

from harness.chart import succeeded
from harness.world import preferring
from reactor.lab.kubelets import STARTUP
from reactor.model.reasons import Reason
from tests.move.scene import Scene


def deploy(world, startup):
    template = {"metadata": {"annotations": {STARTUP: startup}}}
    world.patch("Deployment", "api", {"spec": {"template": template}})


def revisions(pods):
    return {pod["metadata"]["labels"]["pod-template-hash"] for pod in pods}


@pytest.mark.parametrize("leave", ["drain", "interrupt"])
def test_the_revision_that_serves_gets_its_spare_while_a_deploy_is_stuck(world, leave):
    a, b = world.nodes()
    story = world.deploy(on=a, budget=False)
    good = revisions(story.serving())
    world.start_with_webhook()
    deploy(world, "crash")
    world.until(lambda: "CrashLoopBackOff" in str(list(story.pods.values())))
    [checked] = world.cli_json("check", "-n", world.namespace)["workloads"]
    assert (checked["reason"], checked["method"]) == ("Protected", "detach")

    drain = getattr(world, leave)(a)

    world.event("Moved")
    assert drain is None or drain.wait(60) == 0
    world.until(lambda: story.nodes() == [b])
    world.expect_clean(nodes=False)
    assert (revisions(story.serving()), story.counts, story.had_gap) == (good, [1], False)
    assert len(story.ready_at) == 2


def test_a_deploy_does_not_end_on_a_node_that_has_a_notice(world):
    a, b = world.nodes()
    story = world.deploy(on=a, budget=False)
    service = world.start_with_webhook()
    world.interrupt(b)
    world.caught_up(service)
    world.hold_starts(b)

    world.patch("Deployment", "api", {"spec": {"template": {"spec": preferring(b)}}})

    world.event("PodEvicted")
    world.until(lambda: len(story.ready_at) == 2)
    world.expect_arrived(story, [a])


def test_a_rollout_that_is_getting_on_is_the_spare():
    scene = Scene("abc")
    story = scene.serve(labels={"start-up": "10s"})
    scene.preferred, scene.held = {"b"}, {"b"}
    scene.deploy(story.key)

    scene.interrupt("a")
    scene.run(10)
    scene.held.clear()

    scene.expect_moved(story, to="b", counts=[1], new_pods=1)


@pytest.mark.parametrize("leave", [Scene.cordon, Scene.interrupt])
def test_a_new_revision_that_never_gets_ready_is_waited_for_only_so_long(leave):
    scene = Scene("abc")
    story = scene.serve(labels={"start-up": "10s"})
    scene.preferred, scene.held = {"b"}, {"b"}
    scene.deploy(story.key)
    scene.preferred = {"c"}

    leave(scene, "a")

    scene.event(story, Reason.MOVED)
    assert (scene.serves_on(story), story.new_pods, story.had_gap) == (["c"], 2, False)


def test_a_rollout_that_finishes_during_the_move_ends_it():
    scene = Scene("abc")
    story = scene.serve(labels={"start-up": "1s"})
    scene.preferred, scene.held = {"b"}, {"b", "c"}
    scene.deploy(story.key)
    scene.preferred = {"c"}
    scene.cordon("a")
    scene.pods_on("c", story)

    scene.held.remove("b")

    scene.expect_moved(story, to="b", counts=[1], new_pods=2)


def test_a_pod_whose_replica_set_a_second_bad_deploy_has_emptied_is_held_until_the_undo(world):
    a, b = world.nodes()
    story = world.deploy(on=a, budget=False)
    [old] = story.serving()
    world.start_with_webhook()
    deploy(world, "crash")
    world.until(lambda: "CrashLoopBackOff" in str(list(story.pods.values())))
    world.hold_starts(b)
    drain = world.drain(a)
    world.until(lambda: revisions([old]) <= revisions(world.pods_on(b, story)), "the spare")

    deploy(world, "never")
    assert "emptied" in world.event("Stuck")["message"]
    world.patch("Deployment", "api", {"metadata": {"labels": {"reactor/timeout": "15s"}}})
    time.sleep(12)  # it has been stuck for 5 s already
    assert world.evict(old)[0] == 429

    del world.lab.kubelets.startups[b]
    succeeded(world.kubectl("rollout", "undo", "deployment/api", "--to-revision=1"))
    assert drain.wait(60) == 0
    world.expect_arrived(story, [b])
