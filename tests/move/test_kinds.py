import re
import signal

import pytest

from reactor.lab import manifests


@pytest.mark.parametrize("policy", ["OrderedReady", "Parallel"])
@pytest.mark.parametrize("drainer", [False, True])
def test_a_stateful_set_gets_its_old_ordinal_back_before_it_scales_down(world, policy, drainer):
    a, b = world.nodes()
    # With a drainer, the timer outlasts its next try, so that the eviction is the drainer's.
    labels = {"scale-down-after": "7s"} if drainer else {}
    story = world.deploy(
        on=a, kind="StatefulSet", spec={"podManagementPolicy": policy}, labels=labels
    )
    world.start()

    drain = world.drain(a) if drainer else world.interrupt(a)

    world.expect_moved(story, to=b, new_pods=2)
    assert story.serving()[0]["metadata"]["name"] == "api-0"
    assert not drain or drain.wait() == 0


def test_a_stateful_set_whose_old_ordinal_does_not_come_back_keeps_its_spare(world):
    a, b = world.nodes()
    story = world.deploy(on=a, kind="StatefulSet")
    world.hold_starts(b)
    service = world.start()
    world.interrupt(a)
    world.lab.kubelets.set_ready(world.pods_on(b, story)[0], True)
    world.until(lambda: len(world.pods_on(b, story)) == 2, "the old ordinal to be made anew")

    world.time_out("StatefulSet")

    world.event("Stuck")
    assert (story.counts, story.had_gap) == ([1, 2], False)
    assert service.metric("reactor_stuck_surges") == 1
    world.ready_on(b, story)
    world.expect_moved(story, to=b, new_pods=2)


def test_under_an_hpa_the_bounds_are_raised_first_and_all_three_are_restored(world):
    a, b = world.nodes()
    story = world.deploy(on=a, labels={"scale-down-after": "2s"})  # two of the HPA's passes
    original = world.hpa(maxReplicas=1)["spec"]
    world.hold_starts(b)
    world.start()

    world.cordon(a)

    world.event("SurgeStarted")
    raised = world.get("HorizontalPodAutoscaler")["spec"]
    assert (raised["minReplicas"], raised["maxReplicas"]) == (2, 2)
    world.ready_on(b, story)
    world.expect_moved(story, to=b)
    assert world.writes()[0] == ("horizontalpodautoscalers", "api")
    assert world.get("HorizontalPodAutoscaler")["spec"] == original


def scaled_object(world, name, annotations=None, **bounds):
    spec = {"scaleTargetRef": {"name": name}, **bounds}
    return world.create(
        "ScaledObject", name, metadata={"annotations": annotations or {}}, spec=spec
    )


class Rollout:
    """A Rollout with ReplicaSets. The test scales them, as Argo's controller would."""

    def __init__(self, world, node, workload_ref=False):
        self.world = world
        item = world.manifest(on=node, kind="Rollout")
        self.template = item["spec"]["template"]
        if workload_ref:
            world.api.create(
                world.manifest("source", labels={"enabled": None}, spec={"replicas": 0})
            )
            item["spec"] = {"replicas": 1, "workloadRef": {"kind": "Deployment", "name": "source"}}
        self.uid = world.api.create(item)["metadata"]["uid"]
        world.budget("api")
        self.add_revision("stable")
        world.until(world.story().serving)

    def add_revision(self, name, node=None):
        labels = {"app": "api", "rollouts-pod-template-hash": name}
        template = manifests.pod_template("api", node, 0.2) if node else self.template
        template = template | {"metadata": template["metadata"] | {"labels": labels}}
        owner = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "name": "api"}
        self.world.create(
            "ReplicaSet",
            name,
            metadata={"ownerReferences": [owner | {"uid": self.uid, "controller": True}]},
            spec={"replicas": 1, "selector": {"matchLabels": labels}, "template": template},
        )

    def replicas(self):
        return self.world.get("Rollout")["spec"]["replicas"]

    def follow(self, replicas):
        self.world.until(lambda: self.replicas() == replicas, f"the Rollout to have {replicas}")
        self.world.patch("ReplicaSet", "stable", {"spec": {"replicas": replicas}})


@pytest.mark.parametrize("workload_ref", [False, True])
def test_a_rollout_is_scaled_itself(world, workload_ref):
    a, b = world.nodes()
    rollout = Rollout(world, a, workload_ref)
    world.start()

    world.interrupt(a)
    rollout.follow(2)
    rollout.follow(1)

    world.until(lambda: world.story().nodes() == [b])
    world.expect_clean()
    assert not world.story().had_gap
    assert "deployments" not in dict(world.writes())


def test_a_canary_pod_is_no_spare_for_a_stable_one(world):
    a, b = world.nodes()
    rollout = Rollout(world, a)
    world.start()
    world.interrupt(a)
    world.until(lambda: rollout.replicas() == 2)

    rollout.add_revision("canary", b)

    world.until(lambda: world.story().nodes() == [a, b])
    world.expect_quiet()
    assert rollout.replicas() == 2
    rollout.follow(2)
    rollout.follow(1)
    world.until(lambda: world.story().nodes() == [b, b])


def test_method_restart_moves_without_touching_the_count(world):
    a, b = world.nodes()
    story = world.deploy(on=a, labels={"method": "restart"})
    world.start()

    world.interrupt(a)

    world.expect_moved(story, to=b, counts=[1])
    world.event("Moved")


def test_a_restart_names_only_the_node_on_which_the_workload_now_serves(world):
    a, b = world.nodes()
    story = world.deploy(on=a, labels={"method": "restart"})
    [old] = story.serving()
    world.hold_starts(b)
    world.start()
    world.cordon(a)
    world.until(lambda: world.pods_on(b, story), "the spare")
    world.taint(b, {"key": "example.com/full", "effect": "NoSchedule"})
    world.lab.kubelets.remove(old)
    world.until(lambda: story.new_pods == 2, "the old revision to make a pod that fits nowhere")
    controllers = world.lab.control_plane.controller_manager
    controllers.signal(signal.SIGSTOP)  # or they might remove that pod before reactor has looked
    world.cleanups.append(lambda: controllers.signal(signal.SIGCONT))

    world.ready_on(b, story)

    assert re.match(f"Moved from node {a} to {b}(, but|\\.) ", world.event("Moved")["message"])


def test_a_restart_that_times_out_is_taken_back(world):
    a = world.node("a")
    story = world.deploy(on=a, labels={"method": "restart", "timeout": "1s"})
    template = world.get()["spec"]["template"]
    world.start()

    world.interrupt(a)

    world.event("TimedOut")
    world.expect_stayed(story, counts=[1])
    assert world.get()["spec"]["template"] == template


def budgets(world):
    return {
        b["metadata"]["name"]: b for b in world.api.list("PodDisruptionBudget", world.namespace)
    }


def test_a_managed_budget_holds_the_pod_is_never_a_second_one_and_goes_on_opt_out(world):
    a, _ = world.nodes()
    world.deploy(on=a, budget=False, labels={"pdb": "true", "on-cordon": "false"})
    world.deploy(
        "refused", budget=False, labels={"pdb": "true"}, spec={"strategy": {"type": "Recreate"}}
    )
    world.start()

    [(name, managed)] = world.until(lambda: budgets(world)).items()
    assert managed["spec"] == {
        "minAvailable": 1,
        "unhealthyPodEvictionPolicy": "AlwaysAllow",
        "selector": {"matchLabels": {"app": "api"}},
    }
    assert (
        "disruption budget"
        in world.kubectl("drain", a, "--timeout=2s", "--pod-selector=app=api").stderr
    )

    world.budget("own", app="api")
    world.until(lambda: list(budgets(world)) == ["own"])
    world.api.delete("PodDisruptionBudget", world.namespace, "own")
    world.until(lambda: list(budgets(world)) == [name])
    world.patch("Deployment", "api", {"metadata": {"labels": {"reactor/enabled": "false"}}})
    world.until(lambda: not budgets(world))
    world.expect_quiet()
