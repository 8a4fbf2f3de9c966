"""The smallest reserve that would spare some workloads the wait for a node, as chart values."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from reactor.kinds.resource import Json
from reactor.model.objects import Pod
from reactor.model.placement import NODE_NAME, Placement, Selector
from reactor.scheduling.resources import THOUSANDTHS, in_units, requests_of
from reactor.workload.snapshot import Snapshot

_IN_BYTES = ("memory", "ephemeral-storage", "hugepages-")
_USUAL_TOLERATIONS = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")


def smallest_reserve(snapshots: Sequence[Snapshot]) -> Json | None:
    """One placeholder for each kind of node, as large as what the fullest node would send it."""
    groups: dict[Placement, list[tuple[Snapshot, Pod]]] = defaultdict(list)
    for snapshot in snapshots:
        for pod in snapshot.active_pods:
            groups[pod.placement._replace(spreads=())].append((snapshot, pod))
    if not groups:
        return None
    sizes = [_largest_loss([pod for _, pod in members]) for members in groups.values()]
    values = [
        _entry(f"spare-{number}", size, placement, [snapshot for snapshot, _ in members])
        for number, (size, (placement, members)) in enumerate(
            zip(sizes, groups.items(), strict=True), 1
        )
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


def _entry(name: str, size: Counter[str], placement: Placement, covered: list[Snapshot]) -> Json:
    requests = {resource: _quantity(resource, amount) for resource, amount in sorted(size.items())}
    # A device has to have a limit that equals its request.
    limits = {name: text for name, text in requests.items() if "/" in name or "hugepages" in name}
    terms = [_node_term(one) for one in placement.alternatives if one.expressions]
    affinity = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    tolerations = (one for one in placement.tolerations if one.key not in _USUAL_TOLERATIONS)
    selectors = {
        (one.workload.key.namespace, one.selector): None for one in covered if one.selector
    }
    entry = {
        "name": name,
        "replicas": 1,
        "resources": {"requests": requests} | ({"limits": limits} if limits else {}),
        "nodeSelector": dict(placement.alternatives[0].labels),
        "nodeAffinity": affinity if terms else None,
        "tolerations": [
            {key: text for key, text in one._asdict().items() if text} for one in tolerations
        ],
        "awayFrom": [
            {"namespace": namespace, "selector": _label_selector(one)}
            for namespace, one in selectors
        ],
    }
    return {key: value for key, value in entry.items() if value}


def _quantity(resource: str, thousandths: int) -> str:
    if resource.startswith(_IN_BYTES):
        return f"{-(-thousandths // (THOUSANDTHS * 2**20))}Mi"
    whole, rest = divmod(thousandths, THOUSANDTHS)
    return f"{thousandths}m" if rest else str(whole)


def _requirements(selector: Selector, by_name: bool = False) -> list[Json]:
    return [
        {"key": key, "operator": operator} | ({"values": list(values)} if values else {})
        for key, operator, values in selector.expressions
        if (key == NODE_NAME) == by_name
    ]


def _node_term(selector: Selector) -> Json:
    term = {
        "matchExpressions": _requirements(selector),
        "matchFields": _requirements(selector, True),
    }
    return {key: value for key, value in term.items() if value}


def _label_selector(selector: Selector) -> Json:
    parts = {"matchLabels": dict(selector.labels), "matchExpressions": _requirements(selector)}
    return {key: value for key, value in parts.items() if value}
