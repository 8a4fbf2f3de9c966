"""Where a workload runs after a move, or after it has lost a pod."""

from collections.abc import Sequence
from typing import NamedTuple

from reactor.model.objects import Pod
from reactor.workload.snapshot import Snapshot


class Arrival(NamedTuple):
    """The nodes on which the workload's new pods run, for the report of a move or a lost pod."""

    nodes: tuple[str, ...] = ()
    capacity_type: str = "unknown"
    pod: Pod | None = None  # one of the workload's pods, from which to read resource requests


def arrival_of(snapshot: Snapshot, successors: Sequence[Pod]) -> Arrival:
    """Return where the pods that replace the old one run.

    If any of them serves, only those that serve count, since a rollout may have made a further
    pod that will never be ready.
    """
    arrived = [pod for pod in successors if snapshot.is_serving(pod)] or successors
    names = tuple(sorted({pod.node for pod in arrived if pod.node}))
    types = (snapshot.nodes[name].capacity_type for name in names if name in snapshot.nodes)
    example = next(iter((*arrived, *snapshot.pods)), None)
    return Arrival(names, min(types, default="unknown"), example)
