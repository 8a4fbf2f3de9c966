"""Evictions that are easy to misjudge."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.balancer import Balancer
from tests.move.test_protected import apart
from tests.webhook.test_one_label import labelled


@pytest.mark.parametrize("labels", [{"up-to-replicas": "2"}, {}])
def test_of_two_pods_that_are_evicted_at_once_one_passes_whichever_processes_answer(world, labels):
    world.nodes(3)
    options = {"spec": {"replicas": 2}, "labels": labels, "startup": 2}
    story = world.deploy(budget=False, pod=apart("api"), **options)
    balancer = Balancer(world, takes_turns=True)
    balancer.add().wait_for_kafka()
    balancer.add()
    world.webhook.wait(world.namespace)

    with ThreadPoolExecutor() as pool:
        answers = [status for status, _ in pool.map(world.evict, story.serving())]

    assert sorted(answers) == [201, 429]
    world.until(lambda: len(story.serving()) == len(story.pods) == 2 and story.new_pods)
    assert not story.had_gap


def test_a_pod_that_a_silent_watch_shows_as_starting_is_looked_up_before_it_is_let_go(world, proxy):
    a, _ = world.nodes()
    world.hold_starts(a)
    world.api.create(world.manifest(on=a))
    story, is_silent = world.story(), []
    [pod] = world.pods_on(a, story)

    def silence(request):
        if request.is_watch and request.resource == "pods":
            request.relay(request.forward(), lambda: not is_silent)
            return True
        return False

    proxy.intercept = silence
    world.start_with_webhook(server=proxy.url)
    is_silent.append(True)
    world.ready_on(a, story)
    unseen = world.deploy("unseen", budget=False)

    assert [world.evict(one, dryRun=["All"])[0] for one in (pod, *unseen.serving())] == [429, 429]


@pytest.mark.parametrize("silent", ["leader", "standby"])
def test_with_an_entry_for_each_replica_a_silent_one_lets_nothing_through(world, silent):
    a, b, story = labelled(world)
    stranger = world.deploy("stranger", on=a, budget=False, labels={"enabled": None})
    [old] = story.serving()
    second = world.second_webhook
    replicas = {"leader": world.start_with_webhook(), "standby": world.launch(*second.flags())}
    world.until(replicas["standby"].is_ready)
    world.taint(a, {"key": "full", "effect": "NoSchedule"})
    world.hold_starts(b)

    replicas[silent].signal(signal.SIGSTOP)

    with ThreadPoolExecutor(11) as pool:
        answers = [status for status, _ in pool.map(world.evict, [old] * 10 + stranger.serving())]
    assert answers == [429] * 10 + [201]
    replicas[silent].kill()
    world.ready_on(b, story)
    world.expect_moved(story, to=b)
