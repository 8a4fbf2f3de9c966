import json

from reactor.lab import manifests


def read_write_once(world, node):
    size = {"storage": "1Gi"}
    modes = {"accessModes": ["ReadWriteOnce"]}
    volume = modes | {"capacity": size, "hostPath": {"path": "/data"}}
    world.create("PersistentVolume", world.namespace, False, spec=volume)
    claim = modes | {"resources": {"requests": size}, "volumeName": world.namespace}
    world.create("PersistentVolumeClaim", "data", spec=claim)
    return {
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}],
        "nodeName": node,
    }


def test_what_cannot_be_moved_is_refused_by_name_beforehand_and_when_its_node_leaves(world):
    a, _ = world.nodes()
    operator = world.create("ConfigMap", "operator")["metadata"]["uid"]
    owned = world.manifest("owned", a, labels={"method": "scale"})
    owned["metadata"]["ownerReferences"] = [
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "name": "operator",
            "uid": operator,
            "controller": True,
        }
    ]
    stays = world.manifest("stays", a)
    stays["spec"]["template"]["metadata"]["annotations"]["karpenter.sh/do-not-disrupt"] = "true"
    no_surge = {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}
    claims = [
        {
            "metadata": {"name": "own"},
            "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1"}}},
        }
    ]
    hungry = {
        "containers": [
            {"name": "app", "image": "app:1", "resources": {"limits": {"memory": "1Gi"}}}
        ]
    }
    cases = [
        ("ReadWriteOnceVolume", world.manifest("volume", pod=read_write_once(world, a))),
        (
            "OverlapNotAllowed",
            world.manifest("recreate", a, spec={"strategy": {"type": "Recreate"}}),
        ),
        ("OverlapNotAllowed", world.manifest("no-surge", a, spec={"strategy": no_surge})),
        (
            "OverlapNotAllowed",
            world.manifest(
                "data",
                kind="StatefulSet",
                spec={"volumeClaimTemplates": claims},
                pod={"nodeName": a},
            ),
        ),
        ("PinnedToNode", world.manifest("pinned", pod={"nodeSelector": {manifests.HOSTNAME: a}})),
        ("PinnedToNode", world.manifest("named", pod={"nodeName": a})),
        (
            "ToleratesFence",
            world.manifest("tolerant", a, pod={"tolerations": [{"operator": "Exists"}]}),
        ),
        ("CrashLooping", world.manifest("crashing", a, startup="crash")),
        ("CannotRestart", world.manifest("set", a, "StatefulSet", labels={"method": "restart"})),
        ("NoQuota", world.manifest("hungry", a, pod=hungry)),
        ("OwnerNotScalable", owned),
        ("DoNotDisrupt", stays),
        ("DoNotDisrupt", world.manifest("shut", a)),
    ]
    expected = {item["metadata"]["name"]: reason for reason, item in cases}
    for (_, item), name in zip(cases, expected, strict=True):
        world.api.create(item)
        world.budget(name, **({"maxUnavailable": 0} if name == "shut" else {}))
    world.until(lambda: all(world.story(name).serving() for name in expected if name != "crashing"))
    world.create("ResourceQuota", "disk", spec={"hard": {"limits.memory": "1536Mi"}})
    world.until(lambda: world.get("ResourceQuota", "disk")["status"].get("used"))

    result = world.cli("check", "-n", world.namespace, "-o", "json")

    assert result.returncode == 1
    listed = json.loads(result.stdout)["workloads"]
    assert {w["name"]: w["reason"] for w in listed} == expected
    assert all(not w["protected"] and w["findings"][0]["fix"] for w in listed)

    service = world.start()
    world.cordon(a)
    for name, reason in expected.items():
        world.until(
            lambda name=name, reason=reason: any(
                e["reason"] == reason and "is leaving" in e["message"] for e in world.events(name)
            ),
            f"{name} to be refused",
        )
    assert world.writes() == []
    assert service.metric('reactor_unprotected_workloads{reason="OverlapNotAllowed"}') == 3


def test_a_quota_that_cannot_be_foreseen_is_reported_in_its_own_words(world):
    a, _ = world.nodes()
    story = world.deploy(on=a)
    world.create("ResourceQuota", "strict", spec={"hard": {"limits.memory": "1Gi"}})
    world.until(lambda: world.get("ResourceQuota", "strict")["status"].get("used"))
    world.start()
    world.interrupt(a)
    world.until(lambda: "ReplicaFailure" in str(world.get()["status"]), "the quota's word")

    world.time_out()

    assert "failed quota: strict" in world.event("TimedOut")["message"]
    world.expect_stayed(story)


def test_weak_protection_is_warned_of(world):
    a, _ = world.nodes()
    world.deploy("bare", on=a, budget=False)
    world.deploy("loose", on=a, budget={"maxUnavailable": 1})
    world.deploy("twice", on=a)
    world.budget("second", app="twice")
    world.deploy("slow", on=a, spec={"minReadySeconds": 200})
    world.deploy("fine", on=a)
    world.api.create(world.manifest("synced", on=a), manager="kustomize-controller")
    world.budget("synced")
    world.until(world.story("synced").serving)

    listed = world.cli_json("check", "-n", world.namespace)["workloads"]

    assert {w["name"]: (w["protected"], [f["reason"] for f in w["findings"]]) for w in listed} == {
        "bare": (False, ["NoBudget"]),
        "loose": (False, ["BudgetHoldsNothing"]),
        "twice": (False, ["TwoBudgets"]),
        "slow": (True, ["SlowStart"]),
        "fine": (True, []),
        "synced": (True, []),
    }
    assert world.cli_json("explain", "deploy/bare", "-n", world.namespace)["reason"] == "NoBudget"
    world.start()
    assert world.event("BudgetHoldsNothing", "loose")["type"] == "Warning"
