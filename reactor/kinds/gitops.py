"""What the last applied manifest says about a field, and whether a GitOps tool reverts it."""

import orjson

from reactor.kinds.resource import Json, annotations_of, managers_of
from reactor.model import names

_ARGO_CD = ("argocd-controller", "argocd-application-controller")
# Flux's helm-controller is left out: it corrects drift only if a HelmRelease turns that on. If it
# does put a count back, reactor sees that and takes another method.
_TOOLS_THAT_REVERT = (*_ARGO_CD, "kustomize-controller")
_ARGO_CD_TRACKS = "argocd.argoproj.io/tracking-id"
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def declared_by(raw: Json, *fields: str) -> str:
    """Return the GitOps tool that declares any of these fields of the spec, or an empty string.

    The tool is named as its field manager is. One that applies on the server side owns exactly the
    fields that are in Git. One that applies on the client side also owns the defaults that the
    server has filled in, so there the annotation with its last manifest decides.
    """
    own = _entries_of_tools(raw)
    argo_cd = next((entry["manager"] for entry in own if entry["manager"] in _ARGO_CD), "")
    if not argo_cd and not own and _ARGO_CD_TRACKS in annotations_of(raw):
        argo_cd = _ARGO_CD[0]
    applies_on_server = any(entry.get("operation") == "Apply" for entry in own)
    if argo_cd and not applies_on_server and (applied := _last_applied_spec(raw)) is not None:
        return argo_cd if any(applied.get(field) is not None for field in fields) else ""
    owners = _appliers_of(raw, *fields) if applies_on_server else managers_of(raw, *fields)
    return next((name for name in owners if name in _TOOLS_THAT_REVERT), "")


def applied_count(raw: Json, field: str) -> int:
    """Return the number that the last applied manifest gives this field of the spec, or else 0.

    Applying a value that the field has already changes nothing in the spec. But the applier then
    shows in managedFields, or the value in the annotation of a client-side apply.

    A manifest that is a copy of the live object says nothing of what its owner wants. A GitOps tool
    applies such a copy of any field that it is told to ignore, and reapplies what is in Git anyway.
    """
    last_applied = annotations_of(raw).get(_LAST_APPLIED, "")
    is_copy = any(record in last_applied for record in (names.SURGE_RECORD, names.BOUNDS_RECORD))
    if is_copy or _entries_of_tools(raw):
        return 0
    spec = raw["spec"] if _appliers_of(raw, field) else _last_applied_spec(raw) or {}
    count = spec.get(field)
    return count if type(count) is int and 0 < count < 2**31 else 0


def _entries_of_tools(raw: Json) -> list[Json]:
    entries = raw["metadata"].get("managedFields") or ()
    return [entry for entry in entries if entry.get("manager") in _TOOLS_THAT_REVERT]


def _appliers_of(raw: Json, *fields: str) -> list[str]:
    """Return the field managers that have applied any of these fields on the server side."""
    return [
        entry.get("manager", "")
        for entry in raw["metadata"].get("managedFields") or ()
        if entry.get("operation") == "Apply"
        and any(f"f:{field}" in entry.get("fieldsV1", {}).get("f:spec", ()) for field in fields)
    ]


def _last_applied_spec(raw: Json) -> Json | None:
    """Return the spec of the last client-side apply, or None if that is missing or unreadable."""
    try:
        return dict(orjson.loads(annotations_of(raw)[_LAST_APPLIED])["spec"])
    except (KeyError, TypeError, ValueError):
        return None
