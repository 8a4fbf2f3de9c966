"""Waves, early moves, and the nodes that a spare shuns."""

from itertools import pairwise

import pytest

from reactor.causes import enabled_causes
from reactor.causes.wave import WAVE_SECONDS, wave_of
from reactor.kinds.node import slim_node
from reactor.model import codec
from reactor.model.node_groups import NodeSupply
from reactor.model.notices import DRILL, Cause
from reactor.model.objects import Generation
from reactor.model.policy import Policy, resolve
from reactor.model.reasons import Reason
from reactor.model.settings import Settings
from reactor.model.writes import MarkNode, StartMove
from tests.simulation.cluster import ONE_POD, ROOM
from tests.simulation.simulation import Simulation, fenced

EARLY = {"early": "true"}
TYPED = {"node.kubernetes.io/instance-type": "big", "topology.kubernetes.io/zone": "z1"}


def cluster(markets, labels=EARLY, workloads=1, capacity=ROOM, pool="", **options):
    """Nodes a0, a1 ... in those markets, and a workload on each of the first after a0."""
    sim = Simulation(Settings(has_webhook=True, node_autoscaler=NodeSupply.YES if pool else None))
    for number, market in enumerate(markets):
        sim.add_node(f"a{number}", pool, capacity, market=market.strip("-"))
    keys = [
        sim.add_workload(f"w{n}", on=f"a{n}", labels=labels, budget=None, pool=pool, **options)
        for n in range(1, workloads + 1)
    ]
    sim.start_pods()
    sim.settle()
    sim.now += 100
    return sim, *keys


def lose(sim, *nodes, **options):
    for node in nodes:
        sim.notify(node, Cause.INTERRUPTION, **options)
    sim.settle()


def finish(sim):
    for _ in range(3):
        sim.start_pods()
        sim.now += 1
        sim.settle()


def starts(sim):
    return [write.record for write in sim.writes if isinstance(write, StartMove)]


def in_a_wave(sim, node="a1"):
    return wave_of(sim.engine.view(sim.now), sim.truth.node(node))


@pytest.mark.parametrize(
    ("labels", "market"),
    [
        ({"karpenter.sh/capacity-type": "spot"}, "big in z1"),
        ({"eks.amazonaws.com/capacityType": "SPOT"}, "big in z1"),
        ({"cloud.google.com/gke-spot": "true"}, "big in z1"),
        ({"kubernetes.azure.com/priority": "spot"}, "big in z1"),
        ({"karpenter.sh/capacity-type": "on-demand"}, ""),
        ({}, ""),
    ],
)
def test_only_spot_nodes_are_in_a_market(labels, market):
    raw = {"metadata": {"name": "a", "uid": "u", "resourceVersion": "1", "labels": TYPED | labels}}
    assert slim_node(raw).market == market


@pytest.mark.parametrize(
    ("namespace", "workload", "causes"),
    [
        ({}, {}, set()),
        ({}, EARLY, {"rebalance", "wave"}),
        ({"on-wave": "false"}, EARLY, {"rebalance"}),
        (EARLY, {"on-rebalance": "false"}, {"wave"}),
        (EARLY, {"early": "false"}, set()),
        ({}, {"on-wave": "true", "early": "false"}, {"wave"}),
    ],
)
def test_a_label_for_one_cause_wins_over_early(namespace, workload, causes):
    pairs = (
        tuple((f"reactor/{key}", on) for key, on in one.items()) for one in (namespace, workload)
    )
    assert enabled_causes(resolve(Policy(), *pairs)) & {Cause.REBALANCE, Cause.WAVE} == causes


def test_a_wave_moves_every_early_workload_at_once_and_out_of_its_market():
    sim, *keys = cluster("x" * 8 + "y" * 7, workloads=7, capacity=ONE_POD)

    lose(sim, "a0")

    assert [(one.cause, one.early) for one in starts(sim)] == [(Cause.WAVE, True)] * 7
    assert '"v":3' in codec.encode(starts(sim)[0])
    finish(sim)
    assert {sim.truth.node(*sim.nodes_of(key)).market for key in keys} == {"y"}
    assert (sim.outcomes(), sim.marks()) == ([Reason.MOVED] * 7, [])


def test_rebalance_moves_wait_for_turns_only_without_the_label():
    for labels, expected in (({"on-rebalance": "true"}, 5), (EARLY, 7)):
        sim, *_ = cluster("x" * 8 + "y" * 32, labels, workloads=7, capacity=ONE_POD)
        for number in range(1, 8):
            sim.notify(f"a{number}", Cause.REBALANCE)
        sim.settle()
        assert len(starts(sim)) == expected


@pytest.mark.parametrize(
    ("markets", "source", "labels"),
    [("xxy", DRILL, EARLY), ("--y", "test", EARLY), ("yxy", "test", EARLY), ("xxy", "test", {})],
    ids=["a drill", "on-demand nodes", "another market", "no label"],
)
def test_what_starts_no_early_move(markets, source, labels):
    sim, _ = cluster(markets, labels)
    lose(sim, "a0", source=source)
    assert sim.writes == []


def test_a_node_that_came_after_the_latest_loss_is_left_only_at_the_next():
    sim, *_ = cluster("xxy", workloads=0)
    lose(sim, "a0")
    sim.now += 60
    sim.add_node("fresh", market="x")
    key = sim.add_workload("api", on="fresh", labels=EARLY, budget=None)
    finish(sim)
    assert starts(sim) == []

    lose(sim, "a1")

    assert sim.nodes_of(key) == ["a2", "fresh"]


def test_in_a_large_market_a_wave_needs_a_loss_that_stands_out():
    sim, _ = cluster("x" * 200 + "y")
    for number in range(2, 40):  # one every two minutes
        lose(sim, f"a{number}")
        sim.kill_node(sim.truth.node(f"a{number}"))
        sim.now += 120
    assert not in_a_wave(sim)

    lose(sim, *(f"a{number}" for number in range(40, 52)))

    assert in_a_wave(sim)


def test_a_wave_and_the_hour_between_early_moves_outlive_a_restart():
    sim, key = cluster("xxyyz")
    lose(sim, "a0")
    began = sim.now
    finish(sim)
    assert sim.nodes_of(key) == ["a2"]
    lose(sim, "a3")
    sim.kill_node(sim.truth.node("a3"))

    sim.restart()
    sim.settle()

    assert (in_a_wave(sim, "a2").node, sim.status(key).reason) == ("a3", Reason.BACKING_OFF)
    sim.now += WAVE_SECONDS
    sim.settle()
    assert (sim.status(key).reason, len(starts(sim))) == (Reason.PROTECTED, 1)
    sim.now = began + 3600
    sim.add_node("b", market="y")
    sim.settle()
    lose(sim, "b")
    assert len(starts(sim)) == 2


def test_with_no_other_market_and_no_autoscaler_no_pod_is_made():
    sim, key = cluster("xxx")
    lose(sim, "a0")
    assert (sim.status(key).reason, sim.writes) == (Reason.NO_OTHER_MARKET, [])


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
def test_a_placeholder_asks_for_a_node_of_another_market_before_a_spare_is_made(kind):
    sim, key = cluster("xxx", pool="gpu", kind=kind)
    lose(sim, "a0")
    sim.now += 90
    sim.add_node("same", "gpu", market="x")
    sim.settle()
    assert [pod.node for pod in sim.truth.placeholders()] == [""]
    assert (starts(sim), fenced(sim)) == ([], ["a0"])

    sim.add_node("other", "gpu", market="y")
    sim.settle()
    finish(sim)

    assert sim.nodes_of(key) == ["other"]
    assert (sim.outcomes(), sim.marks(), len(starts(sim))) == ([Reason.MOVED], [], 1)


def test_a_placeholder_that_gets_no_node_asks_less_and_less_often():
    sim, key = cluster("xxx", {"on-rebalance": "true", "early": "true"}, pool="gpu")
    asked_at = []
    for _ in range(12 * 60):
        sim.notify("a1", Cause.REBALANCE)
        sim.run_for(60, every=60)
        asked_at += [pod.created for pod in sim.truth.placeholders() if pod.created not in asked_at]
    pauses = [later - earlier for earlier, later in pairwise(asked_at)]
    assert (sim.born[key], pauses[:4]) == (0, [900, 1200, 1800, 3000])


def test_a_spare_that_loses_its_room_in_the_other_market_is_given_up():
    sim, key = cluster("xxy", pool="gpu", capacity=ONE_POD)
    lose(sim, "a0")
    sim.kill_node(sim.truth.node("a2"))
    sim.settle()
    assert (sim.nodes_of(key), sim.outcomes()) == (["a1"], [Reason.CALLED_OFF])


def test_its_own_notice_gives_the_same_move_a_deadline():
    sim, key = cluster("xxy", pool="gpu")
    lose(sim, "a0")
    sim.now += 30
    lose(sim, "a1")
    assert sim.truth.record_of(sim.workload(key)).deadline == sim.now + 120
    finish(sim)
    assert (sim.nodes_of(key), sim.born[key], sim.outcomes()) == (["a2"], 1, [Reason.MOVED])


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
@pytest.mark.parametrize(("markets", "lands"), [("xxxy", "a3"), ("xxx", "a0")])
def test_a_spare_shuns_a_market_in_a_wave_only_while_another_node_has_room(kind, markets, lands):
    sim, key = cluster(markets, {}, kind=kind)
    lose(sim, "a1")
    finish(sim)

    assert sim.nodes_of(key) == [lands]
    shunned = {one.target.name for one in sim.writes if isinstance(one, MarkNode) and one.shunned}
    assert shunned == ({"a0", "a2"} if lands == "a3" else set())
    assert not [node for node in sim.marks() if node.shunned]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (Generation((1, 9, 9)), Generation((1, 10, 0))),
        (Generation((1, 33, 0), "ami-f"), Generation((1, 33, 0), "ami-0")),
        (Generation(is_retiring=True), Generation()),
    ],
    ids=["kubelet", "image", "label"],
)
def test_an_upgrade_that_drains_old_nodes_one_by_one_moves_a_pod_once(old, new):
    sim, key = cluster("----", {})
    for number in range(4):
        sim.put(sim.truth.node(f"a{number}"), generation=old)
    sim.add_node("z", generation=new)
    sim.settle()
    assert sim.writes == []

    for name in ("a1", "a0", "a2", "a3"):
        sim.cordon(name)
        sim.settle()
        finish(sim)

    assert (sim.nodes_of(key), sim.born[key], sim.marks()) == (["z"], 1, [])


def test_only_nodes_with_room_are_written_to_in_a_market_of_500():
    sim, key = cluster("xxxy", {})
    for number in range(497):
        sim.add_node(f"full{number}", capacity=(), market="x")
    sim.settle()

    lose(sim, *(f"full{number}" for number in range(50)), "a1")

    assert sim.nodes_of(key) == ["a1", "a3"]
    written = {one.target.name for one in sim.writes if isinstance(one, MarkNode)}
    assert {name for name in written if not name.startswith("full")} == {"a0", "a1", "a2"}
    assert not written & {f"full{number}" for number in range(50, 497)}


def test_an_early_move_keeps_no_other_pod_off_its_markets_last_node():
    sim, early = cluster("xxx", pool="gpu", capacity=ONE_POD)
    hurried = sim.add_workload("hurried", on="a0", budget=None, pool="gpu")
    finish(sim)

    lose(sim, "a0")

    assert (sim.nodes_of(hurried), sim.nodes_of(early)) == (["a0", "a2"], ["a1"])


def test_a_stranger_can_use_the_market_while_an_early_move_waits_for_a_node():
    sim, _ = cluster("xxx", pool="gpu", capacity=ONE_POD)
    lose(sim, "a0")
    stranger = sim.add_workload("stranger", labels={"enabled": "false"}, budget=None)

    sim.settle()
    finish(sim)

    assert sim.nodes_of(stranger) == ["a2"]


@pytest.mark.parametrize("labels", [{"timeout": "10m"}, {}])
def test_a_notice_just_before_the_timeout_leaves_the_spare_its_time(labels):
    sim, key = cluster("xxy", EARLY | labels | {"start-up": "80s"}, pool="gpu")
    lose(sim, "a0")
    sim.now += 560
    lose(sim, "a1")

    sim.now += 80
    sim.settle()
    finish(sim)

    assert (sim.nodes_of(key), sim.outcomes()) == (["a2"], [Reason.MOVED])


def test_a_stateful_set_with_room_for_one_of_its_two_pods_does_not_start():
    sim, key = cluster("xxxy", kind="StatefulSet", capacity=ONE_POD)
    lose(sim, "a0")
    assert (sim.status(key).reason, sim.writes) == (Reason.NO_OTHER_MARKET, [])


def test_another_market_that_is_in_a_wave_is_no_way_out():
    sim, key = cluster("xxyy")
    lose(sim, "a2", "a0")
    assert (sim.status(key).reason, sim.writes) == (Reason.NO_OTHER_MARKET, [])


def test_a_notice_in_mid_deploy_has_the_new_pod_made_on_another_node():
    sim, key = cluster("---", {})
    sim.preferred = {"a1"}
    sim.deploy(key)
    sim.settle()

    lose(sim, "a1")

    assert [(pod.node, pod.ready) for pod in sim.pods(key)] == [("a1", True), ("a0", False)]
    finish(sim)
    assert (sim.nodes_of(key), starts(sim)) == (["a0"], [])


def test_a_detached_move_outlives_its_pod_and_a_restart():
    sim, key = cluster("---", {"start-up": "5m"})
    lose(sim, "a1")
    sim.evict_by_name(*sim.serving(key))
    for _ in range(2):
        sim.now += 100
        sim.settle()
    assert not sim.serving(key)

    sim.restart()
    sim.settle()
    finish(sim)

    [down] = [note.seconds for note in sim.news if note.reason is Reason.DOWNTIME]
    assert (sim.outcomes(), down) == ([Reason.MOVED], pytest.approx(100, abs=1))
