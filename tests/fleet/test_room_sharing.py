"""Who gets the room when there is too little for all moves, on virtual time."""

import pytest

from harness.world import spot
from reactor.model.names import RESERVE_LABEL
from reactor.model.node_groups import NodeSupply
from reactor.model.notices import DRILL, Cause
from reactor.model.objects import Pod
from reactor.model.reasons import Reason
from tests.move.scene import Scene

EARLY = {"early": "true"}


def cluster(supply=NodeSupply.NO, **nodes):
    """Each node has room for so many pods."""
    scene = Scene((), has_webhook=True, node_autoscaler=supply)
    for name, pods in nodes.items():
        scene.node(name, cpu=f"{100 * pods}m")
    scene.now += 10
    return scene


def serve(scene, name, on, **options):
    return scene.serve(name, on=on, **{"budget": None} | options)


def market_with_three_singletons():
    scene = cluster(NodeSupply.YES)
    for name in "abc":
        scene.node(name, cpu="100m", labels=spot("x"))
    scene.now += 10
    return scene, [serve(scene, f"on-{name}", name, labels=EARLY) for name in "abc"]


def test_early_moves_leave_the_reserve_to_the_pod_that_has_the_notice():
    scene, (_, _, noticed) = market_with_three_singletons()
    scene.node("spare", cpu="100m", labels=spot("y"))
    holder = scene.bare_pod("reserve", "spare", {"priority": -10})
    scene.put(holder, labels={"app": "reserve", RESERVE_LABEL: "gpu"})
    scene.node("lost", cpu="0", labels=spot("x"))
    scene.interrupt("lost")
    scene.run(10)

    scene.interrupt("c")

    scene.expect_arrived(noticed, ["spare"])


def test_the_first_new_node_goes_to_the_pod_that_has_the_notice():
    scene, (*early, noticed) = market_with_three_singletons()
    scene.node("lost", cpu="0", labels=spot("x"))
    scene.interrupt("lost")
    scene.run(20)
    scene.interrupt("c")
    scene.run(30)

    scene.node("first", cpu="100m", labels=spot("y"))

    scene.expect_arrived(noticed, ["first"])
    for name in ("second", "third"):
        scene.node(name, cpu="100m", labels=spot("y"))
    for story in early:
        scene.expect_arrived(story, ["second", "third"])
    assert [story.new_pods for story in (*early, noticed)] == [1, 1, 1]


@pytest.mark.parametrize("kind", ["placed", "Pending"])
def test_an_optional_move_that_runs_gives_way_to_a_notice(kind):
    scene = cluster(NodeSupply.YES, a=1, b=1, **{"free": 1} if kind == "placed" else {})
    optional, noticed = serve(scene, "optional", "a"), serve(scene, "noticed", "b")
    scene.held.add("free")
    scene.cordon("a")
    scene.until(lambda: optional.counts == [1, 2])

    scene.interrupt("b")
    scene.run(5)
    if kind == "Pending":
        scene.node("free", cpu="100m")
    scene.held.clear()

    scene.expect_arrived(noticed, ["free"])
    assert "noticed needs the room" in scene.event(optional, Reason.CALLED_OFF).message
    scene.expect_arrived(optional, [scene.node("later", cpu="100m")])


@pytest.mark.parametrize("supply", [NodeSupply.NO, None], ids=["fixed", "unknown"])
@pytest.mark.parametrize("first", "abc")
def test_in_an_upgrade_the_new_node_goes_to_the_node_that_is_drained(supply, first):
    scene = cluster(supply, a=1, b=1, c=1)
    stories = {name: serve(scene, f"on-{name}", name) for name in "abc"}
    for name in "abc":
        scene.cordon(name)
        scene.run()

    for name in (first, *sorted(stories.keys() - {first})):
        scene.node(f"new-{name}", cpu="100m")
        scene.run(20)
        scene.drain(name)
        scene.kill_node(scene.truth.node(name))
        scene.expect_arrived(stories[name], [f"new-{name}"])

    assert [story.new_pods for story in stories.values()] == [1, 1, 1]


@pytest.mark.parametrize("supply", [NodeSupply.NO, None, NodeSupply.YES])
def test_after_a_plain_cordon_a_spare_of_high_priority_preempts_nothing(supply):
    scene = cluster(supply, a=1, b=1)
    important = serve(scene, "important", "a", pod={"priority": 1000})
    bystander = scene.serve("bystander", on="b", labels={"enabled": "false"})

    scene.cordon("a")
    scene.run(30)

    assert (important.new_pods, bystander.had_gap) == (0, False)
    scene.expect_moved(important, scene.node("new", cpu="100m"))
    assert not bystander.had_gap


@pytest.mark.parametrize("other", ["api", "web"], ids=["asks first", "asks last"])
@pytest.mark.parametrize("supply", [NodeSupply.NO, None], ids=["fixed", "unknown"])
def test_a_stateful_set_and_a_deployment_drain_to_a_node_with_room_for_exactly_both(other, supply):
    scene = cluster(supply, a=2, b=2)
    stories = [serve(scene, other, "a"), serve(scene, "db", "a", kind="StatefulSet")]

    scene.drain("a")

    for story in stories:
        scene.expect_arrived(story, ["b"])
    assert [story.new_pods for story in stories] == [1, 2]


def test_the_descheduler_gets_one_pod_moved_and_not_all_eight():
    scene = cluster(a=8, b=8)
    stories = [serve(scene, f"w{number}", "a") for number in range(8)]
    scene.preferred = {"b"}

    def try_all():
        assert not any([scene.evict_by_name(pod) for pod in scene.truth.pods_on("a")])  # noqa: C419
        scene.run(30)
        scene.expect_clean()
        return sum(story.new_pods for story in stories)

    assert [try_all(), try_all()] == [1, 2]


def test_a_stateful_set_is_tried_in_a_drain_where_an_unknown_autoscaler_adds_nodes():
    scene = cluster(None, a=1)
    story = serve(scene, "db", "a", kind="StatefulSet")
    assert scene.protection(story) is Reason.ROOM_UNKNOWN

    def launch_for_pending_pods():
        for _ in [pod for pod in scene.truth.all(Pod) if not pod.node]:
            scene.node(f"n{scene.truth.count('Node')}", cpu="100m")
        return all(map(scene.evict_by_name, scene.truth.pods_on("a")))

    scene.cordon("a")
    scene.until(launch_for_pending_pods)

    scene.expect_moved(story, "n2", new_pods=2)
    assert scene.truth.count("Node") == 3


def test_an_optional_move_gives_way_to_a_pod_that_is_recreated():
    scene = cluster(a=1, b=1, free=1)
    optional = serve(scene, "optional", "a")
    database = serve(scene, "db", "b", labels={"method": "recreate"})
    scene.held.add("free")
    scene.cordon("a")
    scene.until(lambda: optional.counts == [1, 2])
    scene.cordon("b")

    assert not scene.evict_by_name(scene.store.get(database.first.key))
    scene.event(optional, Reason.CALLED_OFF)
    scene.held.clear()

    assert "free" in scene.event(database, Reason.PLACE_READY).message
    assert Reason.HOLD_OPENED not in scene.reasons(database)


@pytest.mark.parametrize("cause", ["cordon", "drain", "drill"])
def test_a_spare_leaves_alone_a_place_that_is_ready(cause):
    scene = cluster(NodeSupply.YES, a=1, b=1, free=1)
    web = serve(scene, "web", "a")
    database = serve(scene, "db", "b", labels={"method": "recreate"})
    scene.interrupt("b")
    scene.event(database, Reason.PLACE_READY)

    if cause == "drill":
        scene.tell("a", Cause.INTERRUPTION, source=DRILL)
    else:
        scene.cordon("a")
    if cause == "drain":
        assert not scene.evict_by_name(scene.store.get(web.first.key))
    scene.run(10)

    assert web.new_pods == 0
    assert scene.evict_by_name(scene.store.get(database.first.key))
    scene.until(lambda: scene.serves_on(database) == ["free"])
    scene.node("new", cpu="100m")
    scene.until(lambda: "new" in scene.serves_on(web))
    assert not web.had_gap


def test_a_drill_gives_its_place_to_a_real_notice():
    scene = cluster(NodeSupply.YES, a=1, b=1, free=1)
    drilled = serve(scene, "drilled", "a", labels={"method": "recreate"})
    noticed = serve(scene, "noticed", "b", labels={"method": "recreate"})
    scene.tell("a", Cause.INTERRUPTION, source=DRILL)
    scene.event(drilled, Reason.PLACE_READY)

    scene.interrupt("b")

    assert "free" in scene.event(noticed, Reason.PLACE_READY).message
    scene.run(20)
    assert scene.evict_by_name(scene.store.get(noticed.first.key))
    scene.until(lambda: scene.serves_on(noticed) == ["free"])
    assert not drilled.had_gap
