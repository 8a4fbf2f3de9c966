"""What pods request, in the units in which people count it."""

from collections import Counter
from collections.abc import Iterable
from typing import TypedDict

from reactor.model.objects import Pod
from reactor.store.workload_state import TrackedPod

THOUSANDTHS = 1000  # amounts are kept in thousandths of a CPU, a byte or a device
_REQUESTS = "requests."


class Footprint(TypedDict):
    """Requests in CPUs, GiB and GPUs, with the keys that reports use."""

    cpu: float
    memoryGiB: float
    gpus: float


def requests_of(pods: Iterable[Pod | TrackedPod]) -> Counter[str]:
    """Return the pods' total requests in thousandths, by the resource's name, such as `cpu`."""
    total: Counter[str] = Counter()
    for pod in pods:
        asked = (pair for pair in pod.resources.items() if pair[0].startswith(_REQUESTS))
        total.update({name.removeprefix(_REQUESTS): round(amount) for name, amount in asked})
    return total


def in_units(requests: Counter[str]) -> Footprint:
    """Convert the result of `requests_of` to CPUs, GiB and GPUs."""
    return Footprint(
        cpu=round(requests["cpu"] / THOUSANDTHS, 3),
        memoryGiB=round(requests["memory"] / THOUSANDTHS / 2**30, 3),
        gpus=sum(one / THOUSANDTHS for name, one in requests.items() if name.endswith("/gpu")),
    )
