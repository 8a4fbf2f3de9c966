"""Stands in for the parts of Knative that carry requests, which simulated kubelets cannot run."""

import ipaddress
import itertools
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import orjson
import urllib3

from reactor.lab.api import ApiRefusalError, path_of
from reactor.lab.processes import LOOPBACK

NETWORKING = "networking.internal.knative.dev/v1alpha1"
# Nothing dials these addresses. The autoscaler only names them to its HTTP proxy.
ACTIVATOR, AUTOSCALER, _FIRST_POD = "10.244.0.1", "10.244.0.2", ipaddress.ip_address("10.244.1.0")

_MERGE = "application/merge-patch+json"
_IDLE = b"\x0a\x03pod"  # queue-proxy's statistics in protobuf: a pod's name, and no requests


def follow(api, path, see, stack):
    """Calls `see` with every state of every object under `path`, until `stack` is closed."""
    stopped = threading.Event()
    stack.callback(stopped.set)

    def run():
        while not stopped.is_set():
            with suppress(urllib3.exceptions.HTTPError):
                response = api.stream(f"{path}?watch=1&timeoutSeconds=100")
                # The API server answers 429 while it fills its cache for a new CRD.
                for line in () if response.status == 429 else response:
                    event = orjson.loads(line)
                    if event["type"] in ("ADDED", "MODIFIED") and not stopped.is_set():
                        see(event["object"])
            stopped.wait(0.1)

    threading.Thread(target=run, daemon=True).start()


class Network:
    """Gives pods addresses, marks Ingresses ready, and answers the autoscaler as its HTTP proxy."""

    def __init__(self, lab, stack):
        self._api, self._pod_numbers = lab.api, itertools.count()
        follow(lab.api, path_of("Pod"), self._give_address, stack)
        follow(lab.api, path_of("Ingress", version=NETWORKING), self._mark_ready, stack)
        self.proxy = self._serve(stack)

    def _give_address(self, pod):
        is_knatives = "serving.knative.dev/revision" in pod["metadata"].get("labels", {})
        if is_knatives and pod["spec"].get("nodeName") and "podIP" not in pod["status"]:
            address = str(_FIRST_POD + next(self._pod_numbers))
            self._patch_status(pod, {"podIP": address, "podIPs": [{"ip": address}]})

    def _mark_ready(self, ingress):
        generation = ingress["metadata"]["generation"]
        if ingress.get("status", {}).get("observedGeneration") != generation:
            conditions = ("LoadBalancerReady", "NetworkConfigured", "Ready")
            balancer = {"ingress": [{"domainInternal": "gateway.lab.svc.cluster.local"}]}
            status = {
                "observedGeneration": generation,
                "conditions": [{"type": one, "status": "True"} for one in conditions],
                "publicLoadBalancer": balancer,
                "privateLoadBalancer": balancer,
            }
            self._patch_status(ingress, status)

    def _patch_status(self, item, status):
        meta = item["metadata"]
        path = path_of(item["kind"], meta["namespace"], meta["name"], item["apiVersion"])
        body = {"metadata": {"resourceVersion": meta["resourceVersion"]}, "status": status}
        with suppress(ApiRefusalError):  # if it has changed, its next state is on its way
            self._api.call("PATCH", f"{path}/status", body, _MERGE)

    def _answer(self, url):
        """A pod's statistics, or the name of whatever is behind a revision's Service."""
        if url.path == "/metrics":
            return _IDLE
        name, namespace, *_ = url.hostname.split(".")
        with suppress(ApiRefusalError):
            endpoints = self._api.call("GET", f"/api/v1/namespaces/{namespace}/endpoints/{name}")
            if ACTIVATOR in addresses_in(endpoints):
                return b"activator"
        return b"queue"

    def _serve(self, stack):
        answer = self._answer

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                body = answer(urlsplit(self.path))
                self.send_response(200)
                self.send_header("Content-Type", "application/protobuf")
                with suppress(ConnectionError):  # the autoscaler gives up when a pod goes
                    self.end_headers()
                    self.wfile.write(body)

            def log_message(self, *_):
                pass

        server = stack.enter_context(ThreadingHTTPServer((LOOPBACK, 0), Handler))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        stack.callback(server.shutdown)
        return f"http://{LOOPBACK}:{server.server_port}"


def addresses_in(endpoints):
    """Those that are ready."""
    subsets = endpoints.get("subsets") or ()
    return [one["ip"] for subset in subsets for one in subset.get("addresses", ())]
