"""Keeps the store equal to the cluster."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import suppress
from dataclasses import replace

import structlog

from reactor.kinds.deployment import DEPLOYMENT
from reactor.kinds.pod import slim_pod
from reactor.kinds.registry import BY_KIND, FINISHED_POD, NAMESPACE, POD, WATCHED
from reactor.kinds.resource import Json, Resource
from reactor.kube.client import Client
from reactor.kube.errors import ApiError, DeniedError, NotFoundError
from reactor.kube.watch import Watch
from reactor.model.objects import Key, Object, Pod
from reactor.store.facts import UnwatchedKind, kind_key
from reactor.store.store import Store

log = structlog.get_logger()

OTHER_NAMESPACES = "other namespaces"


class KindCache:
    """One kind's part of the cluster."""

    def __init__(self, resource: Resource, store: Store) -> None:
        self._resource, self._store = resource, store

    async def replace(self, pages: AsyncIterator[Json]) -> None:
        # Page by page and in place: a second copy of the pods would double the peak memory.
        unseen = set(self._store.table(self._resource.kind))
        async for page in pages:
            for raw in page.pop("items") or ():
                unseen.discard(self._key(raw))
                self.update(raw, listed=True)
        for key in unseen:
            self._store.remove(key)

    async def add(self, pages: AsyncIterator[Json]) -> None:
        async for page in pages:
            for raw in page["items"] or ():
                self.update(raw, listed=True)

    def update(self, raw: Json, listed: bool = False) -> None:
        assert self._resource.slim is not None
        key = self._key(raw)
        try:
            # The reply to a write can be ahead of the watch. A list is trusted even so, because
            # versions go back when etcd is restored.
            old = None if listed else self._store.get(key)
            if old is not None and old.version >= int(raw["metadata"]["resourceVersion"]):
                return
            new = self._resource.slim(raw)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            log.warning("skipping an unreadable object", object=str(key), error=error)
            return
        if new is None:
            self._store.remove(key)
        else:
            self._store.put(new)

    def set_current(self, current: bool) -> None:
        key = kind_key(self._resource.kind)
        if current:
            self._store.remove(key, UnwatchedKind)
        elif self._resource.custom or self._resource.optional:
            self._store.put(UnwatchedKind(key=key))

    def delete(self, raw: Json) -> None:
        self.forget(self._key(raw), raw["metadata"]["uid"])

    def forget(self, key: Key, uid: str) -> None:
        old = self._store.get(key)
        if old is not None and old.uid == uid:
            self._store.remove(key)

    def _key(self, raw: Json) -> Key:
        meta = raw["metadata"]
        return Key(self._resource.kind, meta.get("namespace", ""), meta["name"])


class Caches:
    def __init__(self, client: Client, resources: Iterable[Resource] = WATCHED) -> None:
        self.store, self._client = Store(), client
        self.is_filled = False  # every kind has been listed once
        self._kinds = {resource.kind: KindCache(resource, self.store) for resource in resources}
        self.watches = [Watch(client, one, self._kinds[one.kind]) for one in resources]
        # Someone's broken CRD stops only the moves that depend on it, which the rules see to.
        self._essential = [
            watch
            for watch in self.watches
            if not (watch.resource.custom or watch.resource.optional)
        ]

    @property
    def usable(self) -> bool:
        return all(watch.current for watch in self._essential)

    def has_heard_of_pods_since(self, moment: float) -> bool:
        return all(watch.heard_at > moment for watch in self._essential if watch.resource is POD)

    @property
    def current(self) -> bool:
        return all(watch.current or watch.resource.optional for watch in self.watches)

    @property
    def unwatched(self) -> list[str]:
        resources = (BY_KIND[key.name] for key in self.store.table(UnwatchedKind))
        return sorted(one.kind for one in resources if one.custom and not one.optional)

    async def fill_as_allowed(self, namespace: str, progress: Callable[[str], None]) -> list[str]:
        """List each kind once: everywhere, or else in the namespace. Returns what was refused."""
        unseen = []
        for resource in (one.resource for one in self.watches if one.resource is not FINISHED_POD):
            progress(resource.plural)
            if refused := await self._list_once(resource, namespace):
                unseen.append(refused)
        return unseen

    async def _list_once(self, resource: Resource, namespace: str) -> str:
        cache = self._kinds[resource.kind]
        try:
            with suppress(DeniedError):
                await cache.replace(self._client.pages(resource))
                return ""
            if resource.namespaced:
                await cache.replace(self._client.pages(resource, namespace))
            elif resource is NAMESPACE:
                cache.update(await self._client.get(self._client.path(resource, name=namespace)))
            else:
                return resource.plural
            return OTHER_NAMESPACES if resource is POD else ""
        except NotFoundError:
            return ""
        except ApiError as error:
            is_denied = isinstance(error, DeniedError)
            if resource in (POD, DEPLOYMENT) and is_denied:
                fix = "name a namespace that you may read with -n, or grant list on it"
                raise DeniedError(f"{error}; {fix}") from None
            if not (is_denied or resource.custom or resource.optional):
                raise
            cache.set_current(False)
            return resource.plural if is_denied else ""

    async def add(self, resource: Resource, namespace: str = "") -> None:
        """List a kind, or one namespace's part of it, and keep what is known of the rest."""
        with suppress(NotFoundError):
            await self._kinds[resource.kind].add(self._client.pages(resource, namespace))

    async def add_pods_on(self, node: str) -> None:
        there = replace(POD, field_selector=f"{POD.field_selector},spec.nodeName={node}")
        await self._kinds[POD.kind].add(self._client.pages(there, from_cache=True))

    async def fill(self) -> None:
        for watch in self.watches:
            await watch.start()
        self.is_filled = True

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for watch in self.watches:
                tasks.create_task(watch.run())

    def learn(self, key: Key, raw: Json) -> None:
        """Take in the reply to a call, unless the watch has shown the object's deletion since."""
        if self.store.get(key) is not None:
            self._kinds[key.kind].update(raw)

    async def look_up_pod(self, key: Key) -> Pod | None:
        """One that the watch has not shown. It is not kept, since its deletion might be missed."""
        try:
            return slim_pod(await self._client.get(self._client.path(POD, key.namespace, key.name)))
        except NotFoundError:
            return None

    async def refresh(self, item: Object) -> None:
        key = item.key
        try:
            path = self._client.path(BY_KIND[key.kind], key.namespace, key.name)
            self.learn(key, await self._client.get(path))
        except NotFoundError:
            self._kinds[key.kind].forget(key, item.uid)
