"""The commands, Events and metrics of a team that runs on spot nodes."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.chart import succeeded
from harness.world import preferring, spot
from reactor.lab.processes import free_port

ON_DEMAND = {"eks.amazonaws.com/capacityType": "ON_DEMAND"}


def test_survey_suggests_the_label_which_then_brings_the_workload_to_spot(world):
    a, b = world.nodes(labels=ON_DEMAND)
    story = world.deploy(budget=False, pod=preferring(a, b))
    world.start_with_webhook()
    [row] = world.cli_json("survey", "-n", world.namespace)["workloads"]
    assert row["returnToSpot"] in succeeded(world.cli("survey", "-n", world.namespace))

    succeeded(world.kubectl(*row["returnToSpot"].replace("30m", "2s").split()[3:]))
    world.until(world.placeholders, "a placeholder")
    assert story.new_pods == 0
    spot_node = world.node("s", labels=spot("m5.large"))

    world.expect_moved(story, to=spot_node)
    assert "Cause return" in world.event("Moved")["message"]


def test_move_to_spot_waits_for_a_spot_node_and_history_has_the_hours_on_demand(world):
    first = world.node("a", labels=spot("m5.large"))
    for letter in "bc":
        world.node(letter, labels=ON_DEMAND)
    story = world.deploy(on=first, budget=False)
    world.start_with_webhook()
    to_spot = ("move", "deploy/api", "-n", world.namespace, "--to", "spot")
    assert "on a spot node already" in world.cli(*to_spot).stderr
    world.interrupt(first)
    world.event("Moved")
    time.sleep(4)

    with ThreadPoolExecutor() as threads:
        moving = threads.submit(world.cli, *to_spot)
        world.until(world.placeholders, "a placeholder")
        second = world.node("s", labels=spot("c5.large"))
        succeeded(moving.result())

    world.until(lambda: story.nodes() == [second])
    assert (story.new_pods, story.had_gap) == (2, False)
    groups = world.cli_json("history", "-n", world.namespace, "--by", "cause")["groups"]
    hours = {group["cause"]: group["onDemandHours"] for group in groups}
    assert hours["return"] == 0 < hours["interruption"] < 0.02


@pytest.mark.parametrize("by", ["command", "label"])
def test_an_optional_pause_stops_a_cordon_but_not_a_drain_or_a_notice(world, by):
    a, b, c = world.nodes(3)
    story = world.deploy(budget=False, pod=preferring(a, b, c))
    service = world.start_with_webhook()
    if by == "command":
        world.cleanups.append(lambda: world.cli("resume"))
        succeeded(world.cli("pause", "--optional", "--for", "2h", "--reason", "Sale \x1b[2J week"))
        world.until(lambda: service.metric("reactor_paused_optional"))
    else:
        marks = {"reactor/paused": "optional", "reactor/pause-reason": "Sale \x1b[2J week"}
        world.patch("Namespace", world.namespace, {"metadata": {"annotations": marks}})

    world.cordon(a)
    world.event("PausedOptional")
    for command in ("status", "check"):
        assert "Sale \\x1b[2J week" in succeeded(world.cli(command, "-n", world.namespace))
    assert (story.new_pods, service.metric("reactor_paused")) == (0, 0)

    assert world.drain(a).wait(60) == 0
    world.expect_moved(story, to=b)
    world.interrupt(b)
    world.expect_arrived(story, [c])


def test_an_outage_with_no_move_is_told_as_it_begins_and_booked_under_the_notice(world):
    a, b = world.nodes()
    story = world.deploy(
        on=a, budget=False, labels={"on-interruption": "false", "on-eviction": "false"}
    )
    service = world.start_with_webhook()
    world.hold_starts(b)
    world.interrupt(a)
    world.caught_up(service)
    world.taint(a, {"key": "closed", "effect": "NoSchedule"})

    world.evict(*story.serving())

    assert world.event("Down")["type"] == "Warning"
    assert "LetGo" not in world.reasons()
    time.sleep(1)
    world.ready_on(b, story)
    world.event("LetGo")
    labels = f'cause="interruption",gap="true",namespace="{world.namespace}",outcome="LetGo"'
    assert service.metric(f"reactor_moves_total{{{labels}}}") == 1
    assert world.reasons().count("Down") == 1


def test_explain_tells_who_took_the_reserve_and_where_the_time_went(world):
    a, b = world.nodes(cpu="100m")
    story = world.deploy(on=a, budget=False, labels={"stop-time": "4s"})
    low = world.create(
        "PriorityClass", world.namespace, False, apiVersion="scheduling.k8s.io/v1", value=-10
    )
    reserve = world.manifest(
        "reserve",
        b,
        labels={"enabled": "false"},
        pod={"priorityClassName": low["metadata"]["name"]},
    )
    reserve["spec"]["template"]["metadata"]["labels"]["reactor-reserve"] = "gpu"
    world.apply(reserve, budget=False)
    service, whole = (
        world.start_with_webhook("--spot-notice=8s"),
        'reactor_reserve_whole{reserve="gpu"}',
    )
    world.until(lambda: service.metric(whole))
    world.deploy("batch", budget=False, labels={"enabled": "false"})
    world.until(lambda: service.metrics()[whole] == 0)

    world.interrupt(a)
    world.drain(a)
    assert (
        f"Deployment {world.namespace}/batch took the reserve"
        in world.event("HoldOpened")["message"]
    )
    world.event("Down")
    world.event("DeadlineMissed")
    world.node("c", cpu="1")

    account = json.loads(world.event("Moved")["metadata"]["annotations"]["reactor/account"])
    assert account["waitForNodeSeconds"] > 5 > account["pullSeconds"] + account["startSeconds"]
    assert (account["cause"], account["downSeconds"] > 1) == ("interruption", True)
    told = succeeded(world.cli("explain", "deploy/api", "-n", world.namespace))
    for words in (
        "waiting for a node",
        "batch had taken the reserve",
        "before its node's deadline",
    ):
        assert words in told
    assert "Keep spare capacity" not in str(world.events())
    assert story.had_gap


def test_survey_counts_a_gap_on_spot_and_check_lists_only_the_unusual_methods(world):
    a, _ = world.nodes(labels=spot("m5.large"))
    world.deploy("slow", on=a, budget=False, labels={"start-up": "5m"})
    world.deploy("detached", on=a, budget=False, labels={"method": "detach"})
    world.start_with_webhook()

    totals = world.cli_json("survey", "-n", world.namespace)["totals"]
    methods = world.cli("check", "-n", world.namespace).stdout.split("METHOD")[1].split("\n\n")[0]

    assert (totals["atRisk"], totals["atRiskOnSpot"]) == (0, 1)
    assert ("detached" in methods, "slow" in methods) == (True, False)


def test_check_fails_while_the_service_cannot_reach_kafka(world):
    service = world.launch(f"--kafka-brokers=127.0.0.1:{free_port()}")
    service.wait_until(service.is_ready)

    def failed():
        rows = world.cli_json("check", "-n", world.namespace)["setup"]
        return [row for row in rows if not row["ok"]]

    [row] = world.until(failed)
    assert (row["check"], "the service cannot read it" in row["detail"]) == ("Kafka", True)
