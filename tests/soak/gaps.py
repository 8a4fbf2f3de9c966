"""Sorts the soak's gaps by what explains them, and gathers what is known about the others."""

from reactor.kinds.resource import moment
from reactor.model.text import timestamp
from tests.soak.churn import RECREATED

MAY_CAUSE_A_GAP = ("timed_out", "stop_time", "no_leader")  # for a workload that can have a spare
AROUND = 30  # the seconds before and after a gap that its evidence covers


def sort_gaps(churn):
    """An eviction that the webhook let pass is explained only by a reason that reactor logged."""
    gaps = {
        "forced by a dying node": [],
        "for a reason on the list": [],
        "of a recreated pod": [],
        "unexplained": [],
    }
    forced, listed, recreated, unexplained = gaps.values()
    entries = (entry for service in churn.world.services for entry in service.entries())
    let_go = {entry["pod"] for entry in entries if entry.get("rule") in MAY_CAUSE_A_GAP}
    for name, story in churn.stories.items():
        for at in (at for at, ready in story.ready if not ready):
            evicted = [pod for began, pod in churn.let_through[name] if -1 < at - began < 5]
            if any(-1 < at - died < 30 for died in churn.forced[name]):
                forced.append((name, at))
            elif name in RECREATED and evicted:
                recreated.append((name, at))
            elif any(f"Pod {churn.world.namespace}/{pod}" in let_go for pod in evicted):
                listed.append((name, at))
            else:
                unexplained.append((name, at))
    return gaps


def evidence(churn, name, began):
    """Tell what happened to a workload around a gap, in order, in seconds from its beginning."""
    steps = [(at, f"serving pods: {count}") for at, count in churn.stories[name].ready]
    steps += [(at, f"asked to evict {pod}, which passed") for at, pod in churn.let_through[name]]
    steps += [(at, f"{node} began to leave by {way}") for at, node, way in churn.nodes_left[name]]
    for entry in (entry for service in churn.world.services for entry in service.entries()):
        if entry.get("name") == name or f"/{name}-" in entry.get("pod", ""):
            at = moment(entry["timestamp"])
            words = (entry.get(key) for key in ("reason", "event", "rule", "why"))
            steps.append((at, ": ".join(filter(None, words))))
    near = sorted((at - began, what) for at, what in steps if abs(at - began) < AROUND)
    return {f"{name} at {timestamp(began)}": [f"{at:+.3f} {what}" for at, what in near]}
