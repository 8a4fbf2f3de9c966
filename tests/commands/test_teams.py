"""What a platform team and its tenants do around moves: survey, pause, move, drill, look back."""

import csv
import json

import pytest

from harness.chart import succeeded
from harness.forked import run_cli
from reactor.cli import spreadsheets

READABLE = [
    {"apiGroups": ["", "apps", "policy", "autoscaling"], "resources": ["*"], "verbs": verbs}
    for verbs in [["get", "list"]]
]


def named(items):
    return {item["name"]: item for item in items}


def own(world, *arguments):
    return world.cli_json(*arguments, "-n", world.namespace)


def as_a_team(world, *more_rules):
    """Runs commands with rights in the test's namespace alone."""
    version = "rbac.authorization.k8s.io"
    base = f"/apis/{version}/v1/namespaces/{world.namespace}"
    metadata = {"metadata": {"name": "team"}}
    world.api.call("POST", f"{base}/roles", metadata | {"rules": [*READABLE, *more_rules]})
    binding = {
        "roleRef": {"apiGroup": version, "kind": "Role", "name": "team"},
        "subjects": [{"kind": "User", "name": world.namespace}],
    }
    world.api.call("POST", f"{base}/rolebindings", metadata | binding)

    def run(*arguments):
        return world.cli(*arguments, "-n", world.namespace, f"--as={world.namespace}")

    world.until(lambda: run("history").returncode == 0, "the role to count")
    return run


@pytest.fixture
def resuming(world):
    world.cleanups.append(lambda: world.cli("resume"))


def test_survey_says_what_a_drain_does_and_its_labels_really_protect(world):
    a, b = world.nodes()
    world.patch("Node", a, {"metadata": {"labels": {"karpenter.sh/capacity-type": "on-demand"}}})
    off = {"on": a, "labels": {"enabled": None}}
    world.deploy("bare", budget=False, startup=2, **off)
    asks = {"cpu": "1500m", "memory": "6Gi", "nvidia.com/gpu": "2"}
    gpus = {"status": {"allocatable": {"nvidia.com/gpu": "8"}}}
    for node in (a, b):
        world.api.call(
            "PATCH", f"/api/v1/nodes/{node}/status", gpus, "application/merge-patch+json"
        )
    held = world.manifest("held", **off)
    held["spec"]["template"]["spec"]["containers"][0]["resources"] = {"limits": asks}
    world.apply(held)
    world.deploy("single", budget=False, spec={"strategy": {"type": "Recreate"}}, **off)

    result = own(world, "survey")

    bare, held, single = result["workloads"]
    assert result["service"]["state"] == "stopped"
    assert [one["drain"] for one in (bare, held, single)] == ["outage", "hang", "outage"]
    assert bare["outageSeconds"] >= 1
    assert bare["marginSeconds"] == 120 - bare["startUpSeconds"]
    assert (bare["capacity"], bare["labels"]) == ("on-demand", {"reactor/enabled": "true"})
    assert (single["canProtect"], single["reason"]) == (False, "OverlapNotAllowed")
    [totals] = result["namespaces"]
    assert (totals["atRisk"], totals["nodesHeld"]) == (3, 1)
    assert totals["couldMoveToSpot"] == {"cpu": 1.6, "memoryGiB": 6, "gpus": 2}
    assert set(named(own(world, "check")["notOptedIn"])) == {"bare", "held", "single"}
    sheet = succeeded(world.cli("survey", "-n", world.namespace, "-o", "csv"))
    assert [row["name"] for row in csv.DictReader(sheet.splitlines())] == ["bare", "held", "single"]
    assert "outage of ~" in succeeded(world.cli("survey", "-n", world.namespace))

    succeeded(world.kubectl(*bare["fix"].split()[1:]))
    world.start_with_webhook()

    assert named(own(world, "survey")["workloads"])["bare"]["drain"] == "move"


def test_beside_a_service_with_no_webhook_survey_names_the_label_for_a_budget(world):
    world.nodes()
    world.deploy(budget=False, labels={"enabled": None})
    world.start()

    [row] = own(world, "survey")["workloads"]

    assert row["labels"] == {"reactor/enabled": "true", "reactor/pdb": "true"}


def test_a_stateful_set_that_is_slow_to_stop_is_moved_to_another_node(world, monkeypatch):
    a, b = world.nodes()
    story = world.deploy(on=a, kind="StatefulSet", budget=False)
    monkeypatch.setattr(world.lab.kubelets, "shutdown", 2)
    world.start()

    assert f"Moved from node {a} to {b}" in own(world, "move", "statefulset/api")["message"]

    world.expect_moved(story, to=b, new_pods=2)


def test_a_cell_of_the_survey_is_never_a_formula(capsys):
    row = dict.fromkeys(spreadsheets._SURVEY_COLUMNS, "=cmd()") | {"marginSeconds": -5.0}
    spreadsheets.write({"workloads": [row]}, "survey")
    [read] = csv.DictReader(capsys.readouterr().out.splitlines())
    assert (read["fix"], read["marginSeconds"]) == ("'=cmd()", "-5.0")


def test_with_no_service_the_commands_say_so_and_claim_nothing_as_done(world):
    a, b, _ = world.nodes(3)
    world.deploy("asks", on=b, budget=False, labels={"pdb": "true"})
    world.deploy(on=a)
    world.cordon(a)

    checked = named(own(world, "check")["workloads"])["asks"]
    explained = succeeded(world.cli("explain", "deployment/asks", "-n", world.namespace))
    shown = succeeded(world.cli("status", "-n", world.namespace))

    assert (checked["protected"], checked["reason"]) == (False, "NoBudget")
    assert "would create a budget" in explained
    assert shown.startswith("No reactor service is running")
    assert "would scale from 1 to 2" in shown
    refused = world.cli("move", "deployment/api", "-n", world.namespace)
    assert (refused.returncode, "No reactor service" in refused.stderr) == (1, True)


def test_the_commands_judge_by_the_services_settings_unless_a_flag_says_otherwise(world):
    world.nodes()
    world.deploy()
    service = world.start("--timeout=7m", "--extra-taints=going=drain")
    assert own(world, "explain", "deployment/api")["policy"]["timeout"] == "7m"
    assert own(world, "explain", "deployment/api", "--timeout=10m")["policy"]["timeout"] == "10m"
    [kafka] = (one for one in own(world, "check")["setup"] if one["check"] == "Kafka")
    assert kafka["detail"].startswith("the service reads it")
    service.stop()

    world.start("--namespace=default")

    [workload] = own(world, "check")["workloads"]
    assert (workload["protected"], workload["reason"]) == (False, "NotServed")
    world.until(lambda: "NotServed" in world.reasons(), "the team's warning")


@pytest.mark.parametrize("scope", ["cluster", "Namespace", "Deployment"])
def test_a_pause_keeps_the_notice_and_the_budget_and_holds_no_eviction(world, resuming, scope):
    a, b = world.nodes()
    story = world.deploy(on=a, budget=False, labels={"pdb": "true", "paused": "false"})
    bare = world.deploy("bare", on=b, budget=False)
    service = world.start_with_webhook()
    world.until(lambda: world.api.list("PodDisruptionBudget", world.namespace))

    def set_paused(is_paused):
        if scope == "cluster":
            succeeded(world.cli(*(("pause", "--for=2h") if is_paused else ("resume",))))
            return
        labels = {"metadata": {"labels": {"reactor/paused": str(is_paused).lower()}}}
        for name in (world.namespace,) if scope == "Namespace" else ("api", "bare"):
            world.patch(scope, name, labels)

    set_paused(True)
    world.until(lambda: world.evict(bare.serving()[0], dryRun=["All"])[0] == 201)
    world.interrupt(a)
    world.until(lambda: "Paused" in world.reasons())
    world.restart(service)
    service.wait_for_kafka()

    world.expect_quiet()
    assert story.counts == [1]
    assert service.metric("reactor_paused") == (scope == "cluster")
    assert own(world, "status")["service"]["paused"] == (scope == "cluster")
    assert named(own(world, "check")["workloads"])["api"]["reason"] == "Paused"
    assert len(world.api.list("PodDisruptionBudget", world.namespace)) == 1
    set_paused(False)
    world.until(lambda: story.nodes() == [b] and story.counts == [1, 2, 1])


def test_a_team_moves_explains_and_looks_back_with_rights_in_its_namespace_alone(world):
    a, b = world.nodes()
    story = world.deploy(on=a)
    bystander = world.deploy("other", on=a)
    service = world.start()
    run = as_a_team(world, {"apiGroups": [""], "resources": ["pods"], "verbs": ["patch"]})

    steps = succeeded(run("move", "deployment/api"))

    assert [word for word in ("SurgeStarted", "SpareReady", "Moved") if word not in steps] == []
    world.expect_moved(story, b)
    assert bystander.counts == [1]
    answers = {
        command[0]: json.loads(succeeded(run(*command, "-o", "json")))
        for command in (["check"], ["survey"], ["history"], ["explain", "deployment/api"])
    }
    [move] = answers["history"]["moves"]
    facts = [move[name] for name in ("cause", "outcome", "fromNode", "toNodes", "downSeconds")]
    assert facts == ["request", "Moved", a, [b], 0]
    assert answers["explain"]["lastMove"] == move
    assert {"nodes", "other namespaces"} <= set(answers["check"]["unseen"])
    assert len(answers["survey"]["workloads"]) == 2
    labels = f'cause="request",gap="false",namespace="{world.namespace}",outcome="Moved"'
    assert service.metric(f"reactor_moves_total{{{labels}}}") == 1
    [line] = (line for line in service.output().splitlines() if '"account":' in line)
    logged = json.loads(line)["account"]
    assert [logged[name] for name in ("type", "toNodes", "deadline")] == ["Move", [b], None]


def test_a_move_that_fails_exits_1_with_the_reason_and_leaves_nothing(world):
    a, b = world.nodes()
    story = world.deploy(on=a, labels={"timeout": "2s"})
    world.hold_starts(b)
    world.start()

    result = world.cli("move", "deployment/api", "-n", world.namespace)

    assert (result.returncode, "TimedOut" in result.stdout) == (1, True)
    world.expect_stayed(story)


def test_a_drill_can_be_rehearsed_and_cancelled_but_a_real_notice_cannot(world):
    a, b = world.nodes()
    story = world.deploy(on=a)
    world.hold_starts(b)
    service = world.start()
    kafka = (f"--kafka-brokers={world.lab.kafka.address}", f"--kafka-topic={world.topic}")
    [row] = [
        line
        for line in succeeded(world.cli("notify", a, "--dry-run")).split("\n")
        if "/api" in line
    ]
    assert (row.split()[2], story.counts) == ("yes", [1])
    assert world.cli("notify", "no-such-node", *kafka).returncode == 1

    succeeded(world.cli("notify", a, *kafka))
    world.until(lambda: story.counts == [1, 2])
    succeeded(world.cli("notify", a, "--cancel", *kafka))

    world.expect_stayed(story)
    world.expect_clean()
    [move] = world.until(lambda: own(world, "history")["moves"])
    assert (move["drill"], move["outcome"]) == (True, "CalledOff")
    world.interrupt(a)
    succeeded(world.cli("notify", a, "--cancel", *kafka))
    world.caught_up(service)
    world.ready_on(b, story)
    world.until(lambda: story.nodes() == [b])


def test_a_drill_that_fails_counts_towards_no_alert(world):
    a, b = world.nodes()
    world.deploy(on=a, labels={"timeout": "1s"})
    world.hold_starts(b)
    service = world.start()
    kafka = (f"--kafka-brokers={world.lab.kafka.address}", f"--kafka-topic={world.topic}")

    succeeded(world.cli("notify", a, *kafka))

    world.until(lambda: "TimedOut" in world.reasons())
    assert service.metric('reactor_surges_total{outcome="TimedOut"}') == 0


def test_accounts_wait_for_the_history_topic_and_never_delay_a_move(world):
    a, b = world.nodes()
    story, topic = world.deploy(on=a), f"{world.topic}-history"
    service = world.start(f"--kafka-history-topic={topic}")

    world.interrupt(a)

    world.expect_moved(story, b)
    world.until(lambda: service.metric('reactor_accounts_total{outcome="failed"}'))
    world.lab.kafka.create_topic(topic)
    world.lab.kafka.publish(topic, b'{"apiVersion": "reactor/v1", "type": "Move"}')
    world.until(lambda: service.metric('reactor_accounts_total{outcome="published"}'))
    flags = (f"--kafka-brokers={world.lab.kafka.address}", f"--kafka-history-topic={topic}")
    result = json.loads(succeeded(run_cli("history", "deploy/api", "-o", "json", *flags)))
    [move] = result["moves"]
    assert (result["source"], move["cause"], move["method"]) == ("topic", "interruption", "scale")
    assert 0 < move["marginSeconds"] <= 120
    assert "Moves: 0." in succeeded(run_cli("history", "deploy/other", *flags))


def test_a_mistyped_namespace_is_an_error_that_names_the_nearest(world):
    result = world.cli("check", "-n", world.namespace[:-1])
    assert (result.returncode, f"did you mean {world.namespace}" in result.stderr) == (2, True)


def test_status_lists_a_node_with_a_notice_and_no_pod_to_move(world):
    a = world.node("a")
    world.start()

    world.interrupt(a)

    [node] = world.until(lambda: own(world, "status")["nodes"])
    assert (node["name"], node["signals"][0]["cause"]) == (a, "interruption")
    assert world.marks() == []
