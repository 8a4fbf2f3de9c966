"""The objects and messages that the lab's stories are made of."""

import hashlib
import secrets
from collections.abc import Mapping

import orjson

from reactor.lab.api import Json
from reactor.lab.kubelets import STARTUP, now_text

OPT_IN = {"reactor/enabled": "true"}
HOSTNAME = "kubernetes.io/hostname"


def instance_id(node: str) -> str:
    return f"i-{hashlib.sha256(node.encode()).hexdigest()[:17]}"


def node(name: str, labels: Mapping[str, str] | None = None, cpu: str = "64") -> Json:
    room = {"cpu": cpu, "memory": "256Gi", "pods": "1000"}
    return {
        "kind": "Node",
        "metadata": {"name": name, "labels": {HOSTNAME: name, **(labels or {})}},
        "spec": {"providerID": f"aws:///us-east-1a/{instance_id(name)}"},
        "status": {
            "capacity": room,
            "allocatable": room,
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    }


def pod_template(name: str, prefers: str = "", startup: float | str = 1) -> Json:
    container = {"name": "app", "image": "app:1", "resources": {"requests": {"cpu": "100m"}}}
    probe = {"readinessProbe": {"tcpSocket": {"port": 8080}}}
    spec: Json = {"containers": [container | probe]}
    if prefers:
        host = {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": [prefers]}]}
        preferred = [{"weight": 100, "preference": host}]
        spec["affinity"] = {
            "nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}
        }
    return {
        "metadata": {"labels": {"app": name}, "annotations": {STARTUP: str(startup)}},
        "spec": spec,
    }


def workload(
    kind: str, namespace: str, name: str, template: Json, labels: Mapping[str, str]
) -> Json:
    return {
        "kind": kind,
        "metadata": {"name": name, "namespace": namespace, "labels": dict(labels)},
        "spec": {"replicas": 1, "selector": {"matchLabels": {"app": name}}, "template": template},
    }


def budget(namespace: str, name: str, app: str = "", **spec: int | str) -> Json:
    selector = {"selector": {"matchLabels": {"app": app or name}}}
    return {
        "kind": "PodDisruptionBudget",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {**(spec or {"minAvailable": 1}), **selector},
    }


def node_event(name: str, reason: str, message: str = "", kind: str = "Node") -> Json:
    """An Event as Karpenter writes it."""
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": f"{name}.{secrets.token_hex(8)}", "namespace": "default"},
        "involvedObject": {"kind": kind, "name": name},
        "reason": reason,
        "message": message,
        "type": "Warning",
        "source": {"component": "karpenter"},
        "firstTimestamp": now_text(),
        "lastTimestamp": now_text(),
        "count": 1,
    }


def spot_warning(node_name: str) -> bytes:
    """EventBridge's two-minute warning."""
    return orjson.dumps(
        {
            "version": "0",
            "detail-type": "EC2 Spot Instance Interruption Warning",
            "source": "aws.ec2",
            "time": now_text(),
            "detail": {"instance-id": instance_id(node_name), "instance-action": "terminate"},
        }
    )
