"""KEDA does not run here. Its habits are imitated, beside the real HPA controller."""

import pytest

from harness.imitations import HPA, eager_hpa, keda, self_heal
from tests.move.test_kinds import scaled_object


def under_keda(world, lag=0.0, **bounds):
    a, b = world.nodes()
    story = world.deploy(on=a, budget=False)
    keda(world, lag)
    spec = scaled_object(world, "api", **bounds)["spec"]
    world.until(lambda: world.api.list(HPA, world.namespace))
    return a, b, story, spec


@pytest.mark.parametrize("is_eager", [False, True])
@pytest.mark.parametrize(
    "bounds", [{"minReplicaCount": 1, "maxReplicaCount": 1}, {}], ids=["1", "unset"]
)
def test_the_count_changes_only_once_the_hpa_has_followed_and_that_is_never_written_to(
    world, bounds, is_eager
):
    a, b, story, spec = under_keda(world, lag=1.5, **bounds)  # longer than a pass of the HPA
    if is_eager:
        eager_hpa(world)
    world.start_with_webhook("--method=scale")

    world.interrupt(a)

    world.event("Moved")
    world.expect_moved(story, to=b)
    world.expect_quiet()
    assert story.counts == [1, 2, 1]
    assert world.get("ScaledObject")["spec"] == spec
    assert "horizontalpodautoscalers" not in dict(world.writes())


def test_check_says_that_kedas_hpa_remembers(world):
    under_keda(world, maxReplicaCount=3)

    [listed] = world.cli_json("check", "-n", world.namespace, "--method=scale")["workloads"]

    assert "keda-hpa-api" in str(
        [one for one in listed["findings"] if one["reason"] == "HpaRemembers"]
    )


def test_a_scaled_object_that_is_put_back_is_reported_and_the_pod_is_detached(world):
    a, b = world.nodes()
    story = world.deploy(on=a, budget=False, startup=3)
    keda(world, lag=0.1)
    spec = {"scaleTargetRef": {"name": "api"}, "maxReplicaCount": 1}
    self_heal(
        world, {"kind": "ScaledObject", "metadata": {"name": "api"}, "spec": spec}, "some-tool"
    )
    world.until(lambda: world.api.list(HPA, world.namespace))
    world.start_with_webhook()

    world.interrupt(a)

    assert "some-tool" in world.event("Reverted")["message"]
    assert "method detach" in world.event("Moved")["message"]
    world.expect_arrived(story, [b])
    world.expect_clean()
    assert world.get("ScaledObject")["spec"] == spec
