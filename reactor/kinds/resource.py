"""What all kinds share: how a kind is addressed in the API, and how common fields are read."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any, TypedDict

from reactor.model import names
from reactor.model.objects import Key, Object
from reactor.model.placement import Pairs, Selector
from reactor.model.text import printable

Json = dict[str, Any]

_OWN_KEYS = frozenset({names.SURGING_LABEL, names.SURGE_RECORD})
# The API groups in which these names mean the kinds that reactor knows. Other projects use the same
# names, as OpenKruise does for its StatefulSet and Rollout.
_GROUPS = {
    "Deployment": ("apps", "extensions"),
    "ReplicaSet": ("apps", "extensions"),
    "StatefulSet": ("apps",),
    "Rollout": ("argoproj.io",),
    "ScaledObject": ("keda.sh",),
}


class _Name(TypedDict):
    namespace: str
    name: str


class Named(TypedDict):
    """The type to parse an item into, if only the names in a list are wanted."""

    metadata: _Name


@dataclass(frozen=True, slots=True)
class Resource:
    """One kind of API object: where the API serves it, and how reactor lists and reads it."""

    kind: str
    group: str
    plural: str
    # Turns an object's JSON into its slim form, or into None if it need not be kept.
    slim: Callable[[Json], Object | None] | None = None
    versions: tuple[str, ...] = ("v1",)  # best first
    namespaced: bool = True
    custom: bool = False  # its CRD may be missing, or be installed later
    # reactor can do without it, since the RBAC role of an earlier release may not allow it.
    optional: bool = False
    metadata_only: bool = False
    field_selector: str = ""
    fields: Any = Json  # the type that an item of a list is parsed into
    # The names of an autoscaler's minimum and maximum in its spec.
    bound_fields: tuple[str, str] = ("", "")


def identity(kind: str, raw: Json) -> Json:
    """Return the fields that every `Object` has, as keyword arguments."""
    meta = raw["metadata"]
    entries = meta.get("managedFields") or ()
    owned = tuple(i for i, e in enumerate(entries) if e.get("manager") == names.FIELD_MANAGER)
    return {
        "key": Key(kind, sys.intern(meta.get("namespace", "")), meta["name"]),
        "uid": meta["uid"],
        "version": int(meta["resourceVersion"]),
        "created": moment(meta.get("creationTimestamp")) or 0.0,
        "deleting": "deletionTimestamp" in meta,
        # If all the entries are reactor's they have to stay, since the API server ignores a write
        # that would empty managedFields.
        "managed_field_entries": owned if len(owned) < len(entries) else (),
    }


@lru_cache(maxsize=1024)
def moment(text: str | None) -> float | None:
    """Return an RFC 3339 time as seconds since the epoch, or None if it is missing or bad."""
    try:
        return datetime.fromisoformat(text).timestamp() if text else None
    except ValueError:
        return None


def labels_of(raw: Json) -> dict[str, str]:
    return raw["metadata"].get("labels") or {}


def annotations_of(raw: Json) -> dict[str, str]:
    return raw["metadata"].get("annotations") or {}


def policy_labels_of(raw: Json) -> Pairs:
    """Return the `reactor/` annotations and labels that the user has set.

    The labels come last, and so win over annotations.
    """
    pairs = (*annotations_of(raw).items(), *labels_of(raw).items())
    return tuple(
        one for one in pairs if one[0].startswith(names.PREFIX) and one[0] not in _OWN_KEYS
    )


def kind_in(reference: Json) -> str:
    """Return the kind that an object reference names, in the form that `Key.kind` has."""
    kind: str = reference.get("kind", "Deployment")
    group = reference.get("apiVersion", "").rpartition("/")[0]
    return f"{kind}.{group}" if group and group not in _GROUPS.get(kind, (group,)) else kind


def controller_of(raw: Json) -> tuple[Key | None, str]:
    """Return the key and the uid of the object's controlling owner, or None and ""."""
    meta = raw["metadata"]
    for owner in meta.get("ownerReferences") or ():
        if owner.get("controller"):
            return _owner(kind_in(owner), meta.get("namespace", ""), owner["name"], owner["uid"])
    return None, ""


@lru_cache(maxsize=2048)
def _owner(kind: str, namespace: str, name: str, uid: str) -> tuple[Key, str]:
    """Return an owner's key and uid, cached so that the objects of one owner share them."""
    return Key(sys.intern(kind), sys.intern(namespace), name), uid


def managers_of(raw: Json, *fields: str) -> tuple[str, ...]:
    """Return the field managers, apart from reactor, that own any of these fields of the spec."""
    return tuple(
        _manager_of(entry)
        for entry in raw["metadata"].get("managedFields") or ()
        if entry.get("manager") != names.FIELD_MANAGER
        and any(f"f:{field}" in entry.get("fieldsV1", {}).get("f:spec", ()) for field in fields)
    )


def _manager_of(entry: Json) -> str:
    name = printable(entry.get("manager", ""), 60)
    # kubectl gives the same name whether it scales, or applies a manifest on the server side.
    return "kubectl-apply" if (name, entry.get("operation")) == ("kubectl", "Apply") else name


def selector_of(raw: Json | None) -> Selector | None:
    """Read a label selector or a node selector term. Return None if there is none."""
    if raw is None:
        return None
    expressions = (*(raw.get("matchExpressions") or ()), *(raw.get("matchFields") or ()))
    return Selector(
        tuple(sorted((raw.get("matchLabels") or {}).items())),
        tuple((e["key"], e["operator"], tuple(e.get("values") or ())) for e in expressions),
    )


def conditions_of(raw: Json) -> dict[str, Json]:
    """Return the object's conditions that are True, by type."""
    conditions = (raw.get("status") or {}).get("conditions") or ()
    return {c["type"]: c for c in conditions if c.get("status") == "True"}
