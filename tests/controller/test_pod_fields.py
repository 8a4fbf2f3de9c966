"""A pod from a list, which is parsed in part, is the same as one from a watch."""

import ast
import inspect
from typing import get_args, get_type_hints, is_typeddict

import orjson

from reactor.kinds import pod, pod_resources, scheduling
from reactor.kinds.pod_fields import PodFields, Template
from reactor.kinds.registry import POD
from reactor.kube.client import parse_page

WHEN = "2026-01-01T00:00:05Z"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def container(name, **more):
    resources = {"requests": {"cpu": "250m"}, "limits": {"memory": "1Gi"}}
    return {"name": name, "image": "app:1", "resources": resources, **more}


def full_pod(**spec):
    apart = {"topologyKey": "zone", "labelSelector": {"matchLabels": {"app": "api"}}}
    owner = {"kind": "ReplicaSet", "name": "api", "uid": "owner", "controller": True}
    waiting = {"name": "app", "state": {"waiting": {"reason": "ErrImagePull"}}, "restartCount": 1}
    return {
        "metadata": {
            "name": "api-1",
            "namespace": "shop",
            "uid": "pod",
            "resourceVersion": "7",
            "creationTimestamp": WHEN,
            "deletionTimestamp": WHEN,
            "labels": {"app": "api"},
            "annotations": {"karpenter.sh/do-not-disrupt": "1h"},
            "ownerReferences": [owner],
            "managedFields": [{"manager": "kubelet", "fieldsV1": {}}, {"manager": "reactor"}],
        },
        "spec": {
            "nodeName": "a",
            "initContainers": [container("proxy", restartPolicy="Always")],
            "containers": [
                container(
                    "app",
                    ports=[{"hostPort": 80}],
                    readinessProbe={"tcpSocket": {"port": 80}},
                    lifecycle={"preStop": {"sleep": {"seconds": 2}}},
                )
            ],
            "affinity": {"podAntiAffinity": {REQUIRED: [apart]}},
            "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}],
            **spec,
        },
        "status": {
            "conditions": [{"type": "Ready", "status": "False"}],
            "containerStatuses": [waiting],
            "nominatedNodeName": "b",
            "startTime": WHEN,
        },
    }


def listed(item):
    return parse_page(orjson.dumps({"metadata": {}, "items": [item]}), POD)["items"][0]


def fields_of(shape):
    if not is_typeddict(shape):
        return {name for part in get_args(shape) for name in fields_of(part)}
    hints = get_type_hints(shape)
    return {*hints, *(name for hint in hints.values() for name in fields_of(hint))}


def keys_read_from(variable, code):
    """The constants in `variable.get("key")`, `variable["key"]` and `"key" in variable`."""
    for node in ast.walk(ast.parse(inspect.getsource(code))):
        match node:
            case (
                ast.Call(ast.Attribute(ast.Name(name), "get"), [ast.Constant(key), *_])
                | ast.Subscript(ast.Name(name), ast.Constant(key))
                | ast.Compare(ast.Constant(key), [ast.In()], [ast.Name(name)])
            ) if name == variable:
                yield key


def test_both_give_the_same_pod():
    assert listed(full_pod()) != full_pod()
    assert pod.slim_pod(listed(full_pod())) == pod.slim_pod(full_pod())


def test_every_field_that_is_read_is_parsed():
    for variable in ("spec", "status", "container"):
        read = {
            key
            for code in (pod, pod_resources, scheduling)
            for key in keys_read_from(variable, code)
        }
        assert read
        assert read <= fields_of(PodFields)
    shared = (pod_resources, scheduling, pod._from_template)
    assert {key for code in shared for key in keys_read_from("spec", code)} <= fields_of(Template)


def test_a_pod_that_differs_from_its_owners_others_is_read_as_it_is():
    resized = full_pod(resources={"requests": {"cpu": "4"}})

    usual, larger = (pod.slim_pod(listed(one)).resources for one in (full_pod(), resized))

    assert larger["requests.cpu"] == 8 * usual["requests.cpu"]
