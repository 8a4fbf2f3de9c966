"""Deployments."""

from dataclasses import replace

from reactor.kinds.resource import Json, Resource
from reactor.kinds.workload import most_spares, slim_workload, why_no_surge
from reactor.model.objects import Workload


def slim(raw: Json) -> Workload:
    """Read a Deployment, and what its strategy says about running two pods and about restarts."""
    workload = slim_workload("Deployment", raw)
    strategy = raw["spec"].get("strategy") or {}
    rolling = strategy.get("rollingUpdate") or {}
    recreate = "the Recreate strategy" if strategy.get("type") == "Recreate" else ""
    why_no_overlap = recreate or why_no_surge(rolling)

    unavailable = rolling.get("maxUnavailable", 0)
    if isinstance(unavailable, str):  # a percentage, which Kubernetes rounds down here
        unavailable = int(unavailable.rstrip("%")) * workload.replicas // 100
    why_no_restart = ""
    if why_no_overlap:
        why_no_restart = f"has {why_no_overlap}"
    elif unavailable >= max(workload.replicas, 1):
        why_no_restart = "has a maxUnavailable that lets a restart stop all its pods first"
    elif raw["spec"].get("paused"):
        why_no_restart = "is paused"
    ready_replicas = (raw.get("status") or {}).get("readyReplicas", 0)
    return replace(
        workload,
        why_no_overlap=why_no_overlap,
        why_no_restart=why_no_restart,
        ready_replicas=ready_replicas,
        most_spares=most_spares(rolling, workload.replicas),
    )


DEPLOYMENT = Resource("Deployment", "apps", "deployments", slim)
