"""Checks a pod's required topology spread constraints, and its anti-affinity to its replicas."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from reactor.model.objects import Node, Pod
from reactor.model.placement import Spread
from reactor.scheduling.filters import Filter
from reactor.scheduling.open_nodes import OpenNodes


def spread_filters(nodes: OpenNodes, pod: Pod, replica_nodes: Sequence[str]) -> Iterator[Filter]:
    """Yield a filter for each spread rule. `replica_nodes` has the node of each of its replicas."""
    for spread in pod.placement.spreads:
        rule = "topology spread" if spread.max_skew else "required pod anti-affinity"
        closed = closed_domains(nodes, pod, spread, replica_nodes)
        yield Filter(f"{rule} by {spread.key}", partial(_is_outside, closed, spread))


def closed_domains(
    nodes: OpenNodes, pod: Pod, spread: Spread, replica_nodes: Sequence[str]
) -> set[str]:
    """Return the values of the rule's topology key in which one more copy would break it."""
    counts_itself = spread.selector is None or spread.selector.matches(pod.labels)
    counted = [*(replica_nodes if counts_itself else ()), *_nodes_of_others(nodes, pod, spread)]
    hosts = (nodes.all_nodes[name] for name in counted if name in nodes.all_nodes)
    counts = Counter(host.labels[spread.key] for host in hosts if spread.key in host.labels)
    if spread.max_skew == 0:
        return set(counts)
    domains = nodes.domains_of(pod.placement, spread)
    is_enough = len(domains) >= spread.min_domains
    fewest = min((counts[one] for one in domains), default=0) if is_enough else 0
    return {
        one for one, count in counts.items() if count + counts_itself - fewest > spread.max_skew
    }


def _nodes_of_others(nodes: OpenNodes, pod: Pod, spread: Spread) -> Iterator[str]:
    """Yield the node of each pod that the rule counts, and that has another owner."""
    if spread.selector is None:
        return
    for other in nodes.view.pods_in(pod.key.namespace):
        if other.owner_uid != pod.owner_uid and spread.selector.matches(other.labels):
            yield other.node


def _is_outside(closed: set[str], spread: Spread, node: Node) -> bool:
    """Say whether the node passes. One without the label passes only an anti-affinity."""
    domain = node.labels.get(spread.key)
    return spread.max_skew == 0 if domain is None else domain not in closed
