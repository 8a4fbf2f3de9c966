"""Steers which pod a ReplicaSet removes, by the annotation `pod-deletion-cost`.

A ReplicaSet removes unready pods first, then the lowest deletion cost, then the newest pod. Left
alone it would remove the spare, so reactor lowers the cost of the pod that should go.
"""

from collections.abc import Sequence

from reactor.model.objects import Pod
from reactor.model.writes import SetCost

_LOWEST_COST = -(2**31)


def next_deletion_cost(leavers: Sequence[Pod], replicas: Sequence[Pod]) -> SetCost | None:
    """Return the next write that makes the ReplicaSet remove `leavers` first among `replicas`.

    Return None if no more is needed. A pod that is to stay first gets its own cost back, if reactor
    has lowered it.
    """
    others = [pod for pod in replicas if pod not in leavers]
    if marked := next((pod for pod in others if pod.original_deletion_cost is not None), None):
        return restore_cost(marked)
    lowest = min(map(_cost_of, others), default=_LOWEST_COST)
    for leaver in leavers:
        if leaver.ready and _cost_of(leaver) >= lowest > _LOWEST_COST:
            was = (
                leaver.original_deletion_cost
                if leaver.original_deletion_cost is not None
                else leaver.deletion_cost or ""
            )
            # Only just below: Karpenter counts a node as empty if its pods cost very little.
            return SetCost(leaver, str(lowest - 1), was)
    return None


def restore_cost(pod: Pod) -> SetCost:
    """Return the write that gives the pod the deletion cost that it had before, or none."""
    return SetCost(pod, pod.original_deletion_cost or None, None)


def _cost_of(pod: Pod) -> int:
    try:
        return int(pod.deletion_cost or 0)
    except ValueError:
        return 0
