"""What happens to a move when its pods, its node or its rights change under it."""

import time

import pytest

from harness.faults import forbid, until_denied
from reactor.kinds.pod import slim_pod
from reactor.lab import manifests
from reactor.lab.api import path_of
from reactor.model.durations import parse_go_duration


def test_the_successor_of_a_deleted_spare_gets_the_whole_timer(world):
    a, b = world.nodes()
    story = world.deploy(on=a, labels={"scale-down-after": "4s"})
    world.start()
    world.cordon(a)
    world.event("SpareReady")
    world.hold_starts(b)

    world.lab.kubelets.remove(world.pods_on(b, story)[0])
    world.until(lambda: story.new_pods == 2)
    time.sleep(4)  # the first spare's timer ends
    available = time.time()
    world.ready_on(b, story)

    world.expect_moved(story, to=b, new_pods=2)
    assert story.replicas[-1][0] - available >= 4


def test_a_node_made_again_under_its_name_calls_nothing_off(world):
    a, b = world.nodes()
    story = world.deploy(on=a, labels={"scale-down-after": "3s"})
    world.start()
    world.cordon(a)
    world.event("SpareReady")

    world.api.delete("Node", "", a)
    world.api.create(manifests.node(a))

    world.expect_moved(story, to=b)
    assert "CalledOff" not in world.reasons()


@pytest.mark.parametrize("has_deadline", [False, True])
def test_an_old_pod_that_takes_no_update_does_not_keep_the_count_at_two(world, has_deadline):
    a, b = world.nodes()
    story = world.deploy(on=a)
    old = path_of("Pod", world.namespace, story.serving()[0]["metadata"]["name"])
    forbid(world, "pods", "object.metadata.annotations == oldObject.metadata.annotations")
    until_denied(world, old, {"metadata": {"annotations": {"a": "b"}}})
    world.start()

    world.interrupt(a) if has_deadline else world.cordon(a)

    world.event("WriteDenied")
    if has_deadline:
        world.expect_moved(story, to=b, new_pods=2)
    else:
        world.time_out()
        assert "frozen" in world.event("TimedOut")["message"]
        world.until(lambda: story.counts == [1, 2, 1] and len(story.pods) == 1)
        assert not story.had_gap


def test_a_wish_to_stay_for_a_year_is_heeded(world):
    a, _ = world.nodes()
    item = world.manifest(on=a)
    item["spec"]["template"]["metadata"]["annotations"]["karpenter.sh/do-not-disrupt"] = "8760h"
    world.apply(item)
    world.start()

    world.cordon(a)

    world.until(lambda: any("is leaving" in event["message"] for event in world.events()))
    assert (set(world.reasons()), world.writes()) == ({"DoNotDisrupt"}, [])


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


def test_a_namesake_of_another_api_group_is_not_mistaken_for_the_workload(world):
    a, b = world.nodes()
    story = world.deploy(on=a, kind="StatefulSet")
    target = {"apiVersion": "apps.kruise.io/v1beta1", "kind": "StatefulSet", "name": "api"}
    world.hpa(scaleTargetRef=target)
    world.start()

    world.cordon(a)

    world.expect_moved(story, to=b, new_pods=2)
    assert "horizontalpodautoscalers" not in dict(world.writes())
