"""A second restart within one second would write the same annotation, and so do nothing."""

from reactor.model.notices import Cause, Signal
from reactor.model.phases import Phase
from reactor.model.reasons import Reason
from reactor.model.records import MethodName
from reactor.model.text import timestamp
from reactor.move.classify import classify
from reactor.move.progress import Queued
from reactor.move.queued import record_for
from reactor.workload.observe import take_snapshot
from tests.move.scene import Scene


def restarted_just_now():
    scene = Scene()
    story = scene.serve(labels={"method": "restart"})
    scene.put(scene.workload(story.key), restarted_at=timestamp(scene.now))
    scene.cordon("a")
    return scene, story


def test_the_second_waits_for_the_next_second():
    scene, story = restarted_just_now()
    scene.settle()
    assert (scene.writes, scene.timers[story.key]) == ([], scene.now + 1)


def test_one_that_an_earlier_release_has_started_is_called_off_at_once():
    scene, story = restarted_just_now()
    snapshot = take_snapshot(scene.truth, scene.workload(story.key))
    queued = Queued(story.first, Signal(Cause.CORDON, "", scene.now))
    record = record_for(snapshot, queued, MethodName.RESTART, 1)
    record = record.with_fields(restarted_before=timestamp(scene.now))
    workload = scene.put(snapshot.workload, has_surging_label=True, record=record)

    progress = classify(take_snapshot(scene.truth, workload))

    assert (progress.phase, progress.why.reason) == (Phase.UNDOING, Reason.CALLED_OFF)
