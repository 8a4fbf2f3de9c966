import json

from harness.forked import run_cli
from reactor.lab import manifests


def test_check_passes_on_a_sound_set_up_and_lists_singletons_that_block_drains(world):
    world.nodes()
    world.deploy()
    world.deploy("legacy", labels={"enabled": None})
    world.deploy("bare", labels={"enabled": None}, budget=False)
    kafka = (f"--kafka-brokers={world.lab.kafka.address}", f"--kafka-topic={world.topic}")
    account = ("--as=system:serviceaccount:reactor:reactor", "--lease-namespace=reactor")

    result = world.cli("check", *kafka, *account)

    assert result.returncode == 0, result.stdout + result.stderr
    rows = [line.split() for line in result.stdout.splitlines()]
    assert ["deployment", f"{world.namespace}/api", "yes", "Protected"] in rows
    assert ["CRD", "NodeClaim", "ok", "karpenter.sh/v1"] in rows
    assert "label deployment legacy reactor/enabled=true" in result.stdout
    assert "a drain takes its only pod down" in result.stdout


def test_check_names_missing_rights_a_mistyped_topic_and_an_unscalable_owner(world, apache):
    spec = manifests.pod_template("bare")["spec"]
    world.create("Pod", "bare", metadata={"labels": manifests.OPT_IN}, spec=spec)
    kafka = (f"--kafka-brokers={apache.address}", "--kafka-topic=mistyped")

    account = ("--as=system:serviceaccount:reactor:reactor", "--lease-namespace=default")

    result = world.cli("check", *kafka, *account, "-o", "json")

    report = json.loads(result.stdout)
    failed = {check["check"]: check["detail"] for check in report["setup"] if not check["ok"]}
    assert result.returncode == 1
    assert "update leases.coordination.k8s.io in default" in failed["Permissions"]
    assert "the topic mistyped does not exist" in failed["Topic"]
    assert [(w["name"], w["reason"]) for w in report["workloads"]] == [("bare", "OwnerNotScalable")]


def test_status_and_explain_show_a_surge_and_what_it_waits_for(world):
    a = world.node("a")
    story = world.deploy(on=a)
    assert "No move is under way" in world.cli("status").stdout
    world.start()
    world.interrupt(a)
    world.until(
        lambda: any(
            p["status"].get("conditions") and not p["spec"].get("nodeName")
            for p in list(story.pods.values())
        )
    )

    status = world.cli_json("status", "-A")
    explained = world.cli("explain", "deploy", "api", "-n", world.namespace)

    [surge], [node] = status["surges"], status["nodes"]
    assert (surge["name"], surge["reason"], surge["surge"]["node"]) == ("api", "WaitingForSpare", a)
    assert (node["name"], node["fenced"], node["signals"][0]["cause"]) == (a, True, "interruption")
    assert "0/1 nodes are available" in explained.stdout
    assert "WaitingForSpare" in world.cli("status").stdout
    assert world.cli_json("status", "-n", "default")["surges"] == []


def test_explain_node_lists_every_holder_and_whether_reactor_can_lift_it(world):
    a, _ = world.nodes(labels={"karpenter.sh/nodepool": "default"})
    budgets = [{"nodes": "0", "schedule": "* * * * *", "duration": "1h"}, {"nodes": "20%"}]
    world.create(
        "NodePool",
        "default",
        False,
        spec={"disruption": {"consolidateAfter": "Never", "budgets": budgets}},
    )
    world.patch("Node", a, {"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": "true"}}})
    world.deploy(on=a)
    world.deploy("legacy", on=a, labels={"enabled": None})
    spread = [
        {"maxSkew": 9, "topologyKey": manifests.HOSTNAME, "whenUnsatisfiable": "DoNotSchedule"}
    ]
    spec = manifests.pod_template("x")["spec"]
    spec |= {
        "nodeSelector": {manifests.HOSTNAME: a},
        "nodeName": a,
        "topologySpreadConstraints": spread,
    }
    world.create(
        "Pod", "cache", metadata={"annotations": {"karpenter.sh/do-not-disrupt": "true"}}, spec=spec
    )
    world.api.create(
        manifests.node_event(a, "DisruptionBlocked", "Node is nominated for a pending pod")
    )

    holders = world.cli_json("explain", f"node/{a}")["holders"]

    def short(holder):
        name = holder["subject"]["name"].split("-")[0]
        return holder["holder"], name, holder["holdsNow"], holder["reactorCanLift"]

    assert [short(holder) for holder in holders] == [
        ("do-not-disrupt", world.namespace, True, False),
        ("budget", "api", True, True),
        ("do-not-disrupt", "cache", True, False),
        ("pinned", "cache", True, False),
        ("constraint", "cache", None, False),
        ("budget", "legacy", True, False),
        ("nomination", world.namespace, True, False),
        ("policy", "default", True, False),
        ("pool-budget", "default", True, False),
        ("pool-budget", "default", False, False),
    ]
    table = world.cli("explain", f"node/{a}").stdout
    assert "'* * * * *' for 1h (active)" in table
    assert "has not opted in" in table


def test_asking_about_what_does_not_exist_is_one_line(world):
    for arguments in (
        ("explain", "node/none"),
        ("explain", "deployment/none"),
        ("notify", "none", f"--kafka-brokers={world.lab.kafka.address}"),
    ):
        result = world.cli(*arguments)
        assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
        assert "none" in result.stderr


def test_an_unknown_context_is_one_line(world):
    result = run_cli("status", f"--kubeconfig={world.lab.service_kubeconfig}", "--context=other")
    assert (result.returncode, len(result.stderr.splitlines())) == (1, 1)
    assert "--context" in result.stderr


def test_release_with_the_service_stopped_leaves_the_cluster_as_it_was(world):
    a, b = world.nodes()
    stories = [
        world.deploy(on=a, budget=False, labels={"pdb": "true"}),
        world.deploy("scaled", on=a),
        world.deploy("set", on=a, kind="StatefulSet"),
    ]
    bounds = world.hpa("scaled")["spec"]
    world.hold_starts(b)
    service = world.start()
    world.until(lambda: any("managed" in mark for mark in world.marks()))
    world.interrupt(a)
    world.until(lambda: all(story.counts == [1, 2] for story in stories))
    service.kill()

    result = world.cli("release", "--lease-namespace=reactor")

    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.count("Released") == 3
    assert world.marks() == []
    for story in stories:
        world.expect_stayed(story)
    assert world.get("HorizontalPodAutoscaler", "scaled")["spec"] == bounds
    assert world.cli_json("release", "--lease-namespace=reactor")["cleaned"] == []
