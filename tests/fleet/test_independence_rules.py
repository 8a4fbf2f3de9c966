"""Other nodes' notices and earlier failures hold no move up, on virtual time."""

from reactor.model.notices import Cause
from reactor.model.reasons import Reason
from tests.move.scene import Scene, surging
from tests.simulation.simulation import FAILS


def test_four_spot_nodes_of_twelve_are_all_left_for_the_other_eight():
    scene = Scene("abcdefghijkl")
    stories = [scene.serve(f"on-{node}", on=node) for node in "abcd"]
    assert [scene.serves_on(story) for story in stories] == [[node] for node in "abcd"]

    for node in "abcd":
        scene.interrupt(node)

    for story in stories:
        scene.expect_arrived(story, list("efghijkl"))
    scene.expect_clean()


def test_failing_patches_to_another_noticed_node_cost_my_move_nothing():
    scene = Scene("abc")
    story = scene.serve()
    scene.preferred, scene.faults = {"c"}, {scene.truth.node("b").key: FAILS}

    scene.interrupt("b"), scene.interrupt("a")

    scene.expect_moved(story, to="c")
    assert ("Node", "b") in scene.written()


def timed_out_for_want_of_room():
    scene = Scene("a")
    story = scene.serve()
    scene.cordon("a")
    scene.until(lambda: any(pod.unschedulable for pod in scene.pods(story.key)))
    scene.time_out(story)
    scene.expect_stayed(story)
    scene.label(story.key, {"timeout": None})
    return scene, story


def test_a_back_off_for_want_of_room_ends_when_room_appears():
    scene, story = timed_out_for_want_of_room()
    scene.node("small", cpu="50m")
    scene.expect_quiet()
    assert story.counts == [1, 2, 1]

    scene.expect_moved(story, to=scene.node("b"), counts=[1, 2, 1, 2, 1], new_pods=2)


def test_a_back_off_after_a_cordon_does_not_hold_back_a_termination():
    scene, story = timed_out_for_want_of_room()

    scene.tell("a", Cause.DRAIN, source="InstanceTerminating")

    scene.run()
    assert story.counts == [1, 2, 1, 2]


def test_a_spares_node_that_was_cordoned_for_a_moment_takes_it_again():
    scene, story = surging()
    scene.cordon("b")
    scene.event(story, Reason.POD_EVICTED)
    scene.held.clear()

    scene.cordon("b", on=False)

    scene.expect_moved(story, to="b", new_pods=2)


def test_an_uncordon_withdraws_the_nodes_earlier_drain_notices():
    scene = Scene()
    story = scene.serve()
    scene.cordon("b")
    scene.tell("b", Cause.DRAIN, source="FailedDraining")
    scene.run()

    scene.cordon("b", on=False)
    scene.cordon("a")

    scene.expect_moved(story, to="b")


def test_a_spare_avoids_a_node_whose_notice_concerned_nobody():
    scene = Scene("abc")
    story = scene.serve()
    scene.preferred = {"b"}
    scene.interrupt("b")
    scene.expect_quiet()

    scene.interrupt("a")

    scene.expect_moved(story, to="c")


def test_a_spare_whose_node_leaves_too_is_replaced_within_the_same_surge():
    scene, story = surging()
    scene.node("c")

    scene.interrupt("b")

    scene.expect_moved(story, to="c", new_pods=2)
