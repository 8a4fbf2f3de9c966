import json
import re

import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from reactor.lab import manifests
from reactor.lab.kubelets import now_text

PUBLISHED = 'reactor_bridge_events_total{outcome="published"}'


@pytest.fixture
def topic(world):
    """Returns the messages that concern this test's nodes, once there are so many."""
    consumer = Consumer(
        {"bootstrap.servers": world.lab.kafka.address, "group.id": "reader", "log_level": 0}
    )
    consumer.assign([TopicPartition(world.topic, n, OFFSET_BEGINNING) for n in (0, 1)])
    messages = []

    def read(count):
        def enough():
            polled = consumer.consume(100, 0.1)
            messages.extend(
                m for m in polled if not m.error() and world.namespace.encode() in m.value()
            )
            return len(messages) >= count

        world.until(enough, f"{count} messages", seconds=120)
        return messages

    yield read
    consumer.close()


def test_it_publishes_relevant_events_and_their_repeats_keyed_by_node(world, topic):
    a = world.node("a")
    claim = world.claim(a)
    world.start("--cluster-name=ours", suffix="-bridge")
    world.api.create(manifests.node_event(a, "NodeReady"))
    world.api.create(
        manifests.node_event(a, "DisruptionBlocked", "Node is nominated for a pending pod")
    )
    draining = world.api.create(manifests.node_event(a, "FailedDraining"))
    topic(1)

    world.api.patch(
        "Event", "default", draining["metadata"]["name"], {"count": 2, "lastTimestamp": now_text()}
    )
    topic(2)
    world.api.delete("Event", "default", draining["metadata"]["name"])
    world.api.create(manifests.node_event(claim, "SpotInterrupted", kind="NodeClaim"))

    messages = topic(3)
    bodies = [json.loads(message.value()) for message in messages]
    assert [(b["reason"], b["count"], b["clusterName"]) for b in bodies] == [
        ("FailedDraining", 1, "ours"),
        ("FailedDraining", 2, "ours"),
        ("SpotInterrupted", 1, "ours"),
    ]
    assert {message.key().decode() for message in messages} == {a}
    assert re.fullmatch(
        rb"00-[0-9a-f]{32}-[0-9a-f]{16}-01", dict(messages[0].headers())["traceparent"]
    )
    assert world.writes() == []


def test_an_event_reaches_the_service_through_the_bridge(world):
    a, b = world.nodes()
    story = world.deploy(on=a)
    world.start(suffix="-bridge"), world.start()
    event = manifests.node_event(a, "SpotInterrupted")
    event["involvedObject"]["uid"] = world.get("Node", a)["metadata"]["uid"]

    world.api.create(event)

    world.expect_moved(story, to=b)


def test_it_loses_no_fresh_notice_while_either_side_is_down(world, apache, proxy, topic):
    a, b = world.nodes()
    bridge = world.start("--watch-timeout=1s", suffix="-bridge", server=proxy.url)

    proxy.intercept = lambda request: request.hang_up() or True
    world.until(lambda: not bridge.is_ready())
    world.api.create(manifests.node_event(a, "SpotInterrupted"))
    proxy.intercept = lambda request: False
    assert topic(1)[0].key().decode() == a

    apache.process.kill()
    try:
        world.api.create(manifests.node_event(b, "SpotInterrupted"))
        world.until(lambda: bridge.metric("reactor_kafka_connected") == 0)
        assert bridge.metric("reactor_bridge_waiting") >= 1
    finally:
        apache.process.start()
        apache.wait()
    world.until(lambda: b in {message.key().decode() for message in topic(2)})
    assert bridge.stop() == 0
