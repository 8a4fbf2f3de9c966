"""What reactor finds against a workload at rest, from its manifests."""

from reactor.lab import manifests
from reactor.model.placement import Selector
from reactor.model.reasons import Reason
from tests.move.scene import Scene

STARTED = {"ready": "started"}


def beside(app, side="podAffinity"):
    term = {"topologyKey": manifests.HOSTNAME, "labelSelector": {"matchLabels": {"app": app}}}
    return {"affinity": {side: {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}


def test_a_budget_that_counts_a_sisters_pod_is_no_hold_and_reactor_makes_none_like_it():
    scene, stories = Scene(), {}
    for name in ("one", "sister", "twin", "other-twin"):
        story = stories[name] = scene.serve(name, budget=None, labels={"pdb": str(name == "twin")})
        shared = {"chart": "twins" if "twin" in name else "sisters"}
        workload = scene.workload(story.key)
        selector = Selector(tuple(shared.items())) if "twin" in name else workload.selector
        scene.put(workload, pod_labels=workload.pod_labels | shared, selector=selector)
        scene.put(story.first, labels=story.first.labels | shared)
    scene.add_budget("both", {"chart": "sisters"}, min_available=1)
    scene.run_controllers()
    scene.sync()

    assert "/sister" in scene.findings_of(stories["one"])[Reason.BUDGET_HOLDS_NOTHING]
    assert "/other-twin" in scene.findings_of(stories["twin"])[Reason.NO_BUDGET]
    assert scene.writes == []


def test_where_a_hand_over_to_a_started_spare_cannot_work_that_is_found():
    scene = Scene(has_webhook=True)
    stories = [
        scene.serve("fine", budget=None, labels=STARTED | {"pdb": "true"}),
        scene.serve("held", labels=STARTED),
        scene.serve("set", budget=None, kind="StatefulSet", labels=STARTED),
        scene.serve("restarted", budget=None, labels=STARTED | {"method": "restart"}),
    ]

    refused = {one.key.name for one in stories if Reason.CANNOT_HAND_OVER in scene.findings_of(one)}

    assert refused == {"held", "set", "restarted"}
    assert scene.writes == []


def test_each_filter_of_the_scheduler_that_would_refuse_every_spare_is_named():
    scene = Scene("b")
    scene.node("a", labels={"zone": "x"})
    port = manifests.pod_template("port")["spec"]
    port["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 80}]
    zone = {"matchExpressions": [{"key": "zone", "operator": "In", "values": ["x"]}]}
    size, modes = {"storage": "1Gi"}, {"accessModes": ["ReadOnlyMany"]}
    volume = modes | {"capacity": size, "hostPath": {"path": "/data"}}
    volume["nodeAffinity"] = {"required": {"nodeSelectorTerms": [zone]}}
    scene.create("PersistentVolume", "disk", spec=volume)
    claim = modes | {"resources": {"requests": size}, "volumeName": "disk"}
    scene.create("PersistentVolumeClaim", "data", spec=claim, status=modes | {"phase": "Bound"})
    cases = {
        "fine": ({}, None),
        "own-company": (beside("own-company"), "affinity to its own pods"),
        "port": (port, "host port 80"),
        "follower": (
            beside("fine"),
            "required pod affinity by kubernetes.io/hostname to pod fine-",
        ),
        "shy": (beside("squatter", "podAntiAffinity"), "anti-affinity by kubernetes.io/hostname"),
        "shunned": ({}, "the anti-affinity of pod squatter"),
        "zonal": (
            {"volumes": [{"name": "d", "persistentVolumeClaim": {"claimName": "data"}}]},
            "node affinity of volume",
        ),
        "picky": ({"nodeSelector": {"zone": "x"}}, "its node selector"),
    }
    stories = {name: scene.serve(name, pod=pod) for name, (pod, _) in cases.items()}
    scene.bare_pod("squatter", "b", port | beside("shunned", "podAntiAffinity"))

    found = {name: " ".join(scene.findings_of(story).values()) for name, story in stories.items()}

    assert found.pop("fine") == ""
    assert {name: text for name, text in found.items() if cases[name][1] not in text} == {}
