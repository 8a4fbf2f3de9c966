"""StatefulSets. The spare is the next ordinal, and serves while the old pod is created again."""

from dataclasses import replace

from reactor.kinds.resource import Json, Resource
from reactor.kinds.workload import slim_workload
from reactor.model.objects import Workload


def slim(raw: Json) -> Workload:
    """Read a StatefulSet, with its ordinals, its revisions and its volume claim templates."""
    workload, spec, status = slim_workload("StatefulSet", raw), raw["spec"], raw.get("status") or {}
    strategy = spec.get("updateStrategy") or {}
    partition = (strategy.get("rollingUpdate") or {}).get("partition") or 0
    is_held_back = strategy.get("type") == "OnDelete" or partition > 0
    is_current = status.get("observedGeneration") == raw["metadata"].get("generation")
    latest_revision = str(status.get("updateRevision", ""))
    return replace(
        workload,
        first_ordinal=(spec.get("ordinals") or {}).get("start", 0),
        starts_pods_in_order=spec.get("podManagementPolicy") != "Parallel",
        update_revision="" if is_held_back else latest_revision if is_current else "?",
        current_revision=str(status.get("currentRevision", "")),
        latest_revision=latest_revision,
        partition=partition,
        claim_templates=tuple(
            template["metadata"]["name"] for template in spec.get("volumeClaimTemplates") or ()
        ),
    )


STATEFUL_SET = Resource("StatefulSet", "apps", "statefulsets", slim)
