"""What only delays a move, and what has happened before, never opens the hold."""

import signal
import time

from harness.chart import succeeded
from harness.faults import forbid, until_denied
from reactor.lab.api import path_of
from reactor.lab.kubelets import is_ready
from tests.webhook.test_one_label import labelled


def refusal(world, pod):
    status, words = world.evict(pod)
    assert status == 429
    return words


def test_a_deploy_whose_new_pod_has_to_be_made_again_is_still_a_deploy(world):
    a, b, story = labelled(world)
    [old] = story.serving()
    world.hold_starts(a)
    succeeded(world.kubectl("set", "image", "deployment/api", "app=app:2"))
    world.until(lambda: len(world.pods_on(a, story)) == 2)
    [new] = (pod for pod in world.pods_on(a, story) if not is_ready(pod))
    world.start_with_webhook()
    controllers = world.lab.control_plane.controller_manager
    controllers.signal(signal.SIGSTOP)
    try:
        assert world.evict(new)[0] == 201
        world.until(lambda: len(story.pods) == 1)

        world.interrupt(a)

        world.event("RolloutInProgress")
        assert "RolloutInProgress" in refusal(world, old)
        world.until(world.fenced, "the fence")
    finally:
        controllers.signal(signal.SIGCONT)
    world.expect_moved(story, to=b, counts=[1], new_pods=2)


def test_a_deploy_that_takes_the_only_room_from_a_spare_finishes_the_move(world):
    a = world.node("a")
    story = world.deploy(budget=False)
    world.start_with_webhook()
    drain = world.drain(a)
    world.until(lambda: len(story.pods) == 2, "a spare with no node")
    b = world.node("b", cpu="50m")

    succeeded(world.kubectl("set", "resources", "deployment/api", "--requests=cpu=40m"))

    assert drain.wait(60) == 0
    world.expect_arrived(story, [b])
    assert f"to {b}" in world.event("Moved")["message"]
    world.expect_clean()


def test_time_in_which_the_api_server_was_away_does_not_count_against_the_hold(world, proxy):
    a, b, story = labelled(world)
    [old] = story.serving()
    world.hold_starts(b)
    service = world.start_with_webhook(
        "--watch-timeout=1s", "--lease-duration=4s", server=proxy.url
    )
    world.cordon(a)
    world.pods_on(b, story)

    proxy.intercept = lambda request: not request.hang_up()
    time.sleep(15)  # longer than a takeover, after which a standstill would open the hold

    assert not service.is_ready()
    refusal(world, old)
    proxy.intercept = lambda request: False
    world.ready_on(b, story)
    world.expect_moved(story, to=b)


def test_a_drainer_that_gives_up_gets_through_later_if_there_is_still_no_room(world):
    a, story = labelled(world, nodes=1, labels={"timeout": "1h"})
    [old] = story.serving()
    world.start_with_webhook("--node-autoscaler=no")
    world.cordon(a)
    refusal(world, old)
    world.until(lambda: len(story.pods) == 2 and "eviction-refused" in str(world.marks()))
    world.hold_starts(a)
    world.cordon(a, on=False)
    world.until(lambda: "held-since" in str(world.marks()) and len(story.pods) == 1)
    time.sleep(2)

    world.patch("Deployment", "api", {"metadata": {"labels": {"reactor/timeout": "2s"}}})
    world.until(lambda: world.evict(old, dryRun=["All"])[0] == 201)

    b = world.node("b")  # what made the drain fail no longer stands
    world.expect_clean()
    world.patch("Deployment", "api", {"metadata": {"labels": {"reactor/timeout": "1h"}}})
    assert world.drain(a).wait(60) == 0
    world.expect_arrived(story, [b])


def test_a_drain_that_a_denied_scale_up_holds_is_told_so_and_so_is_check(world):
    a, _, story = labelled(world)
    [old] = story.serving()
    forbid(world, "deployments", "object.spec.replicas == oldObject.spec.replicas")
    until_denied(world, path_of("Deployment", world.namespace, "api"), {"spec": {"replicas": 2}})
    world.start_with_webhook("--method=scale")

    world.cordon(a)

    world.until(lambda: "WriteDenied" in refusal(world, old) and world.posted_backoffs())
    assert "frozen" in refusal(world, old)
    [listed] = world.cli_json("check", "-n", world.namespace)["workloads"]
    assert (listed["protected"], listed["reason"]) == (False, "LastMoveFailed")
    world.time_out()
    world.until(lambda: world.evict(old)[0] == 201)
