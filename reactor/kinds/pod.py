"""Pods. They are by far the most numerous objects, so their equal parts share memory."""

import math
import sys
from collections.abc import Iterator
from dataclasses import fields
from functools import lru_cache
from typing import Any

import orjson

from reactor.kinds.containers import containers_of, main_container_named_in
from reactor.kinds.pod_fields import Template
from reactor.kinds.pod_resources import resources_of
from reactor.kinds.pod_volumes import host_path_with_data, read_only_claims, single_node_device
from reactor.kinds.resource import (
    Json,
    annotations_of,
    controller_of,
    identity,
    labels_of,
    moment,
)
from reactor.kinds.scheduling import (
    affinities_of,
    constraints_of,
    host_ports_of,
    is_pinned,
    placement_of,
)
from reactor.model import codec, names, records
from reactor.model.durations import parse_go_duration
from reactor.model.isolation import Isolation, IsolationRecord
from reactor.model.names import DO_NOT_DISRUPT
from reactor.model.notices import Cause
from reactor.model.objects import FinishedPod, Key, Pod
from reactor.model.text import printable

_NEVER_EVICT = (
    ("karpenter.sh/do-not-evict", "true"),
    (names.SAFE_TO_EVICT, "false"),
)
_TEMPLATE = tuple(Template.__annotations__)
# The priority of the chart's reserve. It is the lowest for which Cluster Autoscaler adds a node.
_RESERVE_PRIORITY = -10
# OpenKruise gives pods these readiness gates for its own updates. They say nothing about traffic.
_GATES_FOR_UPDATES = frozenset({"InPlaceUpdateReady", "KruisePodReady"})
_STARTING = ("ContainerCreating", "PodInitializing")


def slim_pod(raw: Json) -> Pod:
    """Read a Pod. Any field that is read here must also be listed in `pod_fields`."""
    spec, status, annotations = raw["spec"], raw.get("status") or {}, annotations_of(raw)
    conditions = {c["type"]: c for c in status.get("conditions") or ()}
    ready, disruption = conditions.get("Ready", {}), conditions.get("DisruptionTarget", {})
    containers = [
        *(status.get("initContainerStatuses") or ()),
        *(status.get("containerStatuses") or ()),
    ]
    isolation = _isolation_of(raw, ready) if annotations else None
    is_ready = ready.get("status") == "True" or bool(isolation and isolation.is_marked_unready)
    labels = labels_of(raw) | dict(isolation.removed_labels) if isolation else labels_of(raw)
    trouble, failing = ("", False) if is_ready else _why_not_running(conditions, containers)
    owner, owner_uid = controller_of(raw)
    own_autoscaler_hints, foreign_autoscaler_hints = (
        _autoscaler_hints(annotations) if annotations else ((), ())
    )
    # A do-not-disrupt that reactor has set itself is not a request from the pod's owner.
    if DO_NOT_DISRUPT in annotations and DO_NOT_DISRUPT not in foreign_autoscaler_hints:
        annotations = {key: value for key, value in annotations.items() if key != DO_NOT_DISRUPT}
    do_not_disrupt_annotation, do_not_disrupt_until = _do_not_disrupt_request(annotations, status)
    scheduled = conditions.get("PodScheduled", {})
    scheduled_at = scheduled.get("lastTransitionTime") if spec.get("nodeName") else None
    was_scheduled_at_once = scheduled_at == raw["metadata"].get("creationTimestamp")
    sources = (volume.get("persistentVolumeClaim") for volume in spec.get("volumes") or ())
    claims = list(filter(None, sources))
    template = {name: spec[name] for name in _TEMPLATE if name in spec}
    is_daemon = owner is not None and owner.kind == "DaemonSet"
    return Pod(
        **identity("Pod", raw),
        **_from_template(
            orjson.dumps((template, labels)), is_daemon, main_container_named_in(annotations)
        ),
        node=sys.intern(spec.get("nodeName", "")),
        owner=owner,
        owner_uid=owner_uid,
        scheduled_at=None if was_scheduled_at_once else moment(scheduled_at),
        ready_since=(moment(ready.get("lastTransitionTime")) or 0.0) if is_ready else None,
        running_since=_running_since(status),
        is_pulling=not is_ready and _is_pulling(status),
        restarted=any(container.get("restartCount") for container in containers),
        started=is_ready or _has_started(spec, status),
        has_tried_all_images=is_ready or _has_tried_all_images(spec, status),
        fails_to_run=failing,
        unschedulable=scheduled.get("reason") == "Unschedulable",
        why_not_running=printable(trouble),
        nominated_node=status.get("nominatedNodeName", ""),
        disrupted_by=printable(disruption.get("reason", ""))
        if disruption.get("status") == "True"
        else "",
        disrupted_at=moment(disruption.get("lastTransitionTime")),
        deletion_cost=annotations.get(names.DELETION_COST),
        original_deletion_cost=annotations.get(names.COST_RECORD),
        do_not_disrupt_until=do_not_disrupt_until,
        do_not_disrupt_annotation=do_not_disrupt_annotation,
        move_triggers=tuple(_triggers(annotations)) if annotations else (),
        is_asked_to_spot=annotations.get(names.TRIGGERS["request"], "").endswith(names.TO_SPOT),
        held_since=moment(annotations.get(names.HELD_SINCE)),
        own_autoscaler_hints=own_autoscaler_hints,
        foreign_autoscaler_hints=foreign_autoscaler_hints,
        labels_added_later=_labels_added_later(raw) if owner else (),
        claims=tuple(claim["claimName"] for claim in claims),
        read_only_claims=read_only_claims(claims),
        host_path=host_path_with_data(spec),
        single_node_device=single_node_device(spec),
        has_device_claims=bool(spec.get("resourceClaims")),
        isolation=isolation,
        record=codec.decode(
            records.MoveRecord,
            annotations.get(names.DETACHED_RECORD, annotations.get(names.RECREATING_RECORD)),
        ),
        placeholder_for=_placeholder_for(labels, annotations),
    )


def slim_finished_pod(raw: Json) -> FinishedPod | None:
    """Read a pod that has failed or succeeded, from its metadata alone.

    Return None if it is being deleted or, like nearly all, carries nothing of reactor's.
    """
    pod = slim_pod(raw | {"spec": {}})
    if pod.deleting or not (pod.has_reactor_marks or pod.placeholder_for):
        return None
    known = {field.name: getattr(pod, field.name) for field in fields(pod)}
    return FinishedPod(**known | identity("FinishedPod", raw))


def slim_template(workload: Json) -> Pod | None:
    """Return the pod that a workload's template describes, or None if it has no template.

    It has only what can be known before the pod exists.
    """
    template, meta = (workload.get("spec") or {}).get("template") or {}, workload["metadata"]
    if not template.get("spec"):
        return None
    name = {"namespace": meta.get("namespace", ""), "name": meta["name"]}
    unborn = (template.get("metadata") or {}) | name | {"uid": "", "resourceVersion": "0"}
    return slim_pod({"metadata": unborn, "spec": template["spec"]})


def _isolation_of(raw: Json, ready: Json) -> Isolation | None:
    """Read the marks that isolating the pod has left. `ready` is its condition Ready."""
    annotations = annotations_of(raw)
    if names.ISOLATION_RECORD not in annotations and names.REMOVED_LABELS not in annotations:
        return None
    record = codec.decode(IsolationRecord, annotations.get(names.ISOLATION_RECORD))
    pairs = (pair.partition("=") for pair in annotations.get(names.REMOVED_LABELS, "").split(","))
    return Isolation(
        record=record if isinstance(record, IsolationRecord) else None,
        removed_labels=tuple(
            (key, value) for key, _, value in pairs if key and key not in labels_of(raw)
        ),
        is_marked_unready=(ready.get("status"), ready.get("reason"))
        == ("False", names.ISOLATED_REASON),
    )


def _labels_added_later(raw: Json) -> tuple[str, ...]:
    """The labels that a writer other than the pod's creator has set, such as a leader's role.

    The creator is the writer that owns `generateName`. A label that an admission webhook has
    injected has no owner, and rightly does not count: the next pod will get it too.
    """
    keys: list[str] = []
    for entry in raw["metadata"].get("managedFields") or ():
        owned = (entry.get("fieldsV1") or {}).get("f:metadata")
        if owned and "f:generateName" not in owned and entry.get("manager") != names.FIELD_MANAGER:
            keys += (sys.intern(key[2:]) for key in owned.get("f:labels") or () if key != ".")
    return tuple(keys)


# The API lists an owner's pods together, so this need only hold those that are moving at once.
@lru_cache(maxsize=512)
def _from_template(template: bytes, is_daemon: bool, main_container: str) -> Json:
    """Return the fields of `Pod` that follow from its template, as keyword arguments.

    `template` is the JSON of the spec's `Template` fields and the labels, so that it can be the
    cache's key.
    """
    spec, labels = orjson.loads(template)
    gates = {gate["conditionType"] for gate in spec.get("readinessGates") or ()}
    return {
        "labels": _shared(tuple(labels.items())),
        "priority": spec.get("priority", 0),
        "priority_class": sys.intern(spec.get("priorityClassName", "")),
        "preempts": spec.get("preemptionPolicy") != "Never"
        and spec.get("priority", 0) > _RESERVE_PRIORITY,
        "termination_grace": spec.get("terminationGracePeriodSeconds", 30),
        "pinned": is_pinned(spec),
        "constraints": tuple(constraints_of(spec)),
        "placement": placement_of(spec, labels, is_daemon),
        "affinities": affinities_of(spec),
        "host_ports": host_ports_of(spec),
        "resources": _shared(tuple(resources_of(spec).items())),
        "containers": containers_of(spec, main_container),
        "has_readiness_gate": bool(gates - _GATES_FOR_UPDATES),
    }


@lru_cache(maxsize=4096)
def _shared(pairs: tuple[tuple[str, Any], ...]) -> dict[str, Any]:
    """Return the pairs as a dict, which pods with equal pairs share. It must not be changed."""
    return {sys.intern(k): sys.intern(v) if isinstance(v, str) else v for k, v in pairs}


def _why_not_running(conditions: dict[str, Json], containers: list[Json]) -> tuple[str, bool]:
    """Return why a pod that is not Ready does not run, and whether a container is failing."""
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


def _has_started(spec: Json, status: Json) -> bool:
    """Say whether all the pod's containers run, and have passed their startup probes."""
    containers = status.get("containerStatuses") or ()
    running = [
        one
        for one in containers
        if "running" in (one.get("state") or ()) and one.get("started", True)
    ]
    return len(running) == len(spec.get("containers") or [None])


def _has_tried_all_images(spec: Json, status: Json) -> bool:
    """Say whether every container has got past pulling its image, with or without success."""
    reported = len(status.get("containerStatuses") or ())
    return reported == len(spec.get("containers") or [None]) and not _is_pulling(status)


def _is_pulling(status: Json) -> bool:
    states = (one.get("state") or {} for one in status.get("containerStatuses") or ())
    return any(state.get("waiting", {}).get("reason") in _STARTING for state in states)


def _running_since(status: Json) -> float | None:
    """Return when the last of the pod's containers started, or None unless all of them run."""
    states = (one.get("state") or {} for one in status.get("containerStatuses") or ())
    times = [(state.get("running") or {}).get("startedAt") or "" for state in states]
    return moment(max(times)) if times and all(times) else None


def _placeholder_for(labels: dict[str, str], annotations: dict[str, str]) -> Key | None:
    """Return the workload for which this pod asks for room, if it is a placeholder."""
    if labels.get(names.PLACEHOLDER_LABEL) != "true":
        return None
    parts = annotations.get(names.PLACEHOLDER_FOR, "").split("/")
    return Key(*parts) if len(parts) == 3 else None


def _autoscaler_hints(annotations: dict[str, str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the keys of the annotations for node autoscalers: reactor's, and other people's.

    reactor keeps a copy of each value that it sets. An annotation that differs from its copy, or
    has none, is somebody else's. One that was overwritten is in both lists.
    """
    recorded = {name: annotations.get(record) for name, record in names.HINT_RECORDS.items()}
    own = tuple(name for name, value in recorded.items() if value is not None)
    return own, tuple(
        name for name, value in recorded.items() if annotations.get(name, value) != value
    )


def _triggers(annotations: dict[str, str]) -> Iterator[tuple[Cause, float]]:
    """Yield the cause and the time of each annotation that asks for the pod to be moved."""
    for cause, annotation in names.TRIGGERS.items():
        if annotation in annotations:
            yield Cause(cause), moment(annotations[annotation].removesuffix(names.TO_SPOT)) or 0.0


def _do_not_disrupt_request(annotations: dict[str, str], status: Json) -> tuple[str, float]:
    """Return the annotation with which the pod asks not to be disrupted, and until when.

    Karpenter's annotation may hold a duration, which counts from the pod's start.
    """
    for name, value in ((DO_NOT_DISRUPT, "true"), *_NEVER_EVICT):
        if annotations.get(name) == value:
            return name, math.inf
    text = annotations.get(DO_NOT_DISRUPT, "false")
    if text.lower() == "false":
        return "", 0.0
    span, started = parse_go_duration(text), moment(status.get("startTime"))
    # A value that cannot be read still asks for protection.
    return DO_NOT_DISRUPT, math.inf if span is None or started is None else started + span
