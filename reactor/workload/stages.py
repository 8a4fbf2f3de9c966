"""Works out where a new pod's time went: waiting for a node, pulling its images, or starting."""

from collections.abc import Sequence

from reactor.model.objects import Pod
from reactor.model.records import MoveRecord, Stages
from reactor.store.facts import Disruption
from reactor.store.view import View

_PREEMPTED = "PreemptionByScheduler"


def stages_of(pod: Pod | None, record: MoveRecord) -> Stages:
    """Return the times that this new pod of the move has reached.

    `pod` is None if it does not exist yet. The API rounds times down, so a time that seems to be
    earlier than the one before it is corrected.
    """
    asked_at = record.spare_lost_at or record.started
    if not record.makes_spare:
        if pod is None:
            return Stages()
        asked_at = max(asked_at, record.old_stopped_at or pod.created)
    if pod is None or not pod.node:
        return Stages(asked_at=asked_at)
    scheduled_at = max(asked_at, pod.scheduled_at or pod.created)
    pulled_at = max(scheduled_at, pod.running_since) if pod.running_since else None
    return Stages(
        asked_at=asked_at, scheduled_at=scheduled_at, pulled_at=pulled_at, is_pulling=pod.is_pulling
    )


def furthest(pods: Sequence[Pod]) -> Pod | None:
    """Return the pod that has come furthest in its start."""
    return max(
        pods,
        key=lambda pod: (not pod.fails_to_run, bool(pod.running_since), bool(pod.node)),
        default=None,
    )


def taker_of_reserve(view: View, spare: Pod) -> str:
    """Name the workload or pod that has lately preempted a reserve which the spare could have used.

    Kubernetes does not say who has preempted a pod, so this takes the next to get its node.
    """
    for disruption in view.untracked().facts(Disruption):
        lost, node = disruption.pod, view.node(disruption.pod.node)
        is_usable = node is not None and spare.placement.selects(node.labels)
        if not (lost.is_reserve and lost.disrupted_by == _PREEMPTED and is_usable):
            continue
        since = (lost.disrupted_at or 0.0) - 1
        nominated = (pod for pod in view.unschedulable_pods() if pod.nominated_node == lost.node)
        arrived = (
            pod for pod in view.pods_on(lost.node) if (pod.scheduled_at or pod.created) >= since
        )
        others = (
            pod for pod in (*arrived, *nominated) if pod.uid != spare.uid and not pod.is_reserve
        )
        if taker := min(others, key=lambda pod: pod.scheduled_at or pod.created, default=None):
            workload = view.workload_of(taker)
            return str(workload.key if workload else taker.owner or taker.key)
    return ""


def advice_on_late_pod(view: View, pod: Pod | None, record: MoveRecord) -> str:
    """Say what would have got the new pod there sooner, going by what it is still waiting for."""
    if pod and pod.fails_to_run:
        return f"Pod {pod.name} is failing: {pod.why_not_running}."
    if pod and pod.node:
        if pod.is_pulling:
            return "It is still pulling its images. A reserve with `images` pulls them beforehand."
        return (
            "It has a node, and is still starting. Shorten its start-up, or set reactor/early=true."
        )
    if pod is None and record.makes_spare:
        return "No new pod has been created. The Events of its controller say why."
    if record.reserve_taken_by:
        return f"It has no node: {record.reserve_taken_by} took the reserve, so enlarge that."
    if view.reserve_pods():
        return "It has no node. Check that the reserve is whole, and is large enough for it."
    return "It has no node. A reserve keeps one ready; reactor survey prints one."
