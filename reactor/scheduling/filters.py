"""The scheduler's filters that depend on other pods and on volumes, for one more copy of a pod.

Limits on attached volumes, device claims and rules with a namespace selector are left to the
scheduler. The rules that spread pods over nodes and zones are in `spread`.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from reactor.model.objects import Node, Pod
from reactor.model.placement import HOSTNAME, AffinityTerm
from reactor.model.storage import Volume
from reactor.store.view import View


class Filter(NamedTuple):
    """One scheduling rule that a node has to pass."""

    description: str  # for messages only; two different rules may read alike
    passes: Callable[[Node], bool]


def filters_for(view: View, pod: Pod) -> list[Filter]:
    """Return the rules on host ports, pod affinity and volumes that a copy of the pod must meet."""
    return [
        *_host_port_filters(view, pod),
        *_affinity_filters(view, pod),
        *_volume_filters(view, pod),
    ]


def needs_colocated_pod(view: View, pod: Pod) -> bool:
    """Say whether the pod must share its node with a pod that a new node would not have."""
    return any(
        not any(other.belongs_to_node for other in _pods_selected_by(view, pod, term))
        for term in _same_node_affinities(pod)
    )


def needs_its_own_node(view: View, pod: Pod) -> bool:
    """Say whether a copy of the pod could run only on the node that the pod is on now.

    That is so if it must share a node with its own replicas, and these are all on that node.
    """
    found = (_pods_selected_by(view, pod, term) for term in _same_node_affinities(pod))
    return any(
        {(one.owner_uid, one.node) for one in pods} == {(pod.owner_uid, pod.node)} for pods in found
    )


def _same_node_affinities(pod: Pod) -> Iterator[AffinityTerm]:
    """Yield the pod's required affinities to run on the same node as other pods."""
    return (term for term in pod.affinities if term.key == HOSTNAME and not term.repels)


def _pods_selected_by(view: View, pod: Pod, term: AffinityTerm) -> list[Pod]:
    """Return the scheduled pods that one of this pod's affinity terms selects."""
    pods = (one for name in term.namespaces or [pod.key.namespace] for one in view.pods_in(name))
    return [one for one in pods if one.node and term.selector.matches(one.labels)]


def _host_port_filters(view: View, pod: Pod) -> Iterator[Filter]:
    def is_free(node: Node) -> bool:
        taken = (port for other in view.pods_on(node.name) for port in other.host_ports)
        return not any(port.clashes_with(own) for port in taken for own in pod.host_ports)

    if pod.host_ports:
        yield Filter(f"host port {', '.join(str(one.port) for one in pod.host_ports)}", is_free)


def _affinity_filters(view: View, pod: Pod) -> Iterator[Filter]:
    """Yield filters for the pod's own affinity terms, and for other pods' anti-affinity to it."""

    def of_other_owners(pods: Iterable[Pod]) -> list[Pod]:
        return [one for one in pods if one.owner_uid != pod.owner_uid or not pod.owner_uid]

    def in_domains_of(pods: list[Pod], key: str, wanted: bool) -> Callable[[Node], bool]:
        """Return a test that a node is, or is not, in a topology domain of one of these pods."""
        nodes = filter(None, (view.node(one.node) for one in pods))
        domains = {node.labels[key] for node in nodes if key in node.labels}
        return lambda node: (node.labels.get(key) in domains) == wanted

    for term in pod.affinities:
        pods = _pods_selected_by(view, pod, term)
        pods = of_other_owners(pods) if term.repels else pods
        if pods or not term.repels:
            rule = f"required pod {'anti-' * term.repels}affinity by {term.key}"
            rule += f" to pod {pods[0].name}" if pods else ""
            yield Filter(rule, in_domains_of(pods, term.key, wanted=not term.repels))
    for other, term in anti_affinities_to(view, pod):
        rule = f"the anti-affinity of pod {other.name} by {term.key}"
        yield Filter(rule, in_domains_of([other], term.key, wanted=False))


def anti_affinities_to(view: View, pod: Pod) -> Iterator[tuple[Pod, AffinityTerm]]:
    """Yield each pod of another owner that must not run near this one, with its rule."""
    for other in view.pods_with_anti_affinity_to(pod.key.namespace):
        if pod.owner_uid and other.owner_uid == pod.owner_uid:
            continue
        for term in other.affinities:
            is_covered = pod.key.namespace in (term.namespaces or [other.key.namespace])
            if term.repels and is_covered and term.selector.matches(pod.labels):
                yield other, term


def pods_repelled_by(view: View, pod: Pod) -> Iterator[tuple[Pod, str]]:
    """Yield each pod of another owner that this one must not run near, with the topology key."""
    for term in (one for one in pod.affinities if one.repels):
        others = _pods_selected_by(view, pod, term)
        yield from ((other, term.key) for other in others if other.owner_uid != pod.owner_uid)


def volumes_of(view: View, pod: Pod) -> list[Volume]:
    """Return the PersistentVolumes that the pod's claims are bound to."""
    claims = filter(None, (view.volume_claim(pod, name) for name in pod.claims))
    return list(filter(None, map(view.volume_of, claims)))


def _volume_filters(view: View, pod: Pod) -> Iterator[Filter]:
    def reaches(volume: Volume) -> Callable[[Node], bool]:
        return lambda node: any(one.matches(node.labels) for one in volume.alternatives)

    for volume in volumes_of(view, pod):
        if volume.alternatives:
            yield Filter(f"the node affinity of volume {volume.name}", reaches(volume))
