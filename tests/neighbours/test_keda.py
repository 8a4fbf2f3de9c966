import pytest

from harness.neighbours.keda import scaled_object
from tests.neighbours.moves import drain, either_way, expect_clean_move

pytestmark = pytest.mark.neighbours

STARTUP = 3  # several periods of the HPA


def deploy(world, keda, node, maxima):
    """A workload and a ScaledObject for each name."""
    world.lab.kubelets.startups[node] = "0.1"
    stories = [world.deploy(name, node, budget=False, startup=STARTUP) for name in maxima]
    for name, maximum in maxima.items():
        world.api.create(scaled_object(world.namespace, name, maximum))
    expect_at_bounds(world, keda, maxima)
    return stories


def expect_at_bounds(world, keda, maxima):
    def is_content(name):
        spec = world.get("ScaledObject", name)["spec"]
        own = spec["minReplicaCount"], spec["maxReplicaCount"]
        at_bounds = own == keda.hpa_bounds(world.namespace, name) == (1, maxima[name])
        return at_bounds and keda.reports("Ready", world.namespace, name)

    world.until(lambda: all(map(is_content, maxima)), "KEDA's HPAs to be at their bounds")


@either_way
@pytest.mark.parametrize(
    "maxima",
    [
        pytest.param({"api": 1}, id="one"),
        pytest.param({"api": 1, "cart": 1, "mail": 1, "search": 1, "web": 3}, id="several"),
    ],
)
def test_workloads_move_and_their_hpas_end_at_their_bounds(world, keda, lose, maxima):
    leaving = world.node("a")
    stories = deploy(world, keda, leaving, maxima)
    world.node("b")
    world.start_with_webhook()

    expect_clean_move(world, lose, leaving, *stories)

    expect_at_bounds(world, keda, maxima)
    assert [name for kind, name in world.writes() if kind == "horizontalpodautoscalers"] == []


@pytest.mark.parametrize(("key", "value"), [("paused", "true"), ("paused-replicas", "1")])
def test_a_workload_whose_scaled_object_is_paused_moves(world, keda, key, value):
    leaving = world.node("a")
    [story] = deploy(world, keda, leaving, {"api": 1})
    pause = {"annotations": {f"autoscaling.keda.sh/{key}": value}}
    world.patch("ScaledObject", "api", {"metadata": pause})
    world.until(lambda: keda.reports("Paused", world.namespace), "KEDA to pause")
    world.node("b")
    world.start_with_webhook()

    expect_clean_move(world, drain, leaving, story)

    assert keda.reports("Paused", world.namespace)
