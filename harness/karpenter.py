"""A lab with the real Karpenter, whose Events reach reactor through the bridge and Kafka."""

import secrets
from contextlib import contextmanager

from harness.chart import install_with_kafka
from harness.observer import marks_of
from harness.world import World
from reactor.lab.karpenter import Karpenter
from reactor.lab.lab import open_lab
from reactor.lab.manifests import OPT_IN, node_event
from reactor.lab.stage import Stage

# What holds a workload's pod, as arguments of `Stage.deploy`.
HOLDS = {
    "none": {},
    "budget": {"labels": OPT_IN | {"reactor/on-eviction": "false"}, "budget": True},
    "webhook": {"labels": OPT_IN},
}


class Cloud:
    def __init__(self, lab):
        self.lab, self.karpenter = lab, Karpenter(lab)
        self.world = World(lab, install_with_kafka(lab, kinds=()))
        self.world.start(suffix="-bridge")
        self.service = None
        self.fenced = set()  # every node that ever was
        lab.feed("Node").subscribers.append(self._see_node)

    def start(self, *flags):
        self.stop()
        self.service = self.world.start_with_webhook(*flags)

    def stop(self):
        if self.service:
            self.service.kill()

    def stage(self, name="", **options):
        return Stage(self.lab, self.karpenter, name or f"p{secrets.token_hex(3)}", **options)

    def interrupt(self, node):
        """As Karpenter on AWS passes a spot notice on."""
        self.lab.api.create(node_event(node, "SpotInterrupted"))

    def events(self, stage):
        events = self.lab.api.list("Event", stage.name)
        return [event for event in events if event["source"].get("component") == "reactor"]

    def reasons(self, stage):
        return [event["reason"] for event in self.events(stage)]

    def karpenter_said(self):
        """What it did to nodes."""
        lines = self.karpenter.process.output().splitlines()
        return [line for line in lines if '"NodeClaim"' in line or "disrupting" in line][-100:]

    def marks(self, stage):
        kinds = ("Deployment", "StatefulSet", "ReplicaSet", "Pod")
        items = [item for kind in kinds for item in self.lab.api.list(kind, stage.name)]
        items += [
            node for node in self.lab.api.list("Node") if stage.name in node["metadata"]["name"]
        ]
        items += self.world.placeholders(stage.name)
        return [mark for item in items for mark in marks_of(item)]

    def _see_node(self, _, node):
        if any("leaving" in mark for mark in marks_of(node)):
            self.fenced.add(node["metadata"]["name"])


@contextmanager
def open_cloud():
    with open_lab() as lab:
        yield Cloud(lab)
