"""The method `recreate` on the lab, where the real scheduler answers the placeholder."""

import pytest

from harness.volumes import in_zone, mounting, with_claim_template
from harness.world import KARPENTER_TAINT
from reactor.lab import manifests
from reactor.lab.api import path_of
from reactor.operations.history import account_in

ONE_CPU = {"requests": {"cpu": "1"}}


def database(world, on, kind="Deployment", containers=None, pod=None, **options):
    """Its volume is in zone z1, and it asks for one CPU."""
    item = world.manifest(on=on, kind=kind, pod=pod, **options)
    spec = item["spec"]["template"]["spec"]
    spec["containers"][0] |= {"resources": ONE_CPU} | (containers or {})
    if kind == "StatefulSet":
        item["spec"] |= with_claim_template(world, **in_zone("z1"))
    else:
        spec |= mounting(world, "data", **in_zone("z1"))
    return world.apply(item, budget=False)


def node(world, letter, zone="z1", cpu="1"):
    return world.node(letter, cpu=cpu, labels={"zone": zone})


def the_placeholder(world):
    [placeholder] = world.until(world.placeholders, "a placeholder")
    return placeholder


def expect_recreated(world, story, on):
    world.until(lambda: story.nodes() == [on], f"the pod to be on {on}")
    account = account_in(world.event("Moved"))
    world.expect_clean()
    assert (story.counts, story.new_pods, account["method"]) == ([1], 1, "recreate")
    assert not {"deployments", "statefulsets"} & dict(world.writes()).keys()


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
def test_a_drain_waits_for_a_node_in_the_zone_of_the_volume(world, kind):
    home = node(world, "a")
    node(world, "elsewhere", zone="z2")
    story = database(world, home, kind)
    [old] = story.serving()
    world.start_with_webhook()
    drain = world.drain(home)
    the_placeholder(world)
    world.until(lambda: "has no node" in world.evict(old)[1], "the scheduler's answer")
    assert (story.new_pods, story.had_gap) == (0, False)

    new = node(world, "new")

    assert drain.wait() == 0
    expect_recreated(world, story, new)


def test_the_placeholder_has_the_templates_requests_and_the_pods_rules(world):
    home, crowded = node(world, "a", cpu="4"), node(world, "crowded", cpu="4")
    taint = {"key": "gpu", "effect": "NoSchedule"}
    own = {"labelSelector": {"matchLabels": {"app": "api"}}, "topologyKey": "zone"}
    rules = {
        "tolerations": [{"operator": "Exists"}],
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [own]}},
        "initContainers": [{"name": "migrate", "image": "migrate:2"}],
    }
    ports = {"ports": [{"containerPort": 80, "hostPort": 8080}]}
    server = manifests.pod_template("server")["spec"]["containers"][0] | ports
    labels = {"labels": {"app": "server"}}
    world.create(
        "Pod", "server", metadata=labels, spec={"containers": [server], "nodeName": crowded}
    )
    story = database(world, home, containers=ports, pod=rules)
    [old] = story.serving()
    resized = {"containers": [{"name": "app", "resources": {"requests": {"cpu": "3"}}}]}
    path = f"{path_of('Pod', world.namespace, old['metadata']['name'])}/resize"
    status = {"containerStatuses": [old["status"]["containerStatuses"][0] | {"resources": {}}]}
    world.lab.kubelets._patch_status(old, status)
    world.api.call("PATCH", path, {"spec": resized}, "application/strategic-merge-patch+json")
    right = node(world, "right")
    for name in (home, right):
        world.taint(name, taint)
    world.start_with_webhook()

    world.interrupt(home)

    assert right in world.event("PlaceReady")["message"]
    containers = the_placeholder(world)["spec"]["containers"]
    assert [one["image"] for one in containers] == ["app:1", "migrate:2"]
    assert containers[0]["resources"] == ONE_CPU


def test_it_preempts_the_reserve_and_a_drain_of_its_node_is_not_refused(world):
    home = node(world, "a")
    story = database(world, home)
    spare = node(world, "spare")
    holder = manifests.pod_template("reserve")
    holder["metadata"]["labels"]["reactor-reserve"] = "gpu"
    holder["spec"]["containers"][0]["resources"] = ONE_CPU
    holder["spec"] |= {"priorityClassName": "reactor-placeholder-optional", "nodeName": spare}
    world.create("Pod", "reserve", **holder)
    world.start_with_webhook()

    world.interrupt(home)

    assert spare in world.event("PlaceReady")["message"]
    assert world.kubectl("drain", spare, "--dry-run=client").returncode == 0
    assert world.evict(*story.serving())[0] == 201
    expect_recreated(world, story, spare)


@pytest.mark.parametrize("ended_by", ["the next leader", "release"])
def test_no_placeholder_outlives_a_crash(world, ended_by):
    home = node(world, "a")
    story = database(world, home)
    service = world.start_with_webhook()
    world.taint(home, KARPENTER_TAINT)
    the_placeholder(world)
    service.kill()

    if ended_by == "release":
        assert world.cli_json("release")["ok"]
    else:
        world.taint(home)
        service.start()

    world.expect_stayed(story, counts=[1])


def test_check_and_survey_give_the_gaps_and_reactor_move_recreates_it(world):
    home = node(world, "a")
    story = database(world, home, labels={"start-up": "10s"})
    world.create(
        "Pod", "bare", spec={"containers": [{"name": "app", "image": "app:1"}], "nodeName": home}
    )
    world.start_with_webhook("--node-autoscaler=yes")

    report = world.cli_json("check", "-n", world.namespace)
    survey = world.cli_json("survey", "-n", world.namespace)

    for row in (*report["workloads"], *survey["workloads"]):
        assert (row["method"], row["reason"]) == ("recreate", "ReadWriteOnceVolume")
        assert (row["drainGapSeconds"], row["drainGapWithoutReactorSeconds"]) == (10, 70)
    assert (report["ok"], report["workloads"][0]["protected"]) == (False, False)
    assert [(one["name"], one["pods"]) for one in survey["uncovered"]] == [("bare", 1)]
    assert "~70s" in world.cli("check", "-n", world.namespace).stdout
    world.patch("Deployment", "api", {"metadata": {"labels": {"reactor/method": "recreate"}}})
    assert world.cli_json("check", "-n", world.namespace)["ok"]
    assert world.cli("move", "deployment/api", "-n", world.namespace, "--no-wait").returncode == 0
    the_placeholder(world)
    expect_recreated(world, story, node(world, "new"))


def test_outside_the_chart_it_needs_no_priority_class(world):
    home = node(world, "a")
    story = database(world, home)
    flags = (*world.webhook.flags(), "--lease-namespace=reactor")
    world.services.append(world.lab.reactor("run", *flags))
    world.webhook.wait(world.namespace)
    drain = world.drain(home)
    assert the_placeholder(world)["spec"]["priority"] == 0

    new = node(world, "new")

    assert drain.wait() == 0
    expect_recreated(world, story, new)


def named_database(world, name, on, pod=None, tier=None):
    item = world.manifest(name, on=on, kind="StatefulSet", pod=pod)
    template = item["spec"]["template"]
    template["metadata"]["labels"] |= {"tier": tier} if tier else {}
    template["spec"]["containers"][0] |= {"resources": ONE_CPU}
    item["spec"] |= with_claim_template(world, name, **in_zone("z1"))
    return world.apply(item, budget=False)


def place_of(world, name):
    def find():
        return [one for one in world.events(name) if one["reason"] == "PlaceReady"]

    return world.until(find, f"a place for {name}")[0]["message"].split()[1]


@pytest.mark.parametrize("repelling", [("one", "two"), ("one",)], ids=["both", "only one"])
def test_two_pods_that_repel_each_other_get_different_places(world, repelling):
    term = {"labelSelector": {"matchLabels": {"tier": "db"}}, "topologyKey": manifests.HOSTNAME}
    rule = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    homes = {name: node(world, name) for name in ("one", "two")}
    stories = [
        named_database(world, name, home, {"affinity": rule} if name in repelling else None, "db")
        for name, home in homes.items()
    ]
    large = node(world, "large", cpu="8")
    world.start_with_webhook("--node-autoscaler=yes")

    for home in homes.values():
        world.interrupt(home)

    def are_answered():
        pods = world.placeholders()
        return len(pods) == 2 and all(pod["status"].get("conditions") for pod in pods)

    world.until(are_answered, "the scheduler to answer both placeholders")
    assert sorted(pod["spec"].get("nodeName", "") for pod in world.placeholders()) == ["", large]
    small = node(world, "small", cpu="2")
    for drain in [world.drain(home) for home in homes.values()]:
        assert drain.wait(60) == 0
    world.until(
        lambda: {name for story in stories for name in story.nodes()} == {large, small},
        "a pod on each node",
    )


def test_each_of_several_pods_goes_to_the_node_that_has_pulled_its_images(world):
    home = node(world, "a", cpu="4")
    stories = {name: named_database(world, name, home) for name in ("one", "two", "three", "four")}
    for letter in "bcde":
        node(world, letter, cpu="8")
    world.start_with_webhook()
    world.interrupt(home)
    places = {name: [place_of(world, name)] for name in stories}

    assert world.drain(home).wait(60) == 0

    world.until(lambda: all(one.nodes() not in ([], [home]) for one in stories.values()), "all")
    assert {name: story.nodes() for name, story in stories.items()} == places
