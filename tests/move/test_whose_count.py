"""reactor's raised count is never taken for somebody else's, nor theirs for reactor's."""

import json

import pytest

from harness.chart import succeeded
from harness.imitations import HPA, apply
from reactor.kinds.gitops import declared_by
from reactor.model.reasons import Reason
from tests.move.scene import Scene

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def kubectl_apply(world, tmp_path, item, *flags):
    file = tmp_path / "manifest.json"
    file.write_text(json.dumps({"apiVersion": "apps/v1"} | item))
    succeeded(world.kubectl("apply", "-f", str(file), *flags))


@pytest.mark.parametrize("flags", [(), ("--server-side",)])
def test_a_manifest_with_the_raised_count_that_is_applied_in_mid_move_stands(
    world, tmp_path, flags
):
    a, b = world.nodes()
    item, story = world.manifest(on=a), world.story()
    kubectl_apply(world, tmp_path, item, *flags)
    world.until(story.serving)
    world.start_with_webhook()
    world.hold_starts(b)
    drain = world.drain(a)
    world.pods_on(b, story)

    item["spec"]["replicas"] = 2
    kubectl_apply(world, tmp_path, item, *flags)
    world.event("Overridden")
    world.ready_on(b, story)

    assert drain.wait(60) == 0
    world.until(lambda: story.nodes() == [b, b])
    world.expect_clean()
    assert (story.counts, story.had_gap) == ([1, 2], False)


def test_bounds_with_the_raised_values_that_are_applied_in_mid_move_stand(world):
    a, b = world.nodes()
    story = world.deploy(on=a)
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "api"}

    def apply_bounds(count):
        spec = {"scaleTargetRef": target, "minReplicas": count, "maxReplicas": count}
        apply(world, {"kind": HPA, "metadata": {"name": "api"}, "spec": spec}, "kubectl")

    apply_bounds(1)
    world.start()
    world.hold_starts(b)
    world.cordon(a)
    world.pods_on(b, story)

    apply_bounds(2)
    world.ready_on(b, story)

    world.event("Overridden")
    world.expect_clean()
    spec = world.get(HPA)["spec"]
    assert (spec["minReplicas"], spec["maxReplicas"], story.counts) == (2, 2, [1, 2])


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
def test_a_second_drain_finishes_after_a_person_has_stopped_the_first_and_scaled_back(world, kind):
    a, b = world.nodes()
    story = world.deploy(on=a, budget=False, kind=kind)
    world.start_with_webhook("--backoff=20s")
    world.hold_starts(b)
    first = world.drain(a)
    world.pods_on(b, story)
    world.until(lambda: "cannot evict" in first.output().lower() or "denied" in first.output())
    first.kill()
    succeeded(world.kubectl("scale", f"{kind}/api", "--replicas=1"))
    world.event("Overridden")
    world.until(lambda: len(story.pods) == 1)
    del world.lab.kubelets.startups[b]
    world.expect_quiet(3)

    assert world.drain(a).wait(90) == 0

    world.expect_arrived(story, [b])
    world.expect_clean()


def test_a_drain_that_goes_on_gives_the_person_time_and_then_leaves_the_count_alone():
    scene = Scene(has_webhook=True)
    story = scene.serve(budget=None)
    scene.held.add("b")
    scene.cordon("a")
    scene.evict_by_name(story.first)
    scene.pods_on("b", story)

    scene.scale(story.key, 1)
    scene.held.clear()
    for _ in range(5):
        scene.run(5)
        assert not scene.evict_by_name(scene.store.get(story.first.key))

    assert len(scene.pods(story.key)) == 1
    scene.expect_moved(story, to="b", new_pods=2)


def test_a_detached_move_goes_on_when_an_hpa_wants_more_pods():
    scene = Scene()
    story, hpa = scene.serve(), scene.hpa(maxReplicas=5)
    scene.held.add("b")
    scene.cordon("a")
    scene.pods_on("b", story)

    scene.scale(story.key, 3, by="kube-controller-manager")
    scene.run(2)
    scene.held.clear()

    scene.event(story, Reason.MOVED)
    assert (story.counts, story.new_pods, story.had_gap) == ([1, 3], 3, False)
    assert scene.store.get(hpa.key) == hpa


def owning(manager, operation, *fields):
    spec = {f"f:{field}": {} for field in fields}
    return {"manager": manager, "operation": operation, "fieldsV1": {"f:spec": spec}}


@pytest.mark.parametrize(
    ("entry", "last_applied", "tool"),
    [
        (owning("argocd-controller", "Apply", "template"), {"replicas": 1}, ""),
        (owning("argocd-controller", "Apply", "replicas"), {}, "argocd-controller"),
        (owning("argocd-controller", "Update", "replicas"), {}, ""),
        (owning("argocd-controller", "Update", "template"), {"replicas": 1}, "argocd-controller"),
        (owning("kustomize-controller", "Apply", "replicas"), {}, "kustomize-controller"),
        (owning("helm-controller", "Update", "replicas"), {}, ""),
        (owning("helm-controller", "Apply", "replicas"), {}, ""),
    ],
)
def test_a_count_is_in_git_by_the_evidence_of_the_way_that_the_tool_applies(
    entry, last_applied, tool
):
    annotations = {LAST_APPLIED: json.dumps({"spec": last_applied})}
    raw = {"metadata": {"managedFields": [entry], "annotations": annotations}}

    assert declared_by(raw, "replicas") == tool


@pytest.mark.parametrize(("timer", "counts"), [("5s", [1]), ("40s", [1, 2, 1])])
def test_an_hpa_is_not_left_to_count_a_detached_pod_for_long(timer, counts):
    scene = Scene()
    story = scene.serve(labels={"scale-down-after": timer})
    scene.hpa(maxReplicas=5)

    scene.cordon("a")

    scene.expect_moved(story, to="b", counts=counts)
