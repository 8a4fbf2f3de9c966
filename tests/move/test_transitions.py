"""What happens to a move when its pods, its node or its rights change under it."""

import pytest

from harness.faults import forbid, until_denied
from reactor.kinds.pod import slim_pod
from reactor.lab.api import path_of
from reactor.model.durations import parse_go_duration


def test_an_old_pod_that_takes_no_update_does_not_keep_the_count_at_two(world):
    a, b = world.nodes()
    story = world.deploy(on=a)
    old = path_of("Pod", world.namespace, story.serving()[0]["metadata"]["name"])
    forbid(world, "pods", "object.metadata.annotations == oldObject.metadata.annotations")
    until_denied(world, old, {"metadata": {"annotations": {"a": "b"}}})
    world.start()

    world.interrupt(a)

    world.event("WriteDenied")
    world.expect_moved(story, to=b, new_pods=2)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("8760h", 8760 * 3600), ("1h0m0.5s", 3600.5), ("false", 0), ("1y", None), ("True", None)],
)
def test_a_wish_to_stay_that_cannot_be_read_lasts_for_ever(text, seconds):
    metadata = {"name": "p", "uid": "u", "resourceVersion": "1"}
    metadata["annotations"] = {"karpenter.sh/do-not-disrupt": text}
    status = {"startTime": "1970-01-01T00:00:00Z"}
    pod = slim_pod({"metadata": metadata, "spec": {}, "status": status})
    assert pod.do_not_disrupt_until == (float("inf") if seconds is None else seconds)


@pytest.mark.parametrize(
    ("text", "seconds"), [("2160h", 7776000), ("1.5m30s", 120), ("0", 0), ("-1s", -1), ("5", None)]
)
def test_other_programs_durations_are_read_as_go_reads_them(text, seconds):
    assert parse_go_duration(text) == seconds
