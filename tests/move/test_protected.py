"""Workloads of which `Protected` was, or could be, said wrongly."""

import pytest

from reactor.kinds import rollout
from reactor.kinds.pod_resources import resources_of
from reactor.lab import manifests
from reactor.model.policy import Policy, resolve
from tests.move.test_kinds import Rollout


def findings(world):
    listed = world.cli_json("check", "-n", world.namespace)["workloads"]
    return {
        one["name"]: {note["reason"]: note["message"] for note in one["findings"]} for one in listed
    }


def apart(name):
    term = {"topologyKey": manifests.HOSTNAME, "labelSelector": {"matchLabels": {"app": name}}}
    return {
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    }


def test_the_workload_wins_then_its_template_then_the_namespace():
    def timeout(text):
        return (("reactor/timeout", text),) if text else ()

    cases = (("1s", "2s", "3s"), ("", "2s", "3s"), ("", "", "3s"))
    policies = (resolve(Policy(), timeout(n), timeout(w), timeout(t)) for w, t, n in cases)
    assert [policy.timeout for policy in policies] == [1, 2, 3]


def test_a_drain_of_a_stateful_set_that_starts_quickly_finishes(world):
    a, b = world.nodes()
    story = world.deploy(on=a, kind="StatefulSet", startup=1)
    world.start()

    assert world.drain(a).wait(60) == 0

    world.expect_moved(story, to=b, new_pods=2)
    assert "PodEvicted" not in world.reasons()


def test_a_retry_by_name_against_the_new_ordinal_is_told_that_the_pod_has_gone(world):
    a, b = world.nodes()
    story = world.deploy(on=a, kind="StatefulSet", budget=False)
    [old] = story.serving()
    world.hold_starts(b)
    world.start_with_webhook()
    world.interrupt(a)
    world.lab.kubelets.set_ready(world.pods_on(b, story)[0], True)
    world.until(lambda: len(world.pods_on(b, story)) == 2, "the old ordinal to be made anew")

    world.until(lambda: world.evict(old, dryRun=["All"])[0] == 404)
    assert world.evict(old)[0] == 404

    world.ready_on(b, story)
    world.expect_moved(story, to=b, new_pods=2)


def test_a_stateful_set_with_a_place_for_one_new_pod_is_told_so_and_held_until_the_timeout(world):
    a = world.node("a")
    story = world.deploy(kind="StatefulSet", budget=False, pod=apart("api"))
    b = world.node("b")
    world.start_with_webhook("--node-autoscaler=no")
    assert "only one would fit" in findings(world)["api"]["NoRoom"]
    drain = world.drain(a)
    world.until(lambda: "NoRoom" in drain.output())

    world.time_out("StatefulSet")

    assert drain.wait(60) == 0

    world.until(lambda: story.nodes() == [b])
    assert story.counts == [1]


@pytest.mark.parametrize("spare_is_ready", [False, True])
def test_an_image_change_during_a_parallel_stateful_sets_move_costs_no_gap(world, spare_is_ready):
    a, b = world.nodes()
    spec, labels = {"podManagementPolicy": "Parallel"}, {"scale-down-after": "1h"}
    story = world.deploy(on=a, kind="StatefulSet", spec=spec, labels=labels, startup=2)
    world.start()
    world.interrupt(a)
    world.until(lambda: len(story.serving() if spare_is_ready else story.pods) == 2)

    # The timer ends with the same write, so that the hand-over can begin no sooner.
    template = world.get("StatefulSet")["spec"]["template"]
    template["spec"]["containers"][0]["image"] = "app:2"
    no_timer = {"labels": {"reactor/scale-down-after": "0"}}
    world.patch("StatefulSet", "api", {"metadata": no_timer, "spec": {"template": template}})

    world.event("Moved")
    world.expect_arrived(story, [b])
    assert story.serving()[0]["spec"]["containers"][0]["image"] == "app:2"


def test_a_blue_green_rollouts_active_pod_is_held_though_the_preview_satisfies_its_budget(world):
    a, b = world.nodes()
    subject = Rollout(world, a)
    subject.add_revision("preview", b)
    world.until(lambda: world.story().nodes() == [a, b])
    world.patch("Rollout", "api", {"status": {"blueGreen": {"activeSelector": "stable"}}})
    assert "BudgetHoldsNothing" in findings(world)["api"]
    world.start_with_webhook()
    active, preview = (world.pods_on(node, world.story())[0] for node in (a, b))

    assert [world.evict(pod, dryRun=["All"])[0] for pod in (active, preview)] == [429, 201]


def test_a_paused_canary_is_refused_beforehand_and_gets_no_hold_of_reactors(world):
    a, _ = world.nodes()
    Rollout(world, a)
    world.api.delete("PodDisruptionBudget", world.namespace, "api")
    paused = {"paused": True, "strategy": {"canary": {}}}
    world.patch("Rollout", "api", {"spec": paused, "metadata": {"labels": {"reactor/pdb": "true"}}})
    world.start_with_webhook()

    assert "is paused" in world.event("NoSpareFromArgo")["message"]
    assert world.drain(a).wait(60) == 0


@pytest.mark.parametrize(
    ("canary", "without_a_spare"),
    [
        ({"steps": [{"setWeight": 20}]}, {"new"}),
        ({"steps": [{"setWeight": 50}]}, {"new", "old"}),
        ({"steps": [{"setWeight": 80}]}, {"old"}),
        ({"steps": [{"setWeight": 50}], "trafficRouting": {}}, {"new"}),
        ({"steps": [{"setWeight": 60}], "trafficRouting": {}}, set()),
        ({"steps": [{"setCanaryScale": {"replicas": 1}}], "trafficRouting": {}}, {"new"}),
    ],
)
def test_a_canary_weight_that_rounds_the_spare_away_is_known_beforehand(canary, without_a_spare):
    metadata = {"name": "api", "uid": "u", "resourceVersion": "1"}
    status = {"stableRS": "old", "currentPodHash": "new", "currentStepIndex": 0}
    spec = {"replicas": 1, "strategy": {"canary": canary}}
    workload = rollout.slim({"metadata": metadata, "spec": spec, "status": status})
    assert set(dict(workload.no_spare_for)) == without_a_spare


def test_replicas_on_one_node_move_together_though_their_budget_is_open(world):
    a = world.node("a")
    spec = {"replicas": 3, "strategy": {"rollingUpdate": {"maxSurge": 1}}}
    story = world.deploy(spec=spec, labels={"up-to-replicas": "3"})
    b = world.node("b")
    world.start()

    world.interrupt(a)

    world.until(lambda: story.nodes() == [b] * 3 and len(story.pods) == 3)
    world.expect_clean()
    assert (story.counts, story.new_pods) == ([3, 6, 3], 3)
    assert min(count for _, count in story.ready[2:]) == 3


def test_check_warns_of_what_makes_ready_mean_too_little_and_of_what_one_node_only_can_have(world):
    world.node("a", labels={"zone": "x"})
    bare = {"containers": [{"name": "app", "image": "app:1"}]}
    spread = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}
    spread["labelSelector"] = {"matchLabels": {"app": "spread"}}
    disk = {
        "volumes": [
            {"name": "data", "iscsi": {"targetPortal": "t", "iqn": "iqn.2001-04.t:d", "lun": 0}}
        ]
    }
    cases = {
        "unprobed": bare,
        "balanced": {},
        "spread": {"topologySpreadConstraints": [spread]},
        "disk": disk,
    }
    for name, pod in cases.items():
        world.deploy(name, pod=pod)
    world.deploy("huddled", spec={"replicas": 2})
    world.node("b", labels={"zone": "x"})
    world.taint(world.node("c", labels={"zone": "y"}), {"key": "gpu", "effect": "NoSchedule"})
    service = {"type": "LoadBalancer", "selector": {"app": "balanced"}, "ports": [{"port": 80}]}
    world.create("Service", "balanced", spec=service)

    assert {name: list(found) for name, found in findings(world).items()} == {
        "unprobed": ["NoReadinessProbe"],
        "balanced": ["NoReadinessGate"],
        "spread": ["RoomUnknown"],
        "disk": ["ReadWriteOnceVolume", "DoNotDisrupt"],
        "huddled": [],
    }
    [huddled] = world.cli_json("check", "-n", world.namespace)["notOptedIn"]
    assert huddled["fix"].endswith("label deployment huddled reactor/up-to-replicas=2")


def test_requests_count_sidecars_init_containers_overhead_and_the_pods_own_resources():
    def asking(cpu, **more):
        return {"resources": {"requests": {"cpu": cpu}}, **more}

    spec = {"containers": [asking("1")], "overhead": {"cpu": "100m"}}
    spec["initContainers"] = [asking("2", restartPolicy="Always"), asking("3")]
    assert resources_of(spec)["requests.cpu"] == 5100
    assert resources_of(spec | asking("8"))["requests.cpu"] == 8100
