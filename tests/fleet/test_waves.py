"""Waves and shunned nodes, beside the real scheduler and under the chart's account."""

from harness.world import spot
from reactor.lab import manifests


def big(world):
    """A market of the test's own, since a wave outlives it on the lab's Lease."""
    return spot(f"big-{world.namespace}")


def test_a_spare_takes_a_fuller_node_rather_than_one_of_the_market_being_reclaimed(world):
    home = world.node("a", labels=big(world))
    story = world.deploy(budget=False)
    for letter in "bcd":
        world.node(letter, labels=big(world))
    other = world.node("other", labels=spot("small"), cpu="200m")
    world.start_with_webhook()

    world.interrupt(home)

    world.expect_arrived(story, [other])
    world.until(lambda: not world.fenced(), "the taints to go")
    assert story.new_pods == 1


def test_a_shunned_node_still_takes_the_pods_of_others(world):
    home = world.node("a")
    story = world.deploy(budget=False, spec={"minReadySeconds": 0})
    retiring = world.node("b", labels={"reactor/retiring": "true"})
    other = world.node("c")
    gate = {"template": {"spec": {"schedulerName": "nobody"}}}
    [replica_set] = world.api.list("ReplicaSet", world.namespace)
    world.patch("Deployment", "api", {"spec": {"paused": True}})
    world.patch("ReplicaSet", replica_set["metadata"]["name"], {"spec": gate})
    world.start_with_webhook()
    world.cordon(home)
    world.until(lambda: world.fenced() == [retiring] and len(story.pods) == 2, "the mark")

    pinned = {"nodeSelector": {manifests.HOSTNAME: retiring}}
    stranger = world.deploy("stranger", budget=False, labels={"enabled": None}, pod=pinned)

    assert (stranger.nodes(), world.fenced()) == ([retiring], [retiring])
    assert not world.api.get("Node", "", other)["spec"].get("taints")


def test_an_upgrade_that_drains_old_nodes_one_by_one_restarts_the_pod_once(world):
    def add(letter, version, **options):
        node = manifests.node(f"{world.namespace}-{letter}", **options)
        node["status"]["nodeInfo"] = {"kubeletVersion": version}
        return world.api.create(node)["metadata"]["name"]

    old = [add(letter, "v1.33.9-eks-fff") for letter in "abc"]
    story = world.deploy(on=old[0], budget=False)
    new = add("new", "v1.34.1-eks-000", cpu="200m")
    world.start_with_webhook()

    for node in old:
        assert world.drain(node).wait() == 0

    world.expect_moved(story, to=new)


def test_a_wave_moves_an_early_workload_and_outlives_the_node_and_the_leader(world):
    lost, home, same = (world.node(letter, labels=big(world)) for letter in "abc")
    early = world.deploy(on=home, budget=False, labels={"early": "true"})
    late = world.deploy("late", on=same, budget=False)
    other = world.node("other", labels=spot("small"), cpu="300m")
    service = world.start_with_webhook()

    world.interrupt(lost)

    world.expect_moved(early, to=other)
    market = f"big-{world.namespace} in z1"
    assert f"(wave: {market} lost node {lost} at " in world.event("SurgeStarted")["message"]
    world.lab.kubelets.kill_node(lost)
    wave = world.until(lambda: world.cli_json("explain", f"node/{same}")["wave"], "the Lease")
    assert (wave["market"], wave["lostNode"]) == (market, lost)
    assert lost in world.cli("explain", "-n", world.namespace, "deployment/late").stdout
    world.restart(service)
    assert late.new_pods == 0
    world.patch("Deployment", "late", {"metadata": {"labels": {"reactor/early": "true"}}})
    world.expect_moved(late, to=other)
