"""reactor agrees with kubectl, Argo CD, Cluster Autoscaler and other tools' webhooks."""

import json
import os

import pytest
import yaml

from harness.chart import UNSCHEDULED, Release, succeeded
from harness.forked import run_cli
from harness.mutating import mutate
from reactor.kube.client import proxy_for
from reactor.lab.api import path_of

STATUS_TAINT = "status-taint.cluster-autoscaler.kubernetes.io/reactor"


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
    values = {"settings": {"fenceTaint": STATUS_TAINT}}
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
    assert [taint["key"] for taint in world.get("Node", a)["spec"]["taints"]] == [STATUS_TAINT]
    world.ready_on(b, story)
    world.expect_moved(story, b)
    world.until(lambda: not world.get("Node", a)["spec"].get("taints"), "the fence to go")
    assert [taint["key"] for taint in world.get("Node", stale)["spec"]["taints"]] == ["full"]


def test_check_warns_of_cluster_autoscaler_and_of_an_hpa_that_remembers(world):
    world.nodes()
    world.deploy("cluster-autoscaler")
    world.hpa("cluster-autoscaler", maxReplicas=3)

    advised = succeeded(world.cli("check", "-n", world.namespace))

    assert f"--fence-taint {STATUS_TAINT}" in advised
    assert "HpaRemembers" in advised
    flags = (f"--fence-taint={STATUS_TAINT}", "--method=detach")
    mended = succeeded(world.cli("check", "-n", world.namespace, *flags))
    assert ("--fence-taint" in mended, "HpaRemembers" in mended) == (False, False)
