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
from reactor.lab.programs import installed

FILES = ROOT / "helm" / "reactor" / "files"
RULES = yaml.safe_load((FILES / "alerts.yaml").read_text())["groups"][0]["rules"]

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
    "ReactorMissedDeadline": (
        {"reactor_missed_deadlines_total": "0x35 1x20"},
        {"reactor_missed_deadlines_total": "3x60"},
    ),
    "ReactorPodsLetGo": (
        {"reactor_let_go_down_seconds_total": "0x35 15x20"},
        {"reactor_let_go_down_seconds_total": "15x60"},
    ),
    "ReactorSurgesFail": (
        {'reactor_surges_total{outcome="Reverted"}': "0x35 1x20"},
        {'reactor_surges_total{outcome="Moved"}': "0+1x60"},
    ),
    "ReactorMovesLoop": (
        {'reactor_reports_total{reason="Looping"}': "0x35 1x20"},
        {'reactor_reports_total{reason="Moved"}': "0+1x60"},
    ),
    "ReactorSurgeStuck": ({"reactor_stuck_surges": "1x60"}, {"reactor_stuck_surges": "0x60"}),
    "ReactorWritesDenied": (
        {'reactor_write_failures_total{kind="denied"}': "0+1x60"},
        {'reactor_write_failures_total{kind="conflict"}': "0+1x60"},
    ),
    "ReactorUnprotectedWorkloads": (
        {"reactor_unprotected_workloads": "1x60"},
        {"reactor_unprotected_workloads": "0x25 1x30"},
    ),
}


def unpack_from_debian(folder):
    """With package lists of its own, so that it needs no root and installs no service."""
    (folder / "lists" / "partial").mkdir(parents=True)
    apt = ["apt-get", "-qq", f"-oDir::State::Lists={folder}/lists", f"-oDir::Cache={folder}/cache"]
    subprocess.run([*apt, "update"], check=True, capture_output=True)
    for package in ("promtool", "prometheus"):  # older releases have it in the second
        if (
            subprocess.run(
                [*apt, "download", package], cwd=folder, capture_output=True, check=False
            ).returncode
            == 0
        ):
            break
    subprocess.run(["dpkg-deb", "-x", next(folder.glob("*.deb")), folder], check=True)
    shutil.rmtree(folder / "lists")


@pytest.fixture(scope="module")
def promtool():
    if found := shutil.which("promtool"):
        return found
    if not shutil.which("apt-get") and not os.environ.get("CI"):
        pytest.skip("needs promtool on the PATH")
    return installed("promtool", unpack_from_debian) / "usr" / "bin" / "promtool"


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
    paused = {'reactor_unprotected_workloads{reason="Paused"}': "1x60"}
    tests.append(case("ReactorUnprotectedWorkloads", paused, False))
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
    assert all(
        f'{n}{{{label}="{v}"}}' in exposed
        for n, label, values in selected
        for v in values.split("|")
    )
