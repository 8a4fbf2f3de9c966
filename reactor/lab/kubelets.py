"""The simulated kubelets: they mark bound pods Ready after a delay, and finish deletions.

Like real ones, they set a pod Ready again at their next sync if reactor has marked it not ready.
"""

import heapq
import itertools
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime

import urllib3

from reactor.lab.api import Api, ApiRefusalError, Json, path_of
from reactor.model.names import ISOLATED_REASON, PLACEHOLDER_LABEL

STARTUP = "lab/startup"  # seconds, "never" or "crash"
_WORKERS = 4
_STRATEGIC_PATCH = "application/strategic-merge-patch+json"


def now_text() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def is_ready(pod: Json) -> bool:
    conditions = pod.get("status", {}).get("conditions", ())
    ready = any(c["type"] == "Ready" and c["status"] == "True" for c in conditions)
    return ready and "deletionTimestamp" not in pod["metadata"]


def is_marked_unready(pod: Json) -> bool:
    conditions = pod.get("status", {}).get("conditions", ())
    return any(one.get("reason") == ISOLATED_REASON for one in conditions)


class Kubelets:
    def __init__(self, api: Api) -> None:
        self._api = api
        self.startups: dict[str, str] = {}  # by node or app; overrides the pod's annotation
        self.shutdown = 0.1  # seconds
        self.pull = 0.1  # the seconds that a placeholder takes to pull its images
        self.sync_period = 10.0  # seconds
        self._killed_nodes: set[str] = set()
        self._silent_nodes: set[str] = set()
        self._started: set[str] = set()
        self._jobs: list[tuple[float, int, Callable[[], None]]] = []
        self._order = itertools.count()
        self._due = threading.Condition()
        for _ in range(_WORKERS):
            threading.Thread(target=self._work, daemon=True).start()

    def see(self, change: str, pod: Json) -> None:
        meta, node = pod["metadata"], pod.get("spec", {}).get("nodeName")
        if change == "DELETED":
            self._started.discard(meta["uid"])
        elif node and "deletionTimestamp" in meta:
            if node not in self._silent_nodes:
                self._later(self.shutdown, lambda: self.remove(pod))
        elif node and meta["uid"] not in self._started:
            self._started.add(meta["uid"])
            override = self.startups.get(node) or self.startups.get(
                meta.get("labels", {}).get("app")
            )
            startup = override or meta.get("annotations", {}).get(STARTUP, "1")
            if PLACEHOLDER_LABEL in meta.get("labels", {}):
                self._later(self.pull, lambda: self.finish_pulling(pod))
            elif startup == "crash":
                self._later(0.1, lambda: self.set_ready(pod, False, crashing=True))
            elif startup != "never":
                self._later(float(startup), lambda: self._start(pod))
        elif is_marked_unready(pod):
            next_sync = self.sync_period - time.monotonic() % self.sync_period
            self._later(next_sync, lambda: self._undo_mark(pod))

    def _start(self, pod: Json) -> None:
        """Mark the pod Ready, unless a late scheduler has bound it to a node that has gone."""
        node = pod["spec"]["nodeName"]
        if node in self._killed_nodes:
            self._api.get("Node", "", node)  # raises 404 unless a new node has taken the name
        if node not in self._silent_nodes:
            self.set_ready(pod, True)

    def finish_pulling(self, placeholder: Json) -> None:
        """Report a placeholder as a real kubelet does, which cannot create its containers."""
        state = {"waiting": {"reason": "CreateContainerConfigError"}}
        containers = [
            {"name": c["name"], "image": c["image"], "ready": False, "state": state}
            for c in placeholder["spec"]["containers"]
        ]
        self._patch_status(placeholder, {"containerStatuses": containers})

    def _undo_mark(self, pod: Json) -> None:
        meta = pod["metadata"]
        if is_marked_unready(self._api.get("Pod", meta["namespace"], meta["name"])):
            ready = {"type": "Ready", "status": "True", "reason": None, "message": None}
            self._patch_status(pod, {"conditions": [ready]})

    def set_ready(self, pod: Json, ready: bool, crashing: bool = False) -> None:
        meta = pod["metadata"]
        condition: Json = {"type": "Ready", "status": str(ready), "lastTransitionTime": now_text()}
        condition |= {"reason": None, "message": None}
        scheduled = (
            one for one in pod["status"].get("conditions", ()) if one["type"] == "PodScheduled"
        )
        started = next((one["lastTransitionTime"] for one in scheduled), meta["creationTimestamp"])
        running = {"running": {"startedAt": started}}
        state = {"waiting": {"reason": "CrashLoopBackOff"}} if crashing else running
        containers = [
            {"name": c["name"], "image": c["image"], "ready": ready, "state": state}
            | {"restartCount": 5 * crashing}
            for c in pod["spec"]["containers"]
        ]
        status = {"phase": "Running", "conditions": [condition], "containerStatuses": containers}
        self._patch_status(pod, status | {"startTime": started})

    def _patch_status(self, pod: Json, status: Json) -> None:
        meta = pod["metadata"]
        self._api.call(
            "PATCH",
            f"{path_of('Pod', meta['namespace'], meta['name'])}/status",
            {"metadata": {"uid": meta["uid"]}, "status": status},
            _STRATEGIC_PATCH,
        )

    def remove(self, pod: Json) -> None:
        meta = pod["metadata"]
        same = {"uid": meta["uid"]}
        self._api.delete(
            "Pod", meta["namespace"], meta["name"], gracePeriodSeconds=0, preconditions=same
        )

    def set_reachable(self, name: str, is_reachable: bool) -> None:
        """Silence a node's kubelet, or bring it back, and do what the node controller then does."""
        (self._silent_nodes.discard if is_reachable else self._silent_nodes.add)(name)
        ready = {"type": "Ready", "status": "True" if is_reachable else "Unknown"}
        status = {"status": {"conditions": [ready]}}
        self._api.call("PATCH", f"/api/v1/nodes/{name}/status", status, _STRATEGIC_PATCH)
        effects = () if is_reachable else ("NoSchedule", "NoExecute")
        taints = [{"key": "node.kubernetes.io/unreachable", "effect": one} for one in effects]
        self._api.patch("Node", "", name, {"spec": {"taints": taints}})
        for pod in self._pods_on(name):
            if "deletionTimestamp" not in pod["metadata"]:
                self.set_ready(pod, is_reachable)
            elif is_reachable:
                self.remove(pod)

    def kill_node(self, name: str) -> None:
        """The instance is gone, and its pods with it, whatever their budgets say."""
        self._killed_nodes.add(name)
        self._api.delete("Node", "", name)
        for pod in self._pods_on(name):
            self.remove(pod)

    def _pods_on(self, node: str) -> list[Json]:
        found = self._api.call("GET", f"{path_of('Pod')}?fieldSelector=spec.nodeName={node}")
        return list(found["items"])

    def _later(self, delay: float, job: Callable[[], None]) -> None:
        with self._due:
            heapq.heappush(self._jobs, (time.monotonic() + delay, next(self._order), job))
            self._due.notify_all()

    def _work(self) -> None:
        while True:
            with self._due:
                while not self._jobs or self._jobs[0][0] > time.monotonic():
                    self._due.wait(self._jobs[0][0] - time.monotonic() if self._jobs else None)
                job = heapq.heappop(self._jobs)[2]
            try:
                job()
            except ApiRefusalError as refusal:
                if refusal.status not in (404, 409, 422):  # those mean that the pod has gone
                    self._later(0.3, job)
            except urllib3.exceptions.HTTPError:
                self._later(0.3, job)
