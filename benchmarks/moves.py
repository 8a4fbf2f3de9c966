"""What a move costs: time at two replicas, and pods started."""

import random
import threading
import time

from benchmarks.arena import FIXED_HOLD, Arena, row, spread
from benchmarks.chart import draw
from harness.world import KARPENTER_TAINT
from reactor.lab.api import ApiRefusalError, path_of

AT_ONCE = 10
STARTUP = 3.0
SPOT_NOTICE = 120
APART = 0.3  # seconds between two moves' starts
# What holds the pod and how it is moved, as arguments of `begin`.
DEFAULT = "the webhook"
SET_UPS = {
    DEFAULT: {"budget": False},
    "the webhook, by `detach`": {"budget": False, "labels": {"method": "detach"}},
    "a budget alone": {"labels": {"on-eviction": "false"}},
    "the webhook, 1.5 s apart": {"budget": False, "apart": 1.5},
}


def karpenter_drain(world, node):
    """Taint, then evict with Karpenter's back-off: 100 ms, doubling to 10 s."""
    pod = world.story(world.targets[node][0]).serving()[0]["metadata"]["name"]
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}

    def evict():
        for attempt in range(20):
            try:
                world.api.call("POST", f"{path_of('Pod', world.namespace, pod)}/eviction", eviction)
                return
            except ApiRefusalError as refusal:
                if refusal.status == 404:
                    return
            time.sleep(min(0.1 * 2**attempt, 10))

    world.taint(node, KARPENTER_TAINT)
    threading.Thread(target=evict, daemon=True).start()


DRAINERS = (Arena.drain, karpenter_drain)


def begin(world, drainer, startups, apart=APART, **set_up):
    """Start a move for each start-up time. Returns each story with its own."""
    nodes = world.populate(len(startups), **set_up)
    time.sleep(1)
    for node, startup in zip(nodes, startups, strict=True):
        world.lab.kubelets.startups[world.targets[node][0]] = str(startup)
        world.publish(world.notice(node))
        drainer(world, node)
        time.sleep(apart)
    return [(world.story(world.targets[n][0]), s) for n, s in zip(nodes, startups, strict=True)]


def finish(world, moves):
    def is_over(story):
        return len(story.pods) == story.counts[-1] == 1 and story.nodes() == [world.home]

    world.until(lambda: all(is_over(story) for story, _ in moves), "the moves", FIXED_HOLD + 60)


def seconds_at_two(story):
    """`detach` leaves the count alone, so its time is from the spare's creation to the eviction."""
    if 2 in story.counts:
        return story.seconds_at(2)
    back_at_one, _ = story.ready[-1]
    return back_at_one - sorted(story.born.values())[1]


def one_pod_each(finished):
    single = sum(story.new_pods == 1 for story, _ in finished)
    gaps = sum(story.had_gap for story, _ in finished)
    return f"{single} of {len(finished)}; {gaps} gaps", not gaps and single >= 0.99 * len(finished)


def report(hold, finished, by_timer):
    beyond = [seconds_at_two(story) - startup for story, startup in finished]
    within = sum(seconds <= 0.5 for seconds in beyond)
    fixed = [seconds_at_two(story) for story, _ in by_timer]
    row(
        f"Time at two replicas, held by {hold}",
        f"start-up + {spread(beyond, ' s', 2)}; {within} of {len(beyond)} within 0.5 s",
        f"fixed timer: {spread(fixed, ' s')}" if fixed else "",
        "start-up + 0.5 s for 95%",
        within >= 0.95 * len(beyond),
    )
    cell, met = one_pod_each(finished)
    baseline = f"fixed timer: {one_pod_each(by_timer)[0]}" if by_timer else ""
    row(f"Moves with one new pod, held by {hold}", cell, baseline, "99%; no gap", met)


def moves(lab, release, rounds, chart):
    # Start-ups vary, or every move would meet the drainer's retries in the same phase.
    chance = random.Random(1)

    def startups():
        return [round(chance.uniform(1, 8), 2) for _ in range(AT_ONCE)]

    worlds = {name: Arena(lab, release, name) for name in ("none", "timer", "reactor")}
    timer, reactor = worlds["timer"], worlds["reactor"]
    timer.enter(), reactor.enter()
    drawn = {}
    for name, world in worlds.items():
        [(story, _)] = begin(world, karpenter_drain, [STARTUP], budget=world is not reactor)
        drawn[name] = story, time.time() - APART
        [node] = world.targets
        threading.Timer(SPOT_NOTICE, lab.kubelets.kill_node, [node]).start()

    by_timer = [move for drainer in DRAINERS for move in begin(timer, drainer, startups())]
    finished = {hold: [] for hold in SET_UPS}
    for drainer in DRAINERS * rounds * 2:
        for hold, set_up in SET_UPS.items():
            batch = begin(reactor, drainer, startups(), **set_up)
            finish(reactor, batch)
            finished[hold] += batch
    finish(timer, by_timer)

    for hold in SET_UPS:
        report(hold, finished[hold], by_timer if hold == DEFAULT else [])
    if chart:
        draw(chart, drawn, SPOT_NOTICE)
    for world in worlds.values():
        world.close()
