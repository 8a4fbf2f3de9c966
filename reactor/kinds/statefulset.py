"""StatefulSets. The spare is the next ordinal, and serves while the old one is made anew."""

from dataclasses import replace

from reactor.kinds.resource import Json, Resource
from reactor.kinds.workload import slim_workload
from reactor.model.objects import Workload


def slim(raw: Json) -> Workload:
    workload, spec = slim_workload("StatefulSet", raw), raw["spec"]
    templates = spec.get("volumeClaimTemplates") or ()
    return replace(
        workload,
        first_ordinal=(spec.get("ordinals") or {}).get("start", 0),
        no_overlap="volume claim templates, so the spare starts with an empty volume"
        if templates
        else "",
        update_revision=_update_revision(raw),
        own_claims=tuple(f"{t['metadata']['name']}-{workload.name}-" for t in templates),
    )


def _update_revision(raw: Json) -> str:
    strategy, status = raw["spec"].get("updateStrategy") or {}, raw.get("status") or {}
    if strategy.get("type") == "OnDelete" or (strategy.get("rollingUpdate") or {}).get("partition"):
        return ""
    is_current = status.get("observedGeneration") == raw["metadata"].get("generation")
    return str(status.get("updateRevision", "")) if is_current else "?"


STATEFUL_SET = Resource("StatefulSet", "apps", "statefulsets", slim)
