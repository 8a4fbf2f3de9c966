"""Moves that could go round, or whose writes do not take, on virtual time."""

from reactor.model.notices import Cause
from reactor.model.reasons import Reason
from tests.move.scene import Scene
from tests.simulation.simulation import DENIES, STRIPS


def test_a_workload_that_heeds_rebalances_moves_once_past_the_nodes_that_have_one():
    scene = Scene("abc")
    story = scene.serve(labels={"on-rebalance": "true"})

    scene.tell("b", Cause.REBALANCE)
    scene.tell("a", Cause.REBALANCE)

    scene.expect_moved(story, to="c")
    scene.expect_quiet()


def test_a_fence_that_is_stripped_costs_three_pods_and_a_few_patches():
    scene = Scene()
    story = scene.serve()
    scene.faults[scene.truth.node("a").key] = STRIPS

    scene.interrupt("a")

    scene.until(lambda: Reason.LOOPING in {*scene.findings, *scene.reasons(story)})
    assert Reason.LOOPING.is_warning
    scene.expect_quiet(2)
    assert (story.new_pods, story.had_gap) == (3, False)
    assert scene.written().count(("Node", "a")) <= 6


def test_a_cordon_that_flaps_gets_three_spares():
    scene = Scene()
    story = scene.serve()
    scene.held.add("b")
    for flaps in (1, 2, 3):
        scene.cordon("a")
        scene.until(lambda flaps=flaps: story.new_pods == flaps)
        scene.cordon("a", on=False)
        scene.until(lambda flaps=flaps: scene.reasons(story).count(Reason.CALLED_OFF) == flaps)

    scene.cordon("a")

    assert Reason.LOOPING in scene.findings_of(story)
    assert scene.backoffs(story)
    scene.restart()
    scene.expect_quiet()
    assert story.new_pods == 3


def test_with_no_deadline_an_old_pod_that_takes_no_update_does_not_keep_the_count_at_two():
    scene = Scene()
    story = scene.serve()
    scene.faults[story.first.key] = DENIES

    scene.cordon("a")

    scene.until(lambda: Reason.WRITE_DENIED in scene.findings)
    scene.time_out(story)
    assert DENIES in scene.event(story, Reason.TIMED_OUT).message
    scene.until(lambda: story.counts == [1, 2, 1] and len(scene.pods(story.key)) == 1)
    assert not story.had_gap
