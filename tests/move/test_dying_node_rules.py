"""The rules for nodes that fail, and for what is known of how long a spare needs."""

from dataclasses import replace

import pytest

from reactor.model.containers import Container
from reactor.model.objects import Key, Pod
from reactor.model.reasons import Reason
from reactor.scheduling.timing import last_start, never_ready_pods
from tests.move.scene import Scene
from tests.simulation.cluster import BRIEFLY_TOLERATED


@pytest.mark.parametrize(("lost", "moves"), [("ab", True), ("abc", False), ("abcd", False)])
def test_no_spare_is_started_while_most_nodes_are_unreachable(lost, moves):
    scene = Scene("abcde")
    story = scene.serve()

    for name in lost:
        scene.set_reachable(name, False)
        scene.settle()
    scene.run(5)

    assert story.new_pods == moves
    assert moves or scene.status(story.key).reason is Reason.MANY_NODES_LOST


@pytest.mark.parametrize(
    "options", [{"spec": {"strategy": {"type": "Recreate"}}}, {"labels": {"on-node-lost": "false"}}]
)
def test_a_lost_node_starts_no_second_copy_without_consent(options):
    scene = Scene()
    scene.serve(**options)

    scene.set_reachable("a", False)

    scene.expect_quiet()


def test_a_spare_is_kept_if_the_node_is_back_but_its_pod_has_to_start_again():
    scene = Scene()
    story = scene.serve()
    scene.held = {"a", "b"}
    scene.set_reachable("a", False)
    scene.pods_on("b", story)

    scene.set_reachable("a", True)
    scene.run(5)
    scene.held.remove("b")

    scene.event(story, Reason.MOVED)
    assert (scene.nodes_of(story.key), story.new_pods) == (["b"], 1)


def test_a_spare_whose_node_is_deleted_is_replaced_before_its_pod_is_collected():
    scene = Scene("abc")
    story = scene.serve()
    scene.held.add("b")
    scene.interrupt("a")
    scene.pods_on("b", story)

    scene.delete(scene.truth.node("b"))

    scene.expect_moved(story, to="c", new_pods=2)


def test_a_spare_avoids_the_other_nodes_that_have_just_got_the_taint():
    scene = Scene("abc")
    toleration = {"key": BRIEFLY_TOLERATED.key, "operator": "Exists", "tolerationSeconds": 20}
    story = scene.serve(pod={"tolerations": [toleration]})
    scene.service()

    for name in "ab":
        scene.taint(name, BRIEFLY_TOLERATED)
    tainted_at = scene.now

    scene.expect_moved(story, to="c")
    assert story.counted_at < tainted_at + 20
    assert Reason.ISOLATED in scene.reasons(story)


def test_on_google_cloud_a_notice_costs_one_pod_although_the_kubelet_stops_the_old_one_at_once():
    scene = Scene()
    scene.put(scene.truth.node("a"), shuts_down_on_notice=True)
    story = scene.serve()
    scene.held.add("b")
    scene.interrupt("a")
    scene.pods_on("b", story)

    scene.delete(story.first)
    scene.run(2)
    scene.held.clear()

    scene.event(story, Reason.MOVED)
    assert story.new_pods == 1


@pytest.mark.parametrize(
    ("pull", "ready", "let_go_at"),
    [(17, 24, None), (22, 25, None), (26, 33, 23), (999, 999, 23), (1, 999, 27)],
)
def test_a_spare_is_judged_by_how_far_it_has_come(pull, ready, let_go_at):
    """The notice is 30 s, and the last pod needed no pull and 7 s to start."""
    scene = Scene(has_webhook=True, spot_notice=30)
    story = scene.serve(budget=None)
    times = {"running_since": story.first.created, "ready_since": story.first.created + 7}
    scene.put(story.first, **times)
    scene.now += 60
    scene.restart()
    scene.held.add("b")
    scene.interrupt("a")
    scene.cordon("a")
    began, evicted_at = scene.now, None

    for second in range(30):
        scene.settle()
        spare = scene.truth.pods_on("b")[0]
        running_since = began + pull if second >= pull else None
        scene.put(spare, is_pulling=second < pull, running_since=running_since)
        if second == ready:
            scene.start(spare)
        scene.settle()
        old = scene.store.get(story.first.key)
        if evicted_at is None and (old is None or scene.evict_by_name(old)):
            evicted_at = second
        scene.now += 1

    assert (evicted_at if story.had_gap else None) == let_go_at


def started(seconds, **fields):
    key = Key("Pod", "shop", "api")
    times = {"created": 1000.0, "running_since": 1002.0, "ready_since": 1000.0 + seconds}
    return Pod(key=key, uid="one", node="a", **times | fields)


def test_a_probe_that_failed_long_after_the_start_is_not_learned_as_the_start_up():
    assert last_start(None, [started(2400)], ()) is None
    assert last_start(None, [started(40)], ()).seconds == 40


def test_a_long_start_is_believed_if_it_was_seen_or_the_probes_allow_for_it():
    pod = started(2400)
    starting = never_ready_pods((), [replace(pod, ready_since=None)], now=1005.0)
    patient = started(2400, containers=(Container(allowed_start=3000),))

    assert never_ready_pods((), [replace(pod, ready_since=None)], now=3390.0) == ()
    assert not last_start(None, [pod], starting).derivable_from_pod
    assert last_start(None, [patient], ()).seconds == 2400


@pytest.mark.parametrize("trouble", ["stuck deploy", "do-not-disrupt", "failed drain", "restart"])
def test_a_lost_node_gets_a_spare_at_once_whatever_went_before(trouble):
    scene = Scene("abc", has_webhook=True)
    asks_to_stay = {"karpenter.sh/do-not-disrupt": "true"} if trouble == "do-not-disrupt" else {}
    story = scene.serve(budget=None, annotations=asks_to_stay, labels={"timeout": "20s"})
    if trouble == "stuck deploy":
        scene.preferred = {"b"}
        scene.deploy(story.key, is_broken=True)
    if trouble == "failed drain":
        scene.held = {"b", "c"}
        scene.cordon("a")
        scene.evict_by_name(story.first)
        scene.event(story, Reason.TIMED_OUT)
        scene.held.clear()
    scene.run(2)

    scene.set_reachable("a", False)
    if trouble == "restart":
        scene.restart()
    scene.run(5)

    assert scene.serves_on(story) == ["b"]
    assert len(scene.gaps_told) == 1


@pytest.mark.parametrize("seconds_apart", [0, 3])
def test_all_replicas_on_lost_nodes_are_replaced(seconds_apart):
    scene = Scene("abcde")
    scene.add_workload("pair", replicas=2, apart=True, budget=None, labels={"up-to-replicas": "2"})
    [key] = scene.declared
    scene.run(2)

    for name in "ab":
        scene.set_reachable(name, False)
        scene.run(seconds_apart)
    scene.run(10)

    assert (scene.nodes_of(key), scene.workload(key).replicas) == (["c", "d"], 2)


def test_a_spare_avoids_a_node_that_has_had_such_a_taint_for_long():
    scene = Scene("abc")
    story = scene.serve(
        pod={
            "tolerations": [
                {"key": BRIEFLY_TOLERATED.key, "operator": "Exists", "tolerationSeconds": 8}
            ]
        }
    )
    scene.taint("b", BRIEFLY_TOLERATED)
    scene.run(30)

    scene.cordon("a")

    scene.expect_moved(story, to="c")
