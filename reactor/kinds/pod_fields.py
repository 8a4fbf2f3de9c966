"""The fields of a pod that reactor reads. Parsing a list of pods skips all the others."""

from typing import Any, TypedDict


class _Probe(TypedDict, total=False):
    initialDelaySeconds: Any
    periodSeconds: Any
    failureThreshold: Any


_OwnedMetadata = TypedDict("_OwnedMetadata", {"f:generateName": Any, "f:labels": Any}, total=False)
_OwnedFields = TypedDict("_OwnedFields", {"f:metadata": _OwnedMetadata}, total=False)


class _ManagedFields(TypedDict, total=False):
    manager: Any
    fieldsV1: _OwnedFields | None


class _Metadata(TypedDict, total=False):
    name: Any
    namespace: Any
    uid: Any
    resourceVersion: Any
    creationTimestamp: Any
    deletionTimestamp: Any
    labels: Any
    annotations: Any
    ownerReferences: Any
    managedFields: list[_ManagedFields] | None


class _Container(TypedDict, total=False):
    name: Any
    resources: Any
    ports: Any
    restartPolicy: Any
    readinessProbe: _Probe | None
    startupProbe: _Probe | None
    lifecycle: Any


class Template(TypedDict, total=False):
    """The part of a pod's spec that is usually the same in all the pods of one owner."""

    containers: list[_Container] | None
    initContainers: list[_Container] | None
    resources: Any
    overhead: Any
    affinity: Any
    nodeSelector: Any
    tolerations: Any
    topologySpreadConstraints: Any
    readinessGates: Any
    priority: Any
    priorityClassName: Any
    preemptionPolicy: Any
    terminationGracePeriodSeconds: Any


class _Spec(Template, total=False):
    nodeName: Any
    volumes: Any
    resourceClaims: Any


class _ContainerStatus(TypedDict, total=False):
    name: Any
    state: Any
    ready: Any
    started: Any
    restartCount: Any


class _Status(TypedDict, total=False):
    conditions: Any
    containerStatuses: list[_ContainerStatus] | None
    initContainerStatuses: list[_ContainerStatus] | None
    nominatedNodeName: Any
    startTime: Any


class PodFields(TypedDict, total=False):
    """One item of a list of pods, with only the fields that `slim_pod` reads."""

    metadata: _Metadata
    spec: _Spec
    status: _Status | None
