"""What a spare needs, and what the commands make of it."""

import json
import time

import pytest
import yaml

from harness.chart import UNSCHEDULED, Release, succeeded
from reactor.model.karpenter import NodeClaim
from reactor.model.objects import Key
from reactor.model.text import timestamp
from reactor.scheduling.timing import learned_launch
from reactor.workload.observe import take_snapshot
from tests.simulation.simulation import at_rest

ONE_CPU = {
    "containers": [{"name": "app", "image": "app:1", "resources": {"requests": {"cpu": "1"}}}]
}


def listed(world, command, *flags):
    found = world.cli_json(command, "-n", world.namespace, *flags)["workloads"]
    return {one["name"]: one for one in found}


def test_a_launch_is_learned_from_a_pools_claims_or_else_from_what_waited_for_its_nodes():
    sim, key = at_rest()
    assert learned_launch(sim.truth, sim.truth.node("a")) is None
    sim.put(sim.pods(key)[0], created=sim.now - 70, scheduled_at=sim.now + 15)
    plain = sim.put(sim.truth.node("a"), ready_since=sim.now + 14)
    for number, seconds in enumerate((40, 50, 600)):
        sim.new(
            NodeClaim,
            Key("NodeClaim", "", f"c{number}"),
            node=f"n{number}",
            initialized_at=sim.now + seconds,
        )
        claimed = sim.put(sim.add_node(f"n{number}"), group="gpu")

    assert [learned_launch(sim.truth, node) for node in (plain, claimed)] == [85, 50]


@pytest.mark.parametrize(
    ("labels", "timeout"),
    [
        ({"start-up": "20m"}, 2400),
        ({"start-up": "1m"}, 600),
        ({"start-up": "20m", "timeout": "25m"}, 1500),
    ],
)
def test_unless_a_label_sets_it_the_timeout_is_at_least_twice_the_lead(labels, timeout):
    sim, key = at_rest(labels=labels)
    assert take_snapshot(sim.truth, sim.workload(key)).policy.timeout == timeout


def test_a_start_up_outlives_a_flap_a_restart_and_the_leader_with_no_write(world):
    world.nodes()
    [pod] = world.deploy(startup=2).serving()
    service = world.start()
    first = listed(world, "check")["api"]["startUpSeconds"]
    path = f"/api/v1/namespaces/{world.namespace}/pods/{pod['metadata']['name']}/status"
    flapped = {
        "type": "Ready",
        "status": "True",
        "lastTransitionTime": timestamp(time.time() + 100),
    }
    [container] = pod["status"]["containerStatuses"]

    for status in (
        {"conditions": [flapped]},
        {"containerStatuses": [container | {"restartCount": 1}]},
    ):
        world.api.call("PATCH", path, {"status": status}, "application/strategic-merge-patch+json")
        world.until(lambda: listed(world, "check")["api"]["startUpSeconds"] == first)
    world.restart(service)
    service.wait_for_kafka()

    assert listed(world, "check")["api"]["startUpSeconds"] == first in (2, 3)
    assert world.writes() == []


def test_check_tells_a_drain_from_a_spot_notice_and_names_what_would_close_the_gap(world):
    world.node("a", cpu="1")
    world.deploy("waits", labels={"start-up": "70s"}, pod=ONE_CPU)
    world.node("b", cpu="900m", labels={"reactor/spot-notice": "2m30s"})
    world.node("c", cpu="500m")
    on_b = {"on": f"{world.namespace}-b"}
    world.deploy("fits", labels={"start-up": "140s"}, **on_b)
    world.deploy("hurried", labels={"start-up": "40s", "timeout": "30s"}, **on_b)
    world.deploy("cluster-autoscaler", labels={"enabled": None}, **on_b)

    found = listed(world, "check")

    keys = ("protected", "protectedOnSpot", "leadSeconds", "marginSeconds", "spotGapSeconds")
    assert [found["waits"][key] for key in keys] == [True, False, 130, -10, 40]
    assert (found["waits"]["launchAssumed"], found["waits"]["spotFix"]) == (
        True,
        "a reserve would close it, and reactor/early=true often does",
    )
    assert [found["fits"][key] for key in keys] == [True, True, 140, 10, 0]
    assert (found["hurried"]["protected"], found["hurried"]["reason"]) == (False, "TimeoutTooShort")
    told = listed(world, "check", "--node-launch=20s", "--spot-notice=100s")
    assert [told[name]["marginSeconds"] for name in ("waits", "fits")] == [10, 10]


def test_a_pod_with_a_long_grace_period_serves_until_its_stop_time_and_keeps_its_spare(world):
    a, b = world.nodes()
    long_grace = {"terminationGracePeriodSeconds": 120}
    story = world.deploy(on=a, budget=False, labels={"start-up": "20s"}, pod=long_grace)
    [old] = story.serving()
    world.hold_starts(b)
    world.start_with_webhook("--spot-notice=8s")
    noticed = int(time.time())

    world.interrupt(a)

    world.pods_on(b, story)
    assert world.evict(old)[0] == 429
    world.until(lambda: story.had_gap, "reactor to let it go, with no further try")
    assert story.ready[-1][0] >= noticed + 6
    world.ready_on(b, story)
    world.event("Moved")
    assert story.new_pods == 1
    assert {"HoldOpened", "Downtime"} <= set(world.reasons())


def test_the_reserve_that_survey_prints_takes_the_launch_out_of_the_lead_and_is_used(world):
    pool = {"pool": world.namespace}
    homes = [world.node(letter, cpu="1", labels=pool) for letter in "ab"]
    probe = {"readinessProbe": {"tcpSocket": {"port": 8080}}}
    pod = {"containers": [ONE_CPU["containers"][0] | probe], "nodeSelector": pool}
    stories = [
        world.deploy(f"w{n}", on=home, budget=False, pod=pod, labels={"start-up": "80s"})
        for n, home in enumerate(homes)
    ]
    world.node("other")
    world.deploy("cluster-autoscaler", labels={"enabled": None})
    reserve = world.cli_json("survey", "-n", world.namespace)["reserve"]
    assert (reserve["cost"]["cpu"], reserve["secondReplicas"]["cpu"]) == (1, 2)
    printed = succeeded(world.cli("survey", "-n", world.namespace))
    values = yaml.safe_load(printed[printed.index("reserve:\n") :])
    assert json.dumps(values["reserve"]) == json.dumps(reserve["values"])
    values["reserve"][0]["images"] = ["app:1", {"image": "bare:1", "command": ["/app", "-h"]}]

    release = Release(world.lab, f"reactor-{world.namespace}", UNSCHEDULED | values)
    world.cleanups.append(lambda: world.api.delete("Deployment", release.namespace))
    spare_node = world.node("c", cpu="1", labels=pool)
    world.until(lambda: listed(world, "survey")["w0"]["marginSeconds"] == 40)
    world.start_with_webhook()
    world.interrupt(homes[0])

    world.expect_moved(stories[0], to=spare_node)
    assert not [name for _, name in world.writes() if "reserve" in name]
