"""Two copies run only with consent, and only if the spare can stand in for the old pod."""

import pytest

from harness.volumes import mounting
from tests.move.test_protected import findings

BY_NAME = "statefulset.kubernetes.io/pod-name"


def opt_in_the_namespace(world):
    world.patch("Namespace", world.namespace, {"metadata": {"labels": {"reactor/enabled": "true"}}})


def service(world, name, selector):
    world.create("Service", name, spec={"selector": selector, "ports": [{"port": 80}]})


def new_image(world, name):
    template = world.get("StatefulSet", name)["spec"]["template"]
    template["spec"]["containers"][0]["image"] = "app:2"
    world.patch("StatefulSet", name, {"spec": {"template": template}})

    def is_seen():
        status = world.get("StatefulSet", name)["status"]
        return status["updateRevision"] != status["currentRevision"]

    world.until(is_seen)


def partition(ordinal):
    return {"updateStrategy": {"rollingUpdate": {"partition": ordinal}}}


def test_a_namespaces_label_alone_runs_no_second_copy_of_a_stateful_set(world):
    a, b = world.nodes()
    opt_in_the_namespace(world)
    inheriting = {"enabled": None}
    plain = world.deploy("plain", on=a, kind="StatefulSet", labels=inheriting)
    by_template = world.manifest("by-template", a, "StatefulSet", labels=inheriting)
    by_template["spec"]["template"]["metadata"]["labels"]["reactor/enabled"] = "true"
    allowing = inheriting | {"allow-overlap": "true"}
    moving = [
        world.apply(by_template),
        world.deploy("allowing", on=a, kind="StatefulSet", labels=allowing),
        world.deploy("surging", on=a, labels=inheriting),
    ]
    world.start()

    world.interrupt(a)

    for story in moving:
        world.expect_arrived(story, [b])
    assert "only its namespace" in world.event("OverlapNotAllowed", "plain")["message"]
    assert plain.counts == [1]


def test_a_spare_that_could_not_stand_in_is_never_made_and_check_says_why(world):
    a, b = world.nodes()
    on_delete = {"updateStrategy": {"type": "OnDelete"}}
    sets = {"canary": partition(1), "manual": on_delete, "named": {}, "all-held": partition(2)}
    stories = {
        name: world.deploy(name, on=a, kind="StatefulSet", spec=spec) for name, spec in sets.items()
    }
    stories["leader"] = world.deploy("leader", on=a)
    for name in ("canary", "manual", "all-held"):
        new_image(world, name)
    service(world, "first", {BY_NAME: "named-0"})
    service(world, "leader", {"app": "leader", "role": "leader"})
    service(world, "all-held", {"app": "all-held"})
    [leader] = stories["leader"].serving()
    world.patch("Pod", leader["metadata"]["name"], {"metadata": {"labels": {"role": "leader"}}})

    found = {name: notes.get("SpareWouldDiffer", "") for name, notes in findings(world).items()}
    world.start()
    world.interrupt(a)

    assert found.pop("all-held") == ""
    words = {"canary": "partition: 1", "manual": "OnDelete", "named": "/first", "leader": "/leader"}
    assert [name for name, message in found.items() if words[name] not in message] == []
    world.event("Moved", "all-held")
    world.expect_arrived(stories.pop("all-held"), [b])
    assert all(story.counts == [1] for story in stories.values())
    pods = world.api.list("Pod", world.namespace)
    assert {pod["spec"]["containers"][0]["image"] for pod in pods} == {"app:1"}


@pytest.mark.parametrize("change", ["consent", "revision"])
def test_a_move_is_called_off_when_its_spare_may_no_longer_stand_in(world, change):
    a, b = world.nodes()
    opt_in_the_namespace(world)
    story = world.deploy(on=a, kind="StatefulSet", spec=partition(1))
    world.hold_starts(b)
    world.start()
    world.cordon(a)
    world.pods_on(b, story)

    if change == "consent":
        world.patch("StatefulSet", "api", {"metadata": {"labels": {"reactor/enabled": None}}})
    else:
        new_image(world, "api")

    world.event("CalledOff")
    world.expect_stayed(story)


def test_a_pod_that_waits_for_a_lock_is_moved_but_not_called_protected(world):
    world.nodes()
    world.deploy(budget=False, labels={"ready": "started"})
    world.start_with_webhook()

    [checked] = world.cli_json("check", "-n", world.namespace)["workloads"]
    [surveyed] = world.cli_json("survey", "-n", world.namespace)["workloads"]

    assert (checked["protected"], checked["reason"]) == (False, "GapAtHandOver")
    assert (surveyed["canProtect"], surveyed["reason"]) == (False, "GapAtHandOver")


def test_survey_judges_a_workload_with_no_pod_by_its_template_and_cautions_a_stateful_set(world):
    world.nodes()
    world.deploy("set", kind="StatefulSet", budget=False, labels={"enabled": None})
    unmade = {"priorityClassName": "missing"}  # the API server refuses such a pod
    for item in (
        world.manifest("recreate", pod=unmade, spec={"strategy": {"type": "Recreate"}}),
        world.manifest("disk", pod=unmade | mounting(world, "disk")),
        world.manifest("plain", pod=unmade),
    ):
        world.api.create(item)

    rows = {
        one["name"]: one for one in world.cli_json("survey", "-n", world.namespace)["workloads"]
    }

    assert {name: (row["canProtect"], row["reason"]) for name, row in rows.items()} == {
        "recreate": (False, "OverlapNotAllowed"),
        "disk": (False, "ReadWriteOnceVolume"),
        "plain": (None, "NoPods"),
        "set": (True, "NotOptedIn"),
    }
    assert rows["set"]["caution"] in world.cli("survey", "-n", world.namespace).stdout
    assert "never does" in rows["set"]["caution"]
