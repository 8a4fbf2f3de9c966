"""The smallest reserve that would spare some workloads the wait for a node, as chart values."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from reactor.kinds.manifests import label_selector_for, node_affinity_for, resources_for
from reactor.kinds.resource import Json
from reactor.model.markets import outside_markets, spot_labels_in
from reactor.model.objects import FAILURE_TAINTS, Node, Pod
from reactor.model.placement import Placement, Selector
from reactor.scheduling.filters import volumes_of
from reactor.scheduling.resources import in_units, requests_of
from reactor.workload.snapshot import Snapshot


class _KindOfNode(NamedTuple):
    """The nodes on which some pods can run."""

    placement: Placement
    volume_rules: tuple[tuple[Selector, ...], ...]


def smallest_reserve(snapshots: Sequence[Snapshot]) -> Json | None:
    """One idle pod for each kind of node, as large as what the fullest node would send it."""
    groups: dict[_KindOfNode, list[tuple[Snapshot, Pod]]] = defaultdict(list)
    for snapshot in snapshots:
        for pod in snapshot.active_pods:
            volume_rules = tuple(one.alternatives for one in volumes_of(snapshot.view, pod))
            groups[_KindOfNode(pod.placement._replace(spreads=()), volume_rules)].append(
                (snapshot, pod)
            )
    if not groups:
        return None
    sizes = [_largest_loss([pod for _, pod in members]) for members in groups.values()]
    values = [
        _entry(f"spare-{number}", size, kind, [snapshot for snapshot, _ in members])
        for number, (size, (kind, members)) in enumerate(zip(sizes, groups.items(), strict=True), 1)
    ]
    pods = [pod for members in groups.values() for _, pod in members]
    return {
        "workloads": len(snapshots),
        "values": values,
        "cost": in_units(sum(sizes, Counter())),
        "secondReplicas": describe_requests(pods),
    }


def describe_requests(pods: Iterable[Pod]) -> Json:
    return dict(in_units(requests_of(pods)))


def _largest_loss(pods: list[Pod]) -> Counter[str]:
    by_node = defaultdict(list)
    for pod in pods:
        by_node[pod.node].append(pod)
    largest: Counter[str] = Counter()
    for together in by_node.values():
        largest |= requests_of(together)
    return largest


def _entry(name: str, size: Counter[str], kind: _KindOfNode, covered: list[Snapshot]) -> Json:
    placement = kind.placement
    nodes = [node for snapshot in covered for node in snapshot.nodes.values()]
    tolerations = (one for one in placement.tolerations if one.key not in FAILURE_TAINTS)
    selectors = {
        (one.workload.key.namespace, one.selector): None for one in covered if one.selector
    }
    entry = {
        "name": name,
        "replicas": 1,
        "resources": resources_for(size),
        "nodeSelector": dict(placement.alternatives[0].labels),
        "nodeAffinity": node_affinity_for(
            placement.alternatives, *kind.volume_rules, _outside_markets_of(nodes)
        ),
        "tolerations": [
            {key: text for key, text in one._asdict().items() if text and key != "seconds"}
            for one in tolerations
        ],
        "awayFrom": [
            {"namespace": namespace, "selector": label_selector_for(one)}
            for namespace, one in selectors
        ],
    }
    return {key: value for key, value in entry.items() if value}


def _outside_markets_of(nodes: list[Node]) -> tuple[Selector, ...]:
    """Return selectors for the nodes that would not be lost together with these spot nodes.

    Those are of another instance type, in another zone, or not spot nodes at all.
    """
    on_spot = [node for node in nodes if node.market]
    if not on_spot:
        return ()
    spot_labels = {
        (key, "NotIn", (value,))
        for node in on_spot
        for key, value in spot_labels_in(node.labels).items()
    }
    not_spot = Selector(expressions=tuple(sorted(spot_labels)))
    return *outside_markets(node.market for node in on_spot), not_spot
