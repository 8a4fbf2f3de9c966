"""Downtime against cost, for traces of spot losses."""

import json
import random
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from benchmarks.fallback import FALLBACKS, FallbackReplay, Hours
from benchmarks.replay import STRATEGIES, Replay, Tally

LEADS = {60: 30, 180: 90, 330: 90, 600: 90}  # and the part of each that is the launch


FALLBACK_LEADS = (60, 330)


class Trace(NamedTuple):
    counts: list[int]  # of running instances, at each tick
    tick: float


class Result(NamedTuple):
    losses: int
    gap: float
    share_without_gap: float
    moves: float  # for each loss, as is the next
    needless: float
    node_hours: float  # for each hour of a workload


def read_traces(folder):
    files = sorted(Path(folder).glob("*.json"))
    if not files:
        sys.exit(f"{folder} has no *.json file; name a folder of traces, or leave --traces out")
    return [_read_trace(file) for file in files]


def _read_trace(file):
    try:
        content = json.loads(file.read_bytes())
        trace = Trace(content["data"], content["metadata"]["gap_seconds"])
        if trace.tick > 0 and all(type(one) is int and 0 <= one <= 500 for one in trace.counts):
            return trace
    except (ValueError, KeyError, TypeError):
        pass
    shape = '{"metadata": {"gap_seconds": 300}, "data": [4, 4, 1]}'
    sys.exit(f"{file} is no trace; it must be like {shape}, with counts from 0 to 500")


def generate_trace(seed, ticks=2000, size=4):
    """A wave begins about every four hours, and takes each instance with a chance of 30% a tick."""
    chance, counts, running, wave_ticks = random.Random(seed), [], size, 0
    for _ in range(ticks):
        wave_ticks = chance.randint(1, 5) if chance.random() < 0.02 else max(0, wave_ticks - 1)
        if wave_ticks:
            running -= sum(chance.random() < 0.3 for _ in range(running))
        elif chance.random() < 0.2:
            running = size
        counts.append(running)
    return Trace(counts, 300)


def replay(traces, seed, lead, strategy):
    tally = Tally()
    for trace in traces:
        Replay(strategy, LEADS[lead], lead - LEADS[lead], tally, seed).play(*trace)
    if not (losses := len(tally.gaps)):
        sys.exit("these traces have no loss, so there is nothing to replay")
    return Result(
        losses,
        fmean(tally.gaps),
        sum(gap == 0 for gap in tally.gaps) / losses,
        tally.moves / losses,
        tally.needless / losses,
        tally.node_seconds / tally.workload_seconds,
    )


def traces_of(folder, seed):
    return read_traces(folder) if folder else [generate_trace(seed + n) for n in range(3)]


def spot(folder, seed, leads=tuple(LEADS)):
    """Prints a table of its own, and returns the results by lead and strategy."""
    traces = traces_of(folder, seed)
    cases = list(product(leads, STRATEGIES))
    with ProcessPoolExecutor() as processes:
        results = list(processes.map(partial(replay, traces, seed), *zip(*cases, strict=True)))
    print(f"\n{results[0].losses} losses, {'from ' + str(folder) if folder else 'generated'}\n")
    print("| Lead | | Mean gap | No gap | Moves | Needless | Node-hours |\n" + "|---" * 7 + "|")
    for (lead, strategy), one in zip(cases, results, strict=True):
        print(
            f"| {lead} s | {strategy.name} | {one.gap:.0f} s | {one.share_without_gap:.0%} "
            f"| {one.moves:.2f} | {one.needless:.2f} | {one.node_hours:.2f} |"
        )
    return {(lead, one.name): result for (lead, one), result in zip(cases, results, strict=True)}


def replay_fallback(traces, seed, lead, name):
    hours = Hours()
    for trace in traces:
        FallbackReplay(FALLBACKS[name], LEADS[lead], lead - LEADS[lead], hours, seed).play(*trace)
    return hours


def fallback(folder, seed):
    """Prints a table of its own, for workloads that have on-demand nodes to fall back to."""
    traces = traces_of(folder, seed)
    cases = list(product(FALLBACK_LEADS, FALLBACKS))
    with ProcessPoolExecutor() as processes:
        results = processes.map(partial(replay_fallback, traces, seed), *zip(*cases, strict=True))
    print("\nWith on-demand nodes to fall back to, for each day of a workload:\n")
    print(
        "| Lead | | Hours on spot | Nodes lost | Down | Moves | Node-hours |\n" + "|---" * 7 + "|"
    )
    for (lead, name), one in zip(cases, results, strict=True):
        days = one.seconds / 86400
        print(
            f"| {lead} s | {name} | {one.on_spot / one.seconds:.0%} | {one.losses / days:.2f} "
            f"| {one.down / days:.0f} s | {one.moves / days:.2f} "
            f"| {one.node_seconds / one.seconds:.2f} |"
        )
