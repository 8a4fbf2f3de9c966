"""KEDA's operator. With no metrics adapter, its HPAs enforce their bounds and nothing else."""

import shutil

from harness.neighbours.folder import KEDA
from reactor.lab.processes import LOOPBACK, free_port, is_listening

_NAMESPACE = "keda"
_ALL_DAY = {"timezone": "UTC", "start": "0 0 * * *", "end": "59 23 * * *", "desiredReplicas": "1"}


def scaled_object(namespace, name="api", maximum=1):
    return {
        "apiVersion": "keda.sh/v1alpha1",
        "kind": "ScaledObject",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {
            "scaleTargetRef": {"name": name},
            "minReplicaCount": 1,
            "maxReplicaCount": maximum,
            "pollingInterval": 2,
            "triggers": [{"type": "cron", "metadata": _ALL_DAY}],
        },
    }


class Keda:
    def __init__(self, lab):
        self._api = lab.api
        lab.api.create({"kind": "Namespace", "metadata": {"name": _NAMESPACE}})
        certificates = lab.folder / "keda-certificates"
        certificates.mkdir()
        files = (*lab.authority.issue("keda"), lab.authority.certificate)
        for file, name in zip(files, ("tls.crt", "tls.key", "ca.crt"), strict=True):
            shutil.copyfile(file, certificates / name)
        port = free_port()
        command = [
            KEDA.program,
            f"--cert-dir={certificates}",
            f"--metrics-bind-address={LOOPBACK}:{free_port()}",
            f"--health-probe-bind-address={LOOPBACK}:{free_port()}",
            f"--metrics-service-bind-address={LOOPBACK}:{port}",
        ]
        environment = {
            "KUBECONFIG": str(lab.control_plane.kubeconfig),
            "WATCH_NAMESPACE": "",
            "POD_NAMESPACE": _NAMESPACE,
            "KEDA_CLUSTER_OBJECT_NAMESPACE": _NAMESPACE,
        }
        self.process = lab.spawn("keda", command, environment)
        self.process.wait_until(lambda: is_listening(port))

    def hpa_bounds(self, namespace, name="api"):
        """Those of the HPA that KEDA keeps for this ScaledObject, or None if it keeps none."""
        for hpa in self._api.list("HorizontalPodAutoscaler", namespace):
            if hpa["metadata"]["name"] == f"keda-hpa-{name}":
                return hpa["spec"]["minReplicas"], hpa["spec"]["maxReplicas"]
        return None

    def reports(self, condition, namespace, name="api"):
        status = self._api.get("ScaledObject", namespace, name).get("status", {})
        return any(
            (one["type"], one["status"]) == (condition, "True")
            for one in status.get("conditions", ())
        )
