"""What the account and the Events say of a gap, on virtual time."""

import pytest

from reactor.model.reasons import Reason
from tests.move.scene import Scene, surging


def test_the_account_splits_the_wait_into_node_pull_and_start():
    scene = Scene("a")
    story = scene.serve()
    scene.held.add("b")
    scene.interrupt("a")
    scene.run(20)
    scene.node("b")
    [spare] = scene.pods_on("b", story)
    scene.run(29)
    scene.put(spare, running_since=scene.now)
    scene.run(10)
    scene.held.clear()

    scene.event(story, Reason.MOVED)

    [account] = scene.accounts
    spent = [account[name] for name in ("waitForNodeSeconds", "pullSeconds", "startSeconds")]
    assert spent == pytest.approx([20, 30, 10], abs=1)


def test_a_move_that_is_given_up_has_how_far_its_spare_had_come():
    scene = Scene("a")
    story = scene.serve(labels={"timeout": "30s"})
    scene.interrupt("a")

    scene.event(story, Reason.TIMED_OUT)

    [account] = scene.accounts
    assert (account["waitForNodeSeconds"], account["startSeconds"]) == (30, None)


def test_a_drain_whose_notice_comes_a_moment_later_is_booked_as_an_interruption():
    scene, story = surging()

    scene.interrupt("a")
    scene.run()
    scene.held.clear()

    scene.event(story, Reason.MOVED)
    assert [account["cause"] for account in scene.accounts] == ["interruption"]


def test_a_gap_is_told_once_even_if_the_leader_changes_and_a_clean_move_or_a_delete_is_not():
    scene = Scene("abc")
    story = scene.serve()
    scene.cordon("a")
    scene.expect_moved(story, to="b")
    scene.delete(*scene.pods(story.key))
    scene.run(3)
    assert scene.gaps_told == []

    scene.held.add("c")
    scene.interrupt("b")
    scene.pods_on("c", story)
    scene.kill_node(scene.truth.node("b"))
    scene.run(3)
    scene.restart()
    scene.run(3)

    assert [(key, note.reason) for key, note in scene.gaps_told] == [(story.key, Reason.DOWN)]
    assert scene.decisions[story.key].is_down


def test_with_no_webhook_an_optional_pause_lets_a_cordon_move_since_a_drain_would_hang():
    scene = Scene()
    story = scene.serve(labels={"paused": "optional"})

    scene.drain("a")

    scene.expect_moved(story, to="b")


def test_a_workload_counts_as_down_for_longer_than_its_timeout():
    scene = Scene("a")
    story = scene.serve(budget=None, labels={"timeout": "10s"})
    scene.run()

    scene.kill_node(scene.truth.node("a"))
    scene.run(30)
    assert (scene.decisions[story.key].is_down, len(scene.gaps_told)) == (True, 1)
    scene.node("b")
    scene.run(3)

    assert not scene.decisions[story.key].is_down
