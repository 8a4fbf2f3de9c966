"""A wide reclaim while reactor is short of CPU: does every eviction still get its answer?"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from benchmarks.arena import CLOSED, in_parallel, row, spread, wait_until_idle
from harness import cpu_limit
from harness.world import World

NODES, LEAVING, EACH = 20, 10, 15
AT_ONCE, RETRY_AFTER, NOTICE = 100, 5.0, 120.0
SHARES = (0.25, 0.1)  # of a core: what the chart requests, and what a slower machine makes of that


def overload(lab, release, rounds):
    for share in SHARES:
        _report(share, [_reclaim(lab, release, share) for _ in range(rounds)])


def _report(share, results):
    failed_open, gaps, leases_lost, slowest, seconds, cpu = zip(*results, strict=True)
    title = f"{LEAVING} of {NODES} nodes are reclaimed and drained, with {share:g} of a core"
    for what, counts in (
        ("evictions that failed open", failed_open),
        (f"workloads with a gap, of {LEAVING * EACH}", gaps),
        ("times that the Lease was lost", leases_lost),
    ):
        row(f"{title}: {what}", ", ".join(map(str, counts)), "", "0", not any(counts))
    row("The slowest eviction of those, as the drainer sees it", spread(slowest, " s"))
    row("Until the last pod has gone", spread(seconds, " s"))
    row("reactor's CPU time for each move", spread(cpu, " ms", 0))


def _reclaim(lab, release, share):
    with closing(World(lab, release)) as world:
        leaving, stories = _populate(world)
        service = world.start_with_webhook("--max-fenced-share=100%")
        wait_until_idle()
        limiter = lab.spawn(
            "limit", [sys.executable, cpu_limit.__file__, str(service.pid), f"{share}"]
        )
        world.cleanups.append(limiter.kill)
        cpu_before = cpu_limit.cpu_seconds(service.pid)
        pods, began = [story.serving()[0] for story in stories], time.monotonic()

        for node in leaving:
            world.interrupt(node)
            world.cordon(node)
        slowest = _drain(world, pods, until=began + NOTICE)
        seconds = time.monotonic() - began

        for node in leaving:
            lab.kubelets.kill_node(node)
        world.until(
            lambda: all(one.counts[-1] == len(one.serving()) == 1 for one in stories), seconds=300
        )
        world.until(lambda: not service.metric("reactor_active_surges"), seconds=300)
        return (
            _failed_open(world),
            sum(story.had_gap for story in stories),
            service.output().count("lost the lease"),
            slowest,
            seconds,
            (cpu_limit.cpu_seconds(service.pid) - cpu_before) / len(stories) * 1000,
        )


def _populate(world):
    """Returns the nodes that will leave, and the stories of the workloads on them."""
    nodes = in_parallel(lambda number: world.node(f"n{number}"), range(NODES))
    leaving, staying = nodes[:LEAVING], nodes[LEAVING:]
    places = {f"w{number}": nodes[number % NODES] for number in range(NODES * EACH)}
    for group, others in ((leaving, staying), (staying, leaving)):
        names = [name for name, node in places.items() if node in group]
        for node in others:
            world.taint(node, CLOSED)
        in_parallel(
            lambda name: world.api.create(world.manifest(name, places[name], startup=3)), names
        )
        world.until(
            lambda names=names: all(world.story(one).serving() for one in names), seconds=300
        )
        for node in others:
            world.taint(node)
    return leaving, [world.story(name) for name, node in places.items() if node in leaving]


def _drain(world, pods, until):
    """Evicts in rounds until all have gone. Returns the seconds of the slowest eviction."""

    def evict(pod):
        began = time.monotonic()
        return world.evict(pod)[0], time.monotonic() - began

    slowest = 0.0
    with ThreadPoolExecutor(AT_ONCE) as threads:
        while pods and time.monotonic() < until:
            answers = list(threads.map(evict, pods))
            slowest = max(slowest, *(seconds for _, seconds in answers))
            pods = [pod for pod, (status, _) in zip(pods, answers, strict=True) if status == 429]
            time.sleep(RETRY_AFTER if pods else 0.0)
    return slowest


def _failed_open(world):
    """By the API server's own count."""
    lines = world.api.stream("/metrics").read().decode().splitlines()
    series = f'apiserver_admission_webhook_fail_open_count{{name="{world.webhook.entry_name}"'
    return sum(int(line.split()[-1]) for line in lines if line.startswith(series))
