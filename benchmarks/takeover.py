"""How long a standby needs, and how long a dead collector holds up the exit."""

import signal
import socket
import time

from benchmarks.arena import arena, row, spread
from reactor.lab.processes import LOOPBACK


def takeover(lab, release, rounds):
    for number, most in ((signal.SIGTERM, 3), (signal.SIGKILL, 20)):
        times = []
        for _ in range(rounds):
            with arena(lab, release, "reactor") as world:
                [node] = world.populate(1)
                leader = world.enter()
                world.start_standby()
                began = time.time()
                # Not waited for, so the standby cannot tell that it is dead and sits out the Lease.
                leader.signal(number)
                time.sleep(0.1)
                world.publish(world.notice(node))
                times.append(world.until(world.scaled_at)[world.targets[node][0]] - began)
        measure = f"From {number.name} of the leader to the standby's first surge"
        row(measure, spread(times, " s"), "", f"{most} s", max(times) <= most)

    exits = {True: [], False: []}
    for traced in (True, False) * rounds:
        with arena(lab, release, "reactor") as world, socket.create_server((LOOPBACK, 0)) as silent:
            [node] = world.populate(1)
            endpoint = f"http://{LOOPBACK}:{silent.getsockname()[1]}"
            service = world.enter(environment={"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint * traced})
            world.publish(world.notice(node))
            world.event("Moved", world.targets[node][0])
            began = time.time()
            service.stop()
            exits[traced].append(time.time() - began)
    untraced = f"with tracing off: {spread(exits[False], ' s')}"
    met = max(exits[True]) - min(exits[False]) <= 2
    row(
        "Exit with a collector that never answers",
        spread(exits[True], " s"),
        untraced,
        "2 s more",
        met,
    )
