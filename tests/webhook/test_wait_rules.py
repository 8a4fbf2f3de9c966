"""What only delays a move, and what has happened before, never opens the hold, on virtual time."""

import pytest

from reactor.model.reasons import Reason
from tests.move.scene import FULL, Scene, surging
from tests.simulation.simulation import FAILS, fenced
from tests.webhook.test_rulings import labelled


def test_a_drain_waits_for_the_new_pod_of_a_deploy():
    scene, story = labelled()
    scene.taint("a", FULL)
    scene.held.add("b")
    scene.deploy(story.key)
    scene.pods_on("b", story)

    scene.cordon("a")

    assert "RolloutInProgress" in scene.refusal(story.first)
    scene.run(5)
    assert "RolloutInProgress" in scene.refusal(story.first)
    scene.held.clear()
    scene.drain("a")
    scene.expect_moved(story, to="b", counts=[1])


def test_a_deploy_whose_new_pod_has_to_be_made_again_is_still_a_deploy(monkeypatch):
    scene, story = labelled()
    scene.held.add("a")
    scene.deploy(story.key)
    [new] = (pod for pod in scene.pods_on("a", story) if not pod.ready)
    with monkeypatch.context() as patch:
        patch.setattr(scene, "run_controllers", lambda: None)
        assert scene.evict_by_name(new)

        scene.cordon("a")

        scene.waits(story, Reason.ROLLOUT_IN_PROGRESS)
        assert "RolloutInProgress" in scene.refusal(story.first)
    scene.expect_moved(story, to="b", counts=[1], new_pods=2)


def test_a_count_that_is_put_back_leaves_the_pod_held_until_the_next_try():
    scene, story = surging({"method": "scale"}, budget=None, has_webhook=True, backoff=30)
    scene.refusal(story.first)

    scene.scale(story.key, 1, by="argocd-controller")

    scene.until(lambda: "after Reverted" in scene.refusal(story.first))
    scene.held.clear()
    scene.expect_moved(story, to="b", counts=[1, 2, 1, 2, 1], new_pods=2)


@pytest.mark.parametrize("past", ["lone evictions", "cordons that were taken back"])
def test_a_real_drain_is_not_delayed_by_what_came_before(past):
    scene, story = labelled()
    if past != "lone evictions":
        scene.held.add("b")
    for times in (1, 2, 3):
        if past == "lone evictions":
            scene.refusal(scene.serving(story.key)[0])
        else:
            scene.cordon("a")
            scene.until(lambda times=times: story.new_pods == times)
            scene.cordon("a", on=False)
        outcome = Reason.MOVED if past == "lone evictions" else Reason.CALLED_OFF
        scene.until(lambda n=times, outcome=outcome: scene.reasons(story).count(outcome) == n)
        assert len(scene.pods(story.key)) == 1
    scene.held.clear()
    assert scene.protection(story) is Reason.PROTECTED

    scene.drain("a")

    scene.expect_moved(story, to="b", counts=[1, 2] * 4 + [1], new_pods=4)


def test_a_move_whose_spare_has_a_node_is_finished_although_the_drainer_has_given_up():
    scene = Scene(has_webhook=True)
    story = scene.serve(budget=None)
    scene.held.add("b")
    scene.cordon("a")
    scene.refusal(story.first)
    scene.pods_on("b", story)

    scene.cordon("a", on=False)

    scene.until(lambda: fenced(scene) == ["a"])
    scene.held.clear()
    scene.expect_moved(story, to="b")


def test_an_hpa_that_follows_before_the_record_has_landed_opens_nothing():
    scene, story = labelled()
    scene.hpa()
    scene.held.add("b")
    scene.faults[story.key] = FAILS

    scene.cordon("a")
    scene.pods_on("b", story)

    assert not scene.workload(story.key).has_surging_label
    scene.refusal(story.first)
    scene.faults.clear()
    scene.held.clear()
    scene.expect_moved(story, to="b")


def test_while_updates_to_the_pod_fail_it_is_held_and_the_move_goes_on():
    scene, story = labelled()
    scene.held.add("b")
    scene.faults[story.first.key] = FAILS

    scene.cordon("a")
    for _ in range(7):
        scene.refusal(story.first)
        scene.run()

    assert story.counts == [1, 2]
    scene.faults.clear()
    scene.held.clear()
    scene.expect_moved(story, to="b")
