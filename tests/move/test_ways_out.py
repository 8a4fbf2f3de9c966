"""A move that does not end in a hand-over leaves the old pod as it was, on virtual time."""

import pytest

from reactor.model.names import DO_NOT_DISRUPT
from reactor.model.notices import Cause
from reactor.model.placement import Taint
from reactor.model.reasons import Reason
from tests.move.scene import KARPENTER_TAINT, Scene, surging

DETACHED = {"method": "detach", "scale-down-after": "1h"}
WAYS_OUT = {
    "call-off": lambda scene, _: scene.cordon("a", on=False),
    "timeout": Scene.time_out,
    "opt-out": lambda scene, story: scene.label(story.key, {"enabled": None}),
}


def old_pod(scene, story):
    return scene.store.get(story.first.key)


@pytest.mark.parametrize("way_out", WAYS_OUT)
def test_a_detached_pod_is_put_back_exactly_as_it_was(way_out):
    scene, story = surging(DETACHED)
    assert old_pod(scene, story).owner != story.first.owner

    WAYS_OUT[way_out](scene, story)
    scene.restart()

    scene.expect_stayed(story, counts=[1])
    assert old_pod(scene, story) == story.first


def test_a_detached_pod_goes_when_its_workload_is_scaled_to_zero():
    scene, story = surging(DETACHED)

    scene.scale(story.key, 0)
    scene.restart()

    scene.until(lambda: old_pod(scene, story) is None and not scene.pods(story.key))
    scene.expect_clean()


@pytest.mark.parametrize("way_out", ["timeout", "opt-out"])
def test_reactors_own_do_not_disrupt_is_taken_off(way_out):
    scene = Scene()
    story = scene.serve()
    scene.claim("a")
    scene.held.add("b")
    scene.taint("a", KARPENTER_TAINT)
    scene.pods_on("b", story)
    assert DO_NOT_DISRUPT in old_pod(scene, story).own_autoscaler_hints

    WAYS_OUT[way_out](scene, story)
    scene.restart()

    scene.expect_stayed(story)
    assert old_pod(scene, story).own_autoscaler_hints == ()


def test_a_scale_down_of_cluster_autoscalers_that_is_called_off_leaves_no_annotation():
    scene = Scene()
    story = scene.serve(labels={"method": "detach"})
    scene.held.add("b")
    scene.taint("a", Taint("ToBeDeletedByClusterAutoscaler", "NoSchedule"))
    scene.pods_on("b", story)
    assert "cluster-autoscaler" in str(old_pod(scene, story).own_autoscaler_hints)

    scene.taint("a")

    scene.expect_stayed(story, counts=[1])
    assert old_pod(scene, story).own_autoscaler_hints == ()


def test_a_drain_that_is_called_off_before_the_spare_is_ready_keeps_the_original_pod():
    scene, story = surging({"scale-down-after": "1h"})

    scene.cordon("a", on=False)

    scene.expect_stayed(story)
    scene.event(story, Reason.CALLED_OFF)
    scene.expect_clean()
    scene.expect_quiet()


def test_a_withdrawn_taint_calls_off_a_surge_that_an_event_began():
    scene = Scene()
    story = scene.serve()
    scene.held.add("b")
    scene.taint("a", KARPENTER_TAINT)
    scene.tell("a", Cause.DRAIN, source="FailedDraining")
    scene.until(lambda: story.counts == [1, 2] and scene.truth.node("a").own_record.notices)

    scene.taint("a")

    scene.expect_stayed(story)
    scene.expect_quiet()


def test_a_spare_that_runs_and_never_gets_ready_times_out_and_names_the_label_for_locks():
    scene, story = surging()
    scene.put(scene.pods_on("b", story)[0], started=True)

    scene.time_out(story)

    assert "reactor/ready=started" in str(scene.event(story, Reason.TIMED_OUT))
