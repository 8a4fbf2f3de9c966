"""Other controllers' habits, as they were seen beside the real ones, on the lab's API server."""

import threading
from contextlib import suppress

from reactor.lab.api import ApiRefusalError, path_of

HPA = "HorizontalPodAutoscaler"
SCALE_DOWN_TAINT = {"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"}


def on_change(world, kind, react):
    def see(change, item):
        if change in ("ADDED", "MODIFIED") and item["metadata"]["namespace"] == world.namespace:
            with suppress(ApiRefusalError):
                react(item)

    subscribers = world.lab.feed(kind).subscribers
    subscribers.append(see)
    world.cleanups.append(lambda: subscribers.remove(see))


def apply(world, item, manager):
    """On the server side, and by force."""
    version = (
        item.get("apiVersion") or path_of(item["kind"]).removeprefix("/apis/").rpartition("/")[0]
    )
    path = path_of(item["kind"], world.namespace, item["metadata"]["name"])
    query = f"?fieldManager={manager}&force=true"
    world.api.call(
        "PATCH", path + query, item | {"apiVersion": version}, "application/apply-patch+yaml"
    )


def self_heal(world, item, manager):
    """As Argo CD and Flux do, though at once. Returns the list of its reverts."""
    reverts = []

    def heal(live):
        if any(
            live["spec"].get(key) != value
            for key, value in item["spec"].items()
            if type(value) is int
        ):
            reverts.append(live["spec"])
            apply(world, item, manager)

    apply(world, item, manager)
    on_change(world, item["kind"], heal)
    return reverts


def eager_hpa(world):
    """As in Kubernetes 1.37, where a change of its spec has an HPA reconciled at once."""

    def clamp(hpa):
        spec = hpa["spec"]
        name = spec["scaleTargetRef"]["name"]
        count = world.get(name=name)["spec"]["replicas"]
        if (wanted := min(max(count, spec["minReplicas"]), spec["maxReplicas"])) != count:
            world.patch(
                "Deployment", name, {"spec": {"replicas": wanted}}, "kube-controller-manager"
            )

    on_change(world, HPA, lambda hpa: clamp(world.get(HPA, hpa["metadata"]["name"])))


def keda(world, lag):
    """It passes a ScaledObject's bounds and annotations on to an HPA of its own, after a while."""
    timers = []

    def derive(name):
        with suppress(ApiRefusalError):
            scaled = world.get("ScaledObject", name)
            owner = {key: scaled[key] for key in ("apiVersion", "kind")}
            owner |= {"name": name, "uid": scaled["metadata"]["uid"], "controller": True}
            metadata = {"name": f"keda-hpa-{name}", "ownerReferences": [owner]}
            metadata["annotations"] = scaled["metadata"].get("annotations", {})
            spec = {
                "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name},
                "minReplicas": scaled["spec"].get("minReplicaCount", 1),
                "maxReplicas": scaled["spec"].get("maxReplicaCount", 100),
            }
            if spec["minReplicas"] > spec["maxReplicas"]:
                spec["minReplicas"] = spec["maxReplicas"]
            apply(world, {"kind": HPA, "metadata": metadata, "spec": spec}, "keda")

    def later(scaled):
        timers.append(threading.Timer(lag, derive, [scaled["metadata"]["name"]]))
        timers[-1].start()

    world.cleanups.append(lambda: [timer.cancel() for timer in timers])
    on_change(world, "ScaledObject", later)


def stops_a_scale_down(world, pod):
    """Cluster Autoscaler's second look at a pod on a doomed node."""
    metadata = world.get("Pod", pod["metadata"]["name"])["metadata"]
    if metadata["annotations"].get("cluster-autoscaler.kubernetes.io/safe-to-evict") == "true":
        return False
    budgets = world.api.list("PodDisruptionBudget", world.namespace)
    is_replicated = metadata["ownerReferences"][0]["kind"] in ("ReplicaSet", "StatefulSet")
    return not is_replicated or any(not one["status"]["disruptionsAllowed"] for one in budgets)
