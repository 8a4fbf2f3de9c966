"""No workload here has a budget."""

import signal
import time

import pytest

from harness.balancer import Balancer
from harness.chart import succeeded
from harness.world import preferring
from reactor.lab.processes import free_port


def labelled(world, nodes=2, **options):
    names = world.nodes(nodes)
    return *names, world.deploy(on=names[0], budget=False, **options)


@pytest.mark.parametrize(("kind", "new_pods"), [("Deployment", 1), ("StatefulSet", 2)])
def test_a_drain_waits_is_told_why_and_finishes_with_no_gap(world, kind, new_pods):
    a, b, story = labelled(world, kind=kind, startup=1)
    service = world.start_with_webhook()

    drain = world.drain(a)

    assert drain.wait(60) == 0
    assert f"reactor is moving {kind} {world.namespace}/api" in drain.output()
    world.expect_moved(story, to=b, new_pods=new_pods)
    world.expect_quiet()
    assert "NoBudget" not in world.reasons()
    assert service.metric('reactor_evictions_total{answer="held"}') >= 1


def test_one_lone_eviction_moves_that_pod_alone_and_fences_nothing(world):
    a, _, story = labelled(world, labels={"timeout": "10s"})
    neighbour = world.deploy("other", on=a, budget=False)
    [old] = story.serving()
    world.start_with_webhook()

    assert world.evict(old)[0] == 429

    assert "(eviction: " in world.event("SurgeStarted")["message"]
    world.expect_moved(story, to=a)
    assert old["metadata"]["uid"] not in story.pods
    assert (neighbour.counts, "nodes" in dict(world.writes())) == ([1], False)


def test_dry_runs_are_answered_truly_and_start_nothing(world):
    a, _, story = labelled(world)
    world.start_with_webhook()

    assert world.evict(story.serving()[0], dryRun=["All"])[0] == 429
    drain = world.kubectl("drain", a, "--dry-run=server", "--timeout=2s")

    assert "reactor is moving" in drain.stderr
    world.expect_quiet()
    assert world.writes() == []


def test_a_spare_that_never_fits_is_waited_for_until_the_timeout_and_no_longer(world):
    a, _ = labelled(world, nodes=1)
    world.start_with_webhook()
    drain = world.drain(a)
    world.until(lambda: "nodes are available" in drain.output(), "the drainer to hear why")

    world.time_out()

    assert drain.wait(60) == 0
    assert "reactor does not hold" in drain.output()
    world.event("TimedOut")
    world.expect_clean()


def test_killed_in_mid_hold_it_fails_open_and_finishes_the_move_when_it_is_back(world):
    _, b, story = labelled(world)
    bystander = world.deploy("bystander", on=b, budget=False)
    world.patch(
        "Node", story.nodes()[0], {"spec": {"taints": [{"key": "full", "effect": "NoSchedule"}]}}
    )
    world.hold_starts(b)
    service = world.start_with_webhook()
    assert world.evict(story.serving()[0])[0] == 429
    world.pods_on(b, story)

    service.kill()

    assert world.evict(bystander.serving()[0], dryRun=["All"])[0] == 201
    service.start()
    world.ready_on(b, story)
    world.expect_moved(story, to=b)


def test_a_standby_answers_and_a_rolling_upgrade_drops_no_hold(world):
    a, b = world.nodes()
    story = world.deploy(budget=False, pod=preferring(a))
    [old] = story.serving()
    world.taint(a, {"key": "full", "effect": "NoSchedule"})
    world.hold_starts(b)
    balancer = Balancer(world)
    leader = balancer.add()
    leader.wait_for_kafka()
    standby = balancer.add()
    world.webhook.wait(world.namespace)

    assert world.evict(old)[0] == 429
    world.pods_on(b, story)
    held = 'reactor_evictions_total{answer="held"}'
    for replaced in (leader, standby):
        balancer.add()
        replaced.signal(signal.SIGTERM)
        world.until(lambda replaced=replaced: not replaced.is_ready())
        answered = [replaced.metric(held)]
        while replaced.running:
            assert world.evict(old)[0] == 429
            answered.append(replaced.metric(held))
            time.sleep(0.05)
        # Each open connection brings it one more, so that no eviction can meet its exit.
        assert max(answered) <= answered[0] + 4
        assert world.evict(old)[0] == 429

    world.ready_on(b, story)
    world.expect_moved(story, to=b)


def test_it_goes_on_holding_while_a_watch_is_broken_for_a_moment(world, proxy):
    *_, story = labelled(world)
    service = world.start_with_webhook("--watch-timeout=1s", server=proxy.url)

    proxy.intercept = lambda request: request.resource == "pods" and not request.refuse(500)
    world.until(lambda: not service.is_ready())

    assert world.evict(story.serving()[0], dryRun=["All"])[0] == 429


def test_a_pod_that_takes_no_note_of_a_refusal_is_held_and_moved_all_the_same(world, proxy):
    *_, story = labelled(world)
    [old] = story.serving()
    world.start_with_webhook(server=proxy.url)
    proxy.intercept = lambda one: b"eviction-refused" in (one.body or b"") and not one.refuse(403)

    assert world.evict(old)[0] == 429

    world.event("Moved")
    assert not story.had_gap


@pytest.mark.parametrize("broken", ["replicasets", "leases"])
def test_it_lets_go_when_nobody_has_watched_or_led_for_too_long(world, proxy, broken):
    *_, story = labelled(world)
    world.start_with_webhook("--watch-timeout=1s", "--lease-duration=4s", server=proxy.url)

    def answers(status):
        return lambda: (
            time.sleep(0.5) or world.evict(story.serving()[0], dryRun=["All"])[0] == status
        )

    proxy.intercept = lambda request: request.resource == broken and not request.refuse(500)
    world.until(answers(201), "it to let go")
    proxy.intercept = lambda request: False
    world.until(answers(429), "it to hold again")


def test_a_webhook_that_is_not_reached_is_told_of_and_counts_as_no_hold(world):
    labelled(world)
    service = world.start_with_webhook()
    world.until(lambda: service.metric("reactor_webhook_reached"))
    assert "the API server reaches it" in succeeded(world.cli("check", "-n", world.namespace))
    service.kill()
    elsewhere = world.webhook.flags(port=free_port())

    service = world.start(*elsewhere)

    world.event("NoBudget")
    metrics = service.metrics()
    assert (metrics["reactor_webhook_expected"], metrics["reactor_webhook_reached"]) == (1, 0)
    report = world.cli_json("check", "-n", world.namespace, elsewhere[0])
    assert [one["check"] for one in report["setup"] if not one["ok"]] == ["Webhook"]
    assert [one["reason"] for one in report["workloads"]] == ["NoBudget"]
