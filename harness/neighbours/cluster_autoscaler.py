"""Cluster Autoscaler with its kwok provider, which launches a node by making a Node object."""

import json
import threading

from harness.neighbours.folder import CLUSTER_AUTOSCALER
from reactor.lab import manifests
from reactor.lab.processes import LOOPBACK, free_port

_GROUP = "lab/group"
_STARTING = {"key": "startup-taint.cluster-autoscaler.kubernetes.io/lab", "effect": "NoSchedule"}
_STATUS = "cluster-autoscaler-status"
# Only the waits before a scale-down are shortened. What it then does to a node takes as long as
# in any cluster: a second look and the first eviction after 5 s, and another every 10 s.
_TIMERS = (
    "--scan-interval=1s",
    "--scale-down-unneeded-time=2s",
    "--scale-down-delay-after-add=1s",
    "--scale-down-delay-after-failure=1s",
    "--unremovable-node-recheck-timeout=1s",
)


class ClusterAutoscaler:
    """One node group, of nodes with four CPUs. Each test has a process of its own."""

    def __init__(self, world):
        self._world, self._process = world, None
        self._given, self._seen, self._launch = set(), set(), 0
        subscribers = world.lab.feed("Node").subscribers
        subscribers.append(self._see_node)
        world.cleanups.append(lambda: subscribers.remove(self._see_node))

    def node(self, letter, stays=False):
        node = self._manifest(f"{self._world.namespace}-{letter}")
        if stays:
            keep = {"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"}
            node["metadata"]["annotations"] |= keep
        name = self._world.api.create(node)["metadata"]["name"]
        self._given.add(name)
        return name

    def start(self, *flags, launch=0):
        """A node that it adds takes no pod for `launch` seconds."""
        self._launch = launch
        world, kubeconfig = self._world, str(self._world.lab.control_plane.kubeconfig)
        self._configure_provider()
        command = [
            CLUSTER_AUTOSCALER.program,
            "--cloud-provider=kwok",
            "--leader-elect=false",
            f"--kubeconfig={kubeconfig}",
            f"--address={LOOPBACK}:{free_port()}",
            "--kube-client-qps=100",
            *_TIMERS,
            *flags,
        ]
        environment = {
            "KUBECONFIG": kubeconfig,
            "KWOK_PROVIDER_MODE": "local",
            "POD_NAMESPACE": world.namespace,
        }
        self._process = world.lab.spawn(f"autoscaler-{world.namespace}", command, environment)
        world.cleanups.append(lambda: world.api.delete("ConfigMap", "kube-system", _STATUS))
        world.cleanups.append(self._process.kill)
        self._process.wait_until(self._has_scanned)

    def nodes(self):
        return sorted(node["metadata"]["name"] for node in self._world.api.list("Node"))

    def launched(self):
        return sorted(node for node in self._seen - self._given if self._world.namespace in node)

    def failures(self, node):
        """Its reasons for each time that it gave up on removing the node."""
        return [
            event["message"]
            for event in self._world.api.list("Event", "default")
            if (event["involvedObject"]["name"], event["reason"]) == (node, "ScaleDownFailed")
        ]

    def output(self):
        return self._process.output() if self._process else ""

    def _manifest(self, name):
        group = self._world.namespace
        node = manifests.node(name, {_GROUP: group}, cpu="4") | {"apiVersion": "v1"}
        node["spec"]["providerID"] = f"kwok:{name}"
        node["metadata"]["annotations"] = {
            "kwok.x-k8s.io/node": "fake",
            "cluster-autoscaler.kwok.nodegroup/name": group,
            "cluster-autoscaler.kwok.nodegroup/max-count": "5",
        }
        return node

    def _configure_provider(self):
        template = self._manifest("template")
        del template["metadata"]["labels"][manifests.HOSTNAME]  # every launch would share it
        template["spec"]["taints"] = [_STARTING] if self._launch else []
        templates = {"apiVersion": "v1", "kind": "List", "items": [template]}
        config = {
            "apiVersion": "v1alpha1",
            "readNodesFrom": "configmap",
            "configmap": {"name": "kwok-provider-templates"},
            "nodegroups": {"fromNodeLabelKey": _GROUP},
            "nodes": {"skipTaint": True},
        }
        for key, content in (("templates", templates), ("config", config)):
            self._world.create("ConfigMap", f"kwok-provider-{key}", data={key: json.dumps(content)})

    def _has_scanned(self):
        maps = self._world.api.list("ConfigMap", "kube-system")
        reports = (item["data"]["status"] for item in maps if item["metadata"]["name"] == _STATUS)
        return any("autoscalerStatus: Running" in report for report in reports)

    def _see_node(self, change, node):
        if change == "ADDED":
            name = node["metadata"]["name"]
            self._seen.add(name)
            if _STARTING in node["spec"].get("taints", ()):
                timer = threading.Timer(self._launch, self._world.taint, [name])
                timer.start()
                self._world.cleanups.append(timer.cancel)
