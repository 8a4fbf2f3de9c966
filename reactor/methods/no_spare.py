"""Lists what in a workload's spec keeps a method from giving its pod a spare."""

from collections.abc import Iterator

from reactor.methods.method import Method
from reactor.model.objects import Pod
from reactor.model.reasons import Note, Reason
from reactor.scheduling.filters import needs_its_own_node
from reactor.scheduling.node_autoscalers import fence_for
from reactor.workload.second_copy import objections_to_a_spare
from reactor.workload.snapshot import Snapshot


def obstacles_to_a_spare(snapshot: Snapshot, pod: Pod, method: Method) -> Iterator[Note]:
    """Yield each reason why this method can make no spare for the pod, whatever the signal."""
    workload, view = snapshot.workload, snapshot.view
    yield from objections_to_a_spare(snapshot, pod, workload.replicas)
    if workload.pinned or pod.pinned:
        yield Note(Reason.PINNED_TO_NODE, f"Pod {pod.name} is tied to its node by name")
    elif needs_its_own_node(view.untracked(), pod):
        yield Note(Reason.PINNED_TO_NODE, f"Pod {pod.name} has a required affinity to its own pods")
    if pod.placement.tolerates(fence := fence_for(view, snapshot.nodes.get(pod.node))):
        yield Note(Reason.TOLERATES_FENCE, f"Pod {pod.name} tolerates the taint {fence.key}")
    yield from method.refusals(snapshot, pod)
    if snapshot.policy.waits_for_lock and (why := _why_no_hand_over(snapshot, pod, method)):
        yield Note(Reason.CANNOT_HAND_OVER, why)


def _why_no_hand_over(snapshot: Snapshot, pod: Pod, method: Method) -> str:
    """Say why the old pod could not be stopped before its spare is ready. Return "" if it could.

    With `reactor/ready=started` it has to be, since the spare waits for a lock that it holds.
    """
    if not method.can_overlap():
        return "A rolling update stops the old pod only once the new one is ready"
    if not method.spare_replaces_old_pod():
        return (
            "A StatefulSet would have to hand its lock over twice, and waits for Ready in between"
        )
    replicas = snapshot.workload.replicas
    counted = replicas + method.raises_count()
    closed = (
        one
        for one in snapshot.budgets_of(pod)
        if not one.managed_for and one.desired_healthy(counted) >= replicas
    )
    return next(
        (f"The budget {one.name} keeps the old pod until another is ready" for one in closed), ""
    )
