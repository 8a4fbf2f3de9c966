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
CROWDED, SPACED = 0.3, 1.5  # seconds between two moves' starts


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


DRAINERS = {"kubectl drain": Arena.drain, "Karpenter's retries": karpenter_drain}


def begin(world, drainer, startups, apart=CROWDED):
    """Start a move for each start-up time. Returns each story with its own."""
    nodes = world.populate(len(startups))
    time.sleep(1)
    for node, startup in zip(nodes, startups, strict=True):
        world.lab.kubelets.startups[world.targets[node][0]] = str(startup)
        world.publish(world.notice(node))
        drainer(world, node)
        time.sleep(apart)
    return [(world.story(world.targets[n][0]), s) for n, s in zip(nodes, startups, strict=True)]


def finish(world, moves):
    def done():
        return all(s.counts == [1, 2, 1] and s.nodes() == [world.home] for s, _ in moves)

    world.until(done, "the moves to end", FIXED_HOLD + 60)


def hand_over_seconds(story):
    """From the spare's readiness to the lowered count."""
    lowered, _ = story.replicas[-1]
    return lowered - sorted(story.ready_at.values())[1]


def report_time_at_two(finished, apart, baseline=""):
    beyond = [story.seconds_at(2) - startup for story, startup in finished]
    handing_over = [hand_over_seconds(story) for story, _ in finished]
    placing = [whole - part for whole, part in zip(beyond, handing_over, strict=True)]
    within = sum(seconds <= 0.5 for seconds in beyond)
    row(
        f"Time at two replicas, timer `0s`, a move every {apart} s",
        f"start-up + {spread(beyond, ' s', 2)}; {within} of {len(beyond)} within the target",
        baseline,
        "start-up + 0.5 s",
        within == len(beyond),
    )
    row("Of that, Kubernetes making and placing the spare", spread(placing, " s", 2))
    row("Of that, the hand-over", spread(handing_over, " s", 2))


def moves(lab, release, rounds, chart):
    # Start-ups vary, or every move would meet the drainer's retries in the same phase.
    chance = random.Random(1)

    def startups():
        return [round(chance.uniform(1, 8), 2) for _ in range(AT_ONCE)]

    worlds = {name: Arena(lab, release, name) for name in ("none", "timer", "reactor")}
    worlds["timer"].enter(), worlds["reactor"].enter()
    drawn = {}
    for name, world in worlds.items():
        [(story, _)] = begin(world, karpenter_drain, [STARTUP])
        drawn[name] = story, time.time() - CROWDED
        [node] = world.targets
        threading.Timer(SPOT_NOTICE, lab.kubelets.kill_node, [node]).start()

    results = {(who, how): [] for who in ("reactor", "timer") for how in DRAINERS}
    for how, drainer in DRAINERS.items():
        results["timer", how] += begin(worlds["timer"], drainer, startups())
    for _ in range(rounds * 2):
        for how, drainer in DRAINERS.items():
            batch = begin(worlds["reactor"], drainer, startups())
            finish(worlds["reactor"], batch)
            results["reactor", how] += batch
    for how in DRAINERS:
        finish(worlds["timer"], results["timer", how])
    # The control: crowded starts can leave the controllers waiting for a core.
    spaced = []
    for drainer in [*DRAINERS.values()] * rounds * 2:
        batch = begin(worlds["reactor"], drainer, startups(), SPACED)
        finish(worlds["reactor"], batch)
        spaced += batch

    def of(who):
        return [move for how in DRAINERS for move in results[who, how]]

    fixed = f"fixed timer: {spread([story.seconds_at(2) for story, _ in of('timer')], ' s')}"
    report_time_at_two(of("reactor"), CROWDED, fixed)
    report_time_at_two(spaced, SPACED)
    for how in DRAINERS:
        cells, shares = [], []
        for who in ("reactor", "timer"):
            stories = [story for story, _ in results[who, how]]
            single, gaps = sum(s.new_pods == 1 for s in stories), sum(s.had_gap for s in stories)
            cells.append(f"{single} of {len(stories)}; {gaps} gaps")
            shares.append(not gaps and single / len(stories))
        row(
            f"Moves with one new pod, under {how}",
            cells[0],
            f"fixed timer: {cells[1]}",
            "95%; no gap",
            shares[0] >= 0.95,
        )
    if chart:
        draw(chart, drawn, SPOT_NOTICE)
    for world in worlds.values():
        world.close()
