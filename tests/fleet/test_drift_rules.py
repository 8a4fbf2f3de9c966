"""Whose turn it is when nodes drift, and which of them are fenced, on virtual time."""

from reactor.model.node_groups import NodeSupply
from reactor.model.reasons import Reason
from tests.move.scene import FULL, KARPENTER_TAINT, Scene
from tests.simulation.cluster import POOL
from tests.simulation.simulation import fenced


def drift(scene, *nodes):
    for node in nodes:
        scene.claim(node, "Drifted")


def test_when_a_whole_pool_drifts_each_workload_restarts_once_onto_new_capacity():
    scene = Scene("abcd", max_paced_surges=2, node_autoscaler=NodeSupply.YES)
    stories = [scene.serve(f"on-{node}", on=node) for node in "abc"]
    surges = []

    def have_all_moved():
        surges.append(sum(story.counts[-1] == 2 for story in stories))
        return all(story.counts == [1, 2, 1] for story in stories)

    drift(scene, *"abcd")

    scene.until(lambda: fenced(scene) == list("abcd") and not have_all_moved() and surges[-1] == 2)
    scene.node("new")
    scene.until(have_all_moved)
    for story in stories:
        scene.expect_moved(story, to="new")
    assert max(surges) == 2


def test_a_node_that_is_closed_already_is_not_fenced_before_the_surge():
    scene = Scene()
    story = scene.serve()

    scene.taint("a", KARPENTER_TAINT)

    scene.expect_moved(story, to="b")
    assert "Node" not in dict(scene.written())


def test_the_other_drifted_nodes_take_pods_again_once_the_spare_is_placed():
    scene = Scene(["a", "b", "new"])
    story = scene.serve()
    scene.held.add("new")

    drift(scene, "a", "b")

    scene.until(lambda: ("Node", "b") in scene.written() and fenced(scene) == ["a"])
    assert story.counts == [1, 2]
    scene.held.clear()
    scene.expect_moved(story, to="new")


def test_a_deadline_waits_neither_for_a_turn_nor_behind_the_fences_of_a_drift():
    scene = Scene("abc", max_paced_surges=1, node_autoscaler=NodeSupply.YES)
    drifting = scene.serve("drifting")
    urgent = scene.serve("urgent", on="b", labels={"on-drift": "false"})
    drift(scene, *"abc")
    scene.until(lambda: drifting.counts == [1, 2] and fenced(scene) == ["a", "b", "c"])

    scene.interrupt("b")

    scene.until(lambda: scene.serves_on(urgent) == ["c"] and urgent.counts == [1, 2, 1])
    assert not urgent.had_gap


def test_a_stuck_stateful_set_holds_no_turn():
    scene = Scene("abcd", max_paced_surges=1)
    stuck, other = scene.serve(kind="StatefulSet"), scene.serve("other", on="b")
    scene.held.add("c")
    scene.taint("b", FULL)
    drift(scene, "a")
    scene.start(scene.pods_on("c", stuck)[0])
    scene.until(lambda: scene.nodes_of(stuck.key) == ["c", "c"])
    drift(scene, "b")
    scene.waits(other, Reason.PACED)
    scene.preferred = {"d"}

    scene.time_out(stuck)

    scene.until(lambda: scene.protection(stuck) is Reason.STUCK)
    scene.expect_arrived(other, ["d"])


def test_drifted_nodes_of_a_pool_that_the_spare_cannot_use_are_not_fenced():
    scene = Scene(())
    for name, pool in {"a": "ours", "b": "ours", "theirs": "theirs"}.items():
        scene.node(name, labels={POOL: pool})
    story = scene.serve(pod={"nodeSelector": {POOL: "ours"}})

    drift(scene, "a", "b", "theirs")

    scene.until(lambda: fenced(scene) == ["a", "b"] and scene.truth.placeholders())
    scene.expect_moved(story, to=scene.node("new", labels={POOL: "ours"}))
    assert ("Node", "theirs") not in scene.written()
