"""Writes as API calls. Every write names the version that it was decided on."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, assert_never

from reactor.kinds.pod import slim_pod
from reactor.kinds.registry import BUDGET, BY_KIND, POD
from reactor.kinds.resource import Json
from reactor.kube.client import Client
from reactor.kube.errors import ApiError
from reactor.kube.placeholders import create_placeholder
from reactor.model import codec, names, writes
from reactor.model.notices import Cause
from reactor.model.objects import Key, Object, Pod, Workload
from reactor.model.placement import Selector, is_own


async def send(client: Client, write: writes.Write) -> Json | None:
    """Carry the write out, and return its target as it is afterwards, if it was patched."""
    target = write.target
    path = client.path(BY_KIND[target.key.kind], target.key.namespace, target.name)
    match write:
        case writes.Evict():
            await post_eviction(client, target.key, names.SENT_BY_MOVE, target.uid)
        case writes.DeleteBudget():
            unchanged = {"uid": target.uid, "resourceVersion": str(target.version)}
            await client.call("DELETE", path, {"preconditions": unchanged})
        case writes.CreateBudget():
            owner_version = client.api_version(BY_KIND[target.key.kind])
            budget = _budget(write.target, write.selector, owner_version)
            await client.create(client.path(BUDGET, target.key.namespace), budget)
        case writes.CreatePlaceholder():
            await create_placeholder(client, write)
        case writes.DeletePlaceholder():
            options = {"preconditions": {"uid": target.uid}, "gracePeriodSeconds": 0}
            await client.call("DELETE", path, options)
        case writes.Disown():
            return await _disown(client, path, target)
        case writes.StartMove(target=Pod() as pod) | writes.AmendMove(target=Pod() as pod):
            name = names.DETACHED_RECORD if write.record.makes_spare else names.RECREATING_RECORD
            annotations: Json = {name: codec.encode(write.record)}
            return await _patch_pod(client, path, pod, annotations, write.change)
        case writes.EndMove(target=Pod() as pod):
            annotations = dict.fromkeys((names.DETACHED_RECORD, names.RECREATING_RECORD))
            return await _patch_pod(client, path, pod, annotations, write.change)
        case writes.StartMove(record=record) | writes.AmendMove(record=record):
            annotations = {names.SURGE_RECORD: codec.encode(record)}
            patch = _patch(target, annotations, {names.SURGING_LABEL: "true"})
            return await client.patch(path, patch | _spec(write.change))
        case writes.EndMove():
            patch = _patch(target, {names.SURGE_RECORD: None}, {names.SURGING_LABEL: None})
            return await client.patch(path, patch | _spec(write.change))
        case writes.SetBounds():
            floor, ceiling = BY_KIND[target.key.kind].bound_fields
            text = codec.encode(write.record) if write.record else None
            spec = {floor: write.minimum, ceiling: write.maximum}
            patch = _patch(target, {names.BOUNDS_RECORD: text})
            return await client.patch(path, patch | {"spec": spec})
        case writes.SetCost():
            costs = {names.DELETION_COST: write.cost, names.COST_RECORD: write.was}
            return await client.patch(path, _patch(target, costs))
        case writes.SetHints(target=pod):
            values: Json = dict(write.values) or dict.fromkeys(pod.own_autoscaler_hints)
            annotations = {names.HINT_RECORDS[name]: value for name, value in values.items()}
            annotations |= {
                name: values[name] for name in values.keys() - pod.foreign_autoscaler_hints
            }
            return await client.patch(path, _patch(target, annotations))
        case writes.DropTrigger():
            since = _exact_time(write.held_since) if write.held_since else None
            dropped: Json = {names.TRIGGERS[write.cause]: None} if write.cause else {}
            return await client.patch(path, _patch(target, dropped | {names.HELD_SINCE: since}))
        case writes.Isolate():
            return await _isolate(client, path, write)
        case writes.EndIsolation():
            return await _end_isolation(client, path, write)
        case writes.DropRecord():
            return await client.patch(path, _patch(target, {names.SURGE_RECORD: None}))
        case writes.MarkNode():
            return await client.patch(path, _node_patch(write))
        case _:
            assert_never(write)
    return None


async def send_as_dry_run(client: Client, write: writes.Write) -> None:
    """Have the API server check a move's start or a node's marks, and store nothing."""
    target = write.target
    path = client.path(BY_KIND[target.key.kind], target.key.namespace, target.name)
    match write:
        case writes.StartMove(target=Pod() as pod):
            record = {names.DETACHED_RECORD: codec.encode(write.record)}
            patch = _pod_patch(pod, record, write.change)
            await client.patch(path, patch, strategic=True, dry_run=True)
        case writes.StartMove():
            await client.patch(path, _patch(target, {}) | _spec(write.change), dry_run=True)
        case writes.MarkNode():
            await client.patch(path, _node_patch(write), dry_run=True)
        case _:
            raise NotImplementedError(write)


async def post_eviction(client: Client, pod: Key, sender: str, uid: str | None) -> None:
    """With no uid it is a dry run."""
    # With a version too, the API server could spend the budget and then refuse.
    options = {"preconditions": {"uid": uid}} if uid else {"dryRun": ["All"]}
    metadata = {"name": pod.name, "annotations": {names.EVICTION_SENDER: sender}}
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata}
    path = f"{client.path(POD, pod.namespace, pod.name)}/eviction"
    query = {} if uid else {"dryRun": "All"}
    await client.call("POST", path, eviction | {"deleteOptions": options}, query)


async def set_trigger(
    client: Client, pod: Pod, cause: Cause, now: float, to_spot: bool = False
) -> Json:
    """It does not depend on the pod's state, so the uid alone guards it."""
    text = _exact_time(now) + (names.TO_SPOT if to_spot else "")
    metadata = {"uid": pod.uid, "annotations": {names.TRIGGERS[cause]: text}}
    return await client.patch(client.path(POD, pod.key.namespace, pod.name), {"metadata": metadata})


def _exact_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")


def _patch(target: Object, annotations: Json, labels: Json | None = None) -> Json:
    metadata: Json = {"resourceVersion": str(target.version), "annotations": annotations}
    return {"metadata": metadata | ({"labels": labels} if labels else {})}


def _pod_patch(pod: Pod, annotations: Json, change: writes.Change) -> Json:
    patch = _patch(pod, annotations)
    if isinstance(change, writes.Detach | writes.Attach):
        kind, _, name = change.owner
        owner = {"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": change.owner_uid}
        owner_flags = {"controller": True, "blockOwnerDeletion": True}
        # A strategic merge leaves any other owner as it is.
        former = [{"$patch": "delete", "uid": pod.owner_uid}] if pod.owner_uid else []
        pod_hash = change.pod_hash if isinstance(change, writes.Attach) else None
        patch["metadata"]["ownerReferences"] = [*former, owner | owner_flags]
        patch["metadata"]["labels"] = {names.HASH_LABEL: pod_hash}
    return patch


async def _patch_pod(
    client: Client, path: str, pod: Pod, annotations: Json, change: writes.Change
) -> Json:
    reply = await client.patch(path, _pod_patch(pod, annotations, change), strategic=True)
    if isinstance(change, writes.Attach):
        # If its Deployment has gone, no later step would come back to this pod.
        with suppress(ApiError):
            return await _disown(client, path, slim_pod(reply))
    return reply


async def _isolate(client: Client, path: str, write: writes.Isolate) -> Json:
    annotations = {names.ISOLATION_RECORD: codec.encode(write.record)}
    if write.labels:
        annotations[names.REMOVED_LABELS] = ",".join(map("=".join, write.labels))
        removed = dict.fromkeys(dict(write.labels))
        return await client.patch(path, _patch(write.target, annotations, removed))
    why = {"reason": names.ISOLATED_REASON, "message": "Another pod serves, and this one is to go"}
    return await _patch_ready(client, path, _patch(write.target, annotations), "False", why)


async def _end_isolation(client: Client, path: str, write: writes.EndIsolation) -> Json:
    pod, annotations = write.target, dict.fromkeys((names.ISOLATION_RECORD, names.REMOVED_LABELS))
    patch = _patch(pod, annotations, dict(pod.isolation.removed_labels) if pod.isolation else None)
    if write.marks_ready:
        return await _patch_ready(client, path, patch, "True", {"reason": None, "message": None})
    return await client.patch(path, patch)


async def _patch_ready(client: Client, path: str, patch: Json, status: str, why: Json) -> Json:
    """Set a pod's condition Ready, in one request with this patch of its metadata.

    The condition keeps its lastTransitionTime. A pod that is put back then does not have to wait
    out minReadySeconds again, and still shows how long it took to start.
    """
    conditions = [{"type": "Ready", "status": status, **why}]
    body = patch | {"status": {"conditions": conditions}}
    return await client.patch(f"{path}/status", body, strategic=True)


async def _disown(client: Client, path: str, target: Object) -> Json:
    guard = {"op": "replace", "path": "/metadata/resourceVersion", "value": str(target.version)}
    removals = (
        {"op": "remove", "path": f"/metadata/managedFields/{position}"}
        for position in reversed(target.managed_field_entries)
    )
    return await client.patch(path, [guard, *removals])


def _spec(change: writes.Change) -> Json:
    match change:
        case writes.Replicas(count=count):
            return {"spec": {"replicas": count}}
        case writes.RestartedAt(text=text):
            return {"spec": {"template": {"metadata": {"annotations": {names.RESTARTED_AT: text}}}}}
    return {}


def _node_patch(write: writes.MarkNode) -> Json:
    node, record = write.target, write.record
    patch = _patch(node, {names.NODE_RECORD: codec.encode(record) if record else None})
    if (write.fenced, write.shunned) != (node.fenced, node.shunned):
        # Taints are one atomic list, so the others' are written back as they were read.
        taints = [taint for taint in node.taints if not is_own(taint)] + write.taints
        fields = ("key", "effect", "value", "timeAdded")
        pairs = (zip(fields, taint, strict=True) for taint in taints)
        listed = [{field: value for field, value in taint if value} for taint in pairs]
        patch["spec"] = {"taints": listed or None}
    return patch


def _budget(workload: Workload, selector: Selector, owner_version: str) -> Json:
    expressions: list[dict[str, Any]] = [
        {"key": key, "operator": operator, "values": list(values)}
        for key, operator, values in selector.expressions
    ]
    owner = {
        "apiVersion": owner_version,
        "kind": workload.key.kind,
        "name": workload.name,
        "uid": workload.uid,
        "controller": True,
    }
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {
            # The uid keeps it apart from a user's budget and from a namesake of another kind.
            "name": f"{workload.name[:200].rstrip('.')}-reactor-{workload.uid[:5]}",
            "labels": {names.MANAGED_LABEL: "true"},
            "ownerReferences": [owner],
        },
        "spec": {
            "minAvailable": 1,
            "unhealthyPodEvictionPolicy": "AlwaysAllow",
            "selector": {"matchLabels": dict(selector.labels), "matchExpressions": expressions},
        },
    }
