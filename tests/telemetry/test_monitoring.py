import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from prometheus_client import generate_latest

import reactor.telemetry.metrics  # noqa: F401  (registers them)
from harness.chart import ROOT, succeeded
from harness.faults import forbid, until_denied
from harness.monitoring import Receiver, monitoring_program, start_alerting
from reactor.model.objects import Key
from reactor.model.reasons import UNPROTECTED, Reason
from reactor.report.trouble import INCIDENT_LASTS, INCIDENTS, MOST_SERIES, Trouble

FILES = ROOT / "helm" / "reactor" / "files"
RULES = yaml.safe_load((FILES / "alerts.yaml").read_text())["groups"][0]["rules"]


def about(metric, reason, values="1x400"):
    labels = f'workload_namespace="shop", kind="Deployment", name="api", reason="{reason}"'
    return {f"reactor_workload_{metric}{{{labels}}}": values}


# For each alert: series on which it must fire, and on which it must not.
CASES = {
    "ReactorHasNoLeader": (
        {"reactor_leader": "0x60"},
        {'reactor_leader{pod="a"}': "0x60", 'reactor_leader{pod="b"}': "1x60"},
    ),
    "ReactorPausedForLong": ({"reactor_paused": "1x300"}, {"reactor_paused": "0x100 1x200"}),
    "ReactorCannotWatch": (
        {"reactor_caches_current": "0x60"},
        {"reactor_caches_current": "1x38 0 0"},
    ),
    "ReactorWebhookUnreached": (
        {"reactor_webhook_reached": "0x60", "reactor_webhook_expected": "1x60"},
        {"reactor_webhook_reached": "0x60", "reactor_webhook_expected": "0x60"},
    ),
    "ReactorKafkaDown": (
        {"reactor_kafka_connected": "0x60", "reactor_kafka_expected": "1x60"},
        {"reactor_kafka_connected": "0x60", "reactor_kafka_expected": "0x60"},
    ),
    "ReactorKafkaLag": ({"reactor_kafka_lag": "50000x60"}, {"reactor_kafka_lag": "20x60"}),
    "ReactorReserveNotWhole": (
        {"reactor_reserve_whole": "0x60"},
        {"reactor_reserve_whole": "1x35 0x5"},
    ),
    "ReactorWorkloadDown": (about("trouble", "Down"), about("trouble", "NoRoom")),
    "ReactorMissedDeadline": (about("incident", "DeadlineMissed"), about("incident", "LetGo")),
    "ReactorPodsLetGo": (about("incident", "LetGo"), about("incident", "LetGo", "1x20 stale")),
    "ReactorSurgesFail": (about("incident", "Reverted"), about("incident", "Looping")),
    "ReactorMovesLoop": (about("incident", "Looping"), about("incident", "TimedOut")),
    "ReactorSurgeStuck": (about("trouble", "Stuck"), about("trouble", "Stuck", "_x38 1x20")),
    "ReactorWritesDenied": (about("incident", "WriteDenied"), about("incident", "NotMoved")),
    "ReactorUnprotectedWorkloads": (
        about("trouble", "NoRoom"),
        about("trouble", "NoRoom", "_x25 1x30"),
    ),
}


@pytest.fixture(scope="module")
def promtool():
    if not shutil.which("apt-get") and not os.environ.get("CI"):
        pytest.skip("needs Debian's packages")
    return monitoring_program("promtool")


@pytest.mark.lab  # it installs promtool
def test_every_alert_fires_when_it_should_and_only_then(promtool, tmp_path):
    def case(alert, series, fires):
        expression = f'count(ALERTS{{alertname="{alert}", alertstate="firing"}})'
        return {
            "interval": "1m",
            "input_series": [{"series": name, "values": values} for name, values in series.items()],
            "promql_expr_test": [
                {
                    "expr": expression,
                    "eval_time": "5h" if alert == "ReactorPausedForLong" else "40m",
                    "exp_samples": [{"labels": "{}", "value": 1}] * fires,
                }
            ],
        }

    tests = [
        case(alert, series, series is bad)
        for alert, (bad, good) in CASES.items()
        for series in (bad, good)
    ]
    tests.append(case("ReactorHasNoLeader", {"reactor_dry_run": "1x60"}, False))
    paused = about("trouble", "Paused")
    tests.append(case("ReactorUnprotectedWorkloads", paused, False))
    tests.append(case("ReactorPausedForLong", paused, True))
    tests.append(case("ReactorPausedForLong", paused | {"reactor_paused": "1x400"}, True))
    file = tmp_path / "tests.yaml"
    file.write_text(json.dumps({"rule_files": [str(FILES / "alerts.yaml")], "tests": tests}))

    result = subprocess.run(
        [promtool, "test", "rules", file], capture_output=True, text=True, check=False
    )

    assert "SUCCESS" in succeeded(result)
    assert list(CASES) == [rule["alert"] for rule in RULES]


def dashboard_queries():
    panels = json.loads((FILES / "dashboard.json").read_text())["panels"]
    return [
        target["expr"].replace("$__range", "1h") for panel in panels for target in panel["targets"]
    ]


@pytest.mark.lab  # it installs promtool
def test_the_dashboards_queries_parse(promtool, tmp_path: Path):
    rules = [{"record": f"q{n}", "expr": query} for n, query in enumerate(dashboard_queries())]
    file = tmp_path / "rules.yaml"
    file.write_text(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
    result = subprocess.run(
        [promtool, "check", "rules", file], capture_output=True, text=True, check=False
    )
    assert f"{len(rules)} rules found" in succeeded(result)


def test_every_metric_and_label_value_in_the_rules_and_the_dashboard_exists_from_the_start():
    exposed = generate_latest().decode()
    queries = " ".join([*(rule["expr"] for rule in RULES), *dashboard_queries()])

    names = set(re.findall(r"reactor_\w+", queries))
    selected = re.findall(r'(reactor_\w+)\{(\w+)=~?"([^"]+)"', queries)

    assert len(names) > 15
    assert names <= set(re.findall(r"^(?:# TYPE )?(reactor_\w+)", exposed, re.MULTILINE))
    known = {
        "reactor_workload_trouble": {*UNPROTECTED, Reason.DOWN, Reason.STUCK},
        "reactor_workload_incident": set(INCIDENTS),
    }
    assert all(
        value in known[name] if name in known else f'{name}{{{label}="{value}"}}' in exposed
        for name, label, values in selected
        for value in values.split("|")
    )


def documented_route(receiver):
    """The manual's configuration of Alertmanager, with its receivers' addresses on loopback."""
    [text] = re.findall(r"```yaml\n(route:.*?)```", (ROOT / "docs/alerts.md").read_text(), re.S)
    config = yaml.safe_load(text)
    config["route"] |= {"group_wait": "0s", "group_interval": "1s"}
    for one in config["receivers"]:
        one["webhook_configs"] = [{"url": f"{receiver.url}/{one['name']}"}]
    return config


@pytest.mark.usefixtures("promtool")
def test_each_team_gets_its_own_alerts_from_the_real_prometheus_and_alertmanager(world):
    a, b = world.nodes()
    lost = {"on-eviction": "false", "on-cordon": "false"}
    story = world.deploy(on=a, budget=False, labels=lost)
    world.deploy("well", on=b, budget=False)
    service, receiver = world.start_with_webhook(), Receiver()
    world.cleanups.append(receiver.shutdown)
    config = json.loads(
        json.dumps(documented_route(receiver)).replace('\\"shop\\"', f'\\"{world.namespace}\\"')
    )
    start_alerting(world, service.address, FILES / "alerts.yaml", config)
    forbid(world, "nodes", "!has(object.spec.taints)")
    taint = {"spec": {"taints": [{"key": "test", "effect": "NoSchedule"}]}}
    until_denied(world, f"/api/v1/nodes/{a}", taint)

    def received(name):
        return next((one for one in receiver.alerts if one[1]["alertname"] == name), None)

    world.lab.kubelets.startups["api"] = "never"
    world.cleanups.append(lambda: world.lab.kubelets.startups.pop("api"))
    world.evict(*story.serving())
    world.interrupt(b)  # the taint on its node is denied, which is the platform's matter

    path, labels = world.until(lambda: received("ReactorWorkloadDown"), "the alert", 90)
    assert path == "/shop-team"
    assert [labels[key] for key in ("namespace", "kind", "name")] == [
        world.namespace,
        "Deployment",
        "api",
    ]
    path, labels = world.until(lambda: received("ReactorWritesDenied"))
    assert (path, labels["kind"], labels.get("namespace")) == ("/platform", "Node", None)
    world.lab.kubelets.set_ready(*story.pods.values(), True)
    assert world.until(lambda: received("ReactorPodsLetGo"))[0] == "/shop-team"
    assert not [
        one for one in service.metrics() if 'name="well"' in one or 'reason="Down",w' in one
    ]


def test_the_series_that_name_a_workload_are_capped_and_go_away():
    def series():
        return generate_latest().decode().count("reactor_workload_incident{")

    trouble = Trouble()
    for number in range(2 * MOST_SERIES):
        trouble.note_incident(Key("Deployment", "shop", f"api-{number}"), Reason.LET_GO, now=0)
    assert series() == MOST_SERIES

    trouble.expire(now=INCIDENT_LASTS)

    assert series() == 0
