"""Where a pod may run: selectors, taints and tolerations, read as the scheduler reads them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from reactor.model.names import FENCE_TAINT, FENCE_VALUE

Labels = Mapping[str, str]
Pairs = tuple[tuple[str, str], ...]

HOSTNAME = "kubernetes.io/hostname"
NODE_NAME = "metadata.name"  # the one field that a node affinity can match; it is kept as a label


class Taint(NamedTuple):
    """One entry of a node's spec.taints."""

    key: str
    effect: str
    value: str | None = None
    time_added: str | None = None


# The fence is reactor's own taint. It keeps new pods off a node that is leaving.
FENCE = Taint(FENCE_TAINT, "NoSchedule")

# A node that is only likely to leave is "shunned": it gets the same taint with this effect, which
# steers pods elsewhere but keeps none off.
SHUNNING = "PreferNoSchedule"


def fence_under(key: str) -> Taint:
    """Return the fence taint with this key. Any key but the usual one gets `FENCE_VALUE`."""
    return FENCE if key == FENCE_TAINT else Taint(key, FENCE.effect, FENCE_VALUE)


def is_own(taint: Taint) -> bool:
    """Say whether reactor has set this taint, to fence the node or to shun it."""
    return taint.key == FENCE_TAINT or taint.value == FENCE_VALUE


class Toleration(NamedTuple):
    """One entry of a pod's spec.tolerations. With its defaults it tolerates every taint."""

    key: str = ""
    effect: str = ""
    operator: str = "Exists"
    value: str = ""
    seconds: float = math.inf  # its tolerationSeconds

    def covers(self, taint: Taint) -> bool:
        """Say whether it tolerates this taint."""
        if self.key not in ("", taint.key) or self.effect not in ("", taint.effect):
            return False
        operator = "In" if self.operator == "Equal" else self.operator
        return _satisfies(taint.value or "", operator, (self.value,))


@dataclass(frozen=True, slots=True)
class Selector:
    """A label selector or a node selector term. An empty one matches everything."""

    labels: Pairs = ()  # matchLabels
    expressions: tuple[tuple[str, str, tuple[str, ...]], ...] = ()  # key, operator and values

    def matches(self, labels: Labels) -> bool:
        return all(labels.get(key) == value for key, value in self.labels) and all(
            _satisfies(labels.get(key), operator, values)
            for key, operator, values in self.expressions
        )

    def combined_with(self, other: "Selector") -> "Selector":
        """Return a selector that matches what both do."""
        return Selector(self.labels + other.labels, self.expressions + other.expressions)

    def mentions(self, label: str) -> bool:
        """Say whether any of its requirements is about the label with this key."""
        return any(part[0] == label for part in (*self.labels, *self.expressions))


class Spread(NamedTuple):
    """A required rule on how pods are spread over the values of a node label.

    It stands for a topology spread constraint with DoNotSchedule, or for a pod's required
    anti-affinity to its own replicas.
    """

    key: str  # the topologyKey
    max_skew: int = 0  # 0 stands for anti-affinity: no two pods in one domain
    min_domains: int = 1
    heeds_taints: bool = False  # nodeTaintsPolicy is Honor
    selector: Selector | None = None  # the pods that it counts; None stands for the workload's own


class AffinityTerm(NamedTuple):
    """A required pod affinity or anti-affinity: to run beside some pods, or away from them."""

    key: str  # the topologyKey
    selector: Selector
    namespaces: tuple[str, ...]  # empty: the pod's own
    repels: bool  # True for anti-affinity


class HostPort(NamedTuple):
    """A port that a pod opens on its node."""

    port: int
    protocol: str
    address: str  # the hostIP, or empty for all addresses

    def clashes_with(self, other: "HostPort") -> bool:
        """Say whether the two cannot both be open on one node."""
        on_one_address = "" in (self.address, other.address) or self.address == other.address
        return self[:2] == other[:2] and on_one_address


class Placement(NamedTuple):
    """A pod's tolerations, its node selector and required node affinity, and its spread rules."""

    tolerations: tuple[Toleration, ...] = ()
    alternatives: tuple[Selector, ...] = (Selector(),)  # a node must match one of them
    spreads: tuple[Spread, ...] = ()

    def tolerates(self, taint: Taint) -> bool:
        return any(toleration.covers(taint) for toleration in self.tolerations)

    def seconds_tolerated(self, taint: Taint) -> float:
        """Return how long a running pod may stay once its node has got this NoExecute taint.

        As in Kubernetes, the first toleration that covers the taint decides.
        """
        return next((one.seconds for one in self.tolerations if one.covers(taint)), 0.0)

    def selects(self, labels: Labels) -> bool:
        """Say whether a node with these labels meets the node selector and the node affinity."""
        return any(selector.matches(labels) for selector in self.alternatives)


ANYWHERE = Placement((Toleration(),))


def _satisfies(found: str | None, operator: str, values: tuple[str, ...]) -> bool:
    """Say whether a label's value meets one requirement. `found` is None if the label is absent."""
    match operator:
        case "In" | "NotIn":
            return (found in values) == (operator == "In")
        case "Exists" | "DoesNotExist":
            return (found is not None) == (operator == "Exists")
    try:
        difference = int(found or "") - int(values[0])
    except (ValueError, IndexError):
        return False
    return difference > 0 if operator == "Gt" else difference < 0
