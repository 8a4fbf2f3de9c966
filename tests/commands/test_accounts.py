"""Every disruption has an account, and the accounts add up."""

import csv
import io
import time

import orjson
import pytest

from harness.forked import run_cli
from harness.world import spot
from reactor.cli import spreadsheets
from reactor.model.account import read_account
from reactor.operations.totals import grouped

CANNOT_MOVE = {"strategy": {"type": "Recreate"}}
RELEASED = orjson.loads(
    b'{"apiVersion":"reactor/v1","type":"Move","namespace":"shop","kind":"Deployment","name":"=a",'
    b'"cause":"cordon","source":"","drill":false,"method":"scale","pod":"p","fromNode":"a",'
    b'"toNodes":["b"],"noticed":"1970-01-01T01:00:00Z","started":"1970-01-01T01:00:00Z",'
    b'"spareReady":null,"ended":"1970-01-01T01:30:00Z","deadline":null,"overlapSeconds":1800.0,'
    b'"downSeconds":0.0,"marginSeconds":null,"outcome":"Moved","message":"","traceId":""}'
)


def accounts(world, *flags):
    return world.cli_json("history", "-n", world.namespace, *flags)


def test_an_eviction_that_passes_and_a_dead_node_are_told_but_a_delete_and_a_deploy_are_not(world):
    a, b, c = world.nodes(3)
    options = {"budget": False, "startup": 2}
    evicted = world.deploy("evicted", on=a, spec=CANNOT_MOVE, **options)
    deleted, deployed = (world.deploy(name, on=b, **options) for name in ("deleted", "deployed"))
    world.deploy("lost", on=c, **options)
    service = world.start_with_webhook()
    world.event("OverlapNotAllowed", "evicted")

    world.api.delete("Pod", world.namespace, deleted.serving()[0]["metadata"]["name"])
    world.kubectl("rollout", "restart", "deployment/deployed")
    world.until(lambda: all(len(one.ready_at) == 2 for one in (deleted, deployed)))
    assert world.evict(*evicted.serving())[0] == 201
    world.lab.kubelets.kill_node(c)

    for name in ("evicted", "lost"):
        world.event("LetGo", name)
    found = accounts(world)
    told = {one["name"]: one for one in found["moves"]}
    assert {name: one["cause"] for name, one in told.items()} == {
        "evicted": "eviction",
        "lost": "node-lost",
    }
    assert "OverlapNotAllowed: It has the Recreate strategy" in told["evicted"]["message"]
    assert told["evicted"]["downSeconds"] == pytest.approx(evicted.downtime(), abs=1.5)
    assert (found["totals"]["moves"], found["totals"]["outcomes"]) == (0, {"LetGo": 2})
    down = service.metric("reactor_let_go_down_seconds_total")
    assert down == pytest.approx(found["totals"]["downSeconds"])


def expect_all_downtime_told(world, story, outcomes):
    world.until(story.serving)
    world.until(lambda: len(accounts(world)["moves"]) >= len(outcomes), "the accounts")
    found = accounts(world)
    assert sorted(one["outcome"] for one in found["moves"]) == sorted(outcomes)
    assert found["totals"]["downSeconds"] == pytest.approx(story.downtime(), abs=2)
    return {one["outcome"]: one["downSeconds"] for one in found["moves"]}


def test_a_move_that_is_overridden_in_a_gap_leaves_none_of_it_untold(world):
    a, b = world.nodes()
    story = world.deploy(on=a, budget=False)
    world.hold_starts(b)
    world.start()
    world.interrupt(a)
    world.pods_on(b, story)
    world.lab.kubelets.kill_node(a)
    time.sleep(4)

    world.kubectl("scale", "deployment/api", "--replicas=3")
    world.event("Overridden")
    time.sleep(3)
    world.ready_on(b, story)

    assert min(expect_all_downtime_told(world, story, ["Overridden", "LetGo"]).values()) > 2


@pytest.mark.parametrize("meanwhile", ["it is scaled up", "the leader stops"])
def test_a_pod_whose_successor_is_slow_is_told_whatever_happens_meanwhile(world, meanwhile):
    a = world.node("a")
    story = world.deploy(budget=False, spec=CANNOT_MOVE)
    service = world.start()
    world.event("OverlapNotAllowed")
    world.hold_starts(a)
    assert world.evict(*story.serving())[0] == 201
    world.expect_quiet()

    if meanwhile == "the leader stops":
        service.stop()
        world.start()
        world.ready_on(a, story)
    else:
        world.kubectl("scale", "deployment/api", "--replicas=3")
        world.until(lambda: len(story.pods) == 3)
        world.ready_on(a, story)

    assert "was evicted" in world.event("LetGo")["message"]


def test_a_move_with_a_gap_says_so_and_one_to_an_on_demand_node_is_named(world):
    home = world.node("a", labels=spot("big"))
    story = world.deploy(budget=False, startup=2)
    other = world.node("b", labels={"eks.amazonaws.com/capacityType": "ON_DEMAND"})
    world.hold_starts(other)
    world.start_with_webhook()
    world.interrupt(home)
    world.pods_on(other, story)

    world.lab.kubelets.kill_node(home)
    world.until(lambda: "dark_since" in str(world.get()["metadata"]), "reactor to see the gap")
    world.ready_on(other, story)

    assert ", but with a gap of " in world.event("Moved")["message"]
    assert "Moved, with a gap" in world.cli("history", "-n", world.namespace).stdout
    totals = accounts(world, "--by=namespace")
    [group], [move] = totals["groups"], totals["moves"]
    assert (move["cpu"], move["fromCapacity"], move["toCapacity"]) == (0.1, "spot", "on-demand")
    assert (group["namespace"], group["moves"], group["letGo"]) == (world.namespace, 1, 0)
    assert totals["leftOnDemand"] == [f"deployment {world.namespace}/api"]
    assert "on-demand" in world.cli("history", "-n", world.namespace, "--by=cause").stdout


def test_notify_and_history_use_the_running_services_topics(world):
    a, b = world.nodes()
    story, topic = world.deploy(on=a), f"{world.topic}-history"
    world.lab.kafka.create_topic(topic)
    world.start(f"--kafka-history-topic={topic}")
    brokers = f"--kafka-brokers={world.lab.kafka.address}"

    assert f" to {world.topic};" in world.cli("notify", a, brokers).stdout

    world.expect_moved(story, to=b)
    world.until(lambda: accounts(world, brokers)["moves"], "the account")
    assert accounts(world, brokers)["source"] == "topic"
    assert accounts(world)["source"] == "events"


def test_an_earlier_releases_account_reads_whole_and_adds_no_cost(capsys):
    old = read_account(RELEASED)
    new = old | {"cpu": 4.0, "memoryGiB": 16.0, "gpus": 1.0, "estimatedAvoidedSeconds": 90.0}
    assert old.items() >= RELEASED.items()

    totals = grouped([old, new], "workload", now=11 * 3600)

    [group] = totals["groups"]
    assert (group["moves"], group["estimatedAvoidedSeconds"]) == (2, 90)
    assert group["extraHours"] == {"cpu": 2, "memoryGiB": 8, "gpus": 0.5}
    assert group["secondReplicaHours"] == {"cpu": 40, "memoryGiB": 160, "gpus": 10}
    spreadsheets.write(totals, "history")
    assert next(csv.DictReader(io.StringIO(capsys.readouterr().out)))["extraHours.gpus"] == "0.5"
    spreadsheets.write({"moves": [old]}, "history")
    assert next(csv.DictReader(io.StringIO(capsys.readouterr().out)))["name"] == "'=a"


def test_help_shows_a_commands_own_flags_first():
    own, _, shared = run_cli("history", "--help").stdout.partition("Reaching the cluster:")
    assert all(flag in own for flag in ("--since", "--by", "--namespace", "--output"))
    assert "--cluster-name" in shared.partition("The service's settings")[2]
    assert "--cluster-name" not in own


def test_survey_shows_no_progress_in_a_pipe(world):
    assert world.cli("survey", "-n", world.namespace).stderr == ""
