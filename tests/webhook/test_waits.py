"""What only delays a move, and what has happened before, never opens the hold."""

import signal
import time

import pytest

from harness.chart import succeeded
from harness.faults import forbid, until_denied
from reactor.lab.api import path_of
from reactor.lab.kubelets import is_ready
from tests.webhook.test_one_label import labelled


def refusal(world, pod):
    status, words = world.evict(pod)
    assert status == 429
    return words


def test_a_drain_waits_for_the_new_pod_of_a_deploy(world):
    a, b, story = labelled(world)
    world.start_with_webhook()
    world.taint(a, {"key": "full", "effect": "NoSchedule"})
    world.hold_starts(b)
    succeeded(world.kubectl("set", "image", "deployment/api", "app=app:2"))
    world.pods_on(b, story)
    world.until(lambda: "RolloutInProgress" in world.evict(story.serving()[0], dryRun=["All"])[1])

    drain = world.drain(a)

    world.until(lambda: "RolloutInProgress" in drain.output())
    world.ready_on(b, story)
    assert drain.wait(60) == 0
    world.expect_moved(story, to=b, counts=[1])


@pytest.mark.parametrize("has_deadline", [False, True])
def test_a_deploy_whose_new_pod_has_to_be_made_again_is_still_a_deploy(world, has_deadline):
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

        world.interrupt(a) if has_deadline else world.cordon(a)

        world.event("RolloutInProgress")
        assert "RolloutInProgress" in refusal(world, old)
        world.until(lambda: not has_deadline or world.fenced(), "the fence")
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


def test_an_hpa_that_follows_before_the_record_has_landed_opens_nothing(world, proxy):
    a, b, story = labelled(world)
    [old] = story.serving()
    world.hpa()
    world.hold_starts(b)
    world.start_with_webhook(server=proxy.url)
    proxy.intercept = lambda one: (
        one.is_write and one.resource == "deployments" and not one.refuse(409)
    )

    world.cordon(a)
    world.pods_on(b, story)

    assert "reactor/surging" not in world.get()["metadata"]["labels"]
    refusal(world, old)
    proxy.intercept = lambda request: False
    world.ready_on(b, story)
    world.expect_moved(story, to=b)


def test_while_updates_to_pods_fail_the_pod_is_held_and_the_move_goes_on(world, proxy):
    a, b, story = labelled(world)
    [old] = story.serving()
    world.hold_starts(b)
    world.start_with_webhook(server=proxy.url)
    failed = []
    proxy.intercept = lambda one: (
        one.command == "PATCH" and one.resource == "pods" and not failed.append(one.refuse(500))
    )

    world.cordon(a)
    world.until(lambda: refusal(world, old) and len(failed) > 6, "a note to be given up")

    proxy.intercept = lambda request: False
    world.ready_on(b, story)
    world.expect_moved(story, to=b)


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


def test_a_count_that_is_put_back_leaves_the_pod_held_until_the_next_try(world):
    a, b, story = labelled(world, labels={"method": "scale"})
    [old] = story.serving()
    world.hold_starts(b)
    world.start_with_webhook("--backoff=30s")
    world.cordon(a)
    refusal(world, old)
    world.pods_on(b, story)
    world.lab.kubelets.startups.pop(b)

    world.patch("Deployment", "api", {"spec": {"replicas": 1}}, manager="argocd-controller")

    world.until(lambda: "after Reverted" in refusal(world, old))
    world.expect_moved(story, to=b, counts=[1, 2, 1, 2, 1], new_pods=2)


@pytest.mark.parametrize("past", ["lone evictions", "cordons that were taken back"])
def test_a_real_drain_is_not_delayed_by_what_came_before(world, past):
    a, b, story = labelled(world)
    world.start_with_webhook()
    if past != "lone evictions":
        world.hold_starts(b)
    for times in (1, 2, 3):
        if past == "lone evictions":
            refusal(world, story.serving()[0])
        else:
            world.cordon(a)
            world.until(lambda times=times: story.new_pods == times)
            world.cordon(a, on=False)
        outcome = "Moved" if past == "lone evictions" else "CalledOff"
        world.until(lambda times=times, outcome=outcome: world.reasons().count(outcome) == times)
        world.until(lambda: len(story.pods) == 1)
    world.lab.kubelets.startups.pop(b, None)
    assert world.cli_json("check", "-n", world.namespace)["workloads"][0]["protected"]

    assert world.drain(a).wait(60) == 0

    world.expect_moved(story, to=b, counts=[1, 2] * 4 + [1], new_pods=4)


def test_a_drainer_that_gives_up_gets_through_later_if_there_is_still_no_room(world):
    a, story = labelled(world, nodes=1, labels={"timeout": "1h"})
    [old] = story.serving()
    world.start_with_webhook()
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


def test_a_move_whose_spare_has_a_node_is_finished_although_the_drainer_has_given_up(world):
    a, b, story = labelled(world)
    world.hold_starts(b)
    world.start_with_webhook()
    world.cordon(a)
    refusal(world, story.serving()[0])
    world.until(lambda: world.pods_on(b, story) and "eviction-refused" in str(world.marks()))

    world.cordon(a, on=False)

    world.until(lambda: world.fenced() == [a])
    world.ready_on(b, story)
    world.expect_moved(story, to=b)


def test_a_drain_that_a_denied_scale_up_holds_is_told_so_and_so_is_check(world):
    a, _, story = labelled(world)
    [old] = story.serving()
    forbid(world, "deployments", "object.spec.replicas == oldObject.spec.replicas")
    until_denied(world, path_of("Deployment", world.namespace, "api"), {"spec": {"replicas": 2}})
    world.start_with_webhook()

    world.cordon(a)

    world.until(lambda: "WriteDenied" in refusal(world, old) and world.posted_backoffs())
    assert "frozen" in refusal(world, old)
    [listed] = world.cli_json("check", "-n", world.namespace)["workloads"]
    assert (listed["protected"], listed["reason"]) == (False, "LastMoveFailed")
    world.time_out()
    world.until(lambda: world.evict(old)[0] == 201)
