"""The evictions that the webhook has just allowed, kept on the Lease for all of its processes.

Each entry is written against the version that was read. So of two pods that count on each other,
only one is let go, as with a budget's list of disrupted pods.
"""

import time

import orjson

from reactor.kinds.resource import Json, annotations_of
from reactor.kube.client import Client
from reactor.kube.noticeboard import object_in
from reactor.model import names
from reactor.model.facts import AllowedEviction
from reactor.model.objects import Key, Pod
from reactor.model.store import Store

_COUNTS_FOR = 15.0  # by then the pod is being deleted, or a budget has refused the eviction


class Ledger:
    def __init__(self, client: Client, lease_path: str, store: Store) -> None:
        self._client, self._path, self._store = client, lease_path, store
        self._lease: Json = {}
        self._entries: Json = {}

    async def read(self) -> None:
        self._lease = await self._client.get(self._path)
        found, now = object_in(annotations_of(self._lease), names.ALLOWED_EVICTIONS), time.time()
        self._entries, facts = {}, []
        for uid, entry in found.items():
            match entry:
                case [str(namespace), str(name), float(until)] if (
                    abs(until - now) < 2 * _COUNTS_FOR
                ):
                    self._entries[uid] = entry
                    facts.append(
                        AllowedEviction(key=Key("Pod", namespace, name), pod_uid=uid, until=until)
                    )
        self._store.replace_all(AllowedEviction, facts)

    async def add(self, pod: Pod) -> None:
        """Raises ConflictError if the Lease has changed since it was read."""
        entries = self._entries | {
            pod.uid: [pod.key.namespace, pod.name, time.time() + _COUNTS_FOR]
        }
        own = {names.ALLOWED_EVICTIONS: orjson.dumps(entries).decode()}
        metadata = self._lease["metadata"] | {"annotations": annotations_of(self._lease) | own}
        await self._client.call("PUT", self._path, self._lease | {"metadata": metadata})
