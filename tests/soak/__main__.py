"""Many moves under random faults: make soak ARGS="--moves 2000 --seed 1".

The leader is killed, stopped and frozen only in the first half. After that one process leads, so
that its memory can be followed.
"""

import argparse
import json
import random
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

from harness.chart import install_with_kafka
from harness.world import World
from reactor.lab.lab import open_lab
from reactor.lab.programs import LabError
from reactor.model.text import timestamp
from reactor.operations.history import account_in
from tests.soak.churn import Churn, is_early
from tests.soak.faults import Faults
from tests.soak.gaps import evidence, sort_gaps
from tests.soak.replicas import Replicas

LANES = 4
UPGRADE_AT, KILLS_UNTIL = 0.1, 0.5  # shares of the moves


def soak(world, chance, moves):
    churn = Churn(world, chance)
    replicas = Replicas(world)
    faults, memory, began = Faults(churn, replicas, chance), [], time.time()
    with ThreadPoolExecutor(LANES) as pool, ExitStack() as stack:
        stack.callback(setattr, churn, "is_over", True)  # or an error would wait for the lanes
        lanes = [pool.submit(churn.retire_nodes, moves) for _ in range(LANES)]
        world.until(lambda: churn.moves.total() >= UPGRADE_AT * moves, "the first moves", moves)
        unfinished = replicas.upgrade()
        churn.repeat_notices()
        upgraded_at, churn.is_upgraded = churn.moves.total(), True
        while not any(lane.done() for lane in lanes):
            done = churn.moves.total()
            with_kills = done < KILLS_UNTIL * moves
            if not with_kills:
                if not memory:
                    replicas.keep_one()
                memory.append((done, round(replicas.services[0].memory_mib(), 1)))
            name = faults.deal(with_kills)
            replicas.collector.spans.clear()
            print(f"{timestamp(time.time())}  {done:5} moves  {name}", file=sys.stderr)
            time.sleep(chance.uniform(1, 3))
        churn.is_over = True
        for lane in lanes:
            lane.result()
    quarter = max(1, len(memory) // 4)
    summary = {
        "moves": churn.moves.total(),
        "seconds": round(time.time() - began),
        "upgraded at move": upgraded_at,
        "moves running at the upgrade": unfinished,
        "nodes": churn.happened,
        "moves for a wave": sum(one.output().count("(wave: ") for one in world.services),
        "places got ready": sum(one.output().count('"PlaceReady"') for one in world.services),
        "faults fired": faults.fired,
        "leader's MiB at so many moves": memory[::quarter] + memory[-1:],
    }
    growth = max(mib for _, mib in memory[-quarter:]) - max(mib for _, mib in memory[: quarter + 1])
    summary["MiB from the first quarter's peak to the last's"] = round(growth, 1)
    failures = leftovers(world, churn, summary["seconds"]) | {
        "memory grew by over 5 MiB": growth > 5
    }
    gaps = sort_gaps(churn)
    failures["unexplained gaps"] = [evidence(churn, *gap) for gap in gaps.pop("unexplained")]
    summary |= {f"gaps {why}": len(found) for why, found in gaps.items()}
    print(json.dumps(summary | failures, indent=1))
    return not any(failures.values())


def leftovers(world, churn, seconds):
    with suppress(LabError):
        world.until(lambda: not world.marks(), "the marks to go", 120)
    before, stories = world.writes(), churn.stories
    time.sleep(10)
    return {
        "left surged": [name for name, story in stories.items() if story.counts[-1] != 1],
        "pods left over": [name for name, story in stories.items() if len(story.pods) != 1],
        "above two replicas": [name for name, story in stories.items() if max(story.counts) > 2],
        "moved more often than its nodes left": extra_moves(churn, seconds),
        "accounted for twice": accounted_twice(world),
        "marks left": world.marks(),
        "writes after the end": world.writes()[len(before) :],
        "tracebacks": sum(service.output().count("Traceback") for service in world.services),
    }


def extra_moves(churn, seconds):
    """For each workload that moved too often: its arrivals, and the nodes that were counted."""
    found = {}
    for name, moves in churn.moves.items():
        allowed_early = 1 + int(seconds // 3600) if is_early(name) else 0
        if moves > len(churn.nodes_left[name]) + allowed_early:
            steps = [(at, f"arrived on {node}") for at, node in churn.arrivals[name]]
            steps += [(at, f"{node} left by {way}") for at, node, way in churn.nodes_left[name]]
            found[name] = [f"{timestamp(at)} {what}" for at, what in sorted(steps)]
    return found


def accounted_twice(world):
    events = world.api.list("Event", world.namespace)
    accounts = filter(None, map(account_in, events))
    counts = Counter((one["name"], one["pod"], one["started"]) for one in accounts)
    return [move for move, count in counts.items() if count > 1]


def main():
    parser = argparse.ArgumentParser(prog="make soak ARGS=")
    parser.add_argument("--moves", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--logs", metavar="FILE", type=Path, help="keep reactor's logs here")
    options = parser.parse_args()
    with open_lab() as lab:
        # If the disruption controller never sees an evicted pod stop, and one of the same name
        # follows, it keeps the budget closed for two minutes.
        lab.kubelets.shutdown, lab.kubelets.sync_period = 1.0, 3.0
        world = World(lab, install_with_kafka(lab))
        try:
            return 0 if soak(world, random.Random(options.seed), options.moves) else 1
        except LabError:
            print(world.kubectl("get", "pods,nodes", "-o", "wide").stdout, file=sys.stderr)
            print(world.cli("status", "-n", world.namespace).stdout, file=sys.stderr)
            raise
        finally:
            if options.logs:
                options.logs.write_text("".join(service.output() for service in world.services))


if __name__ == "__main__":
    sys.exit(main())
