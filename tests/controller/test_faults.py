"""Faults come from outside the product, and each test checks that its fault fired."""

import signal
import threading
import time
from collections import Counter
from itertools import pairwise

import pytest

from harness.chart import install_with_kafka
from harness.faults import (
    TAMPERINGS,
    WRITE_FAULTS,
    RotatingToken,
    end_watch_with_410,
    forbid,
    until_denied,
)
from harness.observer import marks_of
from harness.world import World
from reactor.lab import manifests
from reactor.lab.api import path_of
from reactor.lab.lab import open_lab


@pytest.mark.parametrize(
    ("kind", "autoscaled", "expected"),
    [
        ("Deployment", False, {"nodes": 2, "deployments": 3, "pods": 1, "replicasets": 1}),
        (
            "Deployment",
            True,
            {"nodes": 2, "deployments": 2, "pods": 1, "horizontalpodautoscalers": 3},
        ),
        ("StatefulSet", False, {"nodes": 2, "statefulsets": 4, "pods": 1}),
    ],
)
def test_killed_after_each_write_in_turn_it_still_arrives(world, proxy, kind, autoscaled, expected):
    a, b = world.nodes()
    story = world.deploy(on=a, kind=kind)
    bounds = world.hpa()["spec"] if autoscaled else None
    service = world.start(server=proxy.url)
    kills, one_at_a_time = Counter(), threading.Lock()

    def kill_after(request):
        if not request.is_write:
            return False
        with one_at_a_time:
            response = request.forward()
            if response.status >= 300:
                request.relay(response)
                return True
            kills[request.resource] += 1
            service.kill()
        request.hang_up()
        return True

    def revive_until_done():
        with one_at_a_time:
            if not service.running:
                service.start()
            return story.nodes() == [b] and len(story.pods) == 1 and not world.marks()

    proxy.intercept = kill_after
    world.interrupt(a)
    world.until(revive_until_done, seconds=180)

    service.wait_for_kafka()
    world.expect_moved(story, to=b, new_pods=2 if kind == "StatefulSet" else 1)
    world.expect_quiet()
    assert kills >= Counter(expected)
    assert not bounds or world.get("HorizontalPodAutoscaler")["spec"] == bounds


@pytest.mark.parametrize("fault", WRITE_FAULTS)
def test_every_write_failing_once_changes_neither_the_end_nor_the_report(world, proxy, fault):
    a, b = world.nodes()
    story = world.deploy(on=a)
    service = world.start(server=proxy.url)
    tries = {}

    def fail_first_tries(request):
        if not request.is_write:
            return False
        times = tries.setdefault(request.resource, [])
        times.append(time.monotonic())
        if fault == "lost reply" or len(times) % 2:
            WRITE_FAULTS[fault](request)
            return True
        return False

    proxy.intercept = fail_first_tries
    world.interrupt(a)

    world.expect_moved(story, to=b)
    world.event("Moved")
    world.expect_quiet(1.5)
    assert set(tries) == {"nodes", "deployments", "pods", "replicasets"}
    assert world.reasons() == ["SurgeStarted", "SpareReady", "Moved"]
    assert service.metric('reactor_surges_total{outcome="Moved"}') == 1
    if fault == "429":
        assert all(later - first >= 1 for first, later in list(pairwise(tries["deployments"]))[::2])


def test_an_admission_denial_is_reported_once_and_not_hammered(world):
    a, b = world.nodes()
    story = world.deploy(on=a)
    lift = forbid(world, "deployments", "object.spec.replicas == oldObject.spec.replicas")
    until_denied(
        world,
        f"/apis/apps/v1/namespaces/{world.namespace}/deployments/api",
        {"spec": {"replicas": 2}},
    )
    world.start("--backoff=60s", "--method=scale")

    world.interrupt(a)

    assert "frozen" in world.event("WriteDenied")["message"]
    world.until(lambda: not world.fenced())
    world.expect_quiet()
    assert world.reasons() == ["WriteDenied"]
    lift()
    world.expect_moved(story, to=b)


def test_a_surge_gives_up_and_backs_off_even_if_its_node_cannot_be_annotated(world):
    a = world.node("a")
    story = world.deploy(on=a, labels={"timeout": "1s"})
    forbid(world, "nodes", "!has(object.metadata.annotations)")
    until_denied(world, f"/api/v1/nodes/{a}", {"metadata": {"annotations": {"a": "b"}}})
    world.cordon(a)

    world.start()

    world.event("TimedOut")
    world.expect_stayed(story)
    world.expect_quiet()
    assert [one.reason for one in world.posted_backoffs()] == ["TimedOut"]


@pytest.mark.parametrize("fault", ["410", "silence"])
def test_a_broken_watch_is_replaced_and_what_it_missed_is_seen(world, proxy, fault):
    a, b = world.nodes()
    story = world.deploy(on=a)
    broken, fired, lists = threading.Event(), set(), []

    def passes(resource):
        if broken.is_set() and resource not in fired:
            fired.add(resource)
            return False
        return True

    def break_watches_once(request):
        if request.resource not in ("nodes", "pods") or request.command != "GET":
            return False
        if not request.is_watch:
            lists.extend([request.resource] * ("limit=" in request.path))
            return False
        if fault == "silence":
            request.relay(request.forward(), lambda: passes(request.resource))
        elif passes(request.resource):
            return False
        else:
            end_watch_with_410(request)
        return True

    proxy.intercept = break_watches_once
    world.start("--watch-timeout=1s", server=proxy.url)
    broken.set()
    if fault == "410":
        world.until(lambda: len(fired) == 2)

    world.cordon(a)

    world.expect_moved(story, to=b)
    assert fired == {"nodes", "pods"}
    assert lists.count("nodes") == (2 if fault == "410" else 1)


@pytest.mark.lab
def test_an_api_server_restart_during_a_surge_is_ridden_out():
    with open_lab() as lab:
        world = World(lab, install_with_kafka(lab))
        a, b = world.nodes()
        story = world.deploy(on=a)
        world.hold_starts(b)
        service = world.start()
        world.interrupt(a)
        # If the reply to its create is lost, the ReplicaSet controller makes the spare twice.
        world.until(lambda: len(story.pods) == world.get()["status"]["replicas"] == 2)

        lab.control_plane.restart_api_server()

        assert "cannot watch" in service.output()
        world.ready_on(b, story)
        world.until(lambda: story.nodes() == [b], seconds=180)
        world.expect_moved(story, to=b)
        world.expect_quiet()


def test_the_hand_over_waits_until_the_replica_set_has_seen_the_spare_ready(world):
    a, b = world.nodes()
    story = world.deploy(on=a)
    world.hold_starts(b)
    service = world.start()
    world.interrupt(a)
    world.until(lambda: len(story.pods) == 2)
    controllers = world.lab.control_plane.controller_manager
    world.cleanups.append(lambda: controllers.signal(signal.SIGCONT))

    controllers.signal(signal.SIGSTOP)
    world.ready_on(b, story)

    world.until(lambda: "does not show the spare ready yet" in service.output())
    world.expect_quiet()
    assert story.counts == [1, 2]
    controllers.signal(signal.SIGCONT)
    world.expect_moved(story, to=b)


def test_a_rotated_token_is_picked_up(world):
    a, b = world.nodes()
    story = world.deploy(on=a)
    token = RotatingToken(world)
    world.start(f"--kubeconfig={token.kubeconfig}")

    token.rotate()
    world.interrupt(a)

    world.expect_moved(story, to=b)


def test_a_new_node_with_an_old_name_inherits_nothing(world):
    a, b = world.nodes()
    story = world.deploy(on=a)
    world.hold_starts(b)
    service = world.start()
    warning = manifests.spot_warning(a)
    world.publish(warning)
    world.until(lambda: len(story.pods) == 2)
    annotations = world.get("Node", a)["metadata"]["annotations"]
    time.sleep(1.1)  # the API's times are whole seconds

    world.lab.kubelets.kill_node(a)
    namesake = manifests.node(a)
    namesake["metadata"]["annotations"] = annotations
    world.api.create(namesake)
    world.until(lambda: not marks_of(world.get("Node", a)), "reactor to see the new node")
    world.publish(warning)
    world.ready_on(b, story)

    world.until(lambda: story.counts == [1, 2, 1] and len(story.serving()) == len(story.pods) == 1)
    world.expect_clean()
    world.caught_up(service)
    world.expect_quiet()
    assert story.counts == [1, 2, 1]
    assert service.metric('reactor_notices_total{cause="interruption",outcome="stale"}') == 1


@pytest.mark.parametrize("words", TAMPERINGS)
def test_a_record_that_cannot_be_trusted_is_reported_and_never_scaled_down_on(world, words):
    a, b = world.nodes()
    story = world.deploy(on=a)
    world.hold_starts(b)
    world.start()
    world.interrupt(a)
    world.until(lambda: len(story.pods) == 2)
    tampered = TAMPERINGS[words](world.get()["metadata"]["annotations"]["reactor/surge"])

    world.patch("Deployment", "api", {"metadata": {"annotations": {"reactor/surge": tampered}}})

    assert words in world.event("RecordDamaged")["message"]
    world.ready_on(b, story)
    world.until(lambda: story.nodes() == [a, b])
    world.expect_quiet()
    assert story.counts == [1, 2]
    world.patch("Deployment", "api", {"metadata": {"labels": {"reactor/surging": None}}})
    world.expect_clean(nodes=False)
    assert story.counts == [1, 2]


def test_a_spare_that_crashes_just_before_the_hand_over_is_noticed_despite_a_stale_cache(
    world, proxy
):
    a, b = world.nodes()
    story = world.deploy(on=a)
    crashed, thawed = threading.Event(), threading.Event()

    def crash_the_spare_unseen(request):
        if request.resource == "pods" and request.is_watch:
            request.relay(request.forward(), lambda: not crashed.is_set() or thawed.is_set())
            return True
        if request.resource == "pods" and request.is_write and not crashed.is_set():
            crashed.set()
            spare = world.until(lambda: [p for p in story.serving() if p["spec"]["nodeName"] == b])
            world.lab.kubelets.set_ready(spare[0], False, crashing=True)
        return False

    proxy.intercept = crash_the_spare_unseen
    world.start("--watch-timeout=2s", server=proxy.url)
    world.interrupt(a)

    world.until(lambda: crashed.is_set() and story.nodes() == [a])
    world.expect_quiet()
    assert story.counts == [1, 2]
    thawed.set()
    world.ready_on(b, story)
    world.expect_moved(story, to=b)


def test_a_node_that_dies_before_the_spare_is_ready_is_a_miss_with_its_seconds(world):
    a, b = world.nodes()
    story = world.deploy(on=a)
    world.hold_starts(b)
    service = world.start()
    world.interrupt(a)
    world.until(lambda: len(story.pods) == 2)

    world.lab.kubelets.kill_node(a)
    world.event("DeadlineMissed")
    time.sleep(1.5)
    world.ready_on(b, story)

    assert "No pod was ready for" in world.event("Downtime")["message"]
    world.until(lambda: story.counts == [1, 2, 1] and story.nodes() == [b])
    world.expect_clean()
    assert story.had_gap
    assert 1.5 <= service.metric("reactor_downtime_seconds_total") <= story.downtime() + 1.5
    assert service.metric("reactor_missed_deadlines_total") == 1


def test_a_spare_bound_to_a_node_that_has_gone_is_not_trusted_and_its_successor_is(world):
    """A scheduler does that while its watch is down, as after a restart of the API server."""
    a, b = world.nodes()
    world.api.create(world.manifest(pod={"schedulerName": "by-hand"}, labels={"method": "detach"}))
    story = world.story()

    def bind_next_to(node, seconds=60):
        def pending():
            return [pod for pod in list(story.pods.values()) if "nodeName" not in pod["spec"]]

        [pod] = world.until(pending, f"a pod for {node}", seconds)
        name = pod["metadata"]["name"]
        binding = {"metadata": {"name": name}, "target": {"name": node}}
        world.api.call("POST", f"{path_of('Pod', world.namespace, name)}/binding", binding)
        world.pods_on(node, story)

    bind_next_to(a)
    [old] = world.until(story.serving)
    world.start()
    world.cordon(a)
    bind_next_to("gone")
    bind_next_to(b, seconds=100)  # Kubernetes collects such a pod within a minute

    assert old["metadata"]["uid"] in [pod["metadata"]["uid"] for pod in story.serving()]
    world.expect_moved(story, to=b, counts=(1,), new_pods=2)


def test_events_are_not_spaced_out_while_a_write_is_in_flight(world, proxy):
    a, _ = world.nodes()
    world.deploy("hanging", on=a)
    names = [f"w{number}" for number in range(6)]
    for name in names:
        world.deploy(name, on=a, budget=False, spec={"strategy": {"type": "Recreate"}}, startup=0)
    world.start(server=proxy.url)
    world.until(lambda: all(map(world.events, names)))
    arrivals = []

    def hang_or_count(request):
        arrivals.extend([time.monotonic()] * (request.resource == "events"))
        return request.is_write and "/hanging" in request.path  # no reply, ever

    proxy.intercept = hang_or_count
    world.cordon(a)

    world.until(lambda: len(arrivals) >= len(names))
    assert min(later - earlier for earlier, later in pairwise(arrivals)) < 0.9
