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


def test_a_budget_that_counts_a_sisters_pod_is_no_hold_and_reactor_makes_none_like_it(world):
    world.nodes()
    for name in ("one", "sister", "twin", "other-twin"):
        item = world.manifest(name, labels={"pdb": str(name == "twin").lower()})
        shared = {"chart": "twins" if "twin" in name else "sisters"}
        item["spec"]["template"]["metadata"]["labels"] |= shared
        if "twin" in name:
            item["spec"]["selector"] = {"matchLabels": shared}
        world.apply(item, budget=False)
    both = {"minAvailable": 1, "selector": {"matchLabels": {"chart": "sisters"}}}
    world.create("PodDisruptionBudget", "both", spec=both)
    world.start()

    found = findings(world)

    assert "/sister" in found["one"]["BudgetHoldsNothing"]
    assert "/other-twin" in found["twin"]["NoBudget"]
    assert world.writes() == []


def test_a_budget_that_asks_for_uptime_is_no_wish_to_stay(world):
    a, b = world.nodes()
    story = world.deploy(on=a, budget={"minAvailable": "80%"})
    assert findings(world) == {"api": {}}
    world.start()

    assert world.drain(a).wait(60) == 0

    world.expect_moved(story, to=b)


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
    world.start_with_webhook()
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


@pytest.mark.parametrize(
    ("leave", "surge", "counts"),
    [("interrupt", 1, [3, 6, 3]), ("cordon", 3, [3, 6, 3]), ("cordon", 2, [3, 5, 3])],
)
def test_replicas_on_one_node_move_together_though_their_budget_is_open(
    world, leave, surge, counts
):
    a = world.node("a")
    spec = {"replicas": 3, "strategy": {"rollingUpdate": {"maxSurge": surge}}}
    story = world.deploy(spec=spec, labels={"up-to-replicas": "3"})
    b = world.node("b")
    world.start()

    getattr(world, leave)(a)

    moved = counts[1] - 3
    world.until(lambda: story.nodes() == [a] * (3 - moved) + [b] * moved and len(story.pods) == 3)
    world.expect_clean()
    assert (story.counts, story.new_pods) == (counts, moved)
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
        "spread": ["NoRoom"],
        "disk": ["ReadWriteOnceVolume"],
        "huddled": [],
    }
    [huddled] = world.cli_json("check", "-n", world.namespace)["notOptedIn"]
    assert huddled["fix"].endswith("label deployment huddled reactor/up-to-replicas=2")


def test_check_names_each_filter_of_the_scheduler_that_would_refuse_every_spare(world):
    def beside(app, side="podAffinity"):
        return {"affinity": {side: apart(app)["affinity"]["podAntiAffinity"]}}

    a = world.node("a", labels={"zone": "x"})
    port = manifests.pod_template("port")["spec"]
    port["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 80}]
    zone = {"matchExpressions": [{"key": "zone", "operator": "In", "values": ["x"]}]}
    size, modes = {"storage": "1Gi"}, {"accessModes": ["ReadOnlyMany"]}
    volume = modes | {"capacity": size, "hostPath": {"path": "/data"}}
    volume["nodeAffinity"] = {"required": {"nodeSelectorTerms": [zone]}}
    world.create("PersistentVolume", world.namespace, False, spec=volume)
    claim = modes | {"resources": {"requests": size}, "volumeName": world.namespace}
    world.create("PersistentVolumeClaim", "data", spec=claim)
    cases = {
        "fine": ({}, None),
        "own-company": (beside("own-company"), "affinity to its own pods"),
        "port": (port, "host port 80"),
        "follower": (
            beside("fine"),
            "required pod affinity by kubernetes.io/hostname to pod fine-",
        ),
        "shy": (beside("squatter", "podAntiAffinity"), "anti-affinity by kubernetes.io/hostname"),
        "shunned": ({}, "the anti-affinity of pod squatter"),
        "zonal": (
            {"volumes": [{"name": "d", "persistentVolumeClaim": {"claimName": "data"}}]},
            "node affinity of volume",
        ),
        "picky": ({"nodeSelector": {"zone": "x"}}, "its node selector"),
    }
    for name, (pod, _) in cases.items():
        world.api.create(world.manifest(name, pod=pod))
        world.budget(name)
    world.until(lambda: all(world.story(name).nodes() == [a] for name in cases))
    squatter = port | beside("shunned", "podAntiAffinity") | {"nodeName": world.node("b")}
    world.create("Pod", "squatter", metadata={"labels": {"app": "squatter"}}, spec=squatter)

    found = {name: " ".join(notes.values()) for name, notes in findings(world).items()}

    assert found.pop("fine") == ""
    assert {name: text for name, text in found.items() if cases[name][1] not in text} == {}


def test_requests_count_sidecars_init_containers_overhead_and_the_pods_own_resources():
    def asking(cpu, **more):
        return {"resources": {"requests": {"cpu": cpu}}, **more}

    spec = {"containers": [asking("1")], "overhead": {"cpu": "100m"}}
    spec["initContainers"] = [asking("2", restartPolicy="Always"), asking("3")]
    assert resources_of(spec)["requests.cpu"] == 5100
    assert resources_of(spec | asking("8"))["requests.cpu"] == 8100
