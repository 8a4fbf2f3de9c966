"""Reads only as much of a cluster as the answer about some workloads at rest depends on.

That is their namespaces, and enough of other teams' pods to judge the room. A node whose pods have
not been read looks empty, which does no harm once room is proven elsewhere, or if it could not take
the pod anyway.
"""

import asyncio
from collections.abc import Awaitable, Iterable, Iterator
from dataclasses import replace
from itertools import islice

from reactor.kinds.deployment import DEPLOYMENT
from reactor.kinds.registry import AUTOSCALER_STATUS, FINISHED_POD, NETWORK_POLICY, POD, WATCHED
from reactor.kinds.resource import Named
from reactor.kube.caches import Caches
from reactor.kube.client import Client
from reactor.leaving.node_signals import read_node_signals
from reactor.methods.choice import next_method
from reactor.model.names import CLUSTER_AUTOSCALER
from reactor.model.objects import Key, Node, Pod, Workload
from reactor.model.settings import Settings
from reactor.scheduling.open_nodes import has_space
from reactor.scheduling.room import Room, pods_that_a_drain_moves
from reactor.scheduling.timing import nodes_that_time_a_launch
from reactor.store.view import View
from reactor.workload.observe import take_snapshot

_IN_FLIGHT = 8
_NODES_PER_ROUND = (4, 8, 16, 32)  # after these, one list of all pods is cheaper
_MOST_NAMESPACES = 16
# A NetworkPolicy can select the pods of another namespace.
_EVERYWHERE = [
    one for one in WATCHED if not one.namespaced or one in (NETWORK_POLICY, AUTOSCALER_STATUS)
]
_BY_NAMESPACE = [one for one in WATCHED if one not in (*_EVERYWHERE, FINISHED_POD)]


class Vicinity:
    def __init__(self, client: Client, caches: Caches, settings: Settings, now: float) -> None:
        self._client, self._caches = client, caches
        self._view = View(caches.store, settings, now)
        self._in_flight = asyncio.Semaphore(_IN_FLIGHT)
        self._namespaces: set[str] = set()
        self._nodes: set[str] = set()

    async def read(self, scope: tuple[str, ...], only: Key | None) -> bool:
        """Says whether that was enough. An ApiError means that it was not."""
        await self._gather(
            (
                self._client.get(self._client.path(POD), limit="1"),  # a team's account may not
                *map(self._caches.add, _EVERYWHERE),
                self._read_node_autoscalers(),
            )
        )
        await self._read_namespaces(scope)
        view = self._view
        for node in view.all(Node):
            if node_signals := read_node_signals(view, node.name):
                self._caches.store.put(node_signals)  # a node that is leaving offers no room
        asked = [one for one in view.all(Workload) if one.key.namespace in scope]
        asked = [one for one in asked if one.key == only or (not only and self._may_move(one))]
        pods = [pod for workload in asked for pod in view.pods_of(workload) if pod.node]
        homes = list(filter(None, map(view.node, {pod.node for pod in pods})))
        launched = (one for home in homes for one in nodes_that_time_a_launch(view, home.group))
        await self._read_nodes((*homes, *(one for one in launched if not view.node_claim_of(one))))
        await self._read_namespaces(
            name for pod in pods for term in pod.affinities for name in term.namespaces
        )

        for count in _NODES_PER_ROUND:
            room = Room(view, self._is_read)
            doubts = [pod for home in homes for pod in self._rivals_in_doubt(room, home)]
            doubts += (pod for one in asked for pod in self._own_pods_in_doubt(room, one))
            namespaces = {pod.key.namespace for pod in doubts} - self._namespaces
            if not doubts or len(namespaces) > _MOST_NAMESPACES:
                return not doubts
            await self._read_namespaces(namespaces)
            await self._read_nodes(
                [one for pod in doubts for one in islice(self._unread(pod), count)]
            )
        return False

    def _may_move(self, workload: Workload) -> bool:
        """As it is, or with the labels that `check` would advise."""
        nodes = {pod.node for pod in self._view.pods_of(workload)}
        return len(nodes) == 1 or self._view.labelled_policy_of(workload).enabled

    def _rivals_in_doubt(self, room: Room, home: Node) -> list[Pod]:
        """A drain moves all the node's pods, and those of an unread namespace may have rules."""
        view = self._view
        here = pods_that_a_drain_moves(view, home.name)
        strangers = [pod for pod in here if pod.key.namespace not in self._namespaces]
        known = [pod for pod in here if pod.key.namespace in self._namespaces]
        without_room = room.first_without_room([*known, *strangers], view.pods_of_same_owner)
        if without_room is None or without_room in strangers or any(self._unread(without_room)):
            return [without_room] if without_room else []
        fits_alone = room.first_without_room([without_room], view.pods_of_same_owner) is None
        return strangers if fits_alone else []

    def _own_pods_in_doubt(self, room: Room, workload: Workload) -> Iterator[Pod]:
        """A StatefulSet needs room for two."""
        snapshot = take_snapshot(self._view, workload)
        placed = [pod for pod in snapshot.pods if pod.node]
        for pod in placed:
            new_pods = next_method(snapshot).new_pods(snapshot, pod)
            if room.copies_that_fit(new_pods, placed) < len(new_pods) and any(self._unread(pod)):
                yield pod

    def _is_read(self, node: Node) -> bool:
        return node.name in self._nodes

    def _unread(self, pod: Pod) -> Iterator[Node]:
        """Those that could take a copy. The newest come first, as the likeliest to have room."""
        nodes = sorted(self._view.all(Node), key=lambda node: -node.created)
        unread = (node for node in nodes if not self._is_read(node) and node.ready)
        return (
            one for one in unread if one.admits(pod.placement) and has_space(self._view, one, pod)
        )

    async def _read_node_autoscalers(self) -> None:
        names = replace(DEPLOYMENT, metadata_only=True, fields=Named)
        async for page in self._client.pages(names, from_cache=True):
            for found in (item["metadata"] for item in page["items"] or ()):
                if CLUSTER_AUTOSCALER in found["name"]:
                    await self._caches.add(DEPLOYMENT, found["namespace"])

    async def _read_namespaces(self, names: Iterable[str]) -> None:
        new = set(names) - self._namespaces
        self._namespaces |= new
        await self._gather(self._caches.add(kind, name) for name in new for kind in _BY_NAMESPACE)

    async def _read_nodes(self, nodes: Iterable[Node]) -> None:
        new = {node.name for node in nodes} - self._nodes
        self._nodes |= new
        await self._gather(map(self._caches.add_pods_on, new))

    async def _gather(self, calls: Iterable[Awaitable[object]]) -> None:
        async def limited(call: Awaitable[object]) -> None:
            async with self._in_flight:
                await call

        # All of them end before one's error is raised, so that none writes to the store later.
        for outcome in await asyncio.gather(*map(limited, calls), return_exceptions=True):
            if isinstance(outcome, BaseException):
                raise outcome
