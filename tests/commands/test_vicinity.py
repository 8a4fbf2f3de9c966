"""A question about one namespace reads little of the cluster, yet gets a full look's answer."""

import json
from contextlib import closing
from urllib.parse import parse_qs, urlsplit

import pytest

from harness.forked import run_cli
from harness.world import World
from reactor.lab.manifests import HOSTNAME


def asking_for(cpu, **more):
    container = {"name": "app", "image": "app:1", "resources": {"requests": {"cpu": cpu}}}
    return {"containers": [container], **more}


@pytest.fixture
def strangers(lab, release, world):
    with closing(World(lab, release)) as other:
        yield other


def fill(strangers, nodes, cpu):
    for number, node in enumerate(nodes):
        pod = asking_for(cpu, nodeSelector={HOSTNAME: node})
        strangers.api.create(strangers.manifest(f"f{number}", labels={"enabled": None}, pod=pod))
    strangers.until(lambda: all(strangers.story(f"f{n}").serving() for n in range(len(nodes))))


def check(world, proxy):
    """What it says of the namespace's workload, and the selectors of its lists of others' pods."""
    selectors = []

    def note(request):
        address = urlsplit(request.path)
        if address.path == "/api/v1/pods":
            selectors.extend(parse_qs(address.query).get("fieldSelector", ()))

    proxy.intercept = note
    kubeconfig = world.release.command(server=proxy.url)[0][-1]
    said = json.loads(run_cli("check", "-n", world.namespace, "-o", "json", kubeconfig).stdout)
    everything = world.cli_json("check", "-A")["workloads"]
    assert said["workloads"] == [one for one in everything if one["namespace"] == world.namespace]
    return said["workloads"][0], selectors


def reasons(workload):
    return {note["reason"] for note in workload["findings"]}


@pytest.mark.parametrize("full", [10, 11])
def test_other_pods_are_read_node_by_node_until_room_is_found(world, strangers, proxy, full):
    home, *others = world.nodes(12, cpu="2")
    world.deploy(on=home, pod=asking_for("1"), labels={"start-up": "30s"})
    fill(strangers, others[:full], "1500m")

    workload, selectors = check(world, proxy)

    assert ("RoomUnknown" in reasons(workload)) == (full == len(others))
    assert all("spec.nodeName=" in selector for selector in selectors)


def test_most_nodes_of_a_roomy_cluster_are_not_read(world, proxy):
    nodes = [world.node(f"n{number}") for number in range(50)]
    world.deploy()

    _, selectors = check(world, proxy)

    assert 0 < len(selectors) <= len(nodes) / 2


@pytest.mark.parametrize("enabled", ["true", None])
def test_another_teams_pod_on_its_node_competes_for_room_if_it_has_opted_in(
    world, strangers, proxy, enabled
):
    home = world.node("a", cpu="4")
    world.deploy(pod=asking_for("1"), labels={"start-up": "30s"})
    strangers.deploy(pod=asking_for("1500m"), labels={"enabled": enabled})
    assert world.node("b", cpu="2") != home

    workload, _ = check(world, proxy)

    assert bool(workload["launchSeconds"]) == bool(enabled)


def test_cluster_autoscaler_is_found_in_any_namespace(world, strangers, proxy):
    world.node("a", cpu="2")
    world.deploy(pod=asking_for("1500m"))
    strangers.deploy("aws-cluster-autoscaler", labels={"enabled": None})

    workload, _ = check(world, proxy)

    assert "NoRoom" not in reasons(workload)
