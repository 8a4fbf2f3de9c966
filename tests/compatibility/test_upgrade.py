"""What the releases stored and printed, against today's code on the lab."""

import json
import time
import zlib
from string import Template

import pytest

from harness.releases import COMMITS, unpack
from harness.volumes import with_claim_template
from reactor.lab.service import Service
from tests.compatibility.surface import RELEASED, paths

# As that release wrote them, with the uids and times of the test's own objects filled in.
SURGE = Template(
    '{$autoscaled"baseline":1,"cause":"interruption","deadline":$deadline,"heard":true,"keep":1,'
    '"node":"$node","node_uid":"$node_uid","noticed":$noticed,"pod":"$pod","pod_uid":"$pod_uid",'
    '"revision":"$revision","started":$started,"sum":"?",'
    '"trace":"00-526004bbfa9c82c088c6af814b8be5a2-a4ec49a3d00d85b4-01","v":1,'
    '"workload_uid":"$workload_uid"}'
)
NOTICES = Template(
    '{"node_uid":"$node_uid","notices":[{"cause":"interruption","deadline":$deadline,'
    '"heard_at":$started,"source":"EC2 Spot Instance Interruption Warning","time":$noticed}],'
    '"sum":"?","v":1}'
)
BOUNDS = '{"baseline":1,"maximum":1,"minimum":1,"sum":"f9c17881","v":1}'
KINDS = {"plain": "Deployment", "set": "StatefulSet", "scaled": "Deployment"}


def signed(text):
    checksum = zlib.crc32(text.replace('"sum":"?",', "").encode())
    return text.replace('"sum":"?"', f'"sum":"{checksum:08x}"')


def surge_as_the_first_release_did(world, node):
    stories = {name: world.deploy(name, on=node, kind=kind) for name, kind in KINDS.items()}
    world.hpa("scaled")
    now = time.time()
    facts = {"node": node, "node_uid": world.get("Node", node)["metadata"]["uid"], "started": now}
    facts |= {"noticed": float(int(now)), "deadline": float(int(now) + 120)}

    def store(kind, name, annotation, text, spec, labels=None):
        metadata = {"annotations": {f"reactor/{annotation}": text}, "labels": labels or {}}
        world.patch(kind, name, {"metadata": metadata, "spec": spec}, manager="reactor")

    fence = {"taints": [{"key": "reactor/leaving", "effect": "NoSchedule"}]}
    store("Node", node, "notices", signed(NOTICES.substitute(facts)), fence)
    for name, kind in KINDS.items():
        pod = stories[name].serving()[0]["metadata"]
        record = SURGE.substitute(
            facts,
            autoscaled='"autoscaled":true,' * (name == "scaled"),
            pod=pod["name"],
            pod_uid=pod["uid"],
            revision=pod["ownerReferences"][0]["uid"],
            workload_uid=world.get(kind, name)["metadata"]["uid"],
        )
        if name == "scaled":
            raised = {"minReplicas": 2, "maxReplicas": 2}
            store("HorizontalPodAutoscaler", name, "bounds", BOUNDS, raised)
        store(kind, name, "surge", signed(record), {"replicas": 2}, {"reactor/surging": "true"})
    return stories


def test_surges_that_the_first_release_began_are_finished_in_their_trace(world, collector):
    a, b = world.nodes()
    stories = surge_as_the_first_release_did(world, a)

    world.start(environment=collector.environment)

    for name, story in stories.items():
        world.expect_moved(story, to=b, new_pods=2 if name == "set" else 1)
        world.event("Moved", name)
    bounds = world.get("HorizontalPodAutoscaler", "scaled")["spec"]
    assert (bounds["minReplicas"], bounds["maxReplicas"]) == (1, 1)
    world.until(lambda: [span.name for span in collector.spans].count("surge") == 3)
    assert {span.name for span in collector.spans} >= {"surge", "wait", "timer", "hand-over"}
    assert {span.trace_id.hex() for span in collector.spans} == {"526004bbfa9c82c088c6af814b8be5a2"}


@pytest.mark.parametrize("old_pod_has_gone", [False, True])
def test_a_databases_move_that_0_3_began_ends_with_its_first_ordinal_serving(
    world, tmp_path, old_pod_has_gone
):
    a, b = world.nodes()
    labels = {"allow-overlap": "true", "scale-down-after": "0s" if old_pod_has_gone else "1h"}
    story = world.deploy(on=a, kind="StatefulSet", labels=labels, spec=with_claim_template(world))
    arguments, environment = world.release.command()
    environment |= {"PYTHONPATH": str(unpack(COMMITS["0.3.0"], tmp_path))}
    released = Service([*arguments, f"--kafka-topic={world.topic}"], world.lab.folder, environment)
    world.services.append(released)
    released.wait_for_kafka()
    world.hold_starts(b)
    world.interrupt(a)
    world.lab.kubelets.set_ready(world.pods_on(b, story)[0], True)
    world.until(lambda: len(world.pods_on(b, story)) == 1 + old_pod_has_gone)
    world.event("SpareReady")
    released.stop()

    world.start()
    world.ready_on(b, story) if old_pod_has_gone else world.event("CalledOff")

    world.until(lambda: len(story.pods) == story.counts[-1] == 1)
    assert [pod["metadata"]["name"] for pod in story.serving()] == ["api-0"]
    assert (story.nodes(), story.had_gap) == ([b if old_pod_has_gone else a], False)
    if not old_pod_has_gone:  # its node is still leaving, so it is now recreated
        world.event("PlaceReady")
        world.lab.kubelets.kill_node(a)
        world.ready_on(b, story)
    world.expect_clean(nodes=False)


def test_the_commands_json_has_every_released_key_with_its_type(world):
    a, b = world.nodes()
    world.deploy("legacy", on=a, labels={"enabled": None})
    world.deploy("bare", on=a, budget=False, spec={"strategy": {"type": "Recreate"}})
    world.hold_starts(b)
    stories = surge_as_the_first_release_did(world, a)
    world.until(lambda: all(len(story.pods) == 2 for story in stories.values()))
    elsewhere = [world.node(letter, labels={"pool": "other"}) for letter in "cd"]
    world.deploy("idle", on=elsewhere[0], pod={"nodeSelector": {"pool": "other"}})
    world.start()
    commands = {
        "check": ["check"],
        "status": ["status"],
        "explain node": ["explain", f"node/{a}"],
        "explain workload": ["explain", "deploy/scaled", "-n", world.namespace],
        "survey": ["survey"],
        "move": ["move", "deploy/idle", "-n", world.namespace],
        "history": ["history", "-n", world.namespace],
        "explain moved workload": ["explain", "deploy/idle", "-n", world.namespace],
        "pause": ["pause", "--for=1h"],
        "resume": ["resume"],
        "release": ["release", "--lease-namespace=reactor"],
    }

    printed = {name: world.cli_json(*arguments) for name, arguments in commands.items()}

    for names in RELEASED.values():
        lost = {
            name: set(keys) - set(paths(printed[name])) for name, keys in names["output"].items()
        }
        assert not any(lost.values()), json.dumps(printed)
