"""Beside the real Karpenter, and the same cluster without reactor. It needs a network namespace."""

import statistics
import sys
from collections import defaultdict

from benchmarks.arena import in_parallel, row
from harness.karpenter import HOLDS, open_cloud
from reactor.lab.stage import BIG, SMALL, STARTUP, Stage

# How many workloads, of which size; what happens; when it is over.
CASES = {
    "NodeClaim deleted": (1, SMALL, Stage.delete_claim, Stage.is_replaced),
    "NodeClaim of a big pod deleted": (1, BIG, Stage.delete_claim, Stage.is_replaced),
    "Three nodes drift": (3, SMALL, Stage.drift, Stage.is_replaced),
    "Two half-empty nodes": (2, SMALL, Stage.begin, Stage.has_shrunk),
}


def measure(hold, rounds):
    """Karpenter disrupts one pool at a time, so the cases follow one another in a cluster."""
    costs = defaultdict(list)
    with open_cloud() as cloud:
        if hold != "none":
            cloud.start()
        for name, (count, cpu, change, is_over) in [*CASES.items()] * rounds:
            stage = cloud.stage()
            stage.deploy(count, cpu, **HOLDS[hold])
            change(stage)
            costs[name].append(stage.finish(lambda stage=stage, is_over=is_over: is_over(stage)))
            stage.freeze()
    return costs


def cell(costs):
    seconds = statistics.median(cost.seconds for cost in costs)
    pods, nodes = max(sum(cost.new_pods) for cost in costs), max(cost.launched for cost in costs)
    down = max(cost.down for cost in costs)
    return f"{seconds:.0f} s; {down:.1f} s down; new pods: {pods}; nodes launched: {nodes}"


def karpenter(rounds):
    results = dict(zip(HOLDS, in_parallel(lambda hold: measure(hold, rounds), HOLDS), strict=True))
    for name in CASES:
        for hold in ("budget", "webhook"):
            ours, theirs = results[hold][name], results["none"][name]
            seconds, usual = (
                statistics.median(c.seconds for c in costs) for costs in (ours, theirs)
            )
            target = "no gap; no more nodes"
            met = not any(cost.down for cost in ours)
            met &= max(cost.launched for cost in ours) <= max(cost.launched for cost in theirs)
            if "drift" in name:
                target, met = f"{target}; 1.25x", met and seconds <= 1.25 * usual
            elif "half-empty" in name and hold == "webhook":
                target, met = (
                    f"{target}; start-up + 5 s more",
                    met and seconds <= usual + STARTUP + 5,
                )
            row(f"{name}, held by a {hold}", cell(ours), f"no reactor: {cell(theirs)}", target, met)


if __name__ == "__main__":
    karpenter(int(sys.argv[1]))
