"""When a pod is taken out of its Services, for how long, and when it is put back."""

import pytest

from reactor.model.objects import Key
from reactor.model.reasons import Reason
from reactor.store.facts import CLUSTER, MayNotMarkUnready
from tests.move.traffic_scene import TrafficScene, served
from tests.simulation.simulation import DENIES, FAILS

LONG = {"isolate-for": "25s"}
WAYS = pytest.mark.parametrize("labels", [{}, {"method": "detach"}, LONG], ids=str)


def isolating(labels=None, **options):
    scene, story = served(labels, **options)
    scene.cordon("a")
    [pod] = scene.until(lambda: scene.isolated(story))
    return scene, story, pod


def spare_of(scene, story):
    return next(pod for pod in scene.pods(story.key) if pod.node == "b")


@pytest.mark.parametrize("seconds_before_sync", range(10))
@pytest.mark.parametrize(("method", "counts"), [("scale", (1, 2, 1)), ("detach", (1,))])
def test_the_pod_goes_5_s_after_a_sync_of_its_kubelet_whenever_that_comes(
    method, counts, seconds_before_sync
):
    scene, story = served({"method": method})
    scene.now += seconds_before_sync

    [removal] = scene.move(story, counts)

    assert (removal.isolated_for, removal.removed_labels) == (5, ())
    assert 2 + 5 <= removal.other_ready_for <= 2 + 10 + 5
    assert scene.reasons(story).count(Reason.ISOLATED) == 1
    assert Reason.BACK_IN_TRAFFIC not in scene.reasons(story)


def test_a_stateful_set_isolates_its_old_pod_and_then_its_spare():
    scene, story = served(kind="StatefulSet")

    old, spare = scene.move(story, new_pods=2)

    assert (old.pod, spare.pod) == ("api-0", "api-1")
    assert min(old.isolated_for, spare.isolated_for) >= 5


def test_an_autoscalers_bounds_are_restored_only_after_the_wait():
    scene, story = served()
    scene.hpa()

    assert scene.move(story)[0].isolated_for == 5


def test_a_pod_stays_isolated_however_long_its_removal_is_delayed():
    scene, story = served()
    hpa = scene.hpa()
    scene.cordon("a")
    scene.until(lambda: scene.isolated(story))

    scene.faults[hpa.key] = FAILS
    scene.run(100)
    scene.faults.clear()

    assert scene.until(lambda: scene.removals)[0].isolated_for >= 5


def test_replicas_that_move_together_are_isolated_together():
    scene, _ = served({"up-to-replicas": "2"}, spec={"replicas": 2})
    scene.interrupt("a")

    scene.until(lambda: len(scene.removals) == 2)

    assert [removal.isolated_for for removal in scene.removals] == [5, 5]


@pytest.mark.parametrize(("period", "isolated_for"), [(1000, 11), (1, 0)])
def test_a_kubelet_that_never_syncs_or_always_does_cannot_stall_the_move(period, isolated_for):
    scene, story = served()
    scene.kubelet_period = period

    [removal] = scene.move(story)

    assert removal.isolated_for == isolated_for
    assert removal.other_ready_for <= 13


def test_a_leader_that_is_always_late_still_finishes_the_move():
    scene, story, _ = isolating()

    for _ in range(4):
        scene.now += 15
        scene.sync_kubelets()
        scene.settle()

    assert scene.nodes_of(story.key) == ["b"]


def test_a_long_isolation_detaches_the_pod_and_removes_a_label():
    scene, story = served(LONG)

    assert scene.move(story, counts=[1]) == [(story.first.name, 27, 25, ("app",))]


@pytest.mark.parametrize(
    ("labels", "ready_for", "is_isolated"),
    [
        ({"scale-down-after": "30s"}, 30, True),
        ({"scale-down-after": "2s"}, 2, False),
        ({"scale-down-after": "0s"}, 0, False),
        ({"isolate-for": "0s"}, 2, False),
        ({"scale-down-after": "30s", "isolate-for": "20s"}, 50, True),
    ],
)
def test_a_timer_says_when_the_pod_goes_unless_the_isolation_is_set_too(
    labels, ready_for, is_isolated
):
    scene, story = served(labels | {"method": "detach"})

    [removal] = scene.move(story, counts=[1])

    assert removal.other_ready_for == ready_for
    assert (Reason.ISOLATED in scene.reasons(story)) == is_isolated


def test_a_pod_that_no_service_selects_goes_at_once():
    scene, story = served(service={"selector": {"app": "another"}})

    assert scene.move(story) == [(story.first.name, 0, 0, ())]


@pytest.mark.parametrize(
    ("labels", "isolated_for"),
    [({"isolate-for": "5m"}, 87), ({"isolate-for": "20s", "scale-down-after": "10m"}, 20)],
)
def test_the_wait_ends_at_the_stop_time_and_a_long_timer_leaves_room_for_it(labels, isolated_for):
    scene, _ = served(labels)
    stop_time = scene.now + 120 - 30
    scene.interrupt("a")

    [removal] = scene.until(lambda: scene.removals, 200)

    assert (scene.now - 1, removal.isolated_for) == (stop_time, isolated_for)


@WAYS
def test_the_old_pod_is_back_at_once_if_the_spare_fails(labels):
    scene, story, old = isolating(labels)

    scene.put(spare_of(scene, story), ready_since=None)
    scene.settle()

    assert [pod.uid for pod in scene.serving(story.key)] == [old.uid]
    assert Reason.BACK_IN_TRAFFIC in scene.reasons(story)
    [removal] = scene.until(lambda: scene.removals)
    assert removal.pod == old.name
    assert removal.isolated_for >= 5


@WAYS
def test_the_webhook_holds_both_pods_while_one_is_isolated(labels):
    scene, story, old = isolating(labels, budget=None, settings={"has_webhook": True})

    assert "no more traffic" in scene.refusal(old)
    assert "needs this pod" in scene.refusal(spare_of(scene, story))


def test_a_drainer_gets_neither_pod_of_a_stateful_set_before_it_is_out_of_traffic():
    scene, story = served(kind="StatefulSet", budget=None, settings={"has_webhook": True})

    scene.drain("a")
    [spare] = scene.until(lambda: scene.isolated(story))

    assert scene.removals[0].isolated_for >= 5
    assert spare.name == "api-1"
    assert all(scene.refusal(pod) for pod in scene.pods(story.key))


@WAYS
@pytest.mark.parametrize("seconds_without_leader", [0, 8, 40])
def test_a_new_leader_removes_the_pod_only_after_an_unbroken_wait(labels, seconds_without_leader):
    scene, story, _ = isolating(labels)
    scene.now += seconds_without_leader
    scene.sync_kubelets()

    scene.restart()

    [removal] = scene.until(lambda: scene.removals)
    assert removal.isolated_for >= (25 if labels == LONG else 5)
    scene.expect_arrived(story, "b")
    scene.expect_clean()


@WAYS
def test_opting_out_puts_the_pod_back_and_keeps_it(labels):
    scene, story, _ = isolating(labels)

    scene.label(story.key, {"enabled": "false"})

    scene.expect_stayed(story, [1] if labels else (1, 2, 1))


@WAYS
def test_an_uncordon_no_longer_calls_the_move_off(labels):
    scene, story, _ = isolating(labels)

    scene.cordon("a", on=False)

    scene.expect_arrived(story, "b")


def test_the_spare_of_a_move_that_is_called_off_is_isolated_too():
    scene, story = served({"scale-down-after": "10m"})
    scene.cordon("a")
    scene.event(story, Reason.SPARE_READY)

    scene.cordon("a", on=False)

    scene.expect_stayed(story)
    assert [removal.isolated_for for removal in scene.removals] == [5]


def test_a_short_timeout_does_not_undo_a_move_whose_pod_is_isolated():
    scene, story = served(LONG | {"timeout": "5s"})

    assert scene.move(story, counts=[1])[0].isolated_for == 25


def test_without_the_right_the_move_is_made_with_no_isolation():
    scene, story = served()
    scene.cache.put(MayNotMarkUnready(key=CLUSTER))

    assert "pods/status" in scene.findings_of(story)[Reason.CANNOT_ISOLATE]
    assert scene.protection(story) is Reason.PROTECTED
    assert scene.move(story) == [(story.first.name, 2, 0, ())]


def test_a_write_that_is_denied_does_not_hold_up_the_move():
    scene, story = served(kind="StatefulSet")
    scene.cordon("a")
    scene.until(lambda: len(scene.removals) == 1)

    scene.faults[Key("Pod", "shop", "api-1")] = DENIES

    scene.expect_moved(story, "b", new_pods=2)
    assert scene.removals[1].isolated_for == 0


def policy(scene, namespace="shop", **spec):
    scene.create(
        "NetworkPolicy", "rules", {"namespace": namespace}, spec={"podSelector": {}} | spec
    )


APP = {"matchLabels": {"app": "api"}}
NOT_APP = {"matchExpressions": [{"key": "app", "operator": "DoesNotExist"}]}


@pytest.mark.parametrize(
    "spec",
    [
        {"podSelector": APP},
        {"podSelector": NOT_APP},
        {"ingress": [{"from": [{"podSelector": APP}]}]},
        {"egress": [{"to": [{"podSelector": APP}]}]},
        {"namespace": "db", "ingress": [{"from": [{"namespaceSelector": {}, "podSelector": APP}]}]},
    ],
)
def test_no_label_is_removed_that_a_network_policy_depends_on(spec):
    scene, story = served(LONG)
    policy(scene, **spec)

    assert "NetworkPolicy" in scene.findings_of(story)[Reason.CANNOT_ISOLATE]
    [removal] = scene.move(story)
    assert (removal.isolated_for, removal.removed_labels) == (5, ())


@pytest.mark.parametrize(
    ("spec", "removed"),
    [({"podSelector": APP}, "team"), ({"namespace": "db", "podSelector": APP}, "app"), ({}, "app")],
)
def test_a_label_is_chosen_that_no_network_policy_depends_on(spec, removed):
    scene, story = served(LONG, {"selector": {"app": "api", "team": "shop"}}, budget=None)
    policy(scene, **spec)

    assert Reason.CANNOT_ISOLATE not in scene.findings_of(story)
    assert scene.move(story, counts=[1])[0].removed_labels == (removed,)


def test_the_pod_leaves_every_budget_which_would_count_it_as_healthy():
    scene, story = served(LONG, budget=None)
    scene.add_budget("team", {"team": "shop"}, min_available=1)

    assert scene.move(story, counts=[1])[0].removed_labels == ("app", "team")


def test_no_label_is_removed_under_a_budget_for_the_whole_namespace():
    scene, story = served(LONG, budget=None)
    scene.add_budget("all", {}, min_available=1)

    assert "PodDisruptionBudget" in scene.findings_of(story)[Reason.CANNOT_ISOLATE]
    assert scene.move(story)[0][2:] == (5, ())


def test_a_scale_up_during_the_isolation_takes_no_pod_out_of_traffic_that_stays():
    scene, story, _ = isolating(LONG)

    scene.scale(story.key, 4)

    for _ in range(30):
        scene.run()
        assert len(scene.isolated(story)) <= 1
    assert len(scene.serving(story.key)) == len(scene.pods(story.key)) == 4


def test_the_pod_leaves_every_service():
    scene, story = served(LONG)
    scene.service("team", selector={"team": "shop"})

    assert scene.move(story, counts=[1])[0].removed_labels == ("app", "team")


@pytest.mark.parametrize(
    "options", [{"labels": LONG | {"method": "scale"}}, {"labels": LONG, "kind": "StatefulSet"}]
)
def test_a_pod_that_is_not_detached_gets_the_short_way_and_a_finding(options):
    scene = TrafficScene()
    story = scene.serve(**options)
    scene.service()

    assert "only the method detach" in scene.findings_of(story)[Reason.CANNOT_ISOLATE]
    removals = scene.move(story, new_pods=2 if "kind" in options else 1)
    assert removals[-1].isolated_for == 5
