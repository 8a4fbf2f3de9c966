"""Pods: by far the most numerous objects, so equal parts of them are shared."""

import math
import sys
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import orjson

from reactor.kinds.requests import resources_of
from reactor.kinds.resource import (
    Json,
    annotations_of,
    controller_of,
    identity,
    labels_of,
    moment,
    selector_of,
)
from reactor.model import names, records
from reactor.model.durations import parse_go_duration
from reactor.model.names import DO_NOT_DISRUPT
from reactor.model.notices import Cause
from reactor.model.objects import Pod
from reactor.model.placement import NODE_NAME, Placement, Selector, Spread, Toleration
from reactor.model.text import printable

_NEVER_EVICT = (
    ("karpenter.sh/do-not-evict", "true"),
    ("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"),
)
_HOSTNAME = "kubernetes.io/hostname"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_NEVER_SHARED = frozenset({"awsElasticBlockStore", "azureDisk", "cinder", "vsphereVolume"})
_DISKS = _NEVER_SHARED | {"gcePersistentDisk", "fc", "iscsi", "portworxVolume", "rbd", "scaleIO"}
_STARTING = ("ContainerCreating", "PodInitializing")


def slim_pod(raw: Json) -> Pod:
    spec, status, annotations = raw["spec"], raw.get("status") or {}, annotations_of(raw)
    conditions = {c["type"]: c for c in status.get("conditions") or ()}
    ready = conditions.get("Ready", {})
    containers = [
        *(status.get("initContainerStatuses") or ()),
        *(status.get("containerStatuses") or ()),
    ]
    is_ready = ready.get("status") == "True"
    trouble, failing = ("", False) if is_ready else _trouble(conditions, containers)
    owner, owner_uid = controller_of(raw)
    anchor = annotations.get(names.ANCHOR_RECORD, "")
    if anchor and annotations.get(DO_NOT_DISRUPT) == anchor:  # any other value is the owner's
        annotations = {key: value for key, value in annotations.items() if key != DO_NOT_DISRUPT}
    keep_annotation, keep_until = _wish_to_stay(annotations, status)
    scheduled = conditions.get("PodScheduled", {})
    scheduled_at = scheduled.get("lastTransitionTime") if spec.get("nodeName") else None
    was_prompt = scheduled_at == raw["metadata"].get("creationTimestamp")
    volumes = (volume.get("persistentVolumeClaim") for volume in spec.get("volumes") or ())
    return Pod(
        **identity("Pod", raw),
        node=sys.intern(spec.get("nodeName", "")),
        owner=owner,
        owner_uid=owner_uid,
        labels=_shared(tuple(labels_of(raw).items())),
        scheduled_at=None if was_prompt else moment(scheduled_at),
        ready_since=(moment(ready.get("lastTransitionTime")) or 0.0) if is_ready else None,
        restarted=any(container.get("restartCount") for container in containers),
        failing=failing,
        unschedulable=scheduled.get("reason") == "Unschedulable",
        trouble=printable(trouble),
        nominated_node=status.get("nominatedNodeName", ""),
        cost=annotations.get(names.DELETION_COST),
        cost_was=annotations.get(names.COST_RECORD),
        grace=spec.get("terminationGracePeriodSeconds", 30),
        keep_until=keep_until,
        keep_annotation=keep_annotation,
        has_do_not_disrupt=DO_NOT_DISRUPT in annotations,
        asks=tuple(_asks(annotations)) if annotations else (),
        anchor=anchor,
        pinned=_is_pinned(spec),
        constraints=tuple(_constraints(spec)),
        placement=_placement_of(
            spec, labels_of(raw), is_daemon=owner is not None and owner.kind == "DaemonSet"
        ),
        resources=_shared(tuple(resources_of(spec).items())),
        claims=tuple(volume["claimName"] for volume in volumes if volume),
        exclusive=_exclusive(spec),
        is_probed=any("readinessProbe" in one for one in spec.get("containers") or ()),
        is_gated=bool(spec.get("readinessGates")),
        record=records.decode(records.MoveRecord, annotations.get(names.DETACHED_RECORD)),
    )


@lru_cache(maxsize=4096)
def _shared(pairs: tuple[tuple[str, Any], ...]) -> dict[str, Any]:
    return {sys.intern(k): sys.intern(v) if isinstance(v, str) else v for k, v in pairs}


def _placement_of(spec: Json, labels: dict[str, str], is_daemon: bool) -> Placement:
    # Each pod of a DaemonSet names its own node, which would leave nothing to share.
    terms = () if is_daemon else _node_terms(spec)
    return _placement(
        orjson.dumps((spec.get("tolerations"), spec.get("nodeSelector"), terms)),
        tuple(_spreads(spec, labels)),
    )


@lru_cache(maxsize=1024)
def _placement(parts: bytes, spreads: tuple[Spread, ...]) -> Placement:
    tolerations, labels, terms = orjson.loads(parts)
    selectors = (selector_of(term | {"matchLabels": labels}) for term in terms or [{}])
    return Placement(
        tuple(
            Toleration(
                raw.get("key", ""),
                raw.get("effect", ""),
                raw.get("operator") or "Equal",
                raw.get("value", ""),
            )
            for raw in tolerations or ()
        ),
        tuple(selector or Selector() for selector in selectors),
        spreads,
    )


def _trouble(conditions: dict[str, Json], containers: list[Json]) -> tuple[str, bool]:
    scheduled = conditions.get("PodScheduled", {})
    if scheduled.get("status") == "False":
        return scheduled.get("message") or scheduled.get("reason", ""), False
    for container in containers:
        reason = (container.get("state") or {}).get("waiting", {}).get("reason")
        if reason and reason not in _STARTING:
            return f"container {container['name']} is in {reason}", True
        # Between two back-offs a crashing container shows as running or terminated.
        if container.get("restartCount", 0) >= 3 and "terminated" in container.get("state", ()):
            return f"container {container['name']} keeps exiting", not container.get("ready")
    return "", False


def _asks(annotations: dict[str, str]) -> Iterator[tuple[Cause, float]]:
    for cause, annotation in names.ASKS.items():
        if annotation in annotations:
            yield Cause(cause), moment(annotations[annotation]) or 0.0


def _wish_to_stay(annotations: dict[str, str], status: Json) -> tuple[str, float]:
    for name, value in ((DO_NOT_DISRUPT, "true"), *_NEVER_EVICT):
        if annotations.get(name) == value:
            return name, math.inf
    text = annotations.get(DO_NOT_DISRUPT, "false")
    if text.lower() == "false":
        return "", 0.0
    span, started = parse_go_duration(text), moment(status.get("startTime"))
    # A wish that cannot be read is still a wish.
    return DO_NOT_DISRUPT, math.inf if span is None or started is None else started + span


def _node_terms(spec: Json) -> list[Json]:
    affinity = (spec.get("affinity") or {}).get("nodeAffinity") or {}
    return (affinity.get(_REQUIRED) or {}).get("nodeSelectorTerms") or []


def _is_pinned(spec: Json) -> bool:
    if _HOSTNAME in (spec.get("nodeSelector") or ()):
        return True
    hosts: set[str] = set()
    for term in _node_terms(spec):
        named = [
            requirement["values"]
            for requirement in (*term.get("matchExpressions", ()), *term.get("matchFields", ()))
            if requirement["key"] in (_HOSTNAME, NODE_NAME) and requirement["operator"] == "In"
        ]
        if not named:
            return False  # terms are alternatives, and this one allows any host
        hosts.update(min(named, key=len))
    return len(hosts) == 1


def _constraints(spec: Json) -> Iterator[str]:
    affinity = spec.get("affinity") or {}
    if _node_terms(spec):
        yield "required node affinity"
    for field, name in (("podAffinity", "affinity"), ("podAntiAffinity", "anti-affinity")):
        for term in (affinity.get(field) or {}).get(_REQUIRED) or ():
            yield sys.intern(f"required pod {name} by {printable(term['topologyKey'])}")
    for spread in spec.get("topologySpreadConstraints") or ():
        if spread.get("whenUnsatisfiable") == "DoNotSchedule":
            yield sys.intern(f"topology spread by {printable(spread['topologyKey'])}")


def _spreads(spec: Json, labels: dict[str, str]) -> Iterator[Spread]:
    def selects_itself(rule: Json) -> bool:
        selector = selector_of(rule.get("labelSelector"))
        return selector is not None and selector.matches(labels)

    apart = ((spec.get("affinity") or {}).get("podAntiAffinity") or {}).get(_REQUIRED) or ()
    yield from (Spread(term["topologyKey"]) for term in apart if selects_itself(term))
    for rule in spec.get("topologySpreadConstraints") or ():
        if rule.get("whenUnsatisfiable") == "DoNotSchedule" and selects_itself(rule):
            heeds_taints = rule.get("nodeTaintsPolicy") == "Honor"
            yield Spread(
                rule["topologyKey"], rule["maxSkew"], rule.get("minDomains", 1), heeds_taints
            )


def _exclusive(spec: Json) -> str:
    for volume in spec.get("volumes") or ():
        for kind in _DISKS.intersection(volume):
            if kind in _NEVER_SHARED or not volume[kind].get("readOnly"):
                return f"The {kind} volume {printable(volume['name'])}"
    claims = (claim.get("resourceClaimName") for claim in spec.get("resourceClaims") or ())
    return next((f"The device claim {printable(name)}" for name in claims if name), "")
