"""The fields that all workload kinds have in common."""

from reactor.kinds.gitops import applied_count, declared_by
from reactor.kinds.pod import slim_template
from reactor.kinds.resource import (
    Json,
    annotations_of,
    conditions_of,
    controller_of,
    identity,
    labels_of,
    managers_of,
    policy_labels_of,
    selector_of,
)
from reactor.model import codec, names, records
from reactor.model.limits import share_of
from reactor.model.objects import Workload
from reactor.model.text import printable


def slim_workload(kind: str, raw: Json) -> Workload:
    """Read the fields that every kind of workload has. Each kind's `slim` adds its own."""
    spec = raw.get("spec") or {}
    template = spec.get("template") or {}
    pod_meta = template.get("metadata") or {}
    replicas = spec.get("replicas")
    failure = conditions_of(raw).get("ReplicaFailure", {}).get("message", "")
    return Workload(
        **identity(kind, raw),
        replicas=1 if replicas is None else int(replicas),
        replica_managers=managers_of(raw, "replicas"),
        applied_replicas=applied_count(raw, "replicas"),
        gitops_tool=declared_by(raw, "replicas"),
        min_ready=float(spec.get("minReadySeconds") or 0),
        policy_labels=policy_labels_of(raw),
        template_policy=policy_labels_of({"metadata": pod_meta}),
        has_surging_label=labels_of(raw).get(names.SURGING_LABEL) == "true",
        record=codec.decode(records.MoveRecord, annotations_of(raw).get(names.SURGE_RECORD)),
        selector=selector_of(spec.get("selector") or None),
        pod_labels=pod_meta.get("labels") or {},
        template_pod=None if (raw.get("status") or {}).get("replicas") else slim_template(raw),
        owner=controller_of(raw)[0],
        pinned=bool((template.get("spec") or {}).get("nodeName")),
        why_no_restart=f"is a {kind}, which a restart stops before it starts a new pod",
        restarted_at=(pod_meta.get("annotations") or {}).get(names.RESTARTED_AT),
        replica_failure=printable(failure),
    )


def why_no_surge(strategy: Json) -> str:
    """Return the setting that forbids an extra pod during an update, or "" if none does."""
    return "maxSurge: 0" if strategy.get("maxSurge") in (0, "0", "0%") else ""


def most_spares(strategy: Json, replicas: int) -> int:
    """Return how many extra pods the strategy's maxSurge allows at once, and at least one."""
    return max(1, share_of(strategy.get("maxSurge", "25%"), replicas))
