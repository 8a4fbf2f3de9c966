"""Pods that get ready only once they hold a lock, which the old pod keeps until it stops."""

import pytest

from harness.imitations import on_change

STARTED = {"ready": "started"}


def behind_a_lock(world, **options):
    """The pod that has waited longest gets the lock when its holder has gone."""
    a, b = world.nodes()
    story, kubelets = world.deploy(on=a, **options), world.lab.kubelets
    world.hold_starts(b)
    waiting = {}

    def elect(pod):
        if pod["spec"].get("nodeName") == b and pod["metadata"]["uid"] not in waiting:
            waiting[pod["metadata"]["uid"]] = pod
            kubelets.set_ready(pod, False)
        if waiting and not story.serving() and len(story.ready_at) == 1:
            kubelets.set_ready(next(iter(waiting.values())), True)

    on_change(world, "Pod", elect)
    return a, b, story, waiting


@pytest.mark.parametrize("method", ["auto", "scale"])
def test_the_old_pod_stops_once_its_spare_has_started_and_the_spare_stays(world, method):
    a, b, story, waiting = behind_a_lock(world, budget=False, labels=STARTED | {"method": method})
    world.start_with_webhook()

    assert world.drain(a).wait(60) == 0

    world.event("Moved")
    world.until(lambda: list(story.pods) == list(waiting)[:1] and story.nodes() == [b])
    world.expect_clean()
    assert story.new_pods == (1 if method == "auto" else 2)
    assert "PodEvicted" in world.reasons()
