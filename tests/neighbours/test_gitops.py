import pytest

from harness.neighbours.keda import scaled_object
from tests.neighbours.moves import either_way, expect_clean_move

pytestmark = pytest.mark.neighbours

STARTUP = 5  # long enough for either tool to put back what it finds changed


@pytest.fixture(params=["flux", "argo_cd"])
def tool(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["replicas", "no-replicas", "hpa", "scaled-object"])
def in_git(request, world):
    """The manifests, the first of which is the Deployment."""
    deployment = world.manifest(startup=STARTUP) | {"apiVersion": "apps/v1"}
    if request.param != "replicas":
        del deployment["spec"]["replicas"]
    if request.param == "hpa":
        return [deployment, hpa(world.namespace)]
    if request.param == "scaled-object":
        request.getfixturevalue("keda")
        return [deployment, scaled_object(world.namespace)]
    return [deployment]


def hpa(namespace):
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "api"}
    return {
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": "api", "namespace": namespace},
        "spec": {"scaleTargetRef": target, "minReplicas": 1, "maxReplicas": 1},
    }


def hpa_bounds(world):
    specs = (item["spec"] for item in world.api.list("HorizontalPodAutoscaler", world.namespace))
    return [(spec["minReplicas"], spec["maxReplicas"]) for spec in specs]


@either_way
def test_a_workload_from_git_moves_and_stays_synced(world, tool, in_git, lose):
    leaving, story = world.node("a"), world.story()
    bounds = [(1, 1)] * len(in_git[1:])
    world.lab.kubelets.startups[leaving] = "0.1"
    tool.deliver(world, in_git)
    world.until(lambda: story.serving() and hpa_bounds(world) == bounds, "the application to run")
    world.node("b")
    world.start_with_webhook()

    expect_clean_move(world, lose, leaving, story)

    tool.expect_synced(world)
    assert hpa_bounds(world) == bounds
    assert world.get()["spec"]["replicas"] == 1
