"""Which node a notice is about, and how long it lasts, on virtual time."""

import orjson

from reactor.decode import Decoder
from reactor.lab import manifests
from reactor.model.notices import AWS_HEALTH, Cause
from reactor.model.text import timestamp
from tests.move.scene import Scene
from tests.simulation.cluster import NAMESPACE


def publish(scene, message):
    fields = ("firstTimestamp", "lastTimestamp", "time")
    dated = message | {name: timestamp(scene.now) for name in fields if name in message}
    [notice] = Decoder().decode(orjson.dumps(dated)).notices
    scene.accept(notice)


def test_one_notice_for_the_node_its_claim_and_its_instance_is_one_surge():
    scene = Scene()
    scene.claim("a")
    story = scene.serve()
    scene.held.add("b")

    publish(scene, manifests.node_event("claim-a", "SpotInterrupted", kind="NodeClaim"))
    scene.until(lambda: story.counts == [1, 2])
    publish(scene, manifests.node_event("a", "SpotInterrupted"))
    publish(scene, orjson.loads(manifests.spot_warning("a")))
    scene.held.clear()

    scene.expect_moved(story, to="b")
    scene.expect_quiet()
    assert story.counts == [1, 2, 1]


def test_old_karpenters_made_up_node_is_resolved_through_the_pod():
    scene = Scene()
    story = scene.serve()
    message = f"Failed to drain node, evicting pod {NAMESPACE}/{story.first.name} violates a PDB"
    event = manifests.node_event(story.first.name, "FailedDraining", message)
    event["involvedObject"]["namespace"] = NAMESPACE

    publish(scene, event)

    scene.expect_moved(story, to="b")


def test_a_pod_that_arrives_after_a_notice_of_maintenance_is_moved_by_a_later_process():
    scene = Scene(maintenance_lead=3600, max_notice_age=2)
    scene.tell("a", Cause.MAINTENANCE, source=AWS_HEALTH, starts=scene.now + 3600 + 8)
    scene.until(lambda: scene.truth.node("a").own_record.notices)
    story = scene.serve()

    scene.lease = {}  # so the node's own record is all that is left
    scene.restart()

    scene.expect_moved(story, to="b")
