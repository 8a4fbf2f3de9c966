"""A *placeholder* is a pod with which reactor asks the cluster for room for a pod that is to come.

It has that pod's requests and scheduling rules, so the real scheduler finds it a node, and a node
autoscaler launches one if none has room. It pulls that pod's images, and runs nothing.
"""

from dataclasses import dataclass
from typing import NamedTuple

from reactor.model.objects import Key
from reactor.model.placement import AffinityTerm, Selector


@dataclass(frozen=True, slots=True, kw_only=True)
class PlaceholderSettings:
    """Where and how placeholders are created."""

    namespace: str = ""  # that of the Lease; if it is empty, none is created
    lease_name: str = ""  # the Lease owns them, so that they go when reactor is uninstalled
    priority_class: str = ""
    optional_priority_class: str = ""  # for a move that must not preempt anything
    pull_secrets: tuple[str, ...] = ()


class PlaceholderWish(NamedTuple):
    """A move's wish for a placeholder."""

    name: str  # of the placeholder
    pod: str  # the name of the old pod, whose replacement needs the room
    lifetime: int  # the seconds after which its kubelet ends it, should reactor be down
    markets_to_avoid: tuple[str, ...] = ()


class PlaceholderSpec(NamedTuple):
    """What a placeholder needs beside the spec of the old pod and that of its template."""

    key: Key
    workload: Key
    lease_name: str
    priority_class: str
    pull_secrets: tuple[str, ...]
    lifetime: int
    template_owner: Key | None  # None if the coming pod is not made from its owner's template
    is_outdated: bool  # the old pod is of an earlier revision than that template
    # Further rules on its node. In each group, the node has to match one of the selectors.
    node_rules: tuple[tuple[Selector, ...], ...]
    keep_away_from: tuple[AffinityTerm, ...]
    # A preferred affinity to the coming pod. The scheduler also applies it the other way round, so
    # that pod prefers this placeholder's node to the place of another move.
    attracts: tuple[AffinityTerm, ...]
    # It must not land on a node that is leaving. So it drops any toleration for these taints, and
    # one for all taints becomes one for each of `usual_taint_keys`.
    leaving_taint_keys: frozenset[str]
    usual_taint_keys: tuple[str, ...]


def placeholder_name(pod: str, pod_uid: str) -> str:
    """Return the name of the placeholder for this pod's replacement."""
    return f"for-{pod[:48].rstrip('.-')}-{pod_uid[-8:]}"
