"""How a move gives way to other writers, on virtual time."""

import pytest

from reactor.model.objects import Key, Pod, ReplicaSet
from reactor.model.reasons import Reason
from tests.move.scene import Scene, surging


def bounds(scene, autoscaler):
    current = scene.store.get(autoscaler.key)
    return current.minimum, current.maximum


def delete_with_its_pods(scene, story):
    for item in (scene.workload(story.key), *scene.truth.all(ReplicaSet), *scene.truth.all(Pod)):
        scene.delete(item)
    del scene.declared[story.key]


@pytest.mark.parametrize("count", [0, 3])
def test_a_person_who_changes_the_count_wins(count):
    scene, story = surging(backoff=1)

    scene.scale(story.key, count)

    assert f"scaled it to {count}" in scene.event(story, Reason.OVERRIDDEN).message
    scene.expect_clean(nodes=False)
    scene.expect_quiet()
    assert story.counts == [1, 2, count]


def test_a_floor_that_is_raised_during_the_surge_stands():
    scene = Scene()
    story, hpa = scene.serve(labels={"method": "scale"}), scene.hpa(maxReplicas=5)
    scene.held.add("b")
    scene.cordon("a")
    scene.pods_on("b", story)

    scene.put(scene.store.get(hpa.key), minimum=3, bound_managers=("kubectl",))
    scene.declared[story.key] = 3

    scene.event(story, Reason.OVERRIDDEN)
    scene.expect_clean()
    assert story.counts == [1, 2, 3]
    assert bounds(scene, hpa) == (3, 5)


def test_a_tool_that_reverts_the_surge_is_named_and_not_fought():
    scene, story = surging({"method": "scale"}, backoff=3)

    for attempt in range(1, 4):
        scene.until(lambda n=attempt: scene.reasons(story).count(Reason.SURGE_STARTED) == n)
        scene.scale(story.key, 1, by="argocd-controller")

    scene.until(lambda: scene.reasons(story).count(Reason.REVERTED) == 3)
    warning = scene.event(story, Reason.REVERTED)
    assert (warning.reason.is_warning, warning.message.split()[0]) == (True, "argocd-controller")
    scene.expect_stayed(story, counts=[1, 2, 1, 2, 1, 2, 1])
    scene.expect_quiet(2)


def test_with_no_deadline_a_rollout_in_progress_finishes_before_the_pod_is_moved():
    scene = Scene()
    story = scene.serve()
    scene.held.add("a")
    scene.deploy(story.key)

    scene.cordon("a")

    scene.waits(story, Reason.ROLLOUT_IN_PROGRESS)
    assert story.counts == [1]
    scene.held.clear()
    scene.expect_moved(story, to="b", new_pods=2)
    assert scene.pods(story.key)[0].owner != story.first.owner


def test_a_workload_deleted_during_a_surge_leaves_no_fence_and_no_raised_autoscaler():
    scene = Scene()
    story, hpa = scene.serve(), scene.hpa()
    scene.held.add("b")
    scene.interrupt("a")
    scene.until(lambda: story.counts == [1, 2])

    delete_with_its_pods(scene, story)

    scene.expect_clean()
    assert bounds(scene, hpa) == (1, 1)


def test_a_workload_recreated_during_a_surge_ends_at_one():
    scene, story = surging()
    delete_with_its_pods(scene, story)
    scene.held.clear()

    story = scene.serve()

    scene.expect_moved(story, to="b", counts=[1], new_pods=0)


def test_opting_out_during_a_surge_ends_it():
    scene, story = surging()

    scene.label(story.key, {"enabled": None})

    scene.expect_stayed(story)
    scene.expect_clean()


def test_a_users_own_deletion_cost_is_undercut_and_not_lost():
    scene = Scene()
    story = scene.serve(annotations={"controller.kubernetes.io/pod-deletion-cost": "-50"})
    scene.put(story.first, deletion_cost="900")

    scene.interrupt("a")

    scene.expect_moved(story, to="b")
    assert scene.pods(story.key)[0].deletion_cost == "-50"


def test_an_owner_who_scales_to_zero_overrules_a_surge_and_nothing_else_is_said():
    scene = Scene()
    story = scene.serve(labels={"method": "scale"})
    scene.held.add("b")
    scene.interrupt("a")
    scene.pods_on("b", story)

    scene.scale(story.key, 0)

    scene.event(story, Reason.OVERRIDDEN)
    scene.expect_clean()
    scene.expect_quiet()
    assert scene.reasons(story) == [Reason.SURGE_STARTED, Reason.OVERRIDDEN]


def test_under_an_hpa_with_room_only_the_floor_is_raised_and_that_comes_first():
    scene = Scene()
    story, hpa = (
        scene.serve(labels={"scale-down-after": "2s", "method": "scale"}),
        scene.hpa(maxReplicas=4),
    )
    scene.held.add("b")

    scene.cordon("a")

    scene.event(story, Reason.SURGE_STARTED)
    assert bounds(scene, hpa) == (2, 4)
    scene.held.clear()
    scene.expect_moved(story, to="b")
    assert scene.written()[0] == ("HorizontalPodAutoscaler", "api")
    assert bounds(scene, hpa) == (1, 4)


def test_a_namesake_of_another_api_group_is_not_mistaken_for_the_workload():
    scene = Scene()
    story = scene.serve(kind="StatefulSet")
    target = {"apiVersion": "apps.kruise.io/v1beta1", "kind": "StatefulSet", "name": "api"}
    scene.hpa(scaleTargetRef=target)

    scene.cordon("a")

    scene.expect_moved(story, to="b", new_pods=2)
    assert "HorizontalPodAutoscaler" not in dict(scene.written())


def test_an_operators_deployment_with_a_budget_is_drained_without_a_write_to_it():
    scene = Scene()
    story = scene.serve(labels={"enabled": None})
    operator, opt_in = (
        Key("ConfigMap", story.key.namespace, "operator"),
        ("reactor/enabled", "true"),
    )
    scene.put(scene.workload(story.key), owner=operator, template_policy=(opt_in,))
    scene.hpa()

    scene.drain("a")

    scene.expect_moved(story, to="b", counts=[1])
    assert scene.reasons(story) == [Reason.SURGE_STARTED, Reason.SPARE_READY, Reason.MOVED]
    assert set(dict(scene.written())) == {"Pod"}
