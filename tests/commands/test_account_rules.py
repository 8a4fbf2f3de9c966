"""Which disruptions get an account, and how long their gaps are, on virtual time."""

import pytest

from reactor.model.reasons import Reason
from tests.move.scene import FULL, Scene


def expect_all_downtime_told(scene, story, since, outcomes):
    scene.until(lambda: scene.serving(story.key))
    downtime = scene.serving(story.key)[0].ready_since - since
    scene.run(30)
    assert sorted(one["outcome"] for one in scene.accounts) == sorted(outcomes)
    told = {one["outcome"]: one["downSeconds"] for one in scene.accounts}
    assert sum(told.values()) == pytest.approx(downtime, abs=2)
    return told


def test_a_node_that_goes_after_a_person_has_deleted_its_pod_is_no_loss():
    scene = Scene()
    story = scene.serve(budget=None)
    scene.run()
    scene.taint("a", FULL)
    scene.held.add("b")
    scene.delete(story.first)
    scene.pods_on("b", story)
    scene.run(4)  # longer than one cache is taken to lag behind another

    scene.kill_node(scene.truth.node("a"))
    scene.expect_quiet()
    scene.held.clear()

    scene.expect_quiet()
    assert (scene.serves_on(story), scene.accounts) == (["b"], [])


def test_the_gap_before_a_dead_node_is_cordoned_is_told():
    scene = Scene()
    story = scene.serve(budget=None)
    scene.run()
    scene.held.add("a")
    scene.put(scene.truth.node("a"), ready=False)
    scene.put(story.first, ready_since=None)
    since = scene.now
    scene.run(4)

    scene.cordon("a")

    assert expect_all_downtime_told(scene, story, since, ["Moved"])["Moved"] > 4
    assert scene.serves_on(story) == ["b"]


def test_a_move_that_times_out_in_a_gap_leaves_none_of_it_untold():
    scene = Scene()
    story = scene.serve(budget=None)
    scene.held.add("b")
    scene.interrupt("a")
    scene.pods_on("b", story)
    scene.kill_node(scene.truth.node("a"))
    since = scene.now
    scene.run(4)

    scene.label(story.key, {"timeout": "10s"})
    scene.event(story, Reason.TIMED_OUT)
    scene.run(3)
    scene.held.clear()

    assert min(expect_all_downtime_told(scene, story, since, ["TimedOut", "LetGo"]).values()) > 2


def test_a_pod_of_a_workload_that_is_too_large_to_move_is_not_told():
    scene = Scene("a")
    story = scene.serve(budget=None, labels={"pdb": "true"}, spec={"replicas": 3})
    scene.run()
    scene.expect_quiet()

    assert scene.evict(story.first)

    scene.run(10)
    assert (story.new_pods, len(scene.serving(story.key)), scene.accounts) == (1, 3, [])
