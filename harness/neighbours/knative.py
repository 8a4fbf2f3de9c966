"""Knative Serving's controller, autoscaler and defaulting webhook, with their default settings."""

import base64
import sys
import time
from collections import defaultdict
from functools import partial

from harness.chart import ROOT, succeeded
from harness.neighbours.folder import KNATIVE
from harness.neighbours.knative_network import (
    ACTIVATOR,
    AUTOSCALER,
    NETWORKING,
    Network,
    addresses_in,
    follow,
)
from reactor.lab import manifests
from reactor.lab.api import ApiRefusalError, path_of
from reactor.lab.processes import LOOPBACK, free_port
from reactor.lab.programs import program

SERVING = "serving.knative.dev/v1"

_NAMESPACE = "knative-serving"
_AUTOSCALING = "autoscaling.internal.knative.dev/v1alpha1"
_ADMISSION = "admissionregistration.k8s.io/v1"


def service(namespace, name, startup):
    """With a minimum scale of one. Its pods' `app` label is the name of its Deployment."""
    template = manifests.pod_template(deployment_of(name), startup=startup)
    template["metadata"]["name"] = f"{name}-one"
    template["metadata"]["annotations"] |= {"autoscaling.knative.dev/min-scale": "1"}
    template["spec"]["containers"][0]["image"] = "dev.local/app:1"  # no registry is asked for it
    return {
        "apiVersion": SERVING,
        "kind": "Service",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"template": template},
    }


def deployment_of(name):
    return f"{name}-one-deployment"


def _readiness(item):
    conditions = item.get("status", {}).get("conditions", ())
    ready = next((one for one in conditions if one["type"] == "Ready"), {})
    return "Ready" if ready.get("status") == "True" else f"not Ready ({ready.get('reason')})"


def _has_addresses(endpoints):
    return "has addresses" if addresses_in(endpoints) else "has no address"


def _mode(serverless_service):
    return f"{serverless_service['spec']['mode']}, {_readiness(serverless_service)}"


_FOLLOWED = {
    f"/apis/{SERVING}/services": _readiness,
    f"/apis/{SERVING}/routes": _readiness,
    f"/apis/{SERVING}/revisions": _readiness,
    f"/apis/{_AUTOSCALING}/podautoscalers": lambda item: item["spec"].get("reachability"),
    f"/apis/{NETWORKING}/serverlessservices": _mode,
    "/api/v1/endpoints": _has_addresses,
}


class Knative:
    def __init__(self, lab, stack):
        self._lab, self._api, self._stack = lab, lab.api, stack
        self._states = defaultdict(list)  # by namespace, kind and name: the times and states
        self._install()
        network = Network(lab, stack)
        for path, describe in _FOLLOWED.items():
            follow(lab.api, path, partial(self._see, describe), stack)
        self._start_endpoint_controllers()
        self._start_webhook()
        # Both of these listen on port 8080 of every interface, and have no setting for it.
        own_ports = [sys.executable, "-m", "harness.neighbours.own_ports"]
        self._start("controller", [*own_ports, str(lab.control_plane.port)], PYTHONPATH=str(ROOT))
        self.process = self._start("autoscaler", POD_IP=AUTOSCALER, HTTP_PROXY=network.proxy)

    def is_content(self, namespace, name):
        """Whether the Knative Service of this name, and all that belongs to it, is ready."""
        revision = f"{name}-one"
        wanted = {
            ("Service", name): "Ready",
            ("Route", name): "Ready",
            ("Revision", revision): "Ready",
            ("PodAutoscaler", revision): "Reachable",
            ("ServerlessService", revision): "Proxy, Ready",  # the default at so small a scale
            ("Endpoints", revision): "has addresses",
            ("Endpoints", f"{revision}-private"): "has addresses",
        }
        found = {key: self._states[namespace, *key] for key in wanted}
        return {key: states[-1][1] for key, states in found.items() if states} == wanted

    def changes(self, namespace, since):
        """Each change in the state of one of Knative's objects, in order."""
        changes = [
            (at - since, f"{kind} {name}: {state}")
            for (found_in, kind, name), states in list(self._states.items())
            for at, state in states
            if found_in == namespace and at > since
        ]
        return [f"{after:.1f}s {change}" for after, change in sorted(changes)]

    def _see(self, describe, item):
        meta, state = item["metadata"], describe(item)
        states = self._states[meta["namespace"], item["kind"], meta["name"]]
        if not states or states[-1][1] != state:
            states.append((time.time(), state))

    def _install(self):
        plane = self._lab.control_plane
        plane.install_crds(KNATIVE.folder / "crds")
        self._api.create({"kind": "Namespace", "metadata": {"name": _NAMESPACE}})
        succeeded(plane.run("kubectl", "create", "-f", str(KNATIVE.folder / "configmaps")))
        ports = [{"name": "http", "port": 8012}, {"name": "http2", "port": 8013}]
        activator = {"metadata": {"name": "activator-service", "namespace": _NAMESPACE}}
        self._api.create(activator | {"kind": "Service", "spec": {"ports": ports}})
        subsets = [{"addresses": [{"ip": ACTIVATOR}], "ports": ports}]
        self._api.call("POST", path_of("Endpoint", _NAMESPACE), activator | {"subsets": subsets})

    def _spawn(self, name, command, environment=None):
        process = self._lab.spawn(name, command, environment)
        self._stack.callback(process.kill)
        return process

    def _start(self, name, launcher=(), **environment):
        environment |= {
            "KUBECONFIG": str(self._lab.control_plane.kubeconfig),
            "SYSTEM_NAMESPACE": _NAMESPACE,
            "POD_NAME": name,
            "PROFILING_PORT": str(free_port()),
        }
        return self._spawn(f"knative-{name}", [*launcher, str(KNATIVE.folder / name)], environment)

    def _start_endpoint_controllers(self):
        """The lab's own controller manager leaves these out."""
        command = [
            program("kube-controller-manager"),
            f"--kubeconfig={self._lab.control_plane.kubeconfig}",
            "--controllers=endpoint,endpointslice",
            "--leader-elect=false",
            "--secure-port=0",
        ]
        self._spawn("endpoint-controllers", command)

    def _start_webhook(self):
        authority, port = self._lab.authority, free_port()
        files = (*authority.issue("knative"), authority.certificate)
        names = ("server-cert.pem", "server-key.pem", "ca-cert.pem")
        data = {
            name: base64.b64encode(file.read_bytes()).decode()
            for name, file in zip(names, files, strict=True)
        }
        metadata = {"name": "webhook-certs", "namespace": _NAMESPACE}
        self._api.create({"kind": "Secret", "metadata": metadata, "data": data})
        process = self._start("webhook", WEBHOOK_NAME="webhook", WEBHOOK_PORT=str(port))
        groups = [version.partition("/")[0] for version in (SERVING, _AUTOSCALING, NETWORKING)]
        rule = {"apiGroups": groups, "apiVersions": ["*"], "resources": ["*"]}
        url = f"https://{LOOPBACK}:{port}/defaulting"
        hook = {
            "name": "defaulting.knative.example.com",
            "clientConfig": {"url": url, "caBundle": data["ca-cert.pem"]},
            "rules": [rule | {"operations": ["CREATE", "UPDATE"]}],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
        }
        path = path_of("MutatingWebhookConfiguration", version=_ADMISSION)
        self._api.call("POST", path, {"metadata": {"name": "knative"}, "webhooks": [hook]})
        self._stack.callback(self._api.call, "DELETE", f"{path}/knative")
        process.wait_until(self._sets_defaults)

    def _sets_defaults(self):
        path = f"{path_of('Service', _NAMESPACE, version=SERVING)}?dryRun=All"
        try:
            return (
                "traffic" in self._api.call("POST", path, service(_NAMESPACE, "probe", 0))["spec"]
            )
        except ApiRefusalError:
            return False
