"""A move with a deadline starts however many other notices arrive."""

import orjson

from harness.world import preferring
from reactor.lab import manifests


def test_a_flood_about_one_crowded_node_costs_neither_the_lease_nor_a_real_notice(world):
    crowded, a, b = world.nodes(3)
    story = world.deploy(pod=preferring(a, b))
    for number in range(20):
        world.api.create(world.manifest(f"w{number}", on=crowded))
    world.until(lambda: all(world.story(f"w{number}").serving() for number in range(20)))
    service = world.start()
    event = {"reason": "SpotRebalanceRecommendation", "kind": "Node", "name": crowded}
    now = manifests.now_text()

    for batch in range(10):
        times = (now.replace("Z", f".{batch}{n:04}Z") for n in range(10_000))
        flood = [event | {"lastTimestamp": time} for time in times]
        world.publish(orjson.dumps(flood[:5000]), partition=0)
        world.publish(orjson.dumps(flood[5000:]), partition=0)
    world.interrupt(a, partition=0)

    world.expect_moved(story, to=b)
    counted = service.metrics().items()
    assert sum(count for series, count in counted if 'cause="rebalance"' in series) == 100_000
    assert "lost the lease" not in service.output()
