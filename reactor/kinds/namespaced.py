"""Namespaces, ReplicaSets, PodDisruptionBudgets and ResourceQuotas."""

from reactor.kinds.quantity import quantity
from reactor.kinds.resource import (
    Json,
    annotations_of,
    controller_of,
    identity,
    labels_of,
    policy_labels_of,
    selector_of,
)
from reactor.model import codec, names, records
from reactor.model.limits import Budget, Quota
from reactor.model.objects import Namespace, ReplicaSet
from reactor.model.placement import Selector

_QUOTA_ALIASES = {
    "cpu": "requests.cpu",
    "memory": "requests.memory",
    "ephemeral-storage": "requests.ephemeral-storage",
    "count/pods": "pods",
}


def slim_namespace(raw: Json) -> Namespace:
    return Namespace(**identity("Namespace", raw), policy_labels=policy_labels_of(raw))


def slim_replica_set(raw: Json) -> ReplicaSet:
    """Read a ReplicaSet from its metadata alone."""
    owner, owner_uid = controller_of(raw)
    record = codec.decode(records.MoveRecord, annotations_of(raw).get(names.SURGE_RECORD))
    revision = annotations_of(raw).get("deployment.kubernetes.io/revision", "")
    return ReplicaSet(
        **identity("ReplicaSet", raw),
        owner=owner,
        owner_uid=owner_uid,
        revision=int(revision) if revision.isdecimal() else 0,
        record=record,
    )


def slim_budget(raw: Json) -> Budget:
    """Read a PodDisruptionBudget."""
    spec = raw["spec"]
    managed = labels_of(raw).get(names.MANAGED_LABEL) == "true"
    return Budget(
        **identity("PodDisruptionBudget", raw),
        selector=selector_of(spec.get("selector")),
        min_available=spec.get("minAvailable"),
        max_unavailable=spec.get("maxUnavailable"),
        disruptions_allowed=(raw.get("status") or {}).get("disruptionsAllowed", 0),
        current_healthy=(raw.get("status") or {}).get("currentHealthy", 0),
        always_allows_unhealthy=spec.get("unhealthyPodEvictionPolicy") == "AlwaysAllow",
        managed_for=controller_of(raw)[1] if managed else "",
    )


def slim_quota(raw: Json) -> Quota:
    """Read how much a ResourceQuota has left of each resource."""
    spec, status = raw.get("spec") or {}, raw.get("status") or {}
    used, room = status.get("used") or {}, dict[str, float]()
    for name, hard in (status.get("hard") or {}).items():
        left = quantity(hard) - quantity(used.get(name, "0"))
        key = (
            f"requests.{name}" if name.startswith("hugepages-") else _QUOTA_ALIASES.get(name, name)
        )
        room[key] = max(0.0, min(left, room.get(key, left)))
    rules = (spec.get("scopeSelector") or {}).get("matchExpressions") or ()
    scope = (
        *((name, "Exists", ()) for name in spec.get("scopes") or ()),
        *((one["scopeName"], one["operator"], tuple(one.get("values") or ())) for one in rules),
    )
    return Quota(**identity("ResourceQuota", raw), room=room, scope=Selector(expressions=scope))
