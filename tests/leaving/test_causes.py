import time

import orjson
import pytest

from harness import crds
from harness.chart import install_with_kafka
from harness.world import World
from reactor.lab import manifests
from reactor.lab.kubelets import now_text
from reactor.lab.lab import open_lab
from reactor.model.text import timestamp


def notices(service, cause, outcome):
    return service.metric(f'reactor_notices_total{{cause="{cause}",outcome="{outcome}"}}')


def test_every_kind_of_node_state_moves_its_singleton_under_the_right_cause(world):
    def tainted(key):
        return lambda node: world.taint(node, {"key": key, "effect": "NoSchedule"})

    def deleted(node):
        world.patch("Node", node, {"metadata": {"finalizers": ["karpenter.sh/termination"]}})
        world.cleanups.append(lambda: world.patch("Node", node, {"metadata": {"finalizers": None}}))
        world.api.delete("Node", "", node)

    def gke_maintenance(node):
        labels = {"cloud.google.com/scheduled-maintenance-time": str(int(time.time()) + 600)}
        world.patch("Node", node, {"metadata": {"labels": labels}})

    cases = [
        ("cordon", world.cordon),
        ("drain", deleted),
        ("drain", tainted("karpenter.sh/disrupted")),
        ("drain", tainted("karpenter.sh/disruption")),
        ("drain", tainted("ToBeDeletedByClusterAutoscaler")),
        ("drain", tainted("cloud.google.com/impending-node-termination")),
        ("drain", tainted("remediator.kubernetes.azure.com/unschedulable")),
        ("drain", lambda node: world.claim(node, "DisruptionReason")),
        ("interruption", tainted("aws-node-termination-handler/spot-itn")),
        ("maintenance", lambda node: world.set_condition(node, "VMEventScheduled", "Redeploy")),
        ("maintenance", gke_maintenance),
        ("drain", tainted("example.com/retiring")),
        ("interruption", lambda node: world.set_condition(node, "PowerFailing")),
        ("drain", lambda node: world.tell(node, "Retiring")),
    ]
    *nodes, home = world.nodes(len(cases) + 1)
    for number, node in enumerate(nodes):
        world.api.create(world.manifest(f"w{number}", on=node))
    stories = [world.story(f"w{number}") for number in range(len(cases))]
    world.until(lambda: all(story.serving() for story in stories))
    for (_, act), node in zip(cases, nodes, strict=True):
        act(node)

    world.start(
        "--extra-taints=example.com/retiring",
        "--extra-conditions=PowerFailing=interruption",
        "--extra-event-reasons=Retiring",
    )

    world.until(lambda: all(s.nodes() == [home] and s.counts[-1] == 1 for s in stories))
    for number, (cause, _) in enumerate(cases):
        assert f"({cause}: " in world.event("SurgeStarted", f"w{number}")["message"]
    assert not any(story.had_gap for story in stories)
    world.expect_clean()


def test_noise_and_causes_that_are_off_cause_no_write(world):
    a, b, _ = world.nodes(3)
    world.deploy(on=a, labels={"on-cordon": "false", "on-interruption": "false"})
    service = world.start("--cluster-name=ours")
    soft = {"key": "DeletionCandidateOfClusterAutoscaler", "effect": "PreferNoSchedule"}
    world.taint(a, soft)
    world.set_condition(a, "VMEventScheduled", "Freeze scheduled")
    world.cordon(a)
    world.interrupt(a)
    world.tell(a, "SpotRebalanceRecommendation")
    world.tell(a, "DisruptionBlocked", "Cannot disrupt Node: Nominated for a pending pod")
    world.tell(b, "FailedDraining")
    draining = manifests.node_event(a, "FailedDraining")
    for age in (-3600, 60, 900):  # from the future, older than the node, and too old
        world.publish(draining | {"lastTimestamp": timestamp(time.time() - age)})
    world.publish(draining | {"clusterName": "theirs"})
    namesake = {"kind": "Node", "name": a, "uid": "36c45369-96ca-4615-9cf9-911f068786dc"}
    world.publish(draining | {"involvedObject": namesake})
    world.tell("ip-10-9-9-9", "FailedDraining")

    world.caught_up(service)
    world.expect_quiet()

    assert world.writes() == []
    expected = {"stale": 2, "future": 1, "other_cluster": 2, "unknown_node": 1, "no_workload": 1}
    assert {outcome: notices(service, "drain", outcome) for outcome in expected} == expected


def test_a_rebalance_recommendation_moves_a_workload_that_asks_for_it(world):
    a, b = world.nodes()
    story = world.deploy(on=a, labels={"on-rebalance": "true"})
    world.start()

    world.tell(a, "SpotRebalanceRecommendation")

    world.expect_moved(story, to=b)


def test_maintenance_is_stored_survives_a_restart_and_is_acted_on_shortly_before_it(world):
    a, b = world.nodes()
    story = world.deploy(on=a)
    service = world.start("--maintenance-lead=1h", "--max-notice-age=2s")
    starts = int(time.time()) + 3600 + 6
    world.announce_maintenance(a, starts)
    world.until(lambda: any("notices" in mark for mark in world.marks()))

    service.kill()
    world.start("--maintenance-lead=1h", "--max-notice-age=2s", world.forget_the_topic())

    world.expect_moved(story, to=b)
    assert story.replicas[1][0] >= starts - 3600


def test_the_end_of_a_termination_grace_period_is_a_deadline_and_missing_it_is_told(world):
    a, b = world.nodes()
    story = world.deploy(on=a)
    world.hold_starts(b)
    service = world.start()
    ends = timestamp(time.time() + 32)  # the pod needs the last 30 s to stop
    world.claim(a, metadata={"annotations": {"karpenter.sh/nodeclaim-termination-timestamp": ends}})

    assert world.event("DeadlineMissed")["type"] == "Warning"

    assert service.metric("reactor_missed_deadlines_total") == 1
    world.ready_on(b, story)
    world.expect_moved(story, to=b)


def test_with_no_brokers_it_watches_events_itself_repeats_included(world, release_without_kafka):
    a, b = world.nodes()
    story = world.deploy(on=a)
    long_ago = timestamp(time.time() - 3600)
    event = manifests.node_event(a, "FailedDraining") | {"lastTimestamp": long_ago}
    name = world.api.create(event)["metadata"]["name"]
    service = world.launch(release=release_without_kafka)
    world.until(lambda: notices(service, "drain", "stale"))
    assert story.counts == [1]

    world.api.patch("Event", "default", name, {"count": 2, "lastTimestamp": now_text()})

    world.expect_moved(story, to=b)


@pytest.mark.lab
def test_it_works_without_any_crd_and_picks_up_an_old_karpenter_installed_later():
    with open_lab() as lab:
        world = World(lab, install_with_kafka(lab, kinds=()))
        a, b = world.nodes()
        story = world.deploy(on=a)
        world.start()
        world.publish(orjson.dumps(manifests.node_event(a, "NodeFailedToDrain")))
        world.until(lambda: story.nodes() == [b] and story.counts == [1, 2, 1])
        c = world.node("c")

        crds.install(lab, "NodeClaim", "v1beta1")
        world.claim(b, "Expired", apiVersion="karpenter.sh/v1beta1")

        world.until(lambda: story.nodes() == [c] and story.counts == [1, 2, 1, 2, 1])
        assert not story.had_gap
