"""Everything that reactor knows, indexed so that no question costs more in a larger cluster.

An index *term* names a question, such as `("pods on", node)`, and `_terms` lists the terms under
which an entry is found. A change is announced as the terms whose answers it may have altered. That
alone decides which decisions are run again.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, TypeVar, overload

from reactor.model.karpenter import NodeClaim
from reactor.model.limits import Budget, Quota
from reactor.model.markets import ON_DEMAND
from reactor.model.names import CLUSTER_AUTOSCALER, RESERVE_LABEL
from reactor.model.networking import LoadBalancerRoute, NetworkPolicy, Service
from reactor.model.objects import (
    Autoscaler,
    FinishedPod,
    Key,
    Node,
    Object,
    Pod,
    ReplicaSet,
    Workload,
)
from reactor.model.placement import Selector
from reactor.model.records import MoveRecord
from reactor.store.facts import Disruption, ExpiringFact, Fact, MoveRequest, NodeSignals
from reactor.store.witness import NodeNames, disruption_in, disruption_key

Entry = Object | Fact
SomeFact = TypeVar("SomeFact", bound=Fact)
Query = object  # a term, a key or a kind; anything hashable
Listener = Callable[[Entry, Collection[Query]], None]

ROOM = "room"  # the term for the free capacity of the nodes that stay; see `scheduling.room`

_NOTHING: dict[Key, Any] = {}


class Store:
    """Holds objects and facts by kind and key, and tells its `listener` of every change."""

    def __init__(self) -> None:
        self.listener: Listener | None = None
        # The results of `View.cached`, by term. Each is dropped when its term changes, except for
        # that of ROOM, which is updated node by node.
        self.summaries: dict[Query, Any] = {}
        self.room_changes: list[str] = []  # the nodes that the summary of ROOM has to read again
        self._tables: dict[str | type[Fact], dict[Key, Any]] = defaultdict(dict)
        # Most terms have one entry, and a dict for each would cost a twentieth of all memory.
        self._index: dict[Query, Entry | dict[Key, Any]] = {}

        self._node_names = NodeNames()

    @overload
    def table(self, kind: str) -> Mapping[Key, Object]: ...

    @overload
    def table(self, kind: type[SomeFact]) -> Mapping[Key, SomeFact]: ...

    def table(self, kind: str | type[Fact]) -> Mapping[Key, Any]:
        """Return all the objects of a kind, or all the facts of a class, by key."""
        return self._tables[kind]

    def kinds(self) -> list[str]:
        """Return the names of the kinds of objects, without the classes of facts."""
        return [kind for kind in self._tables if isinstance(kind, str)]

    def find(self, term: Query) -> Mapping[Key, Any]:
        """Return the entries that are indexed under this term, by key."""
        found = self._index.get(term, _NOTHING)
        return found if isinstance(found, dict) else {found.key: found}

    def get(self, key: Key) -> Object | None:
        """Return the object with this key, if there is one."""
        return self._tables[key.kind].get(key)

    def has_seen_deletion_of(self, node: str) -> bool:
        """Say whether a node of this name has been deleted, as opposed to not yet seen."""
        return self._node_names.is_deleted(node)

    def put(self, new: Entry) -> None:
        """Add or replace an entry, and announce the change unless it equals the old one."""
        table = self._tables[_kind_of(new)]
        old, terms = table.get(new.key), list(_terms(new))
        same = old == new
        outdated = [] if same or old is None else [t for t in _terms(old) if t not in terms]
        table[new.key] = new
        self._unindex(new.key, outdated)
        for term in terms:
            found = self._index.get(term, new)
            if isinstance(found, dict):
                found[new.key] = new
            else:
                self._index[term] = (
                    new if found.key == new.key else {found.key: found, new.key: new}
                )
        if not same:
            self._witness(old, new)
            self._announce(new, terms + outdated, _room_changes_on(old, new))

    def remove(self, key: Key, fact: type[Fact] | None = None) -> None:
        """Remove an object or, if a kind of fact is named, that fact about it."""
        old = self._tables[fact or key.kind].pop(key, None)
        if old is not None:
            if isinstance(old, Node):
                self._node_names.note_deleted(old)
            terms = list(_terms(old))
            self._unindex(key, terms)
            self._announce(old, terms, _room_changes_on(None, old))

    def replace_all(self, kind: type[Fact], facts: Iterable[Fact]) -> None:
        """Make these the only facts of their kind."""
        fresh = {fact.key: fact for fact in facts}
        for fact in fresh.values():
            if self._tables[kind].get(fact.key) != fact:
                self.put(fact)
        for key in self._tables[kind].keys() - fresh.keys():
            self.remove(key, kind)

    def forget(self, facts: Iterable[type[Fact]]) -> None:
        """Remove every fact of these classes."""
        for kind in facts:
            for key in list(self._tables[kind]):
                self.remove(key, kind)

    def forget_expired(self, now: float) -> None:
        """Remove every `ExpiringFact` whose time has passed."""
        for kind in ExpiringFact.__subclasses__():
            for fact in [one for one in self.table(kind).values() if one.expires <= now]:
                self.remove(fact.key, kind)

    def _witness(self, old: Entry | None, new: Entry) -> None:
        """Store the facts that only this change shows; see `witness`."""
        if isinstance(new, Pod):
            before = old if isinstance(old, Pod) and old.uid == new.uid else None
            if new.disrupted_by == (before.disrupted_by if before else ""):
                return
            if not new.disrupted_by:  # Kubernetes takes it back if the pod was not deleted
                self.remove(disruption_key(new.key.namespace, new.uid), Disruption)
            elif disruption := disruption_in(before, new, self.get):
                self.put(disruption)
        elif isinstance(new, Node):
            earlier = old if isinstance(old, Node) else None
            if recreated := self._node_names.note_seen(earlier, new):
                self.put(recreated)

    def _unindex(self, key: Key, terms: list[Query]) -> None:
        for term in terms:
            found = self._index[term]
            if isinstance(found, dict) and len(found) > 1:
                del found[key]
            else:
                del self._index[term]

    def _announce(self, entry: Entry, terms: list[Query], room_changes: set[str]) -> None:
        """Drop the summaries that a change of this entry outdates, and tell the listener."""
        kind = _kind_of(entry)
        terms += [kind, entry.key if isinstance(entry, Object) else (kind, entry.key)]
        if self.summaries:
            for term in terms:
                self.summaries.pop(term, None)
        if room_changes:
            terms.append(ROOM)
            self._note_room_changes(room_changes)
        if self.listener:
            self.listener(entry, terms)

    def _note_room_changes(self, nodes: set[str]) -> None:
        """Queue these nodes for the summary of ROOM to read again.

        Once there are more changes than nodes, the summary is dropped instead. Starting afresh is
        then cheap, and frees the queue's memory.
        """
        if ROOM in self.summaries:
            self.room_changes += nodes
        if len(self.room_changes) > len(self._tables["Node"]):
            del self.summaries[ROOM]
            self.room_changes.clear()


def _kind_of(entry: Entry) -> str | type[Fact]:
    return entry.key.kind if isinstance(entry, Object) else type(entry)


def _room_changes_on(old: Entry | None, new: Entry) -> set[str]:
    """Return the names of the nodes whose room for new pods this change may alter.

    For an entry that was added or removed, `old` is None and `new` is that entry.
    """
    match old, new:
        case _, Pod(placeholder_for=Key()):
            return set()
        case Pod(), Pod():
            before, after = ((pod.node, pod.deleting, pod.resources) for pod in (old, new))
            return set() if before == after else {old.node, new.node} - {""}
        case _, Pod():
            return {new.node} - {""}
        case (_, Node()) | (_, NodeSignals(is_leaving=True)) | (NodeSignals(is_leaving=True), _):
            return {new.key.name}
    return set()


def _terms(entry: Entry) -> Iterator[Query]:
    """Yield the index terms under which the entry is found. `View` has a method for each."""
    namespace = entry.key.namespace
    match entry:
        case Pod(placeholder_for=Key()):
            yield "placeholders"
        case FinishedPod():
            yield "marks under", entry.owner_uid
        case Pod():
            yield "pods in", namespace
            if entry.is_reserve:
                yield "reserve"
            if entry.affinities:
                repelled = (
                    one.namespaces or (namespace,) for one in entry.affinities if one.repels
                )
                yield from {("repel in", name) for names in repelled for name in names}
            if entry.owner_uid:
                yield "pods of", entry.owner_uid
            if entry.node:
                yield "pods on", entry.node
            elif entry.unschedulable:
                yield "unschedulable"
            if entry.has_reactor_marks:
                yield "marks under", entry.owner_uid
            if entry.record and not entry.deleting:
                yield "pods with a record"
                yield "pods with the record of", workload_in_record_of(entry)
        case ReplicaSet():
            yield "replica sets of", entry.owner_uid
            if entry.record:
                yield "marks under", entry.owner_uid
        case Workload():
            yield "workloads in", namespace
            yield from (("labelled", namespace, pair) for pair in entry.pod_labels.items())
            if not entry.pod_labels:
                yield "templateless", namespace
            if RESERVE_LABEL in entry.pod_labels:
                yield "reserves"
            if entry.has_surging_label:
                yield "moving"
            if CLUSTER_AUTOSCALER in entry.name and entry.replicas:
                yield "node autoscalers"
        case Node():
            yield "pool", entry.pool
            yield "group", entry.group
            yield "generation", entry.generation
            if entry.market:
                yield "market", entry.market
            if entry.is_in(ON_DEMAND):
                yield "market", ON_DEMAND
            if entry.instance:
                yield "node of", entry.instance
            if entry.fenced:
                yield "fenced"
            if entry.is_lost:
                yield "lost nodes"
            if entry.deleting or not entry.ready:
                yield "disrupted nodes"
        case NodeClaim():
            yield "claim of", entry.node
            if entry.instance:
                yield "claim of instance", entry.instance
            if entry.deleting or entry.is_being_disrupted:
                yield "disrupted claims"
        case Autoscaler():
            yield "scales", entry.target
        case Budget(selector=Selector(labels=labels)):
            # One required label is enough to find it; the reader checks the whole selector.
            yield "selects", namespace, labels[0] if labels else None
            if entry.managed_for:
                yield "marks under", entry.managed_for
        case Service(selector=Selector(labels=labels)):
            yield "sends to", namespace, labels[0]
        case LoadBalancerRoute():
            yield from (("routes to", namespace, service) for service in entry.services)
        case NetworkPolicy():
            # The namespace "" stands for all namespaces.
            yield "network policies in", "" if entry.selectors_across_namespaces else namespace
        case Quota():
            yield "quotas in", namespace
        case MoveRequest():
            yield "requests on", entry.node
        case Disruption():
            yield "disruptions of", entry.workload.uid
    if isinstance(entry, Budget | Service) and entry.selectors_on_hash:
        yield "on hash in", namespace


def workload_in_record_of(pod: Pod) -> Key | None:
    """Return the key of the workload that the record on a pod is about. It may no longer exist."""
    if isinstance(pod.record, MoveRecord):
        return Key(pod.record.workload_kind, pod.key.namespace, pod.record.workload)
    return pod.owner
