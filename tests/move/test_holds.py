"""reactor's own holds: its do-not-disrupt annotation, and when it opens them for a deadline."""

import time
from dataclasses import replace

import pytest

from harness.world import KARPENTER_TAINT
from reactor.model.limits import Budget
from reactor.model.notices import Cause
from reactor.model.reasons import Reason
from reactor.model.text import timestamp
from tests.simulation.simulation import at_rest

WISH = "karpenter.sh/do-not-disrupt"


@pytest.fixture
def anchored(world):
    a, b = world.nodes()
    story = world.deploy(on=a)
    name = story.serving()[0]["metadata"]["name"]
    world.claim(a)
    world.hold_starts(b)
    service = world.start()
    world.taint(a, KARPENTER_TAINT)
    world.pods_on(b, story)

    def wish():
        return world.get("Pod", name)["metadata"]["annotations"].get(WISH)

    assert 600 <= int(wish().removesuffix("s")) < 700
    assert world.writes()[:2] == [("pods", name), ("deployments", "api")]
    return a, b, story, service, wish


def test_a_pod_on_a_drifted_node_is_anchored_before_karpenter_sees_its_spare(world):
    a, b = world.nodes()
    story = world.deploy(on=a)
    name = story.serving()[0]["metadata"]["name"]
    world.hold_starts(b)
    world.start()

    world.claim(a, "Drifted")

    world.pods_on(b, story)
    assert WISH in world.get("Pod", name)["metadata"]["annotations"]
    writes = [write for write in world.writes() if write[0] != "nodes"]
    assert writes[:2] == [("pods", name), ("deployments", "api")]
    world.ready_on(b, story)
    world.expect_moved(story, to=b)


def test_reactors_own_annotation_is_no_wish_to_stay_even_after_a_crash(world, anchored):
    _, b, story, service, _ = anchored
    world.restart(service)
    world.ready_on(b, story)
    world.expect_moved(story, to=b)


@pytest.mark.parametrize("way_out", ["call-off", "release"])
def test_the_annotation_is_taken_off_by_a_call_off_and_by_a_release(world, anchored, way_out):
    a, _, story, service, wish = anchored
    service.kill()
    if way_out == "release":
        assert world.cli("release", "--lease-namespace=reactor").returncode == 0
    else:
        world.taint(a)
        service.start()

    world.expect_stayed(story)
    assert wish() is None


def test_a_value_that_the_owner_sets_meanwhile_is_theirs(world, anchored):
    a, _, story, _, wish = anchored
    old = world.pods_on(a, story)[0]["metadata"]["name"]
    world.patch("Pod", old, {"metadata": {"annotations": {WISH: "true"}}})

    world.taint(a)

    world.expect_stayed(story)
    assert wish() == "true"


def test_with_no_spare_in_time_reactors_own_budget_is_opened(world):
    a = world.node("a")
    world.deploy(on=a, budget=False, labels={"pdb": "true"}, startup=2)
    world.start()
    world.until(lambda: world.api.list("PodDisruptionBudget", world.namespace))
    drain = world.drain(a)

    world.tell(a, "SpotInterruption", f"will be interrupted at {timestamp(time.time() + 4)}")

    assert world.event("HoldOpened")["type"] == "Warning"
    assert drain.wait() == 0


@pytest.mark.parametrize(
    ("start_up", "has_room", "opens_after"),
    [(150, True, 90), (110, True, 112), (10, False, 90), (50, False, 90)],
)
def test_a_spare_that_may_still_make_it_comes_before_a_graceful_stop(
    start_up, has_room, opens_after
):
    simulation, key = at_rest(
        "ab" if has_room else "a", labels={"pdb": "true", "start-up": str(start_up)}
    )
    [budget] = simulation.truth.all(Budget)
    workload = simulation.put(replace(simulation.workload(key), selector=budget.selector))
    simulation.put(budget, managed_for=workload.uid)
    simulation.sync()
    simulation.notify("a", Cause.INTERRUPTION)

    def is_open():
        simulation.settle()
        simulation.now += 1
        return not simulation.truth.all(Budget)

    assert next((second for second in range(120) if is_open()), None) == opens_after
    assert (Reason.HOLD_OPENED in [note.reason for note in simulation.news]) == bool(opens_after)
