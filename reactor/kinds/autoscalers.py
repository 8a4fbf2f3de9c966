"""HorizontalPodAutoscalers and KEDA's ScaledObjects."""

from dataclasses import replace

from reactor.kinds.resource import (
    Json,
    Resource,
    annotations_of,
    controller_of,
    identity,
    kind_in,
    managers_of,
)
from reactor.model import names, records
from reactor.model.objects import Autoscaler, Key

_KEDA = "autoscaling.keda.sh/"


def _slim(resource: Resource, raw: Json) -> Autoscaler:
    spec, (floor, ceiling) = raw["spec"], resource.bound_fields
    target = spec["scaleTargetRef"]
    return Autoscaler(
        **identity(resource.kind, raw),
        target=Key(kind_in(target), raw["metadata"]["namespace"], target["name"]),
        minimum=spec.get(floor),
        maximum=spec.get(ceiling),
        bound_managers=managers_of(raw, floor),
        record=records.decode(records.BoundsRecord, annotations_of(raw).get(names.BOUNDS_RECORD)),
    )


def slim_hpa(raw: Json) -> Autoscaler:
    owner, _ = controller_of(raw)
    derived = owner is not None and owner.kind == "ScaledObject"
    return replace(_slim(HPA, raw), derived=derived, remembers_peaks="behavior" not in raw["spec"])


def slim_scaled_object(raw: Json) -> Autoscaler:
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
