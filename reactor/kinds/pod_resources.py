"""What a pod asks for, as the scheduler and quotas add it up."""

from reactor.kinds.quantity import quantity
from reactor.kinds.resource import Json

Amounts = dict[str, float]


def resources_of(spec: Json) -> Amounts:
    """Return the pod's total requests and limits, in thousandths.

    The keys are those of a ResourceQuota: pods, requests.cpu, limits.memory and so on.
    """
    running: Amounts = {}
    peak: Amounts = {}
    for container in spec.get("initContainers") or ():
        # A sidecar keeps running, beside the init containers after it too.
        beside = _sum(running, _amounts(container))
        if container.get("restartPolicy") == "Always":
            running = beside
        peak = _larger(peak, beside)
    for container in spec.get("containers") or ():
        running = _sum(running, _amounts(container))
    total = _larger(running, peak) | _amounts(spec)  # the pod's own resources replace the sum
    for name, text in (spec.get("overhead") or {}).items():
        sides = ("requests", "limits") if f"limits.{name}" in total else ("requests",)
        total = _sum(total, {f"{side}.{name}": quantity(text) for side in sides})
    return {"pods": quantity("1"), **total}


def _amounts(part: Json) -> Amounts:
    """Return the requests and limits that a container, or the pod's spec itself, states."""
    resources = part.get("resources") or {}
    return {
        f"{side}.{name}": quantity(text)
        for side in ("requests", "limits")
        for name, text in (resources.get(side) or {}).items()
    }


def _sum(first: Amounts, second: Amounts) -> Amounts:
    return first | {name: first.get(name, 0.0) + amount for name, amount in second.items()}


def _larger(first: Amounts, second: Amounts) -> Amounts:
    """Return the larger of the two amounts for each resource."""
    return first | {name: max(first.get(name, 0.0), amount) for name, amount in second.items()}
