"""When no offer is made to Karpenter, and what follows one that it declines, on virtual time."""

import pytest

from reactor.lab import manifests
from reactor.model.notices import Cause
from reactor.model.placement import Taint
from reactor.model.reasons import Reason
from tests.move.scene import Scene
from tests.simulation.cluster import POOL


def test_an_offer_that_is_not_taken_keeps_the_pod_and_backs_off_across_a_restart():
    scene = Scene(offer_hold=1)
    story = scene.serve()

    scene.tell("a", Cause.BLOCKED)

    scene.event(story, Reason.OFFER_DECLINED)
    scene.expect_stayed(story)
    [backoff] = scene.backoffs(story)
    assert backoff.until - backoff.at == pytest.approx(3600)
    scene.restart()
    scene.tell("a", Cause.BLOCKED)
    scene.expect_quiet()


def test_a_node_held_by_what_a_spare_cannot_cure_gets_no_offer_and_the_pod_is_named():
    scene = Scene("abc")
    one, two = scene.serve("one"), scene.serve("two", on="b")
    scene.bare_pod("image-cache", "a", {"nodeSelector": {manifests.HOSTNAME: "a"}})
    job = {"apiVersion": "batch/v1", "kind": "Job", "name": "nightly", "uid": "u"}
    nightly = scene.bare_pod(
        "nightly-1",
        "b",
        annotations={"karpenter.sh/do-not-disrupt": "true"},
        ownerReferences=[job | {"controller": True}],
    )

    scene.tell("a", Cause.BLOCKED), scene.tell("b", Cause.BLOCKED)

    assert "image-cache is pinned" in scene.waits(one, Reason.NODE_HELD)
    assert "nightly-" in scene.waits(two, Reason.NODE_HELD)
    assert scene.writes == []
    scene.delete(nightly)
    scene.event(two, Reason.SURGE_STARTED)


@pytest.mark.parametrize(
    ("cpu", "disruption", "words"),
    [
        ("150m", {}, "more than half of its cpu"),
        ("64", {"consolidationPolicy": "WhenEmpty"}, "WhenEmpty"),
        ("64", {"budgets": [{"nodes": "0"}]}, "allows no consolidation now"),
    ],
)
def test_an_offer_that_would_be_pointless_is_not_made(cpu, disruption, words):
    scene = Scene(())
    for name in "ab":
        scene.node(name, cpu=cpu, labels={POOL: "default"})
    scene.create("NodePool", "default", spec={"disruption": disruption})
    story = scene.serve()

    scene.tell("a", Cause.BLOCKED)

    assert words in scene.waits(story, Reason.OFFER_POINTLESS)
    assert scene.writes == []


@pytest.mark.parametrize("why", ["full", "tainted", "unselected", "leaving"])
def test_no_offer_is_made_unless_every_pod_fits_on_a_node_that_stays(why):
    scene = Scene(())
    scene.node("a", labels={"disk": "ssd"})
    story = scene.serve()
    selector = {"nodeSelector": {"disk": "ssd"}} if why == "unselected" else {}
    scene.serve("bystander", labels={"enabled": None}, budget=None, pod=selector)
    scene.node("b", cpu="150m" if why == "full" else "64")
    if why == "tainted":
        scene.taint("b", Taint("gpu", "NoSchedule"))
    if why == "leaving":
        scene.claim("b", "Drifted")

    scene.tell("a", Cause.BLOCKED)

    assert "fits on no other node that stays" in scene.waits(story, Reason.OFFER_POINTLESS)
    assert scene.writes == []
