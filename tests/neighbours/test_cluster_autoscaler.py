import pytest

from harness.volumes import mounting, with_claim_template
from reactor.lab import manifests
from tests.neighbours.moves import either_way, expect_settled, wait_until_moved

pytestmark = pytest.mark.neighbours

# The spare is still starting when the autoscaler looks again, 5 s after its taint.
STARTUP = 7


def deploy(world, on, cpu="100m", startup=STARTUP, budget=False, **options):
    item = world.manifest(on=on, startup=startup, **options)
    item["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"] = cpu
    world.lab.kubelets.startups[on] = "0.1"  # only the spare has to be slow
    return world.apply(item, budget)


def expect_removed(world, autoscaler, story, node, new_pods=1, may_give_up=False):
    def is_decided():
        gave_up = not may_give_up and autoscaler.failures(node)
        return story.had_gap or gave_up or node not in autoscaler.nodes()

    world.until(is_decided, "the autoscaler to remove the node", 120)
    assert may_give_up or autoscaler.failures(node) == []
    wait_until_moved(world, story, node)
    expect_settled(world, story, new_pods=new_pods)


@pytest.mark.parametrize(
    ("options", "new_pods"),
    [
        pytest.param({}, 1, id="one-label"),
        pytest.param({"labels": {"method": "detach"}}, 1, id="detach"),
        pytest.param({"labels": {"method": "restart"}}, 1, id="restart"),
        pytest.param({"kind": "StatefulSet"}, 2, id="stateful-set"),
        pytest.param({"budget": {"maxUnavailable": 1}}, 1, id="budget"),
    ],
)
def test_a_scale_down_goes_through_at_the_first_try(world, autoscaler, options, new_pods):
    leaving, staying = autoscaler.node("a"), autoscaler.node("b", stays=True)
    story = deploy(world, leaving, **options)
    world.start_with_webhook()

    autoscaler.start()

    expect_removed(world, autoscaler, story, leaving, new_pods)
    assert story.nodes() == [staying]
    assert autoscaler.launched() == []


@either_way
def test_a_group_that_loses_its_only_node_gets_another(world, autoscaler, lose):
    only = autoscaler.node("a")
    story = deploy(world, only, cpu="2500m", startup=2)
    world.start_with_webhook()
    autoscaler.start()

    finish = lose(world, only)

    world.until(autoscaler.launched, "the autoscaler to launch a node", 30)
    wait_until_moved(world, story, only)
    finish()
    expect_removed(world, autoscaler, story, only)
    assert story.nodes() == autoscaler.launched() == autoscaler.nodes()


def test_a_spare_that_outlasts_the_autoscalers_patience_is_the_only_one(world, autoscaler):
    leaving, _ = autoscaler.node("a"), autoscaler.node("b", stays=True)
    story = deploy(world, leaving, startup=22)
    world.start_with_webhook()

    autoscaler.start("--max-pod-eviction-time=5s")  # it gives up 15 s after its taint

    expect_removed(world, autoscaler, story, leaving, may_give_up=True)
    assert autoscaler.failures(leaving)


def test_room_for_the_pod_only_once_is_enough(world, autoscaler):
    leaving, staying = autoscaler.node("a"), autoscaler.node("b", stays=True)
    filler = manifests.pod_template("filler", startup=0)
    filler["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "1500m"
    world.create("Pod", "filler", spec=filler["spec"] | {"nodeName": staying})
    story = deploy(world, leaving, cpu="1500m")
    world.start_with_webhook()

    autoscaler.start()

    expect_removed(world, autoscaler, story, leaving)
    assert autoscaler.launched() == []
    assert story.nodes() == [staying]


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
@pytest.mark.parametrize("way", ["drain", "notice"])
def test_a_pod_with_a_volume_waits_for_its_node(
    world, autoscaler, kind, way, monkeypatch, record_property
):
    launch, stop, startup = 60, 4, 10
    only = autoscaler.node("a", stays=True)
    if kind == "StatefulSet":
        volume = {"spec": with_claim_template(world)}
    else:
        volume = {"pod": mounting(world, "data")}
    story = deploy(world, only, cpu="2500m", startup=startup, kind=kind, **volume)
    monkeypatch.setattr(world.lab.kubelets, "shutdown", stop)
    world.start_with_webhook()
    autoscaler.start("--scale-down-unneeded-time=10m", launch=launch)

    if way == "notice":  # a termination handler then drains the node
        world.tell(only, "SpotInterrupted")
        world.until(world.placeholders, "the placeholder")
    world.drain(only)

    world.until(lambda: story.new_pods and story.nodes(), "the next pod to serve", 150)
    went = next(at for at, ready in story.ready if not ready)
    record_property("down", f"{story.downtime():.1f} s")
    assert (story.new_pods, story.nodes()) == (1, autoscaler.launched())
    assert max(story.born.values()) >= went
    assert story.downtime() <= stop + startup + 3
    world.expect_clean()
