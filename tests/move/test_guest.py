"""Other writers: people, autoscalers, GitOps tools and Helm."""

import json

import pytest

from harness.chart import succeeded


@pytest.fixture
def surging(world):
    """A surge from node a whose spare, on node b, is not ready yet."""
    a, b = world.nodes()
    story = world.deploy(on=a)
    world.hold_starts(b)

    def start(*flags):
        service = world.start(*flags)
        world.cordon(a)
        world.until(lambda: len(story.pods) == 2 and story.counts == [1, 2], "the surge to start")
        return service

    return a, b, story, start


def test_a_person_who_changes_the_count_wins(world, surging):
    *_, story, start = surging
    start("--backoff=1s")

    succeeded(world.kubectl("scale", "deployment/api", "--replicas=1"))

    assert "scaled it to 1" in world.event("Overridden")["message"]
    world.expect_clean(nodes=False)
    world.expect_quiet()
    assert story.counts == [1, 2, 1]


def test_a_tool_that_reverts_the_surge_and_wipes_its_marks_is_named_and_not_fought(world):
    a, b = world.nodes()
    story = world.deploy(on=a)
    world.hold_starts(b)
    world.start("--backoff=3s", "--method=scale")
    declared = {
        "metadata": {"labels": {"reactor/surging": None}, "annotations": {"reactor/surge": None}},
        "spec": {"replicas": 1},
    }
    world.cordon(a)

    for attempt in range(1, 4):
        world.until(lambda n=attempt: world.reasons().count("SurgeStarted") == n, "another try")
        world.patch("Deployment", "api", declared, manager="argocd-controller")

    world.until(lambda: world.reasons().count("Reverted") == 3)
    warning = world.event("Reverted")
    assert (warning["type"], warning["message"].split()[0]) == ("Warning", "argocd-controller")
    world.expect_stayed(story, counts=[1, 2, 1, 2, 1, 2, 1])
    world.expect_quiet(2)


def test_helm_upgrades_after_a_surge_and_during_one_only_when_forced(world, tmp_path):
    a, b = world.nodes()
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("apiVersion: v2\nname: app\nversion: 1.0.0\n")
    item = world.manifest(on=a, spec={"replicas": "COUNT"}) | {"apiVersion": "apps/v1"}
    text = "# a Deployment\n" + json.dumps(item).replace('"COUNT"', " {{ .Values.replicas }} ")
    (tmp_path / "templates" / "app.yaml").write_text(text)

    def helm(replicas, *flags):
        arguments = (
            "--install",
            "app",
            str(tmp_path),
            "-n",
            world.namespace,
            f"--set=replicas={replicas}",
        )
        return world.lab.control_plane.run("helm", "upgrade", *arguments, *flags)

    succeeded(helm(1))
    story = world.story()
    world.until(story.serving)
    world.hold_starts(b)
    world.start("--backoff=1s", "--method=scale")
    world.interrupt(a)
    world.pods_on(b, story)

    refused = helm(1)
    assert 'conflict with "reactor"' in refused.stderr
    assert ".spec.replicas" in refused.stderr
    world.lab.kubelets.startups.pop(b)  # for the next spare; this one stays unready
    succeeded(helm(1, "--force-conflicts"))
    world.until(lambda: story.nodes() == [b] and story.counts == [1, 2, 1, 2, 1], "another try")
    world.expect_clean()

    succeeded(helm(1))
    succeeded(helm(3))
    assert world.get()["spec"]["replicas"] == 3
    assert not story.had_gap


def set_image(world, image):
    succeeded(world.kubectl("set", "image", "deployment/api", f"app={image}"))


def settled(world, story, image):
    def runs():
        images = [pod["spec"]["containers"][0]["image"] for pod in story.serving()]
        return images == [image] and len(story.pods) == 1 and story.counts[-1] == 1

    world.until(runs, f"{image} to run alone")


def test_rollout_undo_never_revives_an_old_surge(world, surging):
    _, b, story, start = surging
    service = start()
    record = world.get()["metadata"]["annotations"]["reactor/surge"]
    world.ready_on(b, story)
    world.expect_moved(story, to=b)
    service.kill()
    [first] = world.api.list("ReplicaSet", world.namespace)
    set_image(world, "app:2")
    settled(world, story, "app:2")
    # As if reactor had died before it could clean the ReplicaSet.
    world.patch(
        "ReplicaSet",
        first["metadata"]["name"],
        {"metadata": {"annotations": {"reactor/surge": record}}},
    )
    succeeded(world.kubectl("scale", "deployment/api", "--replicas=2"))
    succeeded(world.kubectl("rollout", "undo", "deployment/api"))
    assert "reactor/surge" in world.get()["metadata"]["annotations"]

    service.start()

    world.expect_clean()
    world.expect_quiet()
    assert story.counts == [1, 2, 1, 2]


def test_rollout_undo_during_a_surge_does_not_lose_the_baseline(world, surging):
    _, b, story, start = surging
    set_image(world, "app:2")
    settled(world, story, "app:2")
    start()

    succeeded(world.kubectl("rollout", "undo", "deployment/api"))
    world.ready_on(b, story)

    settled(world, story, "app:1")
    world.expect_clean()
    assert (story.counts, story.had_gap) == ([1, 2, 1], False)


def test_a_rollout_in_progress_is_left_to_move_the_pod(world):
    a, b = world.nodes()
    story = world.deploy(on=a)
    world.hold_starts(a)
    set_image(world, "app:2")
    world.until(lambda: len(story.pods) == 2)
    world.start()

    world.interrupt(a)

    world.event("RolloutInProgress")
    assert "which was starting on the leaving node" in world.event("PodEvicted")["message"]
    world.expect_arrived(story, [b])
    settled(world, story, "app:2")
    assert story.counts == [1]
    assert not story.had_gap


def test_a_paused_deployment_is_moved_and_stays_paused(world):
    a, b = world.nodes()
    story = world.deploy(on=a)
    succeeded(world.kubectl("rollout", "pause", "deployment/api"))
    set_image(world, "app:2")
    world.start()

    world.interrupt(a)

    world.expect_moved(story, to=b)
    settled(world, story, "app:1")
    assert world.get()["spec"]["paused"]


def test_a_workload_recreated_from_a_dump_during_a_surge_ends_at_one(world, surging):
    _, b, story, start = surging
    start()
    item = world.get()
    item["metadata"] = {
        k: item["metadata"][k] for k in ("name", "namespace", "labels", "annotations")
    }
    world.api.delete("Deployment", world.namespace, "api")
    world.lab.kubelets.startups.pop(b)

    world.api.create(item)

    settled(world, story, "app:1")
    world.expect_clean()
    assert world.get()["spec"]["replicas"] == 1


def apply_manifest(world, tmp_path, item, *flags):
    file = tmp_path / "manifest.json"
    file.write_text(json.dumps(item | {"apiVersion": "apps/v1"}))
    succeeded(world.kubectl("apply", "-f", str(file), *flags))


def test_argo_cds_apply_of_a_count_that_it_ignores_is_no_edit(world, surging, tmp_path):
    a, b, story, start = surging
    start()

    live = world.manifest(on=a, spec={"replicas": 2})
    apply_manifest(world, tmp_path, live, "--server-side", "--field-manager=argocd-controller")
    world.expect_quiet()
    world.ready_on(b, story)

    world.expect_moved(story, to=b)
    assert "Overridden" not in world.reasons()


@pytest.mark.parametrize("flags", [(), ("--server-side", "--force-conflicts")])
def test_applying_an_unchanged_manifest_is_a_revert_and_is_tried_again(world, tmp_path, flags):
    a, b = world.nodes()
    story = world.story()
    apply_manifest(world, tmp_path, world.manifest(on=a), *flags)
    world.until(story.serving)
    world.hold_starts(b)
    world.start()
    world.interrupt(a)
    world.pods_on(b, story)
    world.lab.kubelets.startups.pop(b)  # for the next spare; this one stays unready

    apply_manifest(world, tmp_path, world.manifest(on=a), *flags)

    assert "apply scaled it back to 1" in world.event("Reverted")["message"]
    world.expect_moved(story, to=b, new_pods=2)


def test_an_owner_who_scales_to_zero_overrules_a_restart_and_nothing_else_is_said(world):
    a, b = world.nodes()
    story = world.deploy(on=a, labels={"method": "restart"})
    world.hold_starts(b)
    world.start()
    world.interrupt(a)
    world.pods_on(b, story)

    succeeded(world.kubectl("scale", "deployment/api", "--replicas=0"))

    world.event("Overridden")
    world.expect_clean()
    world.expect_quiet()
    assert world.reasons() == ["SurgeStarted", "Overridden"]


def test_every_autoscaler_gets_its_bounds_back_when_a_second_appears(world, surging):
    _, b, story, start = surging
    first = world.hpa()["spec"]
    start()

    second = world.create("HorizontalPodAutoscaler", "second", spec=first | {"maxReplicas": 3})
    world.until(lambda: world.get("HorizontalPodAutoscaler", "second")["spec"]["minReplicas"] == 2)
    world.ready_on(b, story)

    world.expect_moved(story, to=b)
    assert world.get("HorizontalPodAutoscaler")["spec"] == first
    assert world.get("HorizontalPodAutoscaler", "second")["spec"] == second["spec"]
