import threading

import pytest

from harness.chart import succeeded
from reactor.lab.api import path_of
from tests.packaging.test_chart import as_account, refusal_of

DETACH = {"method": "detach"}
HASH = "pod-template-hash"


def identity(pod):
    return {
        part: pod["metadata"].get(part) for part in ("labels", "annotations", "ownerReferences")
    }


def of_an_operator(world, node):
    """It opts in on its pod template, which is all that many operators allow."""
    item = world.manifest(on=node, labels={"enabled": None})
    uid = world.create("ConfigMap", "operator")["metadata"]["uid"]
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "operator", "uid": uid}
    item["metadata"]["ownerReferences"] = [owner | {"controller": True}]
    item["spec"]["template"]["metadata"]["labels"] |= {"reactor/enabled": "true"}
    return item


def test_an_operators_deployment_is_drained_without_a_write_to_it(world):
    a, b = world.nodes()
    story = world.apply(of_an_operator(world, a), budget=False)
    world.hpa()
    world.hold_starts(b)
    world.start_with_webhook()
    drain = world.drain(a)
    world.pods_on(b, story)

    world.patch("Deployment", "api", {"metadata": {"labels": None, "annotations": None}})
    world.ready_on(b, story)

    assert drain.wait(60) == 0
    world.expect_moved(story, to=b, counts=[1])
    world.event("Moved")
    assert world.reasons() == ["SurgeStarted", "SpareReady", "Moved"]
    assert set(dict(world.writes())) == {"pods"}


@pytest.fixture
def detached(world):
    a, b = world.nodes()
    story = world.deploy(on=a, labels=DETACH | {"scale-down-after": "1h"})
    [old] = story.serving()
    world.hold_starts(b)
    service = world.start()
    world.cordon(a)
    world.pods_on(b, story)
    return a, b, story, service, old


@pytest.mark.parametrize("way_out", ["ready call-off", "release"])
def test_the_old_pod_is_put_back_exactly_as_it_was(world, detached, way_out):
    a, b, story, service, old = detached
    if way_out == "ready call-off":
        world.ready_on(b, story)
        world.event("SpareReady")
    service.kill()
    if way_out == "release":
        succeeded(world.cli("release", "--lease-namespace=reactor"))
    else:
        world.cordon(a, on=False)
        service.start()

    world.expect_stayed(story, counts=[1])
    assert identity(world.get("Pod", old["metadata"]["name"])) == identity(old)


def test_a_detached_pod_that_fails_while_reactor_is_down_goes_back_with_no_mark(world, detached):
    _, b, story, service, old = detached
    service.kill()
    status = f"{path_of('Pod', world.namespace, old['metadata']['name'])}/status"
    failed = {"status": {"phase": "Failed", "conditions": None}}
    world.api.call("PATCH", status, failed, "application/merge-patch+json")

    service.start()

    world.ready_on(b, story)
    world.expect_clean()
    assert identity(world.get("Pod", old["metadata"]["name"])) == identity(old)


def test_status_lists_no_surge_while_the_old_pod_stops(world, detached, monkeypatch):
    _, b, story, *_ = detached
    monkeypatch.setattr(world.lab.kubelets, "shutdown", 60)
    world.patch("Deployment", "api", {"metadata": {"labels": {"reactor/scale-down-after": "0"}}})
    world.ready_on(b, story)
    world.event("Moved")

    assert (world.cli_json("status")["surges"], len(story.pods)) == ([], 2)


@pytest.mark.parametrize("change", ["delete", "orphan", "damage"])
def test_a_detached_pod_is_never_lost(world, detached, change):
    *_, story, service, old = detached
    name = old["metadata"]["name"]
    service.kill()
    if change == "damage":
        world.patch("Pod", name, {"metadata": {"annotations": {"reactor/detached": "{"}}})
        world.patch("Deployment", "api", {"metadata": {"labels": {"reactor/on-cordon": "false"}}})
    else:
        cascade = "orphan" if change == "orphan" else "background"
        succeeded(world.kubectl("delete", "deployment/api", f"--cascade={cascade}"))

    service.start()

    if change == "delete":
        world.until(lambda: not story.pods, "every pod to go")
    else:
        world.expect_stayed(story, counts=[1])
        assert identity(world.get("Pod", name)) == identity(old)
    world.expect_clean()


def test_a_rollout_in_mid_move_leaves_the_old_pod_serving_until_the_new_revision_does(
    world, detached
):
    _, b, story, *_ = detached
    world.patch("Deployment", "api", {"metadata": {"labels": {"reactor/scale-down-after": "0"}}})

    succeeded(world.kubectl("set", "image", "deployment/api", "app=app:2"))
    world.until(lambda: len(world.pods_on(b, story)) == 2)
    world.ready_on(b, story)

    world.expect_arrived(story, [b])
    world.expect_clean()
    assert story.serving()[0]["spec"]["containers"][0]["image"] == "app:2"


def test_killed_after_each_write_in_turn_it_still_arrives(world, proxy):
    a, b = world.nodes()
    story = world.deploy(on=a, labels={"scale-down-after": "1s"})
    service, kills = world.start("--method=detach", server=proxy.url), []
    one_at_a_time = threading.Lock()

    def kill_after(request):
        if not request.is_write or request.resource != "pods":
            return False
        with one_at_a_time:
            kills.append(request.forward().status)
            service.kill()
        request.hang_up()
        return True

    def revive_until_done():
        with one_at_a_time:
            if not service.running:
                service.start()
            return story.nodes() == [b]

    proxy.intercept = kill_after
    world.interrupt(a)
    world.until(revive_until_done, seconds=120)

    world.expect_moved(story, to=b, counts=[1])
    assert len(kills) >= 2


def test_it_is_refused_where_something_selects_on_the_hash_or_a_budget_says_never(world):
    world.nodes()
    names = ("served", "guarded", "counted", "never")
    pods = {name: world.deploy(name, budget=False, labels=DETACH).serving()[0] for name in names}
    world.deploy("set", kind="StatefulSet", labels=DETACH)
    by_hash = {name: {HASH: pod["metadata"]["labels"][HASH]} for name, pod in pods.items()}
    spec = {"selector": by_hash["served"], "ports": [{"port": 80}], "clusterIP": "None"}
    world.create("Service", "served", spec=spec)
    world.create(
        "NetworkPolicy", "guarded", spec={"podSelector": {"matchLabels": by_hash["guarded"]}}
    )
    counted = {"minAvailable": 1, "selector": {"matchLabels": by_hash["counted"]}}
    world.create("PodDisruptionBudget", "counted", spec=counted)
    world.budget("never", maxUnavailable=0)

    listed = world.cli_json("check", "-n", world.namespace)["workloads"]

    expected = dict.fromkeys((*names, "set"), "CannotDetach") | {"never": "DoNotDisrupt"}
    assert {one["name"]: one["reason"] for one in listed} == expected


def test_the_account_may_regroup_a_pod_in_no_other_way(world):
    world.nodes()
    pod, uid = world.deploy().serving()[0]["metadata"], world.get()["metadata"]["uid"]
    api, path = as_account(world, "reactor"), path_of("Pod", world.namespace, pod["name"])

    def patch(labels, kind="Deployment", name="api", record="{}"):
        owner = {
            "apiVersion": "apps/v1",
            "kind": kind,
            "name": name,
            "uid": uid,
            "controller": True,
        }
        metadata = {"labels": labels, "ownerReferences": [owner]}
        metadata["annotations"] = {"reactor/detached": record}
        body = {"metadata": metadata}
        return lambda: api.call("PATCH", f"{path}?dryRun=All", body, "application/merge-patch+json")

    forbidden = [
        patch({HASH: None}, record=None),
        patch({HASH: "other"}),
        patch({HASH: None, "app": "other"}),
        patch({HASH: None}, name="other"),
        patch({HASH: None}, kind="StatefulSet"),
    ]
    assert all("reactor may" in refusal_of(call) for call in forbidden)
    assert HASH not in patch({HASH: None})()["metadata"]["labels"]


def test_a_broken_watch_on_services_does_not_refuse_it(world, proxy):
    a, b = world.nodes()
    story = world.deploy(on=a, labels=DETACH)
    service, broken = world.start("--watch-timeout=2s", server=proxy.url), []

    def break_it(request):
        if request.resource != "services":
            return False
        request.refuse(500)
        broken.append(request)
        return True

    proxy.intercept = break_it
    world.until(lambda: len(broken) >= 2, "the watch to break")
    world.interrupt(a)

    world.expect_moved(story, to=b, counts=[1])
    assert "CannotDetach" not in service.output()


def test_a_denial_from_an_api_server_that_is_starting_does_not_refuse_it_for_long(world, proxy):
    a, b = world.nodes()
    story = world.deploy(on=a, labels=DETACH)
    service, denied = world.start("--watch-timeout=2s", server=proxy.url), []

    def deny_once(request):
        is_denied = request.resource == "services" and not denied
        if is_denied:
            denied.append(request.refuse(403))
        return is_denied

    proxy.intercept = deny_once
    world.until(lambda: "cannot watch" in service.output(), "the denial")
    world.interrupt(a)

    world.expect_moved(story, to=b, counts=[1])
