"""reactor agrees with kubectl, Argo CD, Cluster Autoscaler and other tools' webhooks."""

import json
import os

import pytest
import yaml

from harness.chart import CHART, UNSCHEDULED, Release, succeeded
from harness.forked import run_cli
from harness.mutating import mutate
from reactor.kube.client import proxy_for
from reactor.lab.api import path_of
from reactor.lab.processes import free_port

OWN_KEY = "example.com/leaving"


def kubeconfig(lab, file, context, namespace, user=None):
    content = yaml.safe_load(lab.service_kubeconfig.read_text())
    [entry], [account] = content["contexts"], content["users"]
    entry["name"] = content["current-context"] = account["name"] = context
    entry["context"] |= {"namespace": namespace, "user": context}
    account["user"] = user(account["user"]) if user else account["user"]
    file.write_text(json.dumps(content))
    return str(file)


@pytest.fixture
def own_release(world, release):
    def install(values):
        kafka = {"kafka": {"brokers": [world.lab.kafka.address]}, "releaseOnUninstall": False}
        own = Release(world.lab, f"reactor-{world.namespace}", UNSCHEDULED | kafka | values)
        uninstall = ("helm", "uninstall", own.name, "-n", own.namespace)
        world.cleanups.append(lambda: world.lab.control_plane.run(*uninstall))
        world.cleanups.append(lambda: world.api.delete("Lease", own.namespace))
        return own

    return install


def test_of_several_kubeconfigs_the_first_chooses_the_context(world, tmp_path):
    world.nodes()
    world.deploy()
    (tmp_path / "empty").touch()
    first = kubeconfig(world.lab, tmp_path / "first", "first", world.namespace)
    second = kubeconfig(world.lab, tmp_path / "second", "second", "default")
    files = os.pathsep.join([str(tmp_path / "empty"), first, second])
    succeeded(run_cli("explain", "deployment/api", environment={"KUBECONFIG": files}))


def test_a_kubeconfigs_own_impersonation_counts(world, tmp_path):
    file = kubeconfig(world.lab, tmp_path / "as", "as", "default", lambda u: u | {"as": "nobody"})
    assert '"nobody"' in run_cli("status", f"--kubeconfig={file}").stderr


def test_a_plugin_is_found_beside_its_kubeconfig_and_its_error_is_shown(lab, tmp_path):
    plugin = tmp_path / "login"
    plugin.write_text(f"#!/bin/sh\necho {'x' * 400} Log in again >&2\nexit 1\n")
    plugin.chmod(0o755)
    user = {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "./login"}}
    file = kubeconfig(lab, tmp_path / "config", "plugin", "default", lambda _: user)
    assert "Log in again" in run_cli("status", f"--kubeconfig={file}").stderr


@pytest.mark.parametrize(
    ("no_proxy", "is_direct"),
    [("10.0.0.0/8", True), ("a.test, 10.96.0.1", True), ("192.168.0.0/16,::/0", False)],
)
def test_no_proxy_may_hold_address_ranges(monkeypatch, no_proxy, is_direct):
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:1")
    monkeypatch.setenv("no_proxy", no_proxy)
    assert (proxy_for("https://10.96.0.1:443") is None) == is_direct


def test_with_no_lease_another_fence_and_a_mutating_neighbour_a_move_still_works(
    world, own_release
):
    values = {"settings": {"fenceTaint": OWN_KEY}}
    release = own_release(values | {"admissionPolicies": {"mutatedKeys": ["touched"]}})
    world.api.delete("Lease", release.namespace)
    a, b, stale = world.nodes(3)
    world.taint(
        stale,
        {"key": "reactor/leaving", "effect": "NoSchedule"},
        {"key": "full", "effect": "NoSchedule"},
    )
    story = world.deploy(on=a)
    world.hold_starts(b)

    def touch(item):
        version = item["metadata"]["resourceVersion"]
        return [{"op": "add", "path": "/metadata/labels/touched", "value": version}]

    mutate(world, "deployments", touch, path_of("Deployment", world.namespace, "api"))
    world.start(release=release)

    world.interrupt(a)

    world.pods_on(b, story)
    assert [taint["key"] for taint in world.get("Node", a)["spec"]["taints"]] == [OWN_KEY]
    world.ready_on(b, story)
    world.expect_moved(story, b)
    world.until(lambda: not world.get("Node", a)["spec"].get("taints"), "the fence to go")
    assert [taint["key"] for taint in world.get("Node", stale)["spec"]["taints"]] == ["full"]


def test_check_warns_of_an_hpa_that_remembers(world):
    world.nodes()
    world.deploy()
    world.hpa(maxReplicas=3)

    assert "HpaRemembers" in succeeded(world.cli("check", "-n", world.namespace, "--method=scale"))
    assert "HpaRemembers" not in succeeded(world.cli("check", "-n", world.namespace))


def test_an_upgrade_goes_through_beside_the_admissions_enforcer_of_aks(world, own_release):
    release = own_release({"namespaces": [world.namespace]})
    path = f"/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/{release.name}"

    def upgrade(*flags):
        arguments = ("upgrade", release.name, CHART, "-n", release.namespace, "--reuse-values")
        return world.lab.control_plane.run("helm", *arguments, *flags)

    def enforce():
        live = world.api.call("GET", path)
        if live["metadata"]["annotations"].get("admissions.enforcer/disabled") != "true":
            own = {"key": "control-plane", "operator": "DoesNotExist"}
            live["webhooks"][0]["namespaceSelector"]["matchExpressions"].append(own)
            world.api.call("PUT", f"{path}?fieldManager=admissionsenforcer", live)

    enforce()
    succeeded(upgrade())

    succeeded(upgrade("--set-string=webhook.annotations.admissions\\.enforcer/disabled=false"))
    enforce()  # as it did to the chart of 0.2.0
    as_new = "--set-string=webhook.annotations.admissions\\.enforcer/disabled=true"
    assert "conflict" in upgrade(as_new).stderr
    succeeded(upgrade(as_new, "--force-conflicts"))
    enforce()
    succeeded(upgrade())


def test_a_namespace_that_the_webhook_leaves_out_is_no_fault_but_has_no_hold(world):
    world.nodes()
    world.deploy(budget=False)
    world.start(
        *world.webhook.flags(free_port()), f"--webhook-exclude-namespaces={world.namespace}"
    )

    report = world.cli_json("check", "-n", world.namespace)

    assert [one["check"] for one in report["setup"] if not one["ok"]] == []
    assert [one["reason"] for one in report["workloads"]] == ["NoBudget"]
