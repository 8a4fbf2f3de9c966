"""What labels, budgets and a workload's spec make of a move, on virtual time."""

import pytest

from reactor.model.notices import Cause
from reactor.model.reasons import Reason
from tests.move.scene import Scene
from tests.simulation.cluster import NAMESPACE


@pytest.mark.parametrize(
    ("options", "seconds"),
    [({"labels": {"scale-down-after": "7s"}}, 7), ({"spec": {"minReadySeconds": 2}}, 2)],
    ids=["the timer", "minReadySeconds"],
)
def test_the_second_replica_is_kept_for_as_long_as_the_workload_asks(options, seconds):
    scene = Scene()
    story = scene.serve(**options)
    scene.held.add("b")
    scene.interrupt("a")
    scene.pods_on("b", story)

    ready = scene.now
    scene.held.clear()

    scene.expect_moved(story, to="b")
    assert story.counted_at - ready >= seconds


def test_the_successor_of_a_deleted_spare_gets_the_whole_timer():
    scene = Scene()
    story = scene.serve(labels={"scale-down-after": "4s"})
    scene.cordon("a")
    scene.event(story, Reason.SPARE_READY)
    scene.held.add("b")

    scene.delete(scene.pods_on("b", story)[0])
    scene.run(5)  # the first spare's timer ends
    available = scene.now
    scene.held.clear()

    scene.expect_moved(story, to="b", new_pods=2)
    assert story.counted_at - available >= 4


def test_a_node_made_again_under_its_name_calls_nothing_off():
    scene = Scene()
    story = scene.serve(labels={"scale-down-after": "3s"})
    scene.cordon("a")
    scene.event(story, Reason.SPARE_READY)

    scene.delete(scene.truth.node("a"))
    scene.node("a")

    scene.expect_moved(story, to="b")
    assert Reason.CALLED_OFF not in scene.reasons(story)


def test_a_namespace_gives_defaults_and_the_workload_wins():
    scene = Scene()
    labels = {"reactor/enabled": "true", "reactor/scale-down-after": "1h"}
    scene.create("Namespace", NAMESPACE, {"labels": labels})
    inherits = scene.serve("inherits", labels={"enabled": None})
    overrides = scene.serve("overrides", labels={"enabled": None, "scale-down-after": "0"})
    opted_out = scene.serve("out", labels={"enabled": "false"})

    scene.interrupt("a")

    scene.event(overrides, Reason.MOVED)
    scene.event(inherits, Reason.SPARE_READY)
    assert scene.serves_on(overrides) == ["b"]
    assert (inherits.counts, overrides.counts, opted_out.counts) == ([1, 2], [1, 2, 1], [1])


def test_a_bad_label_is_named_and_falls_back_to_the_default():
    scene = Scene()
    story = scene.serve(labels={"scale-down-after": "soon", "timout": "1m"})
    scene.run()
    notes = scene.decisions[story.key].findings

    scene.interrupt("a")

    scene.expect_moved(story, to="b")
    assert [note.reason for note in notes] == [Reason.BAD_LABEL] * 2
    said = " ".join(note.message for note in notes if note.reason.is_warning)
    assert '"soon" is not a duration' in said
    assert "the nearest is reactor/timeout" in said


def test_allow_overlap_lets_a_recreate_deployment_be_moved():
    scene = Scene()
    story = scene.serve(spec={"strategy": {"type": "Recreate"}}, labels={"allow-overlap": "true"})

    scene.interrupt("a")

    scene.expect_moved(story, to="b")


def test_a_wish_to_stay_for_a_year_is_heeded():
    scene = Scene()
    story = scene.serve()
    started = {"startTime": "2027-01-01T00:00:00Z"}
    metadata = {"annotations": {"karpenter.sh/do-not-disrupt": "8760h"}, "labels": {"app": "read"}}
    read = scene.create("Pod", "read", metadata, spec={}, status=started)
    scene.delete(read)
    scene.put(
        story.first,
        do_not_disrupt_until=read.do_not_disrupt_until,
        do_not_disrupt_annotation=read.do_not_disrupt_annotation,
    )

    scene.cordon("a")

    assert "is leaving" in scene.waits(story, Reason.DO_NOT_DISRUPT)
    scene.run(10)
    assert (scene.findings, scene.news, scene.writes) == ({Reason.DO_NOT_DISRUPT}, [], [])


def test_a_pod_that_asks_to_stay_gets_a_spare_for_a_deadline_and_is_never_removed():
    scene = Scene()
    story = scene.serve(budget={"min_available": "100%"})

    scene.interrupt("a")

    scene.event(story, Reason.SPARE_READY)
    scene.expect_quiet()
    assert scene.serves_on(story) == ["a", "b"]
    scene.kill_node(scene.truth.node("a"))
    scene.expect_arrived(story, ["b"])
    assert story.counts == [1, 2, 1]


def test_with_no_spare_in_time_the_users_budget_is_not_opened():
    scene = Scene("a")
    story = scene.serve(labels={"pdb": "true"})
    scene.cordon("a")

    scene.tell("a", Cause.INTERRUPTION, deadline=scene.now + 4)

    scene.event(story, Reason.DEADLINE_MISSED)
    assert (scene.evict(scene.store.get(story.first.key)), scene.serves_on(story)) == (False, ["a"])
    assert Reason.HOLD_OPENED not in scene.reasons(story)


def test_a_paused_scaled_object_and_a_workload_at_zero_are_left_alone(monkeypatch):
    scene = Scene()
    monkeypatch.setattr(scene, "run_autoscalers", lambda: None)  # the model has no KEDA
    story = scene.serve(labels={"method": "scale"})
    paused = {"annotations": {"autoscaling.keda.sh/paused-replicas": "1"}}
    scene.create("ScaledObject", "api", paused, spec={"scaleTargetRef": {"name": "api"}})
    scene.serve("idle", spec={"replicas": 0})
    scene.create("ScaledObject", "idle", spec={"scaleTargetRef": {"name": "idle"}})

    scene.cordon("a")

    assert "is leaving" in scene.waits(story, Reason.AUTOSCALER_PAUSED)
    scene.run(10)
    assert list(scene.findings_of(story)) == [Reason.AUTOSCALER_PAUSED]
    assert (scene.news, scene.writes) == ([], [])


def test_up_to_replicas_moves_as_many_pods_as_the_budget_needs():
    scene = Scene()
    pair = {"spec": {"replicas": 2}, "labels": {"up-to-replicas": "2"}}
    closed = scene.serve("closed", budget={"min_available": 2}, **pair)
    opened = scene.serve("open", **pair)
    unasked = scene.serve("unasked", budget={"min_available": 2}, spec={"replicas": 2})

    scene.cordon("a")

    scene.until(lambda: scene.serves_on(closed) == ["b", "b"] and closed.counts == [2, 3, 2, 3, 2])
    assert closed.fewest_ready == 2
    # Its budget is open, but both of its pods are on the node.
    scene.until(lambda: opened.counts == [2, 3, 2] and "b" in scene.serves_on(opened))
    assert unasked.counts == [2]
    scene.expect_clean()


@pytest.mark.parametrize(("surge", "counts"), [(3, [3, 6, 3]), (2, [3, 5, 3])])
def test_replicas_on_a_cordoned_node_move_together_as_far_as_max_surge_allows(surge, counts):
    scene = Scene()
    spec = {"replicas": 3, "strategy": {"rollingUpdate": {"maxSurge": surge}}}
    story = scene.serve(spec=spec, labels={"up-to-replicas": "3"})

    scene.cordon("a")

    scene.until(lambda: scene.serves_on(story) == ["a"] * (3 - surge) + ["b"] * surge)
    scene.expect_clean()
    assert (story.counts, story.new_pods, story.fewest_ready) == (counts, surge, 3)


def test_a_budget_that_asks_for_uptime_is_no_wish_to_stay():
    scene = Scene()
    story = scene.serve(budget={"min_available": "80%"})
    assert scene.findings_of(story) == {}

    scene.drain("a")

    scene.expect_moved(story, to="b")
