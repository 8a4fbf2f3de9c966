"""The method `recreate` and its placeholder, on virtual time."""

from dataclasses import replace

import pytest

from reactor.eviction.rulings import AllowReason
from reactor.kinds.namespaced import slim_quota
from reactor.methods.choice import choose
from reactor.model.node_groups import NodeSupply
from reactor.model.notices import DRILL, Cause
from reactor.model.objects import Key
from reactor.model.placement import Selector
from reactor.model.reasons import Reason
from reactor.model.writes import CreatePlaceholder
from reactor.protection.gaps import gaps_without_a_spare
from reactor.store.facts import CLUSTER, MayNotCreatePlaceholders
from reactor.store.view import View
from reactor.workload.observe import take_snapshot
from tests.move.scene import KARPENTER_TAINT, Scene
from tests.simulation.webhook import Standby

RECREATE = {"strategy": {"type": "Recreate"}}
KINDS = pytest.mark.parametrize(
    "options",
    [{"spec": RECREATE}, {"kind": "StatefulSet", "labels": {"method": "recreate"}}],
    ids=["deployment", "stateful-set"],
)


def alone(nodes="a", supply=NodeSupply.YES, **options):
    """A workload that can have no spare, on node a. Each node has room for it once."""
    scene = Scene((), has_webhook=True, node_autoscaler=supply)
    for name in nodes:
        scene.node(name, cpu="100m")
    scene.now += 10
    return scene, scene.serve(**{"budget": None, "spec": RECREATE} | options)


def places(scene):
    return [pod.node for pod in scene.truth.placeholders()]


def is_let_go(scene, story):
    return scene.evict_by_name(scene.store.get(story.first.key))


def expect_recreated(scene, story, on):
    scene.event(story, Reason.MOVED)
    scene.expect_clean()
    assert (scene.serves_on(story), story.counts, story.new_pods) == ([on], [1], 1)
    assert not {"Deployment", "StatefulSet"} & dict(scene.written()).keys()


@KINDS
def test_a_drain_waits_for_a_node_and_for_its_images(options):
    scene, story = alone(**options)
    scene.cordon("a")
    assert not is_let_go(scene, story)
    scene.run(60)
    assert "has no node" in scene.refusal(story.first)
    scene.held.add(scene.node("new", cpu="100m"))
    scene.run(30)
    assert "node new is pulling its images" in scene.refusal(story.first)
    assert story.new_pods == 0

    scene.held.clear()
    scene.event(story, Reason.PLACE_READY)
    assert places(scene) == ["new"]  # so that the empty node is not removed
    assert is_let_go(scene, story)

    expect_recreated(scene, story, "new")
    [account] = scene.accounts
    assert (account["method"], account["overlapSeconds"]) == ("recreate", 0)
    assert account["downSeconds"] <= 2
    assert account["estimatedAvoidedSeconds"] == pytest.approx(90, abs=2)


@pytest.mark.parametrize("cpu", ["100m", "200m"], ids=["room for one", "room for both"])
def test_the_next_pod_goes_where_the_images_are_although_the_scheduler_prefers_another(cpu):
    scene, story = alone()
    scene.preferred = {scene.node("pulled", cpu=cpu)}
    scene.node("other")
    scene.interrupt("a")
    scene.event(story, Reason.PLACE_READY)
    scene.preferred = {"other"}

    assert is_let_go(scene, story)

    expect_recreated(scene, story, "pulled")


@pytest.mark.parametrize("cause", ["cordon", "drill", "forged notice", "forged drain", "drift"])
def test_nothing_but_an_eviction_restarts_it(cause):
    scene, story = alone("ab")
    {
        "cordon": lambda: scene.cordon("a"),
        "drill": lambda: scene.tell("a", Cause.INTERRUPTION, source=DRILL),
        "forged notice": lambda: scene.interrupt("a"),
        "forged drain": lambda: scene.tell("a", Cause.DRAIN),
        "drift": lambda: scene.claim("a", "Drifted"),
    }[cause]()

    scene.run_for(1500, every=10, each_time=scene.start_pods)

    scene.expect_stayed(story, counts=[1])
    created = sum(isinstance(write, CreatePlaceholder) for write in scene.writes)
    assert created == (cause not in ("cordon", "drift"))


def test_on_a_notice_it_is_held_until_its_stop_time():
    scene, story = alone()
    scene.interrupt("a")
    scene.run(89)
    assert (places(scene), is_let_go(scene, story)) == ([""], False)
    scene.run(2)
    assert scene.ask(story.first).allow_reason is AllowReason.STOP_TIME
    assert Reason.HOLD_OPENED in scene.reasons(story)
    assert scene.serves_on(story) == ["a"]  # reactor does not evict it itself


def test_where_no_node_is_coming_it_goes_at_once():
    scene, story = alone(supply=NodeSupply.NO)
    scene.cordon("a")
    assert (is_let_go(scene, story), scene.writes) == (True, [])


def test_where_that_is_unknown_it_goes_after_two_launches():
    scene, story = alone(supply=None)
    scene.cordon("a")
    assert not is_let_go(scene, story)
    scene.run(119)
    assert not is_let_go(scene, story)
    scene.run(3)
    assert is_let_go(scene, story)


def test_of_two_pods_with_room_for_one_and_no_node_coming_neither_hangs():
    scene, _ = alone("", NodeSupply.NO, name="first", on="")
    scene.node("a", cpu="200m")
    scene.run()
    second = scene.serve("second", budget=None, spec=RECREATE)
    scene.node("b", cpu="100m")
    scene.drain("a")
    assert second.new_pods <= 1


def test_a_lone_eviction_passes_since_the_next_pod_can_take_the_same_room():
    scene, story = alone("ab")
    assert is_let_go(scene, story)


def test_a_pod_with_devices_by_claim_is_let_go_and_its_room_is_unknown():
    scene, story = alone("ab", pod={"resourceClaims": [{"name": "gpu"}]})
    assert Reason.ROOM_UNKNOWN in scene.findings_of(story)
    scene.cordon("a")
    assert is_let_go(scene, story)


@pytest.mark.parametrize("how", ["preempted", "cordoned", "gone"])
def test_a_place_that_is_lost_closes_the_hold_again(how):
    scene, story = alone("ab")
    scene.interrupt("a")
    scene.event(story, Reason.PLACE_READY)
    {
        "preempted": lambda: scene.serve("stranger", on="b", labels={"enabled": "false"}),
        "cordoned": lambda: scene.cordon("b"),
        "gone": lambda: scene.kill_node(scene.truth.node("b")),
    }[how]()
    assert not is_let_go(scene, story)

    scene.node("new", cpu="100m")

    scene.until(lambda: is_let_go(scene, story))
    expect_recreated(scene, story, "new")


def test_beside_karpenter_only_one_of_the_pod_and_its_placeholder_ever_needs_room():
    scene, story = alone()
    scene.claim("a", "DisruptionReason")
    scene.taint("a", KARPENTER_TAINT)
    needing_room = []

    def is_over():
        scene.sync()
        scene.run_controllers()
        is_counted = not scene.store.get(story.first.key).own_autoscaler_hints
        needing_room.append(is_counted + len(places(scene)))
        return not scene.step()

    while not is_over():
        pass
    scene.node("new", cpu="100m")
    scene.run_controllers()
    scene.start_pods()
    while not is_over():
        pass

    assert (max(needing_room), places(scene), is_let_go(scene, story)) == (1, [], True)
    expect_recreated(scene, story, "new")


def test_a_placeholder_on_room_that_was_freed_for_another_pod_is_not_a_place():
    scene, _ = alone("", name="first", on="")
    scene.node("a", cpu="200m")
    scene.run()
    stories = [scene.stories["first"], scene.serve("second", budget=None, spec=RECREATE)]
    scene.claim("a", "DisruptionReason")
    scene.taint("a", KARPENTER_TAINT)
    scene.run()
    scene.node("new", cpu="100m")
    scene.run(10)

    pods = (scene.pods(story.key)[0] for story in stories)
    assert sorted(scene.ask(pod).answer.name for pod in pods) == ["ALLOW", "HOLD"]


def test_reactor_move_evicts_it_once_its_place_is_ready():
    scene, story = alone()
    scene.put(scene.store.get(story.first.key), move_triggers=((Cause.REQUEST, scene.now),))
    scene.run(30)
    assert scene.serves_on(story) == ["a"]
    expect_recreated(scene, story, scene.node("new", cpu="100m"))


@pytest.mark.parametrize("how", ["uncordon", "opt out", "delete the workload", "release"])
def test_the_placeholder_goes_with_its_move_even_across_a_crash(how):
    scene, story = alone()
    scene.cordon("a")
    assert not is_let_go(scene, story)
    scene.until(lambda: places(scene))
    scene._has_opted_in = lambda _: True
    if how == "release":
        scene.settings = replace(scene.settings, releasing=True)
    elif how == "delete the workload":
        scene.declared.clear()
        scene.delete(scene.workload(story.key))
    elif how == "opt out":
        scene.label(story.key, {"enabled": "false"})
    else:
        scene.run()
        scene.cordon("a", on=False)
        scene.run()

    scene.restart()

    scene.until(lambda: not places(scene))
    assert scene.store.get(story.first.key).record is None


def test_a_new_leader_keeps_the_placeholder():
    scene, story = alone()
    scene.interrupt("a")
    [before] = scene.until(scene.truth.placeholders)
    scene.restart()
    scene.run(5)
    assert [pod.uid for pod in scene.truth.placeholders()] == [before.uid]
    assert scene.protection(story) is Reason.OVERLAP_NOT_ALLOWED


@pytest.mark.parametrize(("nodes", "is_held"), [("a", False), ("ab", True)])
def test_without_the_right_it_goes_by_the_room_that_it_sees(nodes, is_held):
    scene, story = alone(nodes)
    scene.cache.put(MayNotCreatePlaceholders(key=CLUSTER))
    scene.cordon("a")
    if is_held:
        assert not is_let_go(scene, story)
        scene.run()
    assert (is_let_go(scene, story), places(scene)) == (True, [])


def test_a_budget_that_never_opens_gets_no_node_launched_and_check_names_it():
    scene, story = alone(budget={"min_available": 1})
    scene.taint("a", KARPENTER_TAINT)
    assert "never lets its pod be evicted" in scene.findings_of(story)[Reason.DO_NOT_DISRUPT]
    assert scene.writes == []


@pytest.mark.parametrize(
    ("kind", "changes", "reason"),
    [
        ("StatefulSet", {"owner": Key("Prometheus", "shop", "api")}, Reason.OWNER_NOT_SCALABLE),
        ("StatefulSet", {"gitops_tool": "Argo CD"}, Reason.COUNT_IN_GIT),
        ("StatefulSet", {"claim_templates": ("data",)}, Reason.OVERLAP_NOT_ALLOWED),
    ],
)
def test_auto_recreates_whatever_can_have_no_spare(kind, changes, reason):
    scene, story = alone("ab", kind=kind, labels={"pdb": "true"})
    scene.put(scene.workload(story.key), selector=Selector((("app", "api"),)), **changes)
    assert scene.protection(story) is reason
    assert choose(take_snapshot(scene.truth, scene.workload(story.key))).name == "recreate"

    scene.drain("a")

    expect_recreated(scene, story, "b")


@pytest.mark.parametrize(
    ("nodes", "notice", "gaps"),
    [("ab", 120, (10, 10, 10)), ("a", 120, (70, 10, 10)), ("a", 30, (70, 10, 47.5))],
)
def test_the_gaps_without_reactor_in_a_drain_and_on_a_notice(nodes, notice, gaps):
    scene, story = alone(nodes, labels={"start-up": "10s"})
    view = View(scene.cache, replace(scene.settings, spot_notice=notice), scene.now)
    snapshot = take_snapshot(view, scene.workload(story.key))
    assert gaps_without_a_spare(snapshot, snapshot.pods[0])[:3] == gaps


@pytest.mark.parametrize(
    ("budgets", "gap"),
    [
        ([{"max_unavailable": 1}], 10),
        ([{"min_available": 1}], None),
        ([{"max_unavailable": 1}, {"max_unavailable": 1}], None),
    ],
)
def test_no_gap_is_given_for_a_drain_that_budgets_keep_from_ending(budgets, gap):
    scene, story = alone("ab", labels={"start-up": "10s"})
    for number, amount in enumerate(budgets):
        scene.add_budget(f"budget-{number}", {"app": "api"}, **amount)
    snapshot = take_snapshot(scene.truth, scene.workload(story.key))
    assert gaps_without_a_spare(snapshot, snapshot.pods[0])[:3] == (gap, gap, gap)


@pytest.mark.parametrize(("hard", "gap"), [("100Mi", 21), ("200Mi", 10)])
def test_the_gap_includes_the_stop_if_the_next_pod_needs_the_old_ones_quota(hard, gap):
    scene, story = alone("ab", labels={"start-up": "10s", "stop-time": "11s"})
    metadata = {"name": "quota", "namespace": "shop", "uid": "quota", "resourceVersion": "1"}
    status = {"hard": {"hugepages-2Mi": hard}, "used": {"hugepages-2Mi": "100Mi"}}
    scene.put(slim_quota({"metadata": metadata, "status": status}))
    snapshot = take_snapshot(scene.truth, scene.workload(story.key))
    pod = replace(snapshot.pods[0], resources={"requests.hugepages-2Mi": 100 * 2**20 * 1000})
    scene.put(scene.truth.node("b"), capacity=(("requests.hugepages-2Mi", 1e15),))
    assert gaps_without_a_spare(snapshot, pod).in_a_drain == gap


def test_a_standby_that_has_not_seen_the_cordon_yet_still_holds_it():
    scene, story = alone()
    standby = Standby(scene)
    scene.cordon("a")
    assert not scene.evict_by_name(story.first, standby)


def test_a_drain_that_is_given_up_leaves_no_mark():
    scene, story = alone()
    scene.cordon("a")
    assert not is_let_go(scene, story)
    scene.run(10)

    scene.cordon("a", False)

    scene.expect_stayed(story, counts=[1])
