"""The scheduler's filters that depend on other pods and on volumes, for one more copy of a pod.

Limits on attached volumes, device claims and rules with a namespace selector are left to the
scheduler. The pod's rules about its own replicas are the room's, since it places several at once.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from reactor.model.objects import Node, Pod, Volume
from reactor.model.placement import HOSTNAME, AffinityTerm
from reactor.store.view import View


class Filter(NamedTuple):
    """One scheduling rule that a node has to pass."""

    description: str  # for messages only; two different rules may read alike
    passes: Callable[[Node], bool]


def filters_for(view: View, pod: Pod) -> list[Filter]:
    """Return every such rule that one more copy of the pod has to meet."""
    return [*_host_ports(view, pod), *_affinities(view, pod), *_volumes(view, pod)]


def needs_colocated_pod(view: View, pod: Pod) -> bool:
    """Whether it must share its node with a pod that a new node would not have."""
    return any(
        not any(other.belongs_to_node for other in _selected(view, pod, term))
        for term in _by_hostname(pod)
    )


def needs_its_own_node(view: View, pod: Pod) -> bool:
    """Whether it must run beside its own replicas, and these share its node."""
    found = (_selected(view, pod, term) for term in _by_hostname(pod))
    return any(
        {(one.owner_uid, one.node) for one in pods} == {(pod.owner_uid, pod.node)} for pods in found
    )


def _by_hostname(pod: Pod) -> Iterator[AffinityTerm]:
    return (term for term in pod.affinities if term.key == HOSTNAME and not term.repels)


def _selected(view: View, pod: Pod, term: AffinityTerm) -> list[Pod]:
    pods = (one for name in term.namespaces or [pod.key.namespace] for one in view.pods_in(name))
    return [one for one in pods if one.node and term.selector.matches(one.labels)]


def _host_ports(view: View, pod: Pod) -> Iterator[Filter]:
    def is_free(node: Node) -> bool:
        taken = (port for other in view.pods_on(node.name) for port in other.host_ports)
        return not any(port.clashes_with(own) for port in taken for own in pod.host_ports)

    if pod.host_ports:
        yield Filter(f"host port {', '.join(str(one.port) for one in pod.host_ports)}", is_free)


def _affinities(view: View, pod: Pod) -> Iterator[Filter]:
    def strangers(pods: Iterable[Pod]) -> list[Pod]:
        return [one for one in pods if one.owner_uid != pod.owner_uid or not pod.owner_uid]

    def in_domains_of(pods: list[Pod], key: str, wanted: bool) -> Callable[[Node], bool]:
        nodes = filter(None, (view.node(one.node) for one in pods))
        domains = {node.labels[key] for node in nodes if key in node.labels}
        return lambda node: (node.labels.get(key) in domains) == wanted

    for term in pod.affinities:
        pods = _selected(view, pod, term)
        pods = strangers(pods) if term.repels else pods
        if pods or not term.repels:
            rule = f"required pod {'anti-' * term.repels}affinity by {term.key}"
            rule += f" to pod {pods[0].name}" if pods else ""
            yield Filter(rule, in_domains_of(pods, term.key, wanted=not term.repels))
    for other in strangers(view.pods_with_anti_affinity_to(pod.key.namespace)):
        for term in other.affinities:
            is_covered = pod.key.namespace in (term.namespaces or [other.key.namespace])
            if term.repels and is_covered and term.selector.matches(pod.labels):
                rule = f"the anti-affinity of pod {other.name} by {term.key}"
                yield Filter(rule, in_domains_of([other], term.key, wanted=False))


def _volumes(view: View, pod: Pod) -> Iterator[Filter]:
    def reaches(volume: Volume) -> Callable[[Node], bool]:
        return lambda node: any(one.matches(node.labels) for one in volume.alternatives)

    for name in pod.claims:
        claim = view.volume_claim(pod, name)
        volume = view.volume_of(claim) if claim else None
        if volume and volume.alternatives:
            yield Filter(f"the node affinity of volume {volume.name}", reaches(volume))
