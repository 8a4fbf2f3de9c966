"""Actions as API calls. Every write names the version that it was decided on."""

from typing import Any, assert_never

from reactor.core import decision as actions
from reactor.core.nodes import with_backoff
from reactor.kinds.registry import BUDGET, BY_KIND
from reactor.kinds.resource import Json
from reactor.kube.client import Client
from reactor.model import names, records
from reactor.model.objects import FENCE, Node, Object, Selector, Workload
from reactor.model.text import timestamp


async def write(client: Client, action: actions.Action) -> Json | None:
    """Carry the action out, and return its target as it is afterwards, if it was patched."""
    target = action.target
    path = client.path(BY_KIND[target.key.kind], target.key.namespace, target.name)
    unchanged = {"preconditions": {"uid": target.uid, "resourceVersion": str(target.version)}}
    match action:
        case actions.Evict():
            eviction = {
                "apiVersion": "policy/v1",
                "kind": "Eviction",
                "metadata": {"name": target.name, "namespace": target.key.namespace},
                "deleteOptions": unchanged,
            }
            await client.create(f"{path}/eviction", eviction)
        case actions.DeleteBudget():
            await client.call("DELETE", path, unchanged)
        case actions.CreateBudget():
            owner_version = client.api_version(BY_KIND[target.key.kind])
            budget = _budget(action.target, action.selector, owner_version)
            await client.create(client.path(BUDGET, target.key.namespace), budget)
        case actions.Disown():
            guard = {"op": "replace", "path": "/metadata/resourceVersion"}
            removals = [
                {"op": "remove", "path": f"/metadata/managedFields/{position}"}
                for position in reversed(target.owned)
            ]
            return await client.patch(path, [guard | {"value": str(target.version)}, *removals])
        case actions.StartSurge(surge=surge):
            spec = _restart(timestamp(surge.started)) if surge.restart else None
            patch = _patch(target, {names.SURGE_RECORD: records.encode(surge)}, "true")
            return await client.patch(path, patch | {"spec": spec or {"replicas": surge.replicas}})
        case actions.AmendSurge(surge=surge):
            annotations = {names.SURGE_RECORD: records.encode(surge)}
            return await client.patch(path, _patch(target, annotations))
        case actions.EndSurge():
            patch = _patch(target, {names.SURGE_RECORD: None}, None)
            if action.undo_restart:
                patch["spec"] = _restart(action.undo_restart.restarted_before)
            elif action.replicas is not None:
                patch["spec"] = {"replicas": action.replicas}
            return await client.patch(path, patch)
        case actions.SetBounds():
            floor, ceiling = BY_KIND[target.key.kind].bound_fields
            record = records.encode(action.record) if action.record else None
            spec = {floor: action.minimum, ceiling: action.maximum}
            patch = _patch(target, {names.BOUNDS_RECORD: record})
            return await client.patch(path, patch | {"spec": spec})
        case actions.SetCost():
            costs = {names.DELETION_COST: action.cost, names.COST_RECORD: action.was}
            return await client.patch(path, _patch(target, costs))
        case actions.DropRecord():
            return await client.patch(path, _patch(target, {names.SURGE_RECORD: None}))
        case actions.BackOff(target=node):
            marks = with_backoff(node, action.backoff)
            return await client.patch(path, _node_patch(node, marks, node.fenced))
        case actions.MarkNode(target=node):
            return await client.patch(path, _node_patch(node, action.record, action.fenced))
        case _:
            assert_never(action)
    return None


def _patch(target: Object, annotations: Json, surging: str | None = "") -> Json:
    metadata: Json = {"resourceVersion": str(target.version), "annotations": annotations}
    if surging != "":
        metadata["labels"] = {names.SURGING_LABEL: surging}
    return {"metadata": metadata}


def _restart(at: str | None) -> Json:
    return {"template": {"metadata": {"annotations": {names.RESTARTED_AT: at}}}}


def _node_patch(node: Node, record: records.NodeRecord | None, fenced: bool) -> Json:
    patch = _patch(node, {names.NODE_RECORD: records.encode(record) if record else None})
    if fenced != node.fenced:
        # Taints are one atomic list, so the others' are written back as they were read.
        taints = [t for t in node.taints if t.key != FENCE.key] + [FENCE] * fenced
        fields = ("key", "effect", "value", "timeAdded")
        listed = [{f: v for f, v in zip(fields, taint, strict=True) if v} for taint in taints]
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
