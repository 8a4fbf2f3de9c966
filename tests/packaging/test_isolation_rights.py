"""The chart lets reactor's token isolate a pod and put it back, and do nothing else that way."""

from harness.chart import UNSCHEDULED, Release, succeeded
from reactor.lab.api import ApiRefusalError, path_of
from tests.move.test_isolation import behind_a_service, isolated_pod
from tests.packaging.test_chart import as_account

RECORD = {"reactor/isolated": "{}"}
UNREADY = {"type": "Ready", "status": "False", "reason": "IsolatedByReactor"}
READY = {"type": "Ready", "status": "True", "reason": None}


def status(*conditions, annotations=RECORD, labels=None, **fields):
    metadata = {"annotations": annotations, "labels": labels or {}}
    return "/status", {"metadata": metadata, "status": {"conditions": list(conditions), **fields}}


def relabel(labels, removed):
    return "", {"metadata": {"labels": labels, "annotations": {"reactor/removed-labels": removed}}}


def verdicts(world, pod, *patches):
    """For each patch, whether the admission policy lets a dry run with reactor's token pass."""
    api = as_account(world, "reactor")
    path = path_of("Pod", world.namespace, pod["metadata"]["name"])

    def is_allowed(subresource, body):
        try:
            strategic = "application/strategic-merge-patch+json"
            api.call("PATCH", f"{path}{subresource}?dryRun=All", body, strategic)
        except ApiRefusalError as refusal:
            if "reactor may" not in str(refusal):
                raise
            return False
        return True

    world.until(lambda: not is_allowed(*relabel({"new": "x"}, None)), "the policy to take effect")
    return [is_allowed(*patch) for patch in patches]


def test_of_a_pods_status_it_may_only_mark_a_ready_pod_as_not_ready(world):
    story, _, _ = behind_a_service(world)
    [pod] = story.serving()
    forbidden = [
        status(UNREADY, annotations={}),
        status(UNREADY | {"reason": "ContainersNotReady"}),
        status(UNREADY | {"lastTransitionTime": "2020-01-01T00:00:00Z"}),
        status(UNREADY, {"type": "DisruptionTarget", "status": "True"}),
        status(UNREADY, phase="Failed"),
        status(UNREADY, podIP="10.1.1.1"),
        status(UNREADY, labels={"app": "other"}),
        status(UNREADY, annotations=RECORD | {"reactor/move-requested": "now"}),
        relabel({"app": None}, "app=api"),  # it is not detached
    ]

    assert verdicts(world, pod, status(UNREADY), *forbidden) == [True] + [False] * len(forbidden)

    world.patch(
        "Pod", pod["metadata"]["name"], {"metadata": {"annotations": {"reactor/detached": "{}"}}}
    )
    assert verdicts(world, pod, relabel({"app": None}, "app=api")) == [False]

    world.lab.kubelets.set_ready(pod, False)
    assert verdicts(world, pod, status(READY, annotations={}), status(UNREADY)) == [False, False]


def test_it_may_put_back_only_the_labels_that_it_has_removed(world):
    story, first, _ = behind_a_service(world, {"isolate-for": "10m"})
    world.start()
    world.cordon(first)
    pod = isolated_pod(world, story, "reactor/removed-labels")
    forbidden = [
        relabel({"app": "other"}, None),
        relabel({"app": "api", "role": "admin"}, None),
        relabel({}, "app=api,role=admin"),
        relabel({}, None),
    ]

    assert verdicts(world, pod, relabel({"app": "api"}, None), *forbidden) == [True] + [False] * 4


def test_without_the_right_it_moves_as_before_and_check_names_the_right(world):
    release = Release(world.lab, f"reactor-{world.namespace}", UNSCHEDULED)
    path = f"/apis/rbac.authorization.k8s.io/v1/clusterroles/{release.name}"
    role = world.api.call("GET", path)
    role["rules"] = [rule for rule in role["rules"] if "pods/status" not in rule["resources"]]
    world.api.call("PUT", path, role)
    uninstall = ("uninstall", release.name, "-n", release.name, "--no-hooks")
    world.cleanups.append(lambda: succeeded(world.lab.control_plane.run("helm", *uninstall)))
    story, first, second = behind_a_service(world)
    service = world.start_standby(release=release)
    world.until(lambda: service.metric("reactor_leader"))

    report = world.cli_json(
        "check",
        "-n",
        world.namespace,
        f"--lease-namespace={release.name}",
        f"--lease-name={release.name}",
    )
    world.cordon(first)

    world.expect_moved(story, second)
    assert report["ok"]
    assert (
        "pods/status"
        in next(one for one in report["setup"] if one["check"] == "Isolation")["detail"]
    )
    assert [one["reason"] for one in report["workloads"][0]["findings"]] == ["CannotIsolate"]
    world.event("Moved")
    assert set(world.reasons()) == {"SurgeStarted", "SpareReady", "Moved"}
