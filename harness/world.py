"""One test's share of the lab: a namespace, nodes, a topic, and reactor as the chart runs it."""

import json
import secrets
from contextlib import suppress
from email.utils import formatdate
from functools import cached_property

import orjson

from harness.forked import run_cli
from harness.observer import NAMESPACED, Observer
from reactor.kube import leader_state
from reactor.lab import manifests
from reactor.lab.api import ApiRefusalError, path_of
from reactor.lab.kubelets import now_text
from reactor.lab.webhook import Registration
from reactor.store.store import Store

KARPENTER_TAINT = {"key": "karpenter.sh/disrupted", "effect": "NoSchedule"}
BLOCKED = "Pdb prevents pod evictions (PodDisruptionBudget=[shop/api])"


def preferring(*nodes):
    """For a pod spec: the scheduler takes the first of these that is open, then the next."""

    def term(position, node):
        host = {"key": manifests.HOSTNAME, "operator": "In", "values": [node]}
        return {"weight": 100 - 20 * position, "preference": {"matchExpressions": [host]}}

    terms = [term(position, node) for position, node in enumerate(nodes)]
    return {
        "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": terms}}
    }


def spot(instance_type):
    """The labels of a node in that market."""
    return {
        "eks.amazonaws.com/capacityType": "SPOT",
        "node.kubernetes.io/instance-type": instance_type,
        "topology.kubernetes.io/zone": "z1",
    }


class World(Observer):
    def __init__(self, lab, release):
        super().__init__(lab, f"t{secrets.token_hex(4)}")
        self.release, self.topic = release, self.namespace
        self.services, self.cleanups = [], []
        self.api.create({"kind": "Namespace", "metadata": {"name": self.namespace}})
        lab.kafka.create_topic(self.topic, partitions=2)

    def close(self):
        for service in self.services:
            service.kill()
        for cleanup in reversed(self.cleanups):
            cleanup()
        for kind in NAMESPACED:
            self.api.delete(kind, self.namespace, gracePeriodSeconds=0)
        for placeholder in self.placeholders():
            meta = placeholder["metadata"]
            with suppress(ApiRefusalError):
                self.api.delete("Pod", meta["namespace"], meta["name"])
        for kind in ("NodeClaim", "NodePool", "Node"):
            self.api.delete(kind)
        with suppress(ApiRefusalError):  # the next test's leader must inherit nothing of this one
            self.annotate_lease(leader_state.NO_STATE)

    def annotate_lease(self, annotations):
        self.api.patch("Lease", "reactor", "reactor", {"metadata": {"annotations": annotations}})

    def posted_state(self):
        annotations = self.api.get("Lease", "reactor", "reactor")["metadata"]["annotations"]
        return leader_state.read(annotations, Store())

    def posted_backoffs(self):
        return [one for workload in self.posted_state().workloads for one in workload.backoffs]

    # Arranging

    def node(self, letter, **options):
        return self.api.create(manifests.node(f"{self.namespace}-{letter}", **options))["metadata"][
            "name"
        ]

    def nodes(self, count=2, **options):
        return [self.node(letter, **options) for letter in "abcdefghijklmnop"[:count]]

    def manifest(
        self, name="api", on="", kind="Deployment", startup=0.4, labels=None, spec=None, pod=None
    ):
        """`labels` are reactor's, without the prefix. `spec` and `pod` add to the two specs."""
        template = manifests.pod_template(name, on, startup)
        template["spec"] |= pod or {}
        given = {"enabled": "true", **(labels or {})}
        ours = {f"reactor/{key}": value for key, value in given.items() if value is not None}
        item = manifests.workload(kind, self.namespace, name, template, ours)
        item["spec"] |= spec or {}
        return item

    def deploy(self, name="api", on="", budget=True, **options):
        return self.apply(self.manifest(name, on, **options), budget)

    def apply(self, item, budget=True):
        name = item["metadata"]["name"]
        self.api.create(item)
        if budget:
            self.budget(name, **({} if budget is True else budget))
        story = self.story(name)
        self.until(lambda: len(story.serving()) == item["spec"]["replicas"], f"{name} to start")
        return story

    def budget(self, name, app="", **spec):
        self.api.create(manifests.budget(self.namespace, name, app, **spec))

    def create(self, kind, name, namespaced=True, metadata=None, **fields):
        meta = {
            "name": name,
            **({"namespace": self.namespace} if namespaced else {}),
            **(metadata or {}),
        }
        return self.api.create({"kind": kind, "metadata": meta, **fields})

    def hpa(self, name="api", **bounds):
        target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}
        spec = {"scaleTargetRef": target, "minReplicas": 1, "maxReplicas": 1, **bounds}
        return self.create("HorizontalPodAutoscaler", name, spec=spec)

    def claim(self, node, *conditions, spec=None, **fields):
        status = {
            "nodeName": node,
            "providerID": f"aws:///us-east-1a/{manifests.instance_id(node)}",
            "conditions": [
                {"type": c, "status": "True", "lastTransitionTime": now_text()} for c in conditions
            ],
        }
        self.create("NodeClaim", f"claim-{node}", False, spec=spec or {}, status=status, **fields)
        return f"claim-{node}"

    def launch(self, *flags, environment=None, release=None, suffix="", server=""):
        arguments, rendered = (release or self.release).command(suffix, server=server)
        own = {"REACTOR_KAFKA_TOPIC": self.topic, "REACTOR_KAFKA_GROUP": self.topic}
        service = self.lab.reactor(
            *arguments, *flags, environment=rendered | own | (environment or {})
        )
        self.services.append(service)
        return service

    def start(self, *flags, **options):
        service = self.launch(*flags, **options)
        service.wait_for_kafka()
        return service

    def start_standby(self, *flags, **options):
        """Only a leader reads Kafka, so this waits for the watches alone."""
        service = self.launch(*flags, **options)
        service.wait_until(service.is_ready)
        return service

    @cached_property
    def webhook(self):
        return self._register(self.namespace)

    @cached_property
    def second_webhook(self):
        return self._register(f"{self.namespace}-1")

    def _register(self, name):
        """The chart's own rules, at a loopback address."""
        registration = Registration(self.lab, name)
        registration.register(self.release.hook())
        self.cleanups.append(registration.remove)
        return registration

    def start_with_webhook(self, *flags, **options):
        service = self.start(*self.webhook.flags(), *flags, **options)
        self.webhook.wait(self.namespace)
        return service

    def evict(self, pod, annotations=None, **options):
        """The status of one eviction, and the API server's words."""
        name = pod["metadata"]["name"]
        metadata = {"name": name, "annotations": annotations or {}}
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata}
        try:
            path = f"{path_of('Pod', self.namespace, name)}/eviction"
            self.api.call("POST", path, eviction | {"deleteOptions": options})
        except ApiRefusalError as refusal:
            return refusal.status, str(refusal)
        return 201, ""

    def restart(self, service):
        service.kill()
        service.start()

    # Acting

    def publish(self, message, **options):
        value = message if message is None or isinstance(message, bytes) else orjson.dumps(message)
        self.lab.kafka.publish(self.topic, value, **options)

    def interrupt(self, node, **options):
        self.publish(manifests.spot_warning(node), **options)

    def tell(self, name, reason, message="", kind="Node", **options):
        self.publish(manifests.node_event(name, reason, message, kind), **options)

    def caught_up(self, service):
        """Returns once the service has read everything published so far."""
        series = 'reactor_notices_total{cause="rebalance",outcome="unknown_node"}'
        before = service.metric(series)
        for partition in (0, 1):
            self.publish(
                manifests.node_event("nowhere", "RebalanceRecommendation"), partition=partition
            )
        self.until(lambda: service.metric(series) >= before + 2, "the service to catch up")

    def patch(self, kind, name, body, manager="lab"):
        namespace = "" if kind.startswith(("Node", "Namespace")) else self.namespace
        return self.api.patch(kind, namespace, name, body, manager)

    def cordon(self, node, on=True):
        self.patch("Node", node, {"spec": {"unschedulable": on}})

    def taint(self, node, *taints):
        """Replace the node's taints, but for reactor's own."""
        while True:
            current = self.api.get("Node", "", node)
            fence = [t for t in current["spec"].get("taints", ()) if t["key"] == "reactor/leaving"]
            guard = {"resourceVersion": current["metadata"]["resourceVersion"]}
            try:
                return self.patch(
                    "Node", node, {"metadata": guard, "spec": {"taints": [*fence, *taints]}}
                )
            except ApiRefusalError as refusal:
                if refusal.status != 409:
                    raise

    def set_condition(self, node, kind, message="", status="True"):
        body = {"status": {"conditions": [{"type": kind, "status": status, "message": message}]}}
        path = f"/api/v1/nodes/{node}/status"
        self.api.call("PATCH", path, body, "application/strategic-merge-patch+json")

    def announce_maintenance(self, node, starts):
        detail = {
            "service": "EC2",
            "eventTypeCategory": "scheduledChange",
            "startTime": formatdate(starts, usegmt=True),
            "affectedEntities": [{"entityValue": manifests.instance_id(node)}],
        }
        self.publish({"detail-type": "AWS Health Event", "time": now_text(), "detail": detail})

    def forget_the_topic(self):
        """A flag with which a restarted service cannot read again what was published."""
        self.lab.kafka.create_topic(f"{self.topic}-empty")
        return f"--kafka-topic={self.topic}-empty"

    def hold_starts(self, node):
        """Pods on this node stay unready until `ready_on` is called."""
        self.lab.kubelets.startups[node] = "never"

    def pods_on(self, node, story):
        """Waits until there is one that is not on its way out."""

        def placed():
            staying = (
                p for p in list(story.pods.values()) if "deletionTimestamp" not in p["metadata"]
            )
            return [pod for pod in staying if pod["spec"].get("nodeName") == node]

        return self.until(placed, f"a pod on {node}")

    def ready_on(self, node, story):
        pods = self.pods_on(node, story)
        self.lab.kubelets.startups.pop(node, None)
        for pod in pods:
            self.lab.kubelets.set_ready(pod, True)

    def time_out(self, kind="Deployment"):
        """Shorten the wait only now, so that a slow machine cannot make it end too early."""
        self.patch(kind, "api", {"metadata": {"labels": {"reactor/timeout": "1s"}}})

    def kubectl(self, *arguments):
        return self.lab.control_plane.run("kubectl", "-n", self.namespace, *arguments)

    def drain(self, node):
        command = self.lab.control_plane.command("kubectl", "drain", node)
        process = self.lab.spawn(f"drain-{node}", command)
        self.cleanups.append(process.kill)
        return process

    def cli(self, *arguments):
        return run_cli(*arguments, f"--kubeconfig={self.lab.service_kubeconfig}")

    def cli_json(self, *arguments):
        result = self.cli(*arguments, "-o", "json")
        assert result.stdout, result.stderr
        return json.loads(result.stdout)
