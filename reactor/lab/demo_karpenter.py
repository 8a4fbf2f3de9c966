"""A consolidation and a drift beside the real Karpenter, without reactor and with it."""

import os
from collections.abc import Mapping

from reactor.lab import isolation, manifests
from reactor.lab.karpenter import LAUNCH, Karpenter
from reactor.lab.lab import Lab, open_lab
from reactor.lab.programs import KARPENTER_VERSION, say
from reactor.lab.service import COMMAND
from reactor.lab.stage import STARTUP, Cost, Stage
from reactor.lab.webhook import Registration

TOPIC = "reactor-notices"


def run_karpenter_demo() -> int:
    if not isolation.is_isolated():
        os.execv(COMMAND[0], [*isolation.COMMAND, *COMMAND, "demo", "--karpenter"])
    say("Starting Kubernetes, Kafka and Karpenter, in a network namespace of their own ...")
    with open_lab() as lab:
        karpenter = Karpenter(lab)
        print(
            f"Lab: Karpenter {KARPENTER_VERSION} with a simulated cloud, {lab.kafka.description}."
        )
        print(f"A node launches in {LAUNCH:g} s, and a pod starts in {STARTUP:g} s.")
        lab.kafka.create_topic(TOPIC)
        kafka, webhook = f"--kafka-brokers={lab.kafka.address}", Registration(lab, "reactor")
        webhook.register()
        lab.reactor("bridge", kafka).wait_for_kafka()
        lab.reactor("run", kafka, *webhook.flags()).wait_for_kafka()
        webhook.wait()
        protected = []
        for title, show in (
            ("Two half-empty nodes are consolidated", _consolidate),
            ("Two drifted nodes are replaced", _drift),
        ):
            print(f"\n{title:40}{'down':>8}{'took':>8}{'new pods':>10}{'nodes launched':>16}")
            _print("without reactor", show(lab, karpenter, "plain", {}))
            protected.append(show(lab, karpenter, "protected", manifests.OPT_IN))
            _print("with reactor", protected[-1])
        return int(any(cost.down for cost in protected))


def _consolidate(lab: Lab, karpenter: Karpenter, name: str, labels: Mapping[str, str]) -> Cost:
    stage = Stage(lab, karpenter, f"idle-{name}")
    stage.deploy(2, labels=labels)
    stage.begin()
    return stage.finish(stage.has_shrunk)


def _drift(lab: Lab, karpenter: Karpenter, name: str, labels: Mapping[str, str]) -> Cost:
    stage = Stage(lab, karpenter, f"old-{name}")
    stage.deploy(2, labels=labels)
    stage.drift()
    return stage.finish(stage.is_replaced)


def _print(who: str, cost: Cost) -> None:
    times = f"{cost.down:6.1f} s{cost.seconds:6.0f} s"
    print(f"  {who:38}{times}{sum(cost.new_pods):10}{cost.launched:16}", flush=True)
