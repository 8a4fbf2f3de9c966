"""Pods that get ready only once they hold a lock, which the old pod keeps until it stops."""

import pytest

from harness.imitations import on_change
from tests.move.test_protected import findings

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


def test_without_the_label_the_move_times_out_and_names_it(world):
    a, _, story, _ = behind_a_lock(world)
    world.start()
    world.cordon(a)
    world.until(
        lambda: sum("containerStatuses" in pod["status"] for pod in list(story.pods.values())) == 2
    )

    world.time_out()

    assert "reactor/ready=started" in world.event("TimedOut")["message"]


def test_where_it_cannot_work_check_says_so(world):
    world.nodes()
    world.deploy("fine", budget=False, labels=STARTED | {"pdb": "true"})
    world.deploy("held", labels=STARTED)
    world.deploy("set", budget=False, kind="StatefulSet", labels=STARTED)
    world.deploy("restarted", budget=False, labels=STARTED | {"method": "restart"})
    world.start_with_webhook()

    refused = {name for name, found in findings(world).items() if "CannotHandOver" in found}

    assert refused == {"held", "set", "restarted"}
    assert world.writes() == []
