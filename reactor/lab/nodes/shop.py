"""One real HTTP server behind a Service, and what a drain of its node costs its clients."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from reactor.lab import manifests
from reactor.lab.api import Json
from reactor.lab.nodes.cluster import Cluster
from reactor.lab.nodes.images import PYTHON_IMAGE
from reactor.lab.nodes.traffic import Tally, failure_on_new_connection, traffic
from reactor.lab.processes import wait_for

STARTUP = 3.0
PORT = 8080
NAME = "web"

_AFTERMATH = 1.5  # seconds; kube-proxy may take one to follow the last change


@dataclass(frozen=True)
class Outcome:
    requests: Tally
    downtime: float  # with no ready pod
    new_pods: int
    drain: float  # seconds


@dataclass(frozen=True)
class Server:
    startup: float = STARTUP
    on_sigterm: str = "finish"
    pre_stop_sleep: int = 0
    container: Json = field(default_factory=dict)  # further fields, of the container and its pod
    pod: Json = field(default_factory=dict)

    def template(self) -> Json:
        source = Path(__file__).with_name("server.py").read_text()
        container = python("server", source, str(PORT), str(self.startup), self.on_sigterm)
        container["readinessProbe"] = {"tcpSocket": {"port": PORT}, "periodSeconds": 1}
        if self.pre_stop_sleep:
            container["lifecycle"] = {"preStop": {"sleep": {"seconds": self.pre_stop_sleep}}}
        spec = {"containers": [container | self.container], **self.pod}
        return {"metadata": {"labels": {"app": NAME}}, "spec": spec}


def python(name: str, source: str, *arguments: str) -> Json:
    """A container that runs this program."""
    command = ["python3", "-c", source, *arguments]
    return {"name": name, "image": PYTHON_IMAGE, "imagePullPolicy": "Never", "command": command}


class Shop:
    """Each has a namespace and a cluster IP of its own, so no connection of another lingers."""

    def __init__(
        self,
        cluster: Cluster,
        namespace: str,
        labels: Mapping[str, str],
        kind: str = "Deployment",
        server: Server | None = None,
        on: str = "",
    ) -> None:
        self._cluster, self.namespace, api = cluster, namespace, cluster.api
        self.story = cluster.history.of(namespace, NAME)
        api.create({"kind": "Namespace", "metadata": {"name": namespace}})
        wait_for(lambda: api.list("ServiceAccount", namespace), "the namespace's account")
        template = (server or Server()).template()
        if on:
            template["spec"]["affinity"] = manifests.pod_template(NAME, on)["spec"]["affinity"]
        api.create(manifests.workload(kind, namespace, NAME, template, labels))
        metadata = {"name": NAME, "namespace": namespace}
        spec = {"selector": {"app": NAME}, "ports": [{"port": PORT}]}
        service = api.create({"kind": "Service", "metadata": metadata, "spec": spec})
        self.address: str = service["spec"]["clusterIP"]
        wait_for(self.story.serving, "the server to start")
        wait_for(self._answers, "the Service to answer")

    def drain(self, *flags: str) -> Outcome:
        """Drains the server's node under traffic, and opens it again."""
        [node] = self.story.nodes()
        flags = ("--delete-emptydir-data", "--timeout=120s", *flags)
        try:
            return self.replace(lambda: self._cluster.kubectl("drain", node, *flags))
        finally:
            self._cluster.kubectl("uncordon", node)

    def roll(self) -> Outcome:
        restart = ("rollout", "restart", f"deployment/{NAME}", f"--namespace={self.namespace}")
        return self.replace(lambda: self._cluster.kubectl(*restart))

    def replace(self, action: Callable[[], object]) -> Outcome:
        """Under traffic, from the action until another pod serves alone."""
        story = self.story
        olds, pods_before, down_before = set(story.pods), story.new_pods, story.downtime()

        def is_replaced() -> bool:
            alone = len(story.pods) == len(story.serving()) == story.counts[-1] == 1
            return alone and olds.isdisjoint(story.pods)

        with traffic(self.address, PORT) as requests:
            began = time.monotonic()
            action()
            took = time.monotonic() - began
            wait_for(is_replaced, "another pod to serve")
            time.sleep(_AFTERMATH)
        return Outcome(requests, story.downtime() - down_before, story.new_pods - pods_before, took)

    def close(self) -> None:
        self._cluster.api.delete("Namespace", "", self.namespace)
        wait_for(lambda: not self.story.pods, "the server to stop")

    def _answers(self) -> bool:
        return not failure_on_new_connection(self.address, PORT)
