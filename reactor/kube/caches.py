"""Keeps a `Cluster` equal to the real one, and tells a listener what changed."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable

import structlog

from reactor.kinds.registry import BY_KIND, WATCHED
from reactor.kinds.resource import Json, Resource
from reactor.kube.client import Client
from reactor.kube.errors import NotFoundError
from reactor.kube.watch import Watch
from reactor.model.objects import Key, Object
from reactor.model.store import Cluster

log = structlog.get_logger()

Listener = Callable[[Object | None, Object | None], None]


class Store:
    """One kind's part of the cluster."""

    def __init__(self, resource: Resource, cluster: Cluster, listener: Listener) -> None:
        self._resource, self._cluster, self._listener = resource, cluster, listener

    async def replace(self, pages: AsyncIterator[Json]) -> None:
        # Page by page and in place: a second copy of the pods would double the peak memory.
        unseen = set(self._cluster.keys(self._resource.kind))
        async for page in pages:
            for raw in page.pop("items") or ():
                unseen.discard(self._key(raw))
                self.update(raw, listed=True)
        for key in unseen:
            self._listener(self._cluster.remove(key), None)

    def update(self, raw: Json, listed: bool = False) -> None:
        assert self._resource.slim is not None
        try:
            new = self._resource.slim(raw)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            log.warning("skipping an unreadable object", object=str(self._key(raw)), error=error)
            return
        old = self._cluster.get(new.key, Object)
        # The reply to a write can be ahead of the watch. A list is trusted even so, because
        # versions go back when etcd is restored.
        if old is not None and old.version >= new.version and not listed:
            return
        self._cluster.put(new)
        if old != new:
            self._listener(old, new)

    def delete(self, raw: Json) -> None:
        self.forget(self._key(raw), raw["metadata"]["uid"])

    def forget(self, key: Key, uid: str) -> None:
        old = self._cluster.get(key, Object)
        if old is not None and old.uid == uid:
            self._listener(self._cluster.remove(key), None)

    def _key(self, raw: Json) -> Key:
        meta = raw["metadata"]
        return Key(self._resource.kind, meta.get("namespace", ""), meta["name"])


class Caches:
    def __init__(self, client: Client, resources: Iterable[Resource] = WATCHED) -> None:
        self.cluster = Cluster()
        self.listener: Listener | None = None
        self._client = client
        self._stores = {r.kind: Store(r, self.cluster, self._changed) for r in resources}
        self.watches = [Watch(client, r, self._stores[r.kind]) for r in resources]

    @property
    def current(self) -> bool:
        return all(watch.current or watch.resource.custom for watch in self.watches)

    async def fill(self) -> None:
        for watch in self.watches:
            await watch.start()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for watch in self.watches:
                tasks.create_task(watch.run())

    def learn(self, key: Key, raw: Json) -> None:
        """Take in the reply to a call, unless the watch has shown the object's deletion since."""
        if self.cluster.get(key, Object) is not None:
            self._stores[key.kind].update(raw)

    async def refresh(self, item: Object) -> None:
        key = item.key
        try:
            path = self._client.path(BY_KIND[key.kind], key.namespace, key.name)
            self.learn(key, await self._client.get(path))
        except NotFoundError:
            self._stores[key.kind].forget(key, item.uid)

    def _changed(self, old: Object | None, new: Object | None) -> None:
        if self.listener:
            self.listener(old, new)
