"""A drain under an HPA as `kubectl autoscale` makes it, whose real controller gets CPU metrics.

Such an HPA has no `behavior`, so for five minutes it keeps the highest count that it has wanted.
"""

import time

import pytest

from harness.chart import succeeded
from harness.imitations import HPA
from harness.pod_metrics import HPA_PERIOD, cpu_load


@pytest.fixture
def load(world):
    with cpu_load(world, percent=10) as load:
        yield load


def utilization(world):
    """Return the average, in percent, that the HPA saw at its last sync."""
    metrics = world.get(HPA)["status"].get("currentMetrics") or [{}]
    return metrics[0].get("resource", {}).get("current", {}).get("averageUtilization")


def drain_until_the_spare_is_starting(world):
    """Return the workload's story, the drain, and the node on which the spare is kept unready."""
    a, b = world.nodes()
    story = world.deploy(on=a, budget=False)
    bounds = ("--min=1", "--max=5", "--cpu-percent=80")
    succeeded(world.kubectl("autoscale", "deployment", "api", *bounds))
    world.start_with_webhook()
    world.until(lambda: utilization(world) == 10, "the HPA to get metrics")
    world.hold_starts(b)
    drain = world.drain(a)
    # The HPA ignores a Pending pod, but takes a running one with no metrics to be fully loaded.
    world.lab.kubelets.set_ready(world.pods_on(b, story)[0], False)
    return story, drain, b


def test_at_low_load_one_pod_is_started_and_the_count_stays_at_one(world, load):
    story, drain, b = drain_until_the_spare_is_starting(world)

    load.percent = 12
    world.until(lambda: utilization(world) == 12, "the HPA to sync in mid-move")
    load.percent = 10
    world.ready_on(b, story)

    world.event("Moved")
    time.sleep(2 * HPA_PERIOD)
    assert drain.wait() == 0
    assert story.counts == [1]
    world.expect_moved(story, to=b, counts=[1])
    assert utilization(world) == 10  # which only the new pod can have reported


def test_when_the_load_rises_in_mid_move_the_count_ends_at_what_the_hpa_wants(world, load):
    story, drain, b = drain_until_the_spare_is_starting(world)

    load.percent = 220  # three pods' worth at 80% each
    world.until(lambda: story.counts[-1] == 3, "the HPA to want three pods")
    world.until(lambda: len(world.pods_on(b, story)) >= 3, "three new pods")
    world.ready_on(b, story)

    assert drain.wait(60) == 0
    world.until(lambda: utilization(world) == 73, "the HPA to see three pods share the load")
    assert world.get(HPA)["status"]["desiredReplicas"] == 3
    assert (story.nodes(), len(story.pods), story.new_pods) == ([b] * 3, 3, 3)
    assert (story.counts, story.had_gap) == ([1, 3], False)
    world.expect_clean()
