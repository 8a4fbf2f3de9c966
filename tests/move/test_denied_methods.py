"""`auto` takes another method when the platform denies one. Admission policies imitate those."""

import time

import pytest

from harness.faults import forbid, until_denied
from reactor.lab.api import path_of
from reactor.model.objects import Key
from reactor.model.reasons import Note, Reason
from reactor.model.records import MethodName
from reactor.retries.failed_methods import after_dry_run, with_failure
from reactor.store.workload_state import WorkloadState
from tests.move.scene import Scene
from tests.simulation.histories import DENIALS
from tests.simulation.simulation import DENIES

IS_A_PERSON = "request.userInfo.username == 'reactor'"  # the user of the lab's commands


def forbid_new_owners(world, story, unless="false"):
    same = "object.metadata.ownerReferences == oldObject.metadata.ownerReferences"
    forbid(world, "pods", f"{unless} || (has(object.metadata.ownerReferences) && {same})")
    path = path_of("Pod", world.namespace, story.serving()[0]["metadata"]["name"])
    until_denied(world, path, {"metadata": {"ownerReferences": None}})


def checked(world):
    [workload] = world.cli_json("check", "-n", world.namespace)["workloads"]
    return workload


def test_where_a_pods_owner_may_not_change_check_knows_and_the_move_scales(world):
    a, b = world.nodes()
    story = world.deploy(on=a, budget=False)
    world.hpa(maxReplicas=5)
    world.start_with_webhook()
    assert checked(world)["method"] == "detach"
    forbid_new_owners(world, story)

    found = checked(world)
    drain = world.drain(a)

    assert (found["method"], found["protected"]) == ("scale", True)
    assert "frozen" in found["methodReason"]
    assert drain.wait(25) == 0
    world.expect_moved(story, to=b)
    assert world.reasons().count("SurgeStarted") == 1


def test_under_the_admission_plugin_that_openshift_has_on_a_drain_still_has_no_gap(world):
    plane = world.lab.control_plane
    plane.restart_api_server("--enable-admission-plugins=OwnerReferencesPermissionEnforcement")
    world.cleanups.append(plane.restart_api_server)
    a, b = world.nodes()
    story = world.deploy(on=a, budget=False)
    world.hpa(maxReplicas=5)
    world.start_with_webhook()

    assert world.drain(a).wait(60) == 0

    world.expect_moved(story, to=b)
    assert "ownerRef" in world.event("WriteDenied")["message"]


def test_the_service_finds_out_by_itself_what_only_its_own_account_is_denied(world):
    world.nodes()
    story = world.deploy(budget=False)
    world.hpa(maxReplicas=5)
    forbid_new_owners(world, story, unless=IS_A_PERSON)
    world.start_with_webhook("--backoff=5s")
    world.until(lambda: any(one.failed_methods for one in world.posted_state().workloads))

    assert checked(world)["method"] == "scale"
    assert world.writes() == []


def test_check_finds_that_a_stateful_sets_count_may_not_be_raised(world):
    world.nodes()
    world.deploy(kind="StatefulSet", budget=False)
    forbid(world, "statefulsets", "object.spec.replicas == 1")
    until_denied(world, path_of("StatefulSet", world.namespace, "api"), {"spec": {"replicas": 2}})
    world.start_with_webhook()

    assert checked(world)["reason"] == "NoMethodWorks"


def test_where_nodes_may_not_be_tainted_check_says_so_and_a_notice_starts_no_loop(world):
    a, b = world.nodes()
    story = world.deploy(on=a, budget=False)
    forbid(world, "nodes", "!has(object.spec.taints)")
    taint = {"spec": {"taints": [{"key": "test", "effect": "NoSchedule"}]}}
    until_denied(world, f"/api/v1/nodes/{a}", taint)
    world.start_with_webhook()
    assert [note["reason"] for note in checked(world)["findings"]] == ["CannotTaint"]

    world.interrupt(a)
    world.until(lambda: story.new_pods == 2 and len(story.serving()) == 2)
    time.sleep(2)
    assert story.new_pods == 2  # its own preference has put both on the leaving node

    assert world.drain(a).wait(60) == 0
    world.expect_arrived(story, [b])
    assert "Looping" not in world.reasons()


def under_an_operator():
    scene = Scene(has_webhook=True)
    story = scene.serve(budget=None)
    scene.put(scene.workload(story.key), owner=Key("Model", "shop", "api"))
    scene.denies = DENIALS["detach"]
    scene.cordon("a")
    return scene, story


def test_a_denial_that_passes_costs_no_gap():
    scene, story = under_an_operator()
    scene.run(5)
    assert not scene.evict_by_name(scene.store.get(story.first.key))
    assert Reason.NO_METHOD_WORKS in scene.findings_of(story)

    scene.denies = DENIALS["nothing"]
    scene.drain("a")

    scene.expect_moved(story, to="b", counts=[1])
    assert Reason.NO_METHOD_WORKS not in scene.findings_of(story)


def test_a_pod_that_no_method_can_move_is_recreated_and_the_next_drain_tries_again():
    scene, story = under_an_operator()
    while not scene.evict_by_name(scene.store.get(story.first.key)):
        assert scene.now < story.first.created + 150
        scene.run(5)
    scene.event(story, Reason.PLACE_READY)
    scene.event(story, Reason.MOVED)

    scene.denies, story.fewest_ready = DENIALS["nothing"], 1
    scene.cordon("a", on=False)
    scene.drain("b")

    scene.expect_arrived(story, ["a"])


def test_a_denied_count_leads_to_detach_at_once_and_is_forgotten_in_the_end():
    scene = Scene()
    story = scene.serve()
    scene.faults = {story.key: DENIES}
    scene.cordon("a")
    scene.run(3)
    assert (scene.serves_on(story), story.had_gap) == (["b"], False)

    scene.faults, scene.now = {}, scene.now + 7200
    scene.cordon("a", on=False)
    scene.cordon("b")

    scene.expect_moved(story, to="a", new_pods=2)


def test_a_dry_run_neither_uses_up_a_try_nor_gives_one_back():
    denial, detach = Note(Reason.WRITE_DENIED, "no"), MethodName.DETACH
    blank = WorkloadState(key=Key("Deployment", "shop", "api"))
    twice = with_failure(with_failure((), detach, denial, 0), detach, denial, 0)

    states = (blank, blank.with_fields(failed_methods=twice))
    afterwards = [after_dry_run(state, detach, denial, 0) for state in states]

    assert [state.failed_methods[0].count for state in afterwards] == [0, 2]
    assert after_dry_run(afterwards[1], detach, None, 0) == blank


@pytest.mark.parametrize(("owner", "method"), [("Revision", "recreate"), ("Model", "detach")])
def test_a_knative_revision_is_recreated_and_another_operators_deployment_detached(owner, method):
    scene = Scene(has_webhook=True)
    story = scene.serve(budget=None)
    scene.put(scene.workload(story.key), owner=Key(owner, "shop", "api"))

    scene.drain("a")

    scene.event(story, Reason.MOVED)
    assert [account["method"] for account in scene.accounts] == [method]
