"""A load balancer that sends requests straight to pods, and is late on purpose.

It follows a Service's EndpointSlices as AWS's controller is documented to. A pod becomes a target
once it is ready. It stays one while it is merely not ready, and is dropped when it leaves the
Service or begins to terminate. Each of those changes takes effect only after the lag.
"""

import math
import threading
import time
from itertools import count

from reactor.lab.nodes.shop import PORT
from reactor.lab.nodes.traffic import failure_on_new_connection


class LaggingBalancer:
    def __init__(self, cluster, shop, lag):
        self._api, self._namespace, self._lag = cluster.api, shop.namespace, lag
        self._history = [(-math.inf, self._wanted(set()))]
        self._turns, self._stopped = count(), threading.Event()
        self._follower = threading.Thread(target=self._follow)

    def __enter__(self):
        self._follower.start()
        return self

    def __exit__(self, *_):
        self._stopped.set()
        self._follower.join()

    def request(self):
        """Why one request failed, or nothing if it did not."""
        in_effect = time.monotonic() - self._lag
        targets = sorted([wanted for at, wanted in self._history if at <= in_effect][-1])
        if not targets:
            return "no target"
        return failure_on_new_connection(targets[next(self._turns) % len(targets)], PORT)

    def _follow(self):
        while not self._stopped.wait(0.2):
            known = self._history[-1][1]
            if (wanted := self._wanted(known)) != known:
                self._history.append((time.monotonic(), wanted))

    def _wanted(self, known):
        slices = self._api.list("EndpointSlice", self._namespace)
        endpoints = (endpoint for one in slices for endpoint in one.get("endpoints") or ())
        return {
            one["addresses"][0]
            for one in endpoints
            if not one["conditions"].get("terminating")
            if one["conditions"]["ready"] or one["addresses"][0] in known
        }
