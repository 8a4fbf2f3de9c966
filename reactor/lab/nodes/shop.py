"""One real HTTP server behind a Service, and what a drain of its node costs its clients."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import urllib3

from reactor.lab import manifests
from reactor.lab.api import Json
from reactor.lab.nodes.cluster import Cluster
from reactor.lab.nodes.images import PYTHON_IMAGE
from reactor.lab.nodes.traffic import Tally, failure_of, traffic
from reactor.lab.processes import wait_for

STARTUP = 3.0
PORT = 8080

_NAME = "web"
_AFTERMATH = 1.5  # seconds; kube-proxy may take one to follow the last change


@dataclass(frozen=True)
class Outcome:
    requests: Tally
    downtime: float  # with no ready pod
    new_pods: int
    drain: float  # seconds


class Shop:
    """Each has a namespace and a cluster IP of its own, so no connection of another lingers."""

    def __init__(
        self,
        cluster: Cluster,
        namespace: str,
        labels: Mapping[str, str],
        kind: str = "Deployment",
        pre_stop_sleep: int = 0,
    ) -> None:
        self._cluster, self.namespace, api = cluster, namespace, cluster.api
        self.story = cluster.history.of(namespace, _NAME)
        api.create({"kind": "Namespace", "metadata": {"name": namespace}})
        wait_for(lambda: api.list("ServiceAccount", namespace), "the namespace's account")
        api.create(manifests.workload(kind, namespace, _NAME, _template(pre_stop_sleep), labels))
        metadata = {"name": _NAME, "namespace": namespace}
        spec = {"selector": {"app": _NAME}, "ports": [{"port": PORT}]}
        service = api.create({"kind": "Service", "metadata": metadata, "spec": spec})
        self.address: str = service["spec"]["clusterIP"]
        wait_for(self.story.serving, "the server to start")
        wait_for(self._answers, "the Service to answer")

    def drain(self) -> Outcome:
        """Drains the server's node under traffic, and opens it again."""
        [node], story = self.story.nodes(), self.story
        pods_before, down_before = story.new_pods, story.downtime()

        def has_moved() -> bool:
            alone = len(story.pods) == len(story.serving()) == story.counts[-1] == 1
            return alone and node not in story.nodes()

        with traffic(self.address, PORT) as requests:
            began = time.monotonic()
            self._cluster.kubectl("drain", node, "--delete-emptydir-data")
            took = time.monotonic() - began
            wait_for(has_moved, "the server to run on another node")
            time.sleep(_AFTERMATH)
        self._cluster.kubectl("uncordon", node)
        return Outcome(requests, story.downtime() - down_before, story.new_pods - pods_before, took)

    def close(self) -> None:
        self._cluster.api.delete("Namespace", "", self.namespace)
        wait_for(lambda: not self.story.pods, "the server to stop")

    def _answers(self) -> bool:
        with urllib3.HTTPConnectionPool(self.address, PORT) as connections:
            return not failure_of(connections)


def _template(pre_stop_sleep: int) -> Json:
    source = Path(__file__).with_name("server.py").read_text()
    container: Json = {
        "name": "server",
        "image": PYTHON_IMAGE,
        "imagePullPolicy": "Never",
        "command": ["python3", "-c", source, str(PORT), str(STARTUP)],
        "readinessProbe": {"tcpSocket": {"port": PORT}, "periodSeconds": 1},
    }
    if pre_stop_sleep:
        container["lifecycle"] = {"preStop": {"sleep": {"seconds": pre_stop_sleep}}}
    return {"metadata": {"labels": {"app": _NAME}}, "spec": {"containers": [container]}}
