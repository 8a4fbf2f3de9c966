"""CPU metrics for the lab's real HPA controller, from a load that the test sets.

The API server serves `metrics.k8s.io` itself, as a custom resource, and so dials nothing. A thread
writes each pod's sample there, where metrics-server would answer with it.
"""

import threading
import time
from contextlib import contextmanager

from reactor.kinds.quantity import quantity
from reactor.lab import manifests
from reactor.lab.kubelets import now_text

HPA_PERIOD = 15  # seconds, which is Kubernetes' default
WINDOW = 10  # seconds: metrics-server reports nothing on a container that is younger

_GROUP = "metrics.k8s.io"
_VERSION = f"{_GROUP}/v1beta1"
_ANY_FIELDS = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
_DEFINITION = {
    "kind": "CustomResourceDefinition",
    "metadata": {
        "name": f"pods.{_GROUP}",
        "annotations": {"api-approved.kubernetes.io": "unapproved, for tests only"},
    },
    "spec": {
        "group": _GROUP,
        "scope": "Namespaced",
        "names": {"kind": "PodMetrics", "plural": "pods"},
        "versions": [
            {
                "name": "v1beta1",
                "served": True,
                "storage": True,
                "schema": {"openAPIV3Schema": _ANY_FIELDS},
            }
        ],
    },
}


class Load:
    """The CPU that one workload uses, which its serving pods share evenly.

    `percent` is the total, in percent of one pod's request. A pod has no sample until it has been
    ready for `WINDOW` seconds. After that a change shows within a second, which is sooner than
    metrics-server would scrape it.
    """

    def __init__(self, world, name, percent):
        self.percent = percent
        self._api, self._story = world.api, world.story(name)
        self._path = f"/apis/{_VERSION}/namespaces/{world.namespace}/pods"
        self._published = set()

    def publish_until(self, stopped):
        while not stopped.wait(0.5):
            samples = self._samples()
            for name, sample in samples.items():
                path = f"{self._path}/{name}?fieldManager=lab"
                self._api.call("PATCH", path, sample, "application/apply-patch+yaml")
            for name in self._published - samples.keys():
                self._api.call("DELETE", f"{self._path}/{name}")
            self._published = set(samples)

    def _samples(self):
        """Return the sample of each pod that has one, by the pod's name."""
        serving = {pod["metadata"]["uid"] for pod in self._story.serving()}
        # Timestamps have whole seconds, and the HPA ignores a window that began before Ready.
        ready_by = time.time() - WINDOW - 1
        return {
            pod["metadata"]["name"]: _sample(
                pod, self.percent / len(serving) if uid in serving else 0
            )
            for uid, pod in list(self._story.pods.items())
            if self._story.ready_at.get(uid, float("inf")) <= ready_by
        }


def _sample(pod, percent):
    def usage(container):
        millicores = quantity(container["resources"]["requests"]["cpu"]) * percent / 100
        return {"name": container["name"], "usage": {"cpu": f"{round(millicores)}m"}}

    return {
        "apiVersion": _VERSION,
        "kind": "PodMetrics",
        "metadata": {key: pod["metadata"][key] for key in ("name", "labels")},
        "timestamp": now_text(),
        "window": f"{WINDOW}s",
        "containers": [usage(container) for container in pod["spec"]["containers"]],
    }


@contextmanager
def cpu_load(world, percent, name="api"):
    """Yield the workload's `Load`, and have the HPA controller sync at its usual period meanwhile.

    Afterwards the lab is as it was: it has no metrics, and its own short period.
    """
    world.api.create(_DEFINITION)
    load, stopped = Load(world, name, percent), threading.Event()
    publisher = threading.Thread(target=load.publish_until, args=(stopped,), daemon=True)
    publisher.start()
    try:
        world.lab.control_plane.wait_for_crds()
        _restart_controllers(world, f"--horizontal-pod-autoscaler-sync-period={HPA_PERIOD}s")
        yield load
    finally:
        stopped.set()
        publisher.join()
        definition = _DEFINITION["metadata"]["name"]
        world.api.delete(_DEFINITION["kind"], "", definition)
        world.until(
            lambda: all(
                one["metadata"]["name"] != definition for one in world.api.list(_DEFINITION["kind"])
            ),
            "the metrics to go",
        )
        _restart_controllers(world)


def _restart_controllers(world, *flags):
    """Restart the controller manager, and wait until it has acted on a new, empty Deployment."""
    world.lab.control_plane.restart_controller_manager(*flags)
    name = "sign-of-life"
    empty = manifests.workload(
        "Deployment", world.namespace, name, manifests.pod_template(name), {}
    )
    empty["spec"]["replicas"] = 0
    world.api.create(empty)
    world.until(lambda: world.get(name=name)["status"], "the controllers to start")
    world.api.delete("Deployment", world.namespace, name)
