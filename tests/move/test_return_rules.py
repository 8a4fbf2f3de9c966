"""The way back to spot, on virtual time."""

from itertools import pairwise

import pytest

from harness.world import spot
from reactor.model.node_groups import NodeSupply
from reactor.model.reasons import Reason
from reactor.model.writes import CreatePlaceholder
from tests.move.scene import Scene

ON_DEMAND = {"eks.amazonaws.com/capacityType": "ON_DEMAND"}
HALF_AN_HOUR = 1800


def on_demand(nodes="ab", supply=NodeSupply.YES, labels=None, **options):
    scene = Scene("", has_webhook=True, node_autoscaler=supply)
    for name in nodes:
        scene.node(name, labels=ON_DEMAND)
    labels = {"return-to-spot": "30m"} | (labels or {})
    return scene, scene.serve(budget=None, labels=labels, **options)


def skip(scene, seconds):
    for _ in range(seconds // 60):
        scene.now += 59
        scene.run()


def asked_at(scene, minutes):
    """Return the minutes in which a placeholder was created."""
    found = []
    for minute in range(minutes):
        before = sum(isinstance(write, CreatePlaceholder) for write in scene.writes)
        skip(scene, 60)
        after = sum(isinstance(write, CreatePlaceholder) for write in scene.writes)
        found += [minute] * (after - before)
    return found


@pytest.mark.parametrize(("kind", "new_pods"), [("Deployment", 1), ("StatefulSet", 2)])
def test_it_waits_asks_for_a_spot_node_and_passes_the_free_on_demand_ones(kind, new_pods):
    scene, story = on_demand("abcdef", kind=kind)
    scene.preferred = set("abcdef")
    skip(scene, HALF_AN_HOUR - 120)
    assert scene.writes == []

    skip(scene, 180)
    [placeholder] = scene.truth.placeholders()
    assert (placeholder.node, story.new_pods) == ("", 0)
    scene.node("s", labels=spot("m5"))

    scene.expect_moved(story, to="s", new_pods=new_pods)
    scene.settle()
    assert [(one["cause"], one["toCapacity"]) for one in scene.accounts] == [("return", "spot")]


def test_with_no_spot_node_nothing_restarts_and_it_asks_less_and_less_often():
    scene, story = on_demand()

    minutes = asked_at(scene, 180)

    waits = [later - earlier for earlier, later in pairwise(minutes)]
    assert len(waits) >= 3
    assert all(later > earlier for earlier, later in pairwise(waits))
    assert (story.new_pods, scene.protection(story)) == (0, Reason.PROTECTED)
    scene.drain("a")
    scene.expect_arrived(story, ["b"])


def test_it_stays_out_of_a_market_that_is_in_a_wave():
    scene, story = on_demand()
    skip(scene, HALF_AN_HOUR - 120)
    for name in "st":
        scene.node(name, labels=spot("m5"))
    scene.interrupt("s")

    skip(scene, 300)
    assert story.new_pods == 0
    scene.node("u", labels=spot("c5"))

    scene.expect_arrived(story, ["u"])


def test_the_wait_doubles_after_a_return_that_did_not_last_and_is_short_again_after_one_that_did():
    scene, story = on_demand("a")

    def minutes_until_back(name):
        scene.node(name, labels=spot(name))
        began = scene.now
        while scene.serves_on(story) != [name]:
            assert scene.now < began + 4 * 3600
            skip(scene, 60)
        return round((scene.now - began) / 600) * 10

    def lose(name):
        scene.interrupt(name)
        scene.expect_arrived(story, ["a"])
        scene.kill_node(scene.truth.node(name))
        scene.restart()

    first = minutes_until_back("s")
    lose("s")
    second = minutes_until_back("t")
    skip(scene, 3 * 3600)
    lose("t")

    assert (first, second, minutes_until_back("u")) == (30, 60, 30)


@pytest.mark.parametrize(
    "options",
    [
        {"spec": {"strategy": {"type": "Recreate"}}},
        {"labels": {"ready": "started"}},
        {"labels": {"return-to-spot": "never"}},
        {"labels": {"paused": "optional"}},
        {"pod": {"nodeSelector": ON_DEMAND}},
    ],
)
def test_it_stays_where_a_return_would_cost_a_gap_or_is_not_wanted(options):
    scene, _ = on_demand(**options)
    scene.node("s", labels=spot("m5"))

    skip(scene, 2 * HALF_AN_HOUR)

    assert scene.writes == []


def test_a_drain_during_the_return_lets_the_spare_run_anywhere():
    scene, story = on_demand()
    skip(scene, HALF_AN_HOUR + 60)
    assert scene.truth.placeholders()

    scene.drain("a")

    scene.expect_moved(story, to="b")


def test_returns_are_paced():
    scene = Scene("", max_paced_surges=2)
    scene.node("a", labels=ON_DEMAND)
    stories = [scene.serve(f"app{n}", labels={"return-to-spot": "1m"}) for n in range(5)]
    scene.node("s", labels=spot("m5"))
    scene.held.add("s")

    skip(scene, 120)
    assert sum(story.new_pods for story in stories) == 2
    scene.held.clear()

    for story in stories:
        scene.expect_arrived(story, ["s"])


@pytest.mark.parametrize("supply", [NodeSupply.YES, NodeSupply.NO])
def test_a_stateful_set_that_loses_its_second_spot_place_stays_and_lifts_its_taints(supply):
    scene, story = on_demand(supply=supply, kind="StatefulSet", labels={"return-to-spot": "1m"})
    scene.node("s", labels=spot("m5"), cpu="200m")
    scene.held.add("s")
    scene.now += 60
    scene.pods_on("s", story)

    scene.bare_pod("other", "s")
    scene.held.clear()

    scene.expect_stayed(story)
    scene.expect_quiet()


def test_both_of_two_replicas_return():
    scene, story = on_demand(spec={"replicas": 2}, labels={"up-to-replicas": "2"})
    scene.node("s", labels=spot("m5"))

    skip(scene, 4 * HALF_AN_HOUR)

    assert (scene.serves_on(story), story.new_pods) == (["s", "s"], 2)


def test_it_does_not_return_during_a_rollout():
    scene, story = on_demand()
    scene.deploy(story.key, is_broken=True)
    scene.node("s", labels=spot("m5"))

    skip(scene, 2 * HALF_AN_HOUR)

    assert scene.writes == []
