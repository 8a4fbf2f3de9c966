"""Builds a placeholder's manifest from the old pod and from the template of the next pod.

The template says what the next pod asks for, since the old pod may have been resized in place.
The old pod adds what admission has put in, such as a sidecar or a LimitRange's defaults.

A placeholder has one container for each image. The kubelet pulls a container's image, and then
cannot create the container, because it takes its environment from a ConfigMap that does not exist.
The pod so stays Pending on its node and keeps its room, and nothing runs. Should somebody create
that ConfigMap, the command is still one that no image can provide.

Some clusters, such as AKS Automatic, want probes and requests on every container. The probes have
that same command, and are never run, since the kubelet probes only a container that has started.

The chart's admission policy accepts this shape and no other, so change the two together.
"""

import copy

from reactor.kinds.manifests import label_selector_for, node_affinity_for, resources_for
from reactor.kinds.pod_resources import resources_of
from reactor.kinds.resource import Json, labels_of, selector_of
from reactor.kinds.scheduling import REQUIRED, host_ports_of, node_terms_of
from reactor.model import names
from reactor.model.placeholders import PlaceholderSpec
from reactor.model.placement import AffinityTerm, Selector

_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_NO_PROGRAM = {"command": ["/dev/null"]}
_NEVER_STARTS = {
    **_NO_PROGRAM,
    "livenessProbe": {"exec": _NO_PROGRAM},
    "readinessProbe": {"exec": _NO_PROGRAM},
    "envFrom": [{"configMapRef": {"name": "reactor-placeholder-never-starts"}}],
    "securityContext": {
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "readOnlyRootFilesystem": True,
    },
}


def placeholder_manifest(
    spec: PlaceholderSpec, old_pod: Json, template: Json | None, lease_uid: str
) -> Json:
    """Return the placeholder pod. `template` is the spec in the template of the pod's owner."""
    running = template if template and spec.is_outdated else old_pod["spec"]
    next_pod = _next_pod(running, template or {})
    lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "name": spec.lease_name}
    metadata = {
        "name": spec.key.name,
        "namespace": spec.key.namespace,
        "labels": {
            names.PLACEHOLDER_LABEL: "true",
            names.PLACEHOLDER_NAME_LABEL: spec.key.name,
            "sidecar.istio.io/inject": "false",
        },
        "annotations": {
            names.PLACEHOLDER_FOR: "/".join(spec.workload),
            names.DO_NOT_DISRUPT: "true",
            "linkerd.io/inject": "disabled",
        },
        # `kubectl drain` refuses to drain a node that has a pod with no controller.
        "ownerReferences": [lease | {"uid": lease_uid, "controller": True}],
    }
    pod_spec = {
        "containers": _containers(next_pod),
        "nodeSelector": next_pod["nodeSelector"],
        "affinity": _affinity(spec, next_pod, old_pod),
        "tolerations": _tolerations(spec, next_pod),
        "schedulerName": next_pod.get("schedulerName"),
        "priorityClassName": spec.priority_class,
        "imagePullSecrets": [{"name": name} for name in spec.pull_secrets],
        "activeDeadlineSeconds": spec.lifetime,
        "terminationGracePeriodSeconds": 0,
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod_spec}


def without_host_ports(manifest: Json) -> Json:
    """Return a placeholder's manifest with no host port, for a namespace that forbids those."""
    stripped = copy.deepcopy(manifest)
    stripped["spec"]["containers"][0].pop("ports", None)
    return stripped


def _next_pod(old: Json, template: Json) -> Json:
    """Return the spec that the next pod will have, as far as it decides where that can run."""
    next_pod: Json = old | {
        "nodeSelector": (old.get("nodeSelector") or {}) | (template.get("nodeSelector") or {}),
        "tolerations": [*(old.get("tolerations") or ()), *(template.get("tolerations") or ())],
        "affinity": old.get("affinity") or {},
    }
    if node_affinity := (template.get("affinity") or {}).get("nodeAffinity"):
        next_pod["affinity"] = next_pod["affinity"] | {"nodeAffinity": node_affinity}
    for field in ("initContainers", "containers"):
        by_name = {container["name"]: container for container in old.get(field) or ()}
        for container in template.get(field) or ():
            running = by_name.get(container["name"], {})
            resources = {"requests": _requests_of(running) | _requests_of(container)}
            by_name[container["name"]] = container | running | {"resources": resources}
            by_name[container["name"]]["image"] = _image(container, running)
        next_pod[field] = list(by_name.values())
    next_pod["resources"] = {"requests": _requests_of(old) | _requests_of(template)}
    return next_pod


def _requests_of(part: Json) -> Json:
    """Return the requests of a container or a pod. A limit with no request counts as one."""
    resources = part.get("resources") or {}
    requests: Json = (resources.get("limits") or {}) | (resources.get("requests") or {})
    return requests


def _image(in_template: Json, running: Json) -> str:
    """Return the template's image, or the pod's if admission has pointed that at a mirror."""
    stated: str = in_template["image"]
    actual: str = running.get("image", "")
    return actual if actual.endswith(f"/{stated.rpartition('/')[2]}") else stated


def _containers(next_pod: Json) -> list[Json]:
    """Return a container for each image. The first has all the requests and host ports."""
    own = (*next_pod["containers"], *next_pod["initContainers"])
    policies = {one["image"]: one.get("imagePullPolicy") for one in own}
    containers: list[Json] = [
        {"name": f"pull-{number}", "image": image, "imagePullPolicy": policy, **_NEVER_STARTS}
        for number, (image, policy) in enumerate(policies.items())
    ]
    requests = {
        name.removeprefix("requests."): amount
        for name, amount in resources_of(next_pod).items()
        if name.startswith("requests.")
    }
    containers[0]["resources"] = resources_for(requests)
    for container in containers[1:]:
        # Admission would fill in a missing request, and so make it larger than the next pod.
        container["resources"] = resources_for({"cpu": 0, "memory": 0})
    if ports := host_ports_of(next_pod):
        containers[0]["ports"] = [
            {"containerPort": port, "hostPort": port, "protocol": protocol, "hostIP": address}
            for port, protocol, address in ports
        ]
    return containers


def _tolerations(spec: PlaceholderSpec, next_pod: Json) -> list[Json]:
    """Return the next pod's tolerations, but none that would also cover a leaving node."""
    with_key = [one for one in next_pod["tolerations"] if one.get("key")]
    if len(with_key) < len(next_pod["tolerations"]):
        with_key += ({"key": key, "operator": "Exists"} for key in spec.usual_taint_keys)
    with_key = [one for one in with_key if one["key"] not in spec.leaving_taint_keys]
    return [one for position, one in enumerate(with_key) if one not in with_key[:position]]


def _affinity(spec: PlaceholderSpec, next_pod: Json, old_pod: Json) -> Json:
    own_terms = [selector_of(term) or Selector() for term in node_terms_of(next_pod)]
    required = node_affinity_for(own_terms, *spec.node_rules) or {}
    affinity = {"nodeAffinity": (next_pod["affinity"].get("nodeAffinity") or {}) | required}
    for side in ("podAffinity", "podAntiAffinity"):
        rules = next_pod["affinity"].get(side) or {}
        affinity[side] = {
            REQUIRED: [_pod_term(term, old_pod) for term in rules.get(REQUIRED) or ()],
            _PREFERRED: [
                one | {"podAffinityTerm": _pod_term(one["podAffinityTerm"], old_pod)}
                for one in rules.get(_PREFERRED) or ()
            ],
        }
    affinity["podAntiAffinity"][REQUIRED] += map(_term_for, spec.keep_away_from)
    affinity["podAffinity"][_PREFERRED] += (
        {"weight": 100, "podAffinityTerm": _term_for(term)} for term in spec.attracts
    )
    return affinity


def _term_for(term: AffinityTerm) -> Json:
    return {
        "topologyKey": term.key,
        "namespaces": term.namespaces,
        "labelSelector": label_selector_for(term.selector),
    }


def _pod_term(term: Json, old_pod: Json) -> Json:
    """Return a term of the old pod's affinity to other pods, as the placeholder has to state it.

    The placeholder is in another namespace, so the term has to name the pod's. It must not select
    the old pod, which will have gone. The API server has already merged its label keys into the
    selector.
    """
    copied = {key: value for key, value in term.items() if not key.endswith("atchLabelKeys")}
    if not term.get("namespaces") and "namespaceSelector" not in term:
        copied["namespaces"] = [old_pod["metadata"]["namespace"]]
    labels, selector = labels_of(old_pod), selector_of(term.get("labelSelector"))
    identifying = (names.POD_NAME_LABEL, names.HASH_LABEL, names.ROLLOUT_HASH_LABEL)
    key = next((key for key in identifying if key in labels), None)
    if key and selector and selector.matches(labels):
        others = Selector(expressions=((key, "NotIn", (labels[key],)),))
        copied["labelSelector"] = label_selector_for(selector.combined_with(others))
    return copied
