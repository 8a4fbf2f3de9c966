"""The room is kept up node by node, and must answer as if it had been worked out afresh."""

import random

from reactor.controller.engine import Engine
from reactor.model.notices import Cause, Signal
from reactor.model.objects import Key, Node, Pod
from reactor.model.placement import FENCE, HOSTNAME, AffinityTerm, Placement, Selector, Spread
from reactor.scheduling.room import Room, room_in
from reactor.store.facts import NodeSignals
from tests.simulation.cluster import POOL, Cluster
from tests.simulation.simulation import at_rest

NAMES = [f"node-{number}" for number in range(12)]
CAPACITY = (("requests.cpu", 1000.0),)
PLACEMENTS = (
    Placement((), (Selector(),), ()),
    Placement((), (Selector(((POOL, "gpu"),)),), ()),
    Placement((), (Selector(),), (Spread(POOL, max_skew=1, heeds_taints=True),)),
)


def pod_on(node, cpu, name="asked-about", **fields):
    key = Key("Pod", "shop", name)
    return Pod(key=key, uid=name, node=node, resources={"requests.cpu": cpu}, **fields)


def change_something(cluster, chance):
    name = chance.choice(NAMES)
    node, pods = cluster.truth.node(name), cluster.truth.all(Pod)
    match chance.choice(("node", "fence", "depart", "bind", "bind", "unbind")):
        case _ if node is None:
            cluster.add_node(name, chance.choice(("spot", "gpu", "arm")), CAPACITY)
        case "node":
            cluster.delete(node)
        case "fence":
            cluster.put(node, taints=() if node.fenced else (FENCE,))
        case "depart":
            due = chance.choice(((), (Signal(Cause.CORDON, "", 0.0),)))
            facts = {
                "signals": due,
                "due": due,
                "draining": False,
                "uncordoned_at": None,
                "is_leaving": bool(due),
            }
            cluster.store.put(NodeSignals(key=node.key, node=node, **facts))
        case "bind":
            cluster.put(pod_on(name, chance.choice((200.0, 500.0)), f"pod-{chance.randrange(20)}"))
        case "unbind" if pods:
            cluster.delete(chance.choice(pods))


def answers(room):
    pods = [pod_on(NAMES[0], cpu, placement=one) for one in PLACEMENTS for cpu in (300.0, 900.0)]
    return [room.copies_that_fit([pod] * 40, [pod]) for pod in pods]


def test_after_any_changes_it_answers_as_a_fresh_one_does():
    cluster, chance, seen = Cluster(), random.Random(1), set()
    for _ in range(400):
        for _ in range(chance.randint(1, 3)):
            change_something(cluster, chance)

        kept_up = answers(room_in(cluster.truth))

        assert kept_up == answers(Room(cluster.truth))
        seen.add(tuple(kept_up))
    assert len(seen) > 100


def test_a_change_on_one_node_looks_at_no_other(monkeypatch):
    cluster, looked_at = Cluster(), set()
    for name in NAMES:
        cluster.add_node(name, "gpu", CAPACITY)
    answers(room_in(cluster.truth))
    monkeypatch.setattr(Node, "admits", lambda node, _: looked_at.add(node.name) or True)

    cluster.put(pod_on(NAMES[3], 500.0))
    answers(room_in(cluster.truth))

    assert looked_at == {NAMES[3]}


def test_changes_that_nobody_asks_about_do_not_pile_up():
    cluster = Cluster()
    cluster.add_node(NAMES[0])
    room_in(cluster.truth)

    for number in range(50):
        cluster.put(pod_on(NAMES[0], 1.0, f"pod-{number}"))

    assert len(cluster.store.room_changes) <= 1


def test_a_workload_is_woken_once_however_often_the_room_changes_before_it_runs():
    (simulation, key), woken = at_rest(), []
    engine = Engine(simulation.cache, simulation.settings, lambda step, *_: woken.append(step))

    for runs in (1, 2):
        engine.run(key, simulation.now)
        for number in range(5):
            simulation.cache.put(pod_on("b", 1.0, f"pod-{runs}-{number}"))

        assert woken == [key] * runs


def test_two_anti_affinity_terms_that_read_alike_both_count():
    cluster = Cluster()
    for name in "abc":
        cluster.add_node(name)

    def add_pod(namespace, node, **fields):
        key = Key("Pod", namespace, "db-0")
        return cluster.new(Pod, key, node=node, labels={"app": "db"}, **fields)

    add_pod("one", "b"), add_pod("two", "c")
    term = AffinityTerm(
        key=HOSTNAME, selector=Selector((("app", "db"),)), namespaces=(), repels=True
    )
    terms = tuple(term._replace(namespaces=(name,)) for name in ("one", "two"))
    pod = add_pod("shop", "a", affinities=terms)

    assert list(room_in(cluster.truth).places_for(pod)) == []
