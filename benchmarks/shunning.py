"""What it costs to keep a spare out of a large market that is in a wave."""

import time
from contextlib import closing
from datetime import datetime

from benchmarks.arena import in_parallel, row, spread, wait_until_idle
from harness.world import World, spot
from reactor.lab import manifests

MARKET, LOST, WITH_ROOM = 500, 50, 20


def one_move(lab, release):
    with closing(World(lab, release)) as world:
        home = world.node("home", labels=spot(world.namespace))
        story = world.deploy(budget=False)

        def add(number):
            return world.node(
                f"n{number}", labels=spot(world.namespace), cpu="64" if number < WITH_ROOM else "0"
            )

        market, other = in_parallel(add, range(MARKET - 1)), world.node("other", cpu="1")
        service = world.start_with_webhook()
        for node in market[-LOST:]:
            world.interrupt(node)
        world.caught_up(service)
        for node in market[-LOST:]:
            lab.kubelets.kill_node(node)
        wait_until_idle()
        began = time.time()
        world.lab.kafka.publish(world.topic, manifests.spot_warning(home))
        world.until(lambda: story.counts == [1, 2, 1], "the move")
        world.expect_clean(nodes=False)
        scaled = next(
            one
            for one in world.audited()
            if one["objectRef"]["resource"] == "deployments"
            and one["userAgent"].startswith("reactor/")
        )
        written = [name for kind, name in world.writes() if kind == "nodes" and name != home]
        delay = datetime.fromisoformat(scaled["stageTimestamp"]).timestamp() - began
        return delay, len(written), story.nodes() == [other]


def shunning(lab, release, rounds):
    delays, writes, escaped = zip(*(one_move(lab, release) for _ in range(rounds)), strict=True)
    case = f"A market of {MARKET} nodes in a wave, {WITH_ROOM} of them with room"
    result = f"{spread(writes, digits=0)} writes to them; {sum(escaped)} of {rounds} spares left it"
    row(case, result, "", "two for each node with room", max(writes) <= 2 * WITH_ROOM)
    row(
        "From the notice to the raised count, meanwhile",
        spread(delays, " s", 2),
        "",
        "1 s",
        max(delays) < 1,
    )
