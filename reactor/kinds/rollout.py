"""Argo Rollouts."""

from dataclasses import replace

from reactor.kinds.resource import Json, Resource, kind_in
from reactor.kinds.workload import forbids_surge, slim_workload
from reactor.model.objects import Key, Workload


def slim(raw: Json) -> Workload:
    workload, spec = slim_workload("Rollout", raw), raw.get("spec") or {}
    source = spec.get("workloadRef")
    return replace(
        workload,
        template_from=Key(kind_in(source), workload.key.namespace, source["name"])
        if source
        else None,
        no_overlap=forbids_surge((spec.get("strategy") or {}).get("canary") or {}),
        # A canary can be paused for days, and scaling grows its stable ReplicaSet meanwhile.
        scales_mid_rollout=True,
    )


ROLLOUT = Resource("Rollout", "argoproj.io", "rollouts", slim, ("v1alpha1",), custom=True)
