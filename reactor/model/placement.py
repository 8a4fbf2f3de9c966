"""Where a pod may run: selectors, taints and tolerations, read as the scheduler reads them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from reactor.model.names import FENCE_TAINT, FENCE_VALUE

Labels = Mapping[str, str]
Pairs = tuple[tuple[str, str], ...]

HOSTNAME = "kubernetes.io/hostname"
NODE_NAME = "metadata.name"  # the one field that a node affinity can match; it is kept as a label


class Taint(NamedTuple):
    key: str
    effect: str
    value: str | None = None
    time_added: str | None = None


FENCE = Taint(FENCE_TAINT, "NoSchedule")

SHUNNING = "PreferNoSchedule"  # under the fence's key, this effect steers pods and keeps none off


def fence_under(key: str) -> Taint:
    return FENCE if key == FENCE_TAINT else Taint(key, FENCE.effect, FENCE_VALUE)


def is_own(taint: Taint) -> bool:
    return taint.key == FENCE_TAINT or taint.value == FENCE_VALUE


class Toleration(NamedTuple):
    key: str = ""
    effect: str = ""
    operator: str = "Exists"
    value: str = ""

    def covers(self, taint: Taint) -> bool:
        if self.key not in ("", taint.key) or self.effect not in ("", taint.effect):
            return False
        operator = "In" if self.operator == "Equal" else self.operator
        return _satisfies(taint.value or "", operator, (self.value,))


@dataclass(frozen=True, slots=True)
class Selector:
    labels: Pairs = ()
    expressions: tuple[tuple[str, str, tuple[str, ...]], ...] = ()

    def matches(self, labels: Labels) -> bool:
        return all(labels.get(key) == value for key, value in self.labels) and all(
            _satisfies(labels.get(key), operator, values)
            for key, operator, values in self.expressions
        )

    def mentions(self, label: str) -> bool:
        return any(part[0] == label for part in (*self.labels, *self.expressions))


class Spread(NamedTuple):
    """A required rule on how a workload's own pods are spread over the values of a node label."""

    key: str
    max_skew: int = 0  # 0 is anti-affinity: no two in one place
    min_domains: int = 1
    heeds_taints: bool = False


class AffinityTerm(NamedTuple):
    """A required rule to run beside some pods, or away from them, by the values of a node label."""

    key: str
    selector: Selector
    namespaces: tuple[str, ...]  # empty: the pod's own
    repels: bool


class HostPort(NamedTuple):
    port: int
    protocol: str
    address: str  # empty: all

    def clashes_with(self, other: "HostPort") -> bool:
        on_one_address = "" in (self.address, other.address) or self.address == other.address
        return self[:2] == other[:2] and on_one_address


class Placement(NamedTuple):
    tolerations: tuple[Toleration, ...] = ()
    alternatives: tuple[Selector, ...] = (Selector(),)  # a node must match one of them
    spreads: tuple[Spread, ...] = ()

    def tolerates(self, taint: Taint) -> bool:
        return any(toleration.covers(taint) for toleration in self.tolerations)

    def selects(self, labels: Labels) -> bool:
        return any(selector.matches(labels) for selector in self.alternatives)


ANYWHERE = Placement((Toleration(),))


def _satisfies(found: str | None, operator: str, values: tuple[str, ...]) -> bool:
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
