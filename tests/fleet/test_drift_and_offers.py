"""Drift and offers. Karpenter does not run: each test does what it would do."""

import time

import pytest

from harness.world import BLOCKED, KARPENTER_TAINT
from reactor.lab import manifests

POOL = {"labels": {"karpenter.sh/nodepool": "default"}}


def pool(world, **disruption):
    world.create("NodePool", "default", False, spec={"disruption": disruption})


def peak_surges(stories):
    steps = sorted((at, 1 if count == 2 else -1) for s in stories for at, count in s.replicas[1:])
    return max(sum(change for _, change in steps[: n + 1]) for n in range(len(steps)))


def test_a_drifted_node_that_only_a_singletons_budget_holds_is_freed(world):
    a, b = world.nodes()
    story = world.deploy(on=a)
    unheld = world.deploy("unheld", on=a, budget=False)
    world.start()

    world.claim(a, "Drifted")

    world.expect_moved(story, to=b)
    assert unheld.counts == [1]


def test_when_a_whole_pool_drifts_each_workload_restarts_once_onto_new_capacity(world):
    old = world.nodes(4)
    stories = [world.deploy(f"w{n}", on=node) for n, node in enumerate(old[:3])]
    for node in old:
        world.claim(node, "Drifted")

    world.start("--max-paced-surges=2")

    world.until(lambda: world.fenced() == old and sum(s.counts == [1, 2] for s in stories) == 2)
    new = world.node("new")
    for story in stories:
        world.expect_moved(story, to=new)
    assert peak_surges(stories) == 2


def test_drifted_nodes_are_fenced_despite_a_taint_that_the_spare_tolerates(world):
    a, b = world.nodes()
    gpu = {"key": "example.com/gpu", "effect": "NoSchedule"}
    world.taint(a, gpu), world.taint(b, gpu)
    story = world.deploy(on=a, pod={"tolerations": [gpu | {"operator": "Exists"}]})
    world.claim(a, "Drifted"), world.claim(b, "Drifted")

    world.start()

    world.until(lambda: world.fenced() == [a, b] and story.counts == [1, 2])
    world.expect_moved(story, to=world.node("new"))
    assert [world.get("Node", node)["spec"]["taints"] for node in (a, b)] == [[gpu], [gpu]]


def test_a_node_that_is_closed_already_is_not_fenced_before_the_surge(world):
    a, b = world.nodes()
    story = world.deploy(on=a)
    world.start()

    world.taint(a, KARPENTER_TAINT)

    world.expect_moved(story, to=b)
    assert "nodes" not in dict(world.writes())


def test_the_other_drifted_nodes_take_pods_again_once_the_spare_is_placed(world):
    a, b, new = world.nodes(3)
    story = world.deploy(on=a)
    world.hold_starts(new)
    world.claim(a, "Drifted"), world.claim(b, "Drifted")

    world.start()

    world.until(lambda: ("nodes", b) in world.writes() and world.fenced() == [a])
    assert story.counts == [1, 2]
    world.ready_on(new, story)
    world.expect_moved(story, to=new)


def test_a_deadline_waits_neither_for_a_turn_nor_behind_the_fences_of_a_drift(world):
    a, b, c = world.nodes(3)
    drifting, urgent = world.deploy("drifting", on=a), world.deploy("urgent", on=b)
    for node in (a, b, c):
        world.claim(node, "Drifted")
    world.patch("Deployment", "urgent", {"metadata": {"labels": {"reactor/on-drift": "false"}}})
    world.start("--max-paced-surges=1")
    world.until(lambda: drifting.counts == [1, 2] and world.fenced() == [a, b, c])

    world.interrupt(b)

    world.until(lambda: urgent.nodes() == [c] and urgent.counts == [1, 2, 1])
    assert not urgent.had_gap


def test_drift_heeds_the_node_pools_disruption_budget(world):
    a, b = world.nodes(**POOL)
    pool(
        world,
        budgets=[{"nodes": "0", "reasons": ["Drifted"], "schedule": "@hourly", "duration": "1h"}],
    )
    story = world.deploy(on=a)
    world.claim(a, "Drifted")
    world.start()
    assert "NodePool default" in world.event("Paced")["message"]
    assert world.writes() == []

    world.patch("NodePool", "default", {"spec": {"disruption": {"budgets": [{"nodes": "10%"}]}}})

    world.expect_moved(story, to=b)


def test_an_offer_surges_all_the_nodes_singletons_and_when_taken_is_a_move(world):
    a, b = world.nodes()
    stories = [world.deploy(name, on=a) for name in ("api", "web")]
    world.start()

    world.tell(a, "DisruptionBlocked", BLOCKED)

    def budgets_are_open():
        budgets = world.api.list("PodDisruptionBudget", world.namespace)
        return all(budget["status"]["disruptionsAllowed"] for budget in budgets)

    world.until(budgets_are_open)
    world.expect_quiet()
    assert [story.nodes() for story in stories] == [[a, b], [a, b]]
    world.taint(a, KARPENTER_TAINT)
    for story in stories:
        world.expect_moved(story, to=b)


def test_an_offer_that_is_not_taken_keeps_the_pod_and_backs_off_across_a_restart(world):
    a, _ = world.nodes()
    story = world.deploy(on=a)
    service = world.start("--offer-hold=1s")

    world.tell(a, "DisruptionBlocked", BLOCKED)

    world.event("OfferDeclined")
    world.expect_stayed(story)
    [backoff] = world.posted_backoffs()
    assert backoff.until - backoff.at == pytest.approx(3600)
    world.restart(service)
    service.wait_for_kafka()
    before = world.writes()
    world.tell(a, "DisruptionBlocked", BLOCKED)
    world.caught_up(service)
    time.sleep(0.5)
    assert world.writes() == before


def test_a_node_held_by_what_a_spare_cannot_cure_gets_no_offer_and_the_pod_is_named(world):
    a, b, _ = world.nodes(3)
    world.deploy("one", on=a), world.deploy("two", on=b)
    pinned = manifests.pod_template("cache")["spec"] | {"nodeSelector": {manifests.HOSTNAME: a}}
    world.create("Pod", "image-cache", spec=pinned)
    job = manifests.pod_template("batch", b)
    job["metadata"]["annotations"]["karpenter.sh/do-not-disrupt"] = "true"
    job["spec"]["restartPolicy"] = "Never"
    world.create("Job", "nightly", spec={"template": job})
    world.until(lambda: world.story("batch").serving() and world.story("").serving())
    world.start()

    world.tell(a, "DisruptionBlocked", BLOCKED), world.tell(b, "DisruptionBlocked", BLOCKED)

    assert "image-cache is pinned" in world.event("NodeHeld", "one")["message"]
    assert "nightly-" in world.event("NodeHeld", "two")["message"]
    assert world.writes() == []
    world.api.delete("Job", world.namespace, "nightly", propagationPolicy="Background")
    world.event("SurgeStarted", "two")


@pytest.mark.parametrize(
    ("cpu", "disruption", "words"),
    [
        ("150m", {}, "more than half of its cpu"),
        ("64", {"consolidationPolicy": "WhenEmpty"}, "WhenEmpty"),
        ("64", {"budgets": [{"nodes": "0"}]}, "allows no consolidation now"),
    ],
)
def test_an_offer_that_would_be_pointless_is_not_made(world, cpu, disruption, words):
    a, _ = world.nodes(cpu=cpu, **POOL)
    pool(world, **disruption)
    world.deploy(on=a)
    world.start()

    world.tell(a, "DisruptionBlocked", BLOCKED)

    assert words in world.event("OfferPointless")["message"]
    assert world.writes() == []
