"""The Prometheus operator, which owns a StatefulSet for each Alertmanager and each Prometheus."""

from harness.neighbours.folder import PROMETHEUS_OPERATOR
from reactor.lab.kubelets import STARTUP
from reactor.lab.processes import LOOPBACK, free_port, is_listening

_VERSION = "monitoring.coreos.com/v1"
_PLURALS = {"Alertmanager": "alertmanagers", "Prometheus": "prometheuses"}


def _path_of(kind, namespace):
    return f"/apis/{_VERSION}/namespaces/{namespace}/{_PLURALS[kind]}"


class PrometheusOperator:
    def __init__(self, lab):
        self._api = lab.api
        lab.control_plane.install_crds(PROMETHEUS_OPERATOR.folder / "crds")
        port = free_port()
        command = [PROMETHEUS_OPERATOR.program, f"--web.listen-address={LOOPBACK}:{port}"]
        environment = {"KUBECONFIG": str(lab.control_plane.kubeconfig)}
        self.process = lab.spawn("prometheus-operator", command, environment)
        self.process.wait_until(lambda: is_listening(port))

    def deploy(self, world, kind, labels, startup, **spec):
        """Creates one with a single replica, and returns the name of its StatefulSet."""
        name, path = f"{kind.lower()}-main", _path_of(kind, world.namespace)
        pod = {"labels": {"app": name}, "annotations": {STARTUP: str(startup)}}
        item = {
            "apiVersion": _VERSION,
            "kind": kind,
            "metadata": {"name": "main", "labels": labels},
            "spec": {"replicas": 1, "podMetadata": pod, **spec},
        }
        self._api.call("POST", path, item)
        world.cleanups.append(lambda: self._api.call("DELETE", path))
        self.wait_until_content(world, kind)
        return name

    def wait_until_content(self, world, kind):
        def is_content():
            item = self._api.call("GET", f"{_path_of(kind, world.namespace)}/main")
            conditions = item.get("status", {}).get("conditions", ())
            met = {one["type"] for one in conditions if one["status"] == "True"}
            return met >= {"Available", "Reconciled"}

        world.until(is_content, f"the {kind} to be available and reconciled")
