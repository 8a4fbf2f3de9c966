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
        no_overlap="volume claim templates, so a spare starts without its data"
        if templates
        else "",
        own_claims=tuple(f"{t['metadata']['name']}-{workload.name}-" for t in templates),
    )


STATEFUL_SET = Resource("StatefulSet", "apps", "statefulsets", slim)
