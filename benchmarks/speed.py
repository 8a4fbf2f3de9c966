"""From a published message to written replicas."""

import signal
import statistics
import time
from collections import defaultdict
from contextlib import closing

import orjson

from benchmarks.arena import (
    CLOSED,
    arena,
    percentile,
    row,
    spread,
    wait_until_idle,
)
from harness.world import World
from reactor.lab import manifests

SAMPLES = 20
BACKLOG = 100_000
_BULK = {"linger.ms": 20, "queue.buffering.max.messages": 0}


def turns(rounds):
    for number in range(rounds):
        yield from ("reactor", "floor")[:: 1 if number % 2 else -1]


def latency(lab, release, rounds):
    times = defaultdict(list)
    for contender in turns(rounds * 2):
        with arena(lab, release, contender) as world:
            warm_up, *nodes = world.populate(2 * SAMPLES + 1)
            closed = set(nodes[::2])
            for node in closed:
                world.taint(node, CLOSED)
            world.hold_starts(world.home)
            world.enter()
            sent = {}
            for node in (warm_up, *nodes):
                message, sent[node] = world.notice(node), time.time()
                world.publish(message)
                time.sleep(0.25)
            scaled = world.scaled_at()
            for node in nodes:
                took = scaled[world.targets[node][0]] - sent[node]
                times[contender, node in closed].append(took * 1000)

    for closed, measure, most in (
        (True, "Message to replicas, node already closed", 1.5),
        (False, "Message to replicas, fencing first", 2.5),
    ):
        ours, floor = times["reactor", closed], times["floor", closed]
        ratio = statistics.median(ours) / statistics.median(floor)
        cells = [
            f"{statistics.median(v):.1f} ms; "
            f"p10 {percentile(v, 0.1):.1f}, p99 {percentile(v, 0.99):.1f}"
            for v in (ours, floor)
        ]
        met = ratio <= most and (closed or percentile(ours, 0.99) < 100)
        target = f"{most}x" if closed else f"{most}x; p99 under 100 ms"
        row(measure, f"{cells[0]}; {ratio:.2f}x", f"floor: {cells[1]}", target, met)


def burst(lab, release, rounds):
    for nodes, each, by_cordon in ((1, 100, False), (1, 100, True), (50, 10, False)):
        times = defaultdict(list)
        for contender in turns(rounds):
            with arena(lab, release, contender) as world:
                times[contender].append(_burst_once(world, nodes, each, by_cordon))
        ratio = statistics.median(times["reactor"]) / statistics.median(times["floor"])
        start = "a cordon" if by_cordon else "a notice"
        where = f"{nodes} nodes" if nodes > 1 else "one node"
        row(
            f"{nodes * each} singletons on {where}: from {start} until all are scaled",
            f"{spread(times['reactor'], ' s', 2)}; {ratio:.2f}x",
            f"floor: {spread(times['floor'], ' s', 2)}",
            "1.5x",
            ratio <= 1.5,
        )


def _burst_once(world, nodes, each, by_cordon):
    names = world.populate(nodes, each)
    world.hold_starts(world.home)
    world.enter()
    producer = world.lab.kafka.producer
    messages, began = [world.notice(node) for node in names], time.time()
    for node in names if by_cordon else ():
        world.cordon(node)
    if not by_cordon or world.contender == "floor":  # which watches no nodes
        for message in messages:
            producer.produce(world.topic, message)
        producer.flush()
    stories = [world.story(name) for node in names for name in world.targets[node]]
    world.until(lambda: all(2 in story.counts for story in stories))
    time.sleep(0.5)
    return max(world.scaled_at().values()) - began


def backlog(lab, release, rounds):
    """A real notice behind 100,000 messages: irrelevant ones, or notices about another node."""
    times, stalls = defaultdict(list), []
    for contender in turns(rounds):
        with arena(lab, release, contender) as world:
            times[contender].append(_behind(world, _noise())[0])
    for per_message in (1, 5000) * rounds:
        with arena(lab, release, "reactor") as world:
            [crowded] = world.populate(1, each=100)
            seconds, stall = _behind(world, _flood(crowded, per_message))
            times[per_message].append(seconds)
            stalls.append(stall * 1000)

    for measure, ours, name, baseline in (
        ("irrelevant messages", "reactor", "floor", "floor"),
        ("about one node, one to a message", 1, "irrelevant ones", "reactor"),
        ("about one node, 5,000 to a message", 5000, "irrelevant ones", "reactor"),
    ):
        ratio = statistics.median(times[ours]) / statistics.median(times[baseline])
        row(
            f"A spot notice behind {BACKLOG:,} {measure}",
            f"{spread(times[ours], ' s', 2)}; {ratio:.2f}x",
            f"{name}: {spread(times[baseline], ' s', 2)}",
            "1.5x",
            ratio <= 1.5,
        )
    row("The longest stall in a flood", spread(stalls, " ms", 0), "", "250 ms", max(stalls) <= 250)


def _noise():
    event = manifests.node_event(
        "api-7b9c6d5f4-k2m8w", "Pulled", "Container image is present", "Pod"
    )
    event["metadata"]["labels"] = {f"example.com/label-{n}": f"value-{n}" for n in range(20)}
    noise = orjson.dumps(event)
    assert len(noise) >= 1000
    yield from [noise] * BACKLOG


def _flood(node, per_message):
    event, second = (
        {"reason": "SpotInterrupted", "kind": "Node", "name": node},
        manifests.now_text(),
    )
    # No two are alike, so that no cache of whole messages could help.
    events = [event | {"lastTimestamp": second.replace("Z", f".{n:06}Z")} for n in range(BACKLOG)]
    for first in range(0, BACKLOG, per_message):
        yield orjson.dumps(events[first : first + per_message])


def _behind(world, messages):
    """The contender is frozen while they are written. Gives the seconds and the longest stall."""
    [node] = world.populate(1)
    world.hold_starts(world.home)
    process, producer = world.enter(), world.lab.kafka.new_producer(**_BULK)
    process.signal(signal.SIGSTOP)
    for value in (*messages, world.notice(node)):
        producer.produce(world.topic, value, partition=0)
    producer.flush()
    wait_until_idle()
    began, story, stall = time.time(), world.story(world.targets[node][0]), 0.0
    process.signal(signal.SIGCONT)
    while 2 not in story.counts:
        asked = time.monotonic()
        assert time.time() < began + 120, "the notice was not acted on"
        if world.contender == "reactor":  # the same loop that does the work answers the probe
            process.fetch("/healthz")
        stall = max(stall, time.monotonic() - asked)
        time.sleep(0.03)
    time.sleep(0.5)
    return world.scaled_at()[world.targets[node][0]] - began, stall


def replicas(lab, release, rounds):
    times, startup = [], 3.0
    for _ in range(rounds):
        with closing(World(lab, release)) as world:
            node = world.node("a")
            spec = {"replicas": 4, "strategy": {"rollingUpdate": {"maxSurge": 4}}}
            options = {"labels": {"up-to-replicas": "4"}, "spec": spec, "startup": startup}
            story = world.deploy(budget={"minAvailable": 4}, **options)
            other = world.node("b")
            world.start()
            began = time.time()
            world.cordon(node)
            world.until(lambda story=story, other=other: story.nodes() == [other] * 4)
            times.append(time.time() - began)
    measure = "Four replicas with `maxSurge: 4` and a 3 s start-up leave a cordoned node"
    row(measure, spread(times, " s"), "", "6 s", max(times) <= startup + 3)
