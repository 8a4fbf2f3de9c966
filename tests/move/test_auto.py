"""The default method, beside tools that put a count back. Their habits are imitated."""

import json

import pytest

from harness.chart import succeeded
from harness.imitations import HPA, apply, self_heal
from tests.move.test_kinds import scaled_object

ARGO_CD, FLUX = "argocd-controller", "kustomize-controller"


def checked(world, *flags):
    return {
        one["name"]: one
        for one in world.cli_json("check", "-n", world.namespace, *flags)["workloads"]
    }


@pytest.mark.parametrize(("tool", "leave"), [(ARGO_CD, "drain"), (FLUX, "interrupt")])
def test_a_count_in_git_is_never_raised(world, tool, leave):
    a, b = world.nodes()
    reverts, story = self_heal(world, world.manifest(on=a), tool), world.story()
    world.until(story.serving)
    world.start_with_webhook()

    getattr(world, leave)(a)

    world.expect_moved(story, to=b, counts=[1])
    assert (reverts, "deployments" in dict(world.writes())) == ([], False)


def test_after_a_revert_it_detaches_at_once_and_the_next_leader_remembers(world):
    a, b = world.nodes()
    reverts, story = self_heal(world, world.manifest(on=a), "some-tool"), world.story()
    world.until(story.serving)
    service = world.start_with_webhook()

    world.cordon(a)

    world.event("Moved")
    world.expect_arrived(story, [b])
    assert "BackingOff" not in service.output()
    world.until(lambda: "some-tool" in checked(world)["api"]["methodReason"])
    world.restart(service)
    world.cordon(a, on=False)
    world.cordon(b)
    world.expect_arrived(story, [a])
    assert reverts
    assert story.counts == [1, 2, 1]


def test_check_and_explain_say_which_method_each_workload_gets_and_whether_it_copes(world):
    world.nodes()

    def in_git(name, tool=FLUX, declares=True, on_the_client_side=False, **options):
        item = world.manifest(name, **options)
        if not declares:
            del item["spec"]["replicas"]
        if on_the_client_side:
            last = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(item)}
            item["metadata"]["annotations"] = last
            world.api.create(item, manager=tool)
        else:
            apply(world, item, tool)

    in_git("flux")
    in_git("no-count", declares=False)
    in_git("argo", ARGO_CD, on_the_client_side=True)
    in_git("argo-no-count", ARGO_CD, declares=False, on_the_client_side=True)
    in_git("bounds", declares=False)
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "bounds"}
    spec = {"scaleTargetRef": target, "minReplicas": 1, "maxReplicas": 1}
    apply(world, {"kind": HPA, "metadata": {"name": "bounds"}, "spec": spec}, FLUX)
    in_git("paused", declares=False)
    scaled_object(world, "paused", {"autoscaling.keda.sh/paused": "true"})
    in_git("set", kind="StatefulSet")
    in_git("set-no-count", kind="StatefulSet", declares=False)
    in_git("set-ignored", kind="StatefulSet", labels={"method": "scale"})
    expected = {
        **dict.fromkeys(("flux", "argo", "bounds", "paused"), ("detach", True, [])),
        **dict.fromkeys(("no-count", "argo-no-count", "set-no-count"), ("scale", True, [])),
        "set": ("recreate", False, ["CountInGit"]),
        "set-ignored": ("scale", True, ["CountInGit"]),
    }
    world.until(lambda: all(world.story(name).serving() for name in expected))
    world.start_with_webhook()

    found = checked(world)

    assert expected == {
        name: (one["method"], one["protected"], [note["reason"] for note in one["findings"]])
        for name, one in found.items()
    }
    assert "detach" not in str(found["set"]["findings"])
    assert not checked(world, "--method=scale")["flux"]["protected"]
    explained = succeeded(world.cli("explain", "deploy/flux", "-n", world.namespace))
    assert f"detach, since {FLUX} declares its replicas" in explained
