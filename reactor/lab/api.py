"""The lab's own API client. It shares no code with the service that it observes."""

import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import orjson
import urllib3

from reactor.lab.programs import LabError

Json = dict[str, Any]

_GROUPS = {
    "apps/v1": ("Deployment", "ReplicaSet", "StatefulSet"),
    "policy/v1": ("PodDisruptionBudget",),
    "autoscaling/v2": ("HorizontalPodAutoscaler",),
    "networking.k8s.io/v1": ("NetworkPolicy", "Ingress"),
    "discovery.k8s.io/v1": ("EndpointSlice",),
    "batch/v1": ("Job",),
    "coordination.k8s.io/v1": ("Lease",),
    "karpenter.sh/v1": ("NodeClaim", "NodePool"),
    "argoproj.io/v1alpha1": ("Rollout",),
    "keda.sh/v1alpha1": ("ScaledObject",),
    "apiextensions.k8s.io/v1": ("CustomResourceDefinition",),
}
_VERSIONS = {kind: version for version, kinds in _GROUPS.items() for kind in kinds}


class ApiRefusalError(LabError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status}: {message}")
        self.status = status


def path_of(kind: str, namespace: str = "", name: str = "", version: str = "") -> str:
    version = version or _VERSIONS.get(kind, "v1")
    plural = f"{kind.lower()}s".replace("policys", "policies").replace("sss", "sses")
    parts = ["api" if version == "v1" else "apis", version]
    parts += ["namespaces", namespace] * bool(namespace)
    return "/" + "/".join([*parts, plural, name]).rstrip("/")


class Api:
    def __init__(self, url: str, authority: Path, token: str) -> None:
        self.url, self._token = url, token
        self._pool = urllib3.PoolManager(ca_certs=str(authority), maxsize=32, retries=False)

    def call(self, method: str, path: str, body: Any = None, content_type: str = "") -> Json:
        response = self._send(method, path, body, content_type)
        if response.status >= 300:
            raise ApiRefusalError(response.status, response.data.decode()[:600])
        answer: Json = orjson.loads(response.data)
        return answer

    def is_ready(self) -> bool:
        try:
            return self._send("GET", "/readyz").status == 200
        except urllib3.exceptions.HTTPError:
            return False

    def get(self, kind: str, namespace: str, name: str) -> Json:
        return self.call("GET", path_of(kind, namespace, name))

    def list(self, kind: str, namespace: str = "") -> list[Json]:
        return list(self.call("GET", path_of(kind, namespace))["items"])

    def create(self, item: Json, manager: str = "lab") -> Json:
        kind, namespace = item["kind"], item["metadata"].get("namespace", "")
        version = item.get("apiVersion") or _VERSIONS.get(kind, "v1")
        path = f"{path_of(kind, namespace, version=version)}?fieldManager={manager}"
        return self.call("POST", path, {**item, "apiVersion": version})

    def patch(self, kind: str, namespace: str, name: str, body: Json, manager: str = "lab") -> Json:
        path = f"{path_of(kind, namespace, name)}?fieldManager={manager}"
        return self.call("PATCH", path, body, "application/merge-patch+json")

    def delete(self, kind: str, namespace: str = "", name: str = "", **options: Any) -> None:
        """With no name, all of the kind. What is already gone is no error."""
        try:
            self.call("DELETE", path_of(kind, namespace, name), options or None)
        except ApiRefusalError as refusal:
            if refusal.status not in (404, 409):
                raise

    def stream(self, path: str) -> urllib3.BaseHTTPResponse:
        return self._send("GET", path, stream=True)

    def _send(
        self, method: str, path: str, body: Any = None, content_type: str = "", stream: bool = False
    ) -> urllib3.BaseHTTPResponse:
        headers = {
            "Authorization": f"Bearer {self._token}",
            "Content-Type": content_type or "application/json",
        }
        data = None if body is None else orjson.dumps(body)
        return self._pool.request(
            method, self.url + path, data, headers=headers, timeout=120, preload_content=not stream
        )


Subscriber = Callable[[str, Json], None]


class Feed:
    """Every change to one kind, handed to subscribers from a thread of its own."""

    def __init__(self, api: Api, kind: str, stopped: threading.Event) -> None:
        self._api, self._path, self._stopped = api, path_of(kind), stopped
        self._version = api.call("GET", f"{self._path}?limit=1")["metadata"]["resourceVersion"]
        self.subscribers: list[Subscriber] = []
        threading.Thread(target=self._run, daemon=True).start()

    def _run(self) -> None:
        while not self._stopped.is_set():
            try:
                self._follow()
            except (urllib3.exceptions.HTTPError, OSError, ValueError, ApiRefusalError):
                time.sleep(0.1)

    def _follow(self) -> None:
        query = f"watch=1&allowWatchBookmarks=1&timeoutSeconds=60&resourceVersion={self._version}"
        for line in self._api.stream(f"{self._path}?{query}"):
            event = orjson.loads(line)
            if event.get("type", "ERROR") == "ERROR":
                if event.get("object", event).get("code") != 410:
                    raise ValueError(line)
                self.relist()
                return
            self._version = event["object"]["metadata"]["resourceVersion"]
            if event["type"] != "BOOKMARK":
                self._publish(event["type"], event["object"])

    def relist(self) -> None:
        """Publish everything that exists: first as one change, LISTED, and then item by item."""
        listing = self._api.call("GET", self._path)
        self._version = listing["metadata"]["resourceVersion"]
        self._publish("LISTED", {"metadata": {}, "items": listing["items"]})
        for item in listing["items"]:
            self._publish("MODIFIED", item)

    def _publish(self, change: str, item: Json) -> None:
        for subscriber in list(self.subscribers):
            subscriber(change, item)
