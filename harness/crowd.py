"""Many servers that leave one real node together with a pod of reactor's, under traffic."""

import secrets
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial

from harness.nodes import replica_nodes
from reactor.lab.manifests import HOSTNAME
from reactor.lab.nodes.shop import NAME, PORT, Server, Shop
from reactor.lab.nodes.traffic import (
    failure_of,
    failure_on_new_connection,
    kept_connections,
    steadily,
)
from reactor.lab.processes import wait_for

SIZE = 8
RATE = 10  # short requests a second, for each server on each path
AFTERMATH = 4  # seconds; Traefik may take three to follow the last change


@dataclass
class Round:
    """What replacing every server once has cost. Requests are by their path."""

    sent: Counter = field(default_factory=Counter)
    failures: dict = field(default_factory=dict)
    downtime: float = 0.0
    new_pods: int = 0
    seconds: float = 0.0


class Crowd:
    """The servers go back and forth between two nodes. The leader's is the first."""

    def __init__(self, cluster, traefik, labels, kind="Deployment", server=None):
        self._cluster, self._traefik, self._kind = cluster, traefik, kind
        leader, _, third = replica_nodes(cluster)
        on_either = {"key": HOSTNAME, "operator": "In", "values": [leader, third]}
        required = {"nodeSelectorTerms": [{"matchExpressions": [on_either]}]}
        affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}
        server = replace(server or Server(), pod={"affinity": affinity})

        def open_shop(_):
            shop = Shop(cluster, f"t{secrets.token_hex(4)}", labels, kind, server)
            traefik.expose(shop)
            return shop

        cluster.kubectl("cordon", third)
        with ThreadPoolExecutor(SIZE) as threads:
            self.shops = list(threads.map(open_shop, range(SIZE)))
        cluster.kubectl("uncordon", third)

    def drain(self, streams=False):
        [node] = {node for shop in self.shops for node in shop.story.nodes()}
        assert node in replica_nodes(self._cluster)[:2], "no pod of reactor's would leave with them"
        try:
            drain = ("drain", node, "--delete-emptydir-data", "--timeout=170s")
            return self._replace(lambda: self._cluster.kubectl(*drain), streams)
        finally:
            self._cluster.kubectl("uncordon", node)

    def roll(self, streams=False):
        restart = ("rollout", "restart", self._kind.lower(), NAME, "--namespace")

        def restart_all():
            with ThreadPoolExecutor(SIZE) as threads:
                list(
                    threads.map(
                        lambda one: self._cluster.kubectl(*restart, one.namespace), self.shops
                    )
                )

        return self._replace(restart_all, streams)

    def close(self):
        with ThreadPoolExecutor(SIZE) as threads:
            list(threads.map(Shop.close, self.shops))

    def _replace(self, action, streams):
        stories, result = [shop.story for shop in self.shops], Round()
        old_pods = {uid for story in stories for uid in story.pods}
        before = [(story.downtime(), story.new_pods) for story in stories]

        def is_replaced(story):
            is_alone = len(story.pods) == len(story.serving()) == story.counts[-1] == 1
            return is_alone and old_pods.isdisjoint(story.pods)

        stopped = threading.Event()  # ends all the traffic at once
        with ExitStack() as stack:
            rate = 1 if streams else RATE
            tallies = [
                (path, stack.enter_context(steadily(request, rate, stopped)))
                for shop in self.shops
                for path, request in self._requests(shop, streams, stack).items()
            ]
            time.sleep(1)
            began = time.monotonic()
            action()
            wait_for(lambda: all(map(is_replaced, stories)), "other pods to serve", 180)
            result.seconds = time.monotonic() - began
            time.sleep(AFTERMATH)
        for path, tally in tallies:
            result.sent[path] += tally.sent
            result.failures.setdefault(path, []).extend(tally.failures)
        for story, (downtime, new_pods) in zip(stories, before, strict=True):
            result.downtime += story.downtime() - downtime
            result.new_pods += story.new_pods - new_pods
        return result

    def _requests(self, shop, streams, stack):
        if streams:
            return {"Traefik": partial(self._traefik.request, shop, "stream")}
        kept = stack.enter_context(kept_connections(shop.address, PORT))
        return {
            "new": partial(failure_on_new_connection, shop.address, PORT),
            "Traefik": partial(self._traefik.request, shop),
            "kept": partial(failure_of, kept),
        }
