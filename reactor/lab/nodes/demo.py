"""A drain on real nodes, in failed requests, without reactor and with it."""

import os
import sys
from collections.abc import Mapping

from reactor.lab import manifests
from reactor.lab.nodes import enclosure
from reactor.lab.nodes.cluster import WORKERS, Cluster, open_cluster
from reactor.lab.nodes.shop import STARTUP, Outcome, Shop
from reactor.lab.nodes.traffic import RATE
from reactor.lab.programs import say
from reactor.lab.service import COMMAND


def run_nodes_demo() -> int:
    if not enclosure.is_enclosed():
        os.execv(COMMAND[0], [*enclosure.COMMAND, *COMMAND, "demo", "--nodes"])
    say("Starting Kubernetes and building the image, in namespaces of their own ...")
    with open_cluster() as cluster:
        print(f"Lab: Kubernetes with {WORKERS} real workers, containerd and kube-proxy.")
        print(f"A server starts in {STARTUP:g} s. Its Service gets {RATE} requests a second.")
        sys.stdout.flush()
        say("Draining its node without reactor ...")
        without = _drain(cluster, "plain", {})
        say("Installing the chart, and draining with the one label reactor/enabled=true ...")
        cluster.install_chart()
        protected = _drain(cluster, "protected", manifests.OPT_IN)
        print(f"\n{'':24}{'without reactor':>20}{'with reactor':>20}")
        left, right = _describe(without), _describe(protected)
        for label in left:
            print(f"{label:24}{left[label]:>20}{right[label]:>20}")
        return int(protected.downtime > 0)


def _drain(cluster: Cluster, namespace: str, labels: Mapping[str, str]) -> Outcome:
    shop = Shop(cluster, namespace, labels)
    outcome = shop.drain()
    shop.close()
    return outcome


def _describe(outcome: Outcome) -> dict[str, str]:
    return {
        "failed requests": f"{len(outcome.requests.failures)} of {outcome.requests.sent}",
        "time with no ready pod": f"{outcome.downtime:.1f} s",
        "pods started": str(outcome.new_pods),
        "kubectl drain": f"done after {outcome.drain:.1f} s",
    }
