"""Argo Rollouts.

Argo divides spec.replicas between the stable and the canary revision, so one more replica may add
no pod to the revision that has to move. Most of this file repeats Argo's arithmetic to tell that.
"""

import math
from dataclasses import replace

from reactor.kinds.resource import Json, Resource, kind_in
from reactor.kinds.workload import most_spares, slim_workload, why_no_surge
from reactor.model.limits import share_of
from reactor.model.objects import Key, Workload
from reactor.model.placement import Pairs


def slim(raw: Json) -> Workload:
    """Read a Rollout, with either the canary or the blue-green strategy."""
    workload, spec = slim_workload("Rollout", raw), raw.get("spec") or {}
    source, status = spec.get("workloadRef"), raw.get("status") or {}
    canary = (spec.get("strategy") or {}).get("canary")
    active = (status.get("blueGreen") or {}).get("activeSelector", "") if canary is None else ""
    return replace(
        workload,
        template_from=source and Key(kind_in(source), workload.key.namespace, source["name"]),
        why_no_overlap=why_no_surge(canary or {}),
        most_spares=most_spares(canary or {}, workload.replicas) if _is_settled(status) else 1,
        # A canary can be paused for days, and scaling grows its stable ReplicaSet meanwhile.
        scales_mid_rollout=True,
        active_revision=active,
        no_spare_for=() if canary is None else _revisions_without_a_spare(spec, canary, status),
    )


def _is_settled(status: Json) -> bool:
    """Say whether no update is in progress, so that the stable revision is the current one."""
    return status.get("stableRS") in (None, "", status.get("currentPodHash"))


def _revisions_without_a_spare(spec: Json, canary: Json, status: Json) -> Pairs:
    """Return the hash of each revision that would get no pod from one more replica, and why.

    The hash "" stands for all revisions.
    """
    pauses = (condition.get("reason") for condition in status.get("pauseConditions") or ())
    if spec.get("paused") or "InconclusiveAnalysisRun" in pauses:
        return (("", "is paused, and Argo scales no paused canary"),)
    if _is_settled(status):
        return ()
    replicas = spec.get("replicas", 1)
    now, raised = (_pods_per_revision(canary, status, count) for count in (replicas, replicas + 1))
    why = "is at a canary step whose weight gives this revision no further pod"
    hashes = (status.get("currentPodHash", ""), status["stableRS"])
    return tuple((hashes[side], why) for side in (0, 1) if raised[side] <= now[side])


def _pods_per_revision(canary: Json, status: Json, replicas: int) -> tuple[int, int]:
    """Return how many pods the canary and the stable revision get at this count.

    This follows Argo Rollouts 1.9.
    """
    routing = canary.get("trafficRouting")
    whole = (routing or {}).get("maxTrafficWeight") or 100
    steps, position = canary.get("steps") or [], status.get("currentStepIndex", 0)
    reached = steps[: position + 1][::-1]
    weight = next((step["setWeight"] for step in reached if "setWeight" in step), 0)
    if status.get("abort"):
        weight, reached = 0, []
    elif position >= len(steps) or status.get("promoteFull"):
        weight, reached = whole, []
    if routing is None:
        return _nearest_split(replicas, weight, share_of(canary.get("maxSurge", "25%"), replicas))

    scale: Json = next((step["setCanaryScale"] for step in reached if "setCanaryScale" in step), {})
    weight = 0 if "replicas" in scale else scale.get("weight", weight)
    least = canary.get("minPodsPerReplicaSet", 0)
    new, stable = (math.ceil(part * replicas / whole) for part in (weight, whole - weight))
    if not canary.get("dynamicStableScale"):
        stable = replicas
    return scale.get("replicas", new and max(new, least)), stable and max(stable, least)


def _nearest_split(replicas: int, weight: int, surge: int) -> tuple[int, int]:
    """Return the canary's and the stable revision's pods if there is no traffic router.

    The pod counts alone then have to come as near to the weight as they can. Argo avoids leaving
    either revision with no pod, and may add one pod to the total if maxSurge allows.
    """
    may_be_empty = weight in (0, 100) or (replicas == 1 and not surge)
    above, below = math.ceil(replicas * weight / 100), replicas * weight // 100
    splits = []
    for total in (replicas, replicas + 1)[: 1 + bool(surge)]:
        if above < total or may_be_empty or total > replicas:
            splits.append((above, total))
        is_tie = total * weight % 100 == 50
        if not is_tie and (below or may_be_empty):
            splits.append((below, total))
    if not replicas or not splits:
        return 0, replicas
    new, total = min(splits, key=lambda split: abs(split[0] * 100 / split[1] - weight))
    return new, total - new


ROLLOUT = Resource("Rollout", "argoproj.io", "rollouts", slim, ("v1alpha1",), custom=True)
