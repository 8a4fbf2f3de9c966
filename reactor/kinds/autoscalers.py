"""HorizontalPodAutoscalers and KEDA's ScaledObjects."""

from dataclasses import replace

from reactor.kinds.gitops import applied_count, declared_by
from reactor.kinds.resource import (
    Json,
    Resource,
    annotations_of,
    controller_of,
    identity,
    kind_in,
    managers_of,
)
from reactor.model import codec, names, records
from reactor.model.objects import Autoscaler, Key

_KEDA = "autoscaling.keda.sh/"


def _slim(resource: Resource, raw: Json) -> Autoscaler:
    """Read the fields that an HPA and a ScaledObject have in common."""
    spec, (floor, ceiling) = raw["spec"], resource.bound_fields
    target = spec["scaleTargetRef"]
    # The ceiling is raised only where it leaves no room for a spare.
    raised = (floor, ceiling) if spec.get(ceiling) in (1, spec.get(floor)) else (floor,)
    owner, _ = controller_of(raw)
    return Autoscaler(
        **identity(resource.kind, raw),
        target=Key(kind_in(target), raw["metadata"]["namespace"], target["name"]),
        minimum=spec.get(floor),
        maximum=spec.get(ceiling),
        applied_bounds=(applied_count(raw, floor), applied_count(raw, ceiling)),
        bound_managers=managers_of(raw, *raised),
        declared_by=str(owner) if owner else declared_by(raw, *raised),
        record=codec.decode(records.BoundsRecord, annotations_of(raw).get(names.BOUNDS_RECORD)),
    )


def slim_hpa(raw: Json) -> Autoscaler:
    """Read a HorizontalPodAutoscaler, which may be one that KEDA has made for a ScaledObject."""
    owner, _ = controller_of(raw)
    hpa = replace(_slim(HPA, raw), has_no_behavior="behavior" not in raw["spec"])
    if owner is None or owner.kind != "ScaledObject":
        return hpa
    # KEDA copies the ScaledObject's annotations, so a record here is not about this HPA.
    return replace(hpa, is_owned_by_keda=True, record=None, managed_field_entries=())


def slim_scaled_object(raw: Json) -> Autoscaler:
    """Read a ScaledObject. Any annotation that keeps KEDA from scaling out counts as a pause."""
    annotations = annotations_of(raw)
    switches = (annotations.get(_KEDA + name, "false") for name in ("paused", "paused-scale-out"))
    paused = _KEDA + "paused-replicas" in annotations or any(s.lower() != "false" for s in switches)
    return replace(_slim(SCALED_OBJECT, raw), paused=paused)


HPA = Resource(
    "HorizontalPodAutoscaler",
    "autoscaling",
    "horizontalpodautoscalers",
    slim_hpa,
    ("v2",),
    bound_fields=("minReplicas", "maxReplicas"),
)
SCALED_OBJECT = Resource(
    "ScaledObject",
    "keda.sh",
    "scaledobjects",
    slim_scaled_object,
    ("v1alpha1",),
    custom=True,
    bound_fields=("minReplicaCount", "maxReplicaCount"),
)
