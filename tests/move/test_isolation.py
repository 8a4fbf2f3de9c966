"""Isolating a pod, with the real controllers and the chart's own rights."""

import signal

import pytest

from reactor.lab.kubelets import is_marked_unready

LONG = {"isolate-for": "10m"}


def behind_a_service(world, labels=None, **options):
    """Returns the workload's story, its node and another."""
    first, second = world.nodes()
    world.create("Service", "api", spec={"selector": {"app": "api"}, "ports": [{"port": 80}]})
    return world.deploy(on=first, labels=labels, **options), first, second


def isolated_pod(world, story, mark="reactor/isolated"):
    def find():
        pods = list(story.pods.values())
        marks = (pod for pod in pods if mark in pod["metadata"].get("annotations", {}))
        return next(marks, None)

    return world.until(find, "a pod to be isolated")


def as_removed(world):
    """Collects each pod as it was when its deletion began."""
    pods = {}

    def see(_, pod):
        meta = pod.get("metadata", {})
        if meta.get("namespace") == world.namespace and "deletionTimestamp" in meta:
            pods.setdefault(meta["uid"], pod)

    subscribers = world.lab.feed("Pod").subscribers
    subscribers.append(see)
    world.cleanups.append(lambda: subscribers.remove(see))
    return pods.values()


@pytest.fixture(autouse=True)
def quick_kubelets(lab):
    lab.kubelets.sync_period = 3.0
    yield
    lab.kubelets.sync_period = 10.0


@pytest.mark.parametrize(
    ("kind", "method", "counts", "new_pods"),
    [
        ("Deployment", "scale", (1, 2, 1), 1),
        ("Deployment", "detach", (1,), 1),
        ("StatefulSet", "scale", (1, 2, 1), 2),
    ],
)
def test_a_pod_is_not_ready_when_it_is_removed(world, kind, method, counts, new_pods):
    labels = {"method": method, "isolate-for": "1s"}
    story, _, second = behind_a_service(world, labels, kind=kind)
    removed = as_removed(world)
    world.start_with_webhook()

    result = world.cli("move", f"{kind}/api", "-n", world.namespace)

    world.expect_moved(story, second, counts, new_pods)
    assert [is_marked_unready(pod) for pod in removed] == [True] * new_pods
    assert result.stdout.count("is out of traffic for 1s") == new_pods


def test_a_pod_without_its_label_is_held_and_comes_back_when_its_spare_fails(world):
    story, first, second = behind_a_service(world, LONG, budget=False)
    service = world.start_with_webhook()
    world.cordon(first)
    old = isolated_pod(world, story, "reactor/removed-labels")
    assert "app" not in old["metadata"].get("labels", {})
    assert world.evict(old)[0] == 429

    world.restart(service)
    world.lab.kubelets.set_ready(*world.pods_on(second, story), False)

    world.until(lambda: story.nodes() == [first], "the old pod to serve again")
    world.event("BackInTraffic")
    world.patch("Deployment", "api", {"metadata": {"labels": {"reactor/isolate-for": "8s"}}})
    world.ready_on(second, story)
    world.until(lambda: story.nodes() == [second] and len(story.pods) == 1, "the move to end")
    world.expect_clean()
    assert (story.counts, story.new_pods) == ([1], 1)


def test_a_budget_stops_counting_a_pod_that_has_lost_its_label(world):
    story, first, second = behind_a_service(world, LONG)
    world.start()
    world.cordon(first)
    isolated_pod(world, story, "reactor/removed-labels")

    def counts_one_pod():
        return world.get("PodDisruptionBudget")["status"]["currentHealthy"] == 1

    world.until(counts_one_pod, "the budget to close")
    assert world.evict(*world.pods_on(second, story))[0] == 429


def test_a_pod_gets_its_labels_back_when_its_deployment_is_deleted_and_its_pods_are_kept(world):
    story, first, _ = behind_a_service(world, LONG)
    world.start()
    world.cordon(first)
    isolated_pod(world, story, "reactor/removed-labels")

    world.api.delete("Deployment", world.namespace, "api", propagationPolicy="Orphan")

    world.until(lambda: first in story.nodes(), "the pod to be in its Service again")


def test_a_pod_that_is_marked_not_ready_comes_back_without_its_kubelet(world):
    world.lab.kubelets.sync_period = 1e9
    story, first, second = behind_a_service(world, spec={"minReadySeconds": 1})
    [before] = story.serving()
    world.start()
    world.cordon(first)
    isolated_pod(world, story)

    world.lab.kubelets.set_ready(*world.pods_on(second, story), False)

    world.until(lambda: story.nodes() == [first], "the old pod to serve again")
    assert story.serving()[0]["status"] == before["status"]


@pytest.mark.parametrize("labels", [{}, {"method": "detach"}, LONG], ids=str)
def test_release_leaves_no_pod_isolated_or_orphaned(world, labels):
    world.lab.kubelets.sync_period = 1e9
    story, first, _ = behind_a_service(world, labels)
    service = world.start()
    world.cordon(first)
    isolated_pod(world, story, "reactor/removed-labels" if labels == LONG else "reactor/isolated")
    service.signal(signal.SIGKILL)

    assert world.cli("release", "-n", world.namespace).returncode == 0

    world.until(lambda: len(story.pods) == len(story.serving()) == 1, "one pod to be left")
    [pod] = story.serving()
    assert pod["metadata"]["ownerReferences"][0]["kind"] == "ReplicaSet"
    assert (world.marks(), story.had_gap, story.new_pods) == ([], False, 1)


def test_check_and_survey_find_an_ingress_and_give_an_unprobed_pods_gap_as_unknown(world):
    behind_a_service(world, pod={"containers": [{"name": "model", "image": "model:1"}]})
    annotations = {"annotations": {"alb.ingress.kubernetes.io/target-type": "ip"}}
    backend = {"service": {"name": "api", "port": {"number": 80}}}
    world.create("Ingress", "front", metadata=annotations, spec={"defaultBackend": backend})
    world.start()

    [checked] = world.cli_json("check", "-n", world.namespace)["workloads"]

    findings = {one["reason"]: one["message"] for one in checked["findings"]}
    assert "Ingress" in findings["NoReadinessGate"]
    assert "NoReadinessProbe" in findings
    assert (checked["method"], checked["spotGapSeconds"], checked["protectedOnSpot"]) == (
        "detach",
        None,
        None,
    )
    for command in ("check", "survey"):
        said = " ".join(world.cli(command, "-n", world.namespace).stdout.split())
        assert "unknown; it is Ready as soon as it runs" in said
        assert "add a readiness probe or set reactor/start-up" in said
