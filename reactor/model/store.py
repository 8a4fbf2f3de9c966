"""The slim objects of one cluster, indexed so that no question costs more in a larger one."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import TypeVar

from reactor.model.objects import (
    Autoscaler,
    Budget,
    Key,
    Labels,
    Node,
    NodeClaim,
    Object,
    Pod,
    Quota,
    ReplicaSet,
    Selector,
    Workload,
    node_key,
)

T = TypeVar("T", bound=Object)


class Cluster:
    def __init__(self) -> None:
        self._by_kind: dict[str, dict[Key, Object]] = defaultdict(dict)
        self._index: dict[Hashable, dict[Key, Object]] = {}

    def put(self, new: Object) -> Object | None:
        """Store an object, and return the one that it replaces."""
        old = self.remove(new.key)
        self._by_kind[new.key.kind][new.key] = new
        for term in _terms(new):
            self._index.setdefault(term, {})[new.key] = new
        return old

    def remove(self, key: Key) -> Object | None:
        old = self._by_kind[key.kind].pop(key, None)
        if old is not None:
            for term in _terms(old):
                del self._index[term][key]
                if not self._index[term]:
                    del self._index[term]
        return old

    def get(self, key: Key | None, kind: type[T]) -> T | None:
        found = self._by_kind[key.kind].get(key) if key else None
        return found if isinstance(found, kind) else None

    def keys(self, kind: str) -> list[Key]:
        return list(self._by_kind[kind])

    def count(self, kind: str) -> int:
        return len(self._by_kind[kind])

    def all(self, kind: type[T]) -> list[T]:
        stores = (s for s in self._by_kind.values() if isinstance(next(iter(s.values()), 0), kind))
        return [item for store in stores for item in store.values() if isinstance(item, kind)]

    def node(self, name: str) -> Node | None:
        return self.get(node_key(name), Node)

    def node_of_instance(self, instance: str) -> Node | None:
        return next(iter(self._find(("instance", instance), Node)), None)

    def nodes_in_pool(self, pool: str) -> list[Node]:
        return self._find(("pool", pool), Node)

    def fenced_nodes(self) -> list[Node]:
        return self._find("fenced", Node)

    def claim_of(self, node: Node) -> NodeClaim | None:
        claims = self._find(("instance", node.instance), NodeClaim)
        return next(iter(claims or self._find(("claims", node.name), NodeClaim)), None)

    def node_of_claim(self, claim: NodeClaim) -> Node | None:
        return self.node(claim.node) or self.node_of_instance(claim.instance)

    def pods_on(self, node: str) -> list[Pod]:
        return self._find(("node", node), Pod)

    def replica_sets_of(self, workload: Workload) -> list[ReplicaSet]:
        return self._find(("owner", workload.uid), ReplicaSet)

    def pods_of(self, workload: Workload) -> list[Pod]:
        owners: list[Object] = [workload, *self.replica_sets_of(workload)]
        pods = (pod for owner in owners for pod in self._find(("owner", owner.uid), Pod))
        return sorted(pods, key=lambda pod: pod.name)

    def workload_of(self, pod: Pod) -> Workload | None:
        child = self.get(pod.owner, ReplicaSet) or pod
        workload = self.get(child.owner, Workload)
        return workload if workload and workload.uid == child.owner_uid else None

    def workloads_on(self, node: str) -> list[Workload]:
        found = (self.workload_of(pod) for pod in self.pods_on(node) if not pod.deleting)
        return list({workload.key: workload for workload in found if workload}.values())

    def workloads_in(self, namespace: str) -> list[Workload]:
        return self._find(("workloads", namespace), Workload)

    def workloads_selected(self, namespace: str, selector: Selector) -> list[Workload]:
        if not selector.labels:
            return self.workloads_in(namespace)
        labelled = self._find(("labelled", namespace, selector.labels[0]), Workload)
        return labelled + self._find(("templateless", namespace), Workload)

    def surging(self) -> list[Workload]:
        return self._find("surging", Workload)

    def autoscaler_of(self, workload: Key) -> Autoscaler | None:
        scalers = self._find(("scales", workload), Autoscaler)
        return max(scalers, key=lambda s: (s.key.kind == "ScaledObject", s.name), default=None)

    def budgets_for(self, namespace: str, labels: Labels) -> list[Budget]:
        terms = (("selects", namespace, pair) for pair in (None, *labels.items()))
        candidates = (budget for term in terms for budget in self._find(term, Budget))
        return sorted(
            (b for b in candidates if b.selector and b.selector.matches(labels)),
            key=lambda budget: budget.name,
        )

    def budget_managed_for(self, workload: Workload) -> Budget | None:
        return next(iter(self._find(("managed", workload.uid), Budget)), None)

    def quotas_in(self, namespace: str) -> list[Quota]:
        return self._find(("quotas", namespace), Quota)

    def _find(self, term: Hashable, kind: type[T]) -> list[T]:
        found = self._index.get(term)
        return [item for item in found.values() if isinstance(item, kind)] if found else []


def _terms(item: Object) -> Iterator[Hashable]:
    namespace = item.key.namespace
    if isinstance(item, Pod | ReplicaSet) and item.owner_uid:
        yield "owner", item.owner_uid
    if isinstance(item, Node | NodeClaim) and item.instance:
        yield "instance", item.instance
    match item:
        case Pod(node=node) if node:
            yield "node", node
        case Node():
            yield "pool", item.pool
            if item.fenced:
                yield "fenced"
        case NodeClaim():
            yield "claims", item.node
        case Workload():
            yield "workloads", namespace
            yield from (("labelled", namespace, pair) for pair in item.pod_labels.items())
            if not item.pod_labels:
                yield "templateless", namespace
            if item.surging:
                yield "surging"
        case Autoscaler(derived=False):
            yield "scales", item.target
        case Budget(selector=Selector(labels=labels)):
            yield "selects", namespace, labels[0] if labels else None
            if item.managed_for:
                yield "managed", item.managed_for
        case Quota():
            yield "quotas", namespace
