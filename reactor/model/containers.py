"""What reactor keeps of a pod's containers."""

from typing import NamedTuple


class Container(NamedTuple):
    """One container that runs for as long as its pod does."""

    name: str = ""
    ports: tuple[int | str, ...] = ()  # the numbers and the names of those that it declares
    is_sidecar: bool = False  # it is a native sidecar, or has a name such as `istio-proxy`
    has_probe: bool = True  # a readiness or startup probe keeps the pod unready while it starts
    allowed_start: float = 0.0  # the seconds that its probes allow for its start
    has_pre_stop: bool = False
