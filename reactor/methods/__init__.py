"""How a move gets its spare and lets the old pod go. The record fixes the method for the move."""

from typing import NamedTuple

from reactor.methods.detach import DetachPod
from reactor.methods.method import Method
from reactor.methods.ordinal import ScaleByOrdinal
from reactor.methods.restart import Restart
from reactor.methods.scale import ScaleByCost
from reactor.model.notices import Signal
from reactor.model.objects import Pod, Workload
from reactor.model.records import MethodName, MoveRecord
from reactor.workload.margin import may_need_over
from reactor.workload.snapshot import Snapshot


class Choice(NamedTuple):
    name: MethodName
    why: str


def choose(snapshot: Snapshot, signal: Signal | None = None, pod: Pod | None = None) -> Choice:
    """The method of the workload's next move, or of the one for that signal."""
    workload, wanted = snapshot.workload, snapshot.policy.method
    if wanted is not MethodName.AUTO:
        return Choice(wanted, "it is set")
    paused = (f"{one.key} is paused" for one in snapshot.adjustable_autoscalers if one.paused)
    why = (
        f"{workload.owner} sets its count"
        if workload.owner
        else next(paused, reverter_of(snapshot))
    )
    if not why and _stops_first(snapshot, signal, pod) and can_detach(snapshot):
        why = "its old pod has to stop before the spare is ready, which would start a third"
    if not why:
        return Choice(MethodName.SCALE, "nothing is known to put its count back")
    if not can_detach(snapshot):
        return Choice(MethodName.SCALE, f"it cannot be detached, although {why}")
    return Choice(MethodName.DETACH, why)


def _stops_first(snapshot: Snapshot, signal: Signal | None, pod: Pod | None) -> bool:
    is_singleton = snapshot.workload.replicas == 1  # several pods move together only by scale
    if (
        is_singleton
        and signal
        and signal.deadline
        and pod
        and may_need_over(snapshot, pod, signal.deadline - snapshot.view.now)
    ):
        return True
    return snapshot.policy.waits_for_lock


def next_method(snapshot: Snapshot) -> Method:
    return method_for(choose(snapshot).name, snapshot.workload)


def has_fallback_after_revert(snapshot: Snapshot, record: MoveRecord) -> bool:
    """Say whether the next move would use another method, now that this one was reverted."""
    return (
        snapshot.policy.method is MethodName.AUTO and record.raises_count and can_detach(snapshot)
    )


def can_detach(snapshot: Snapshot) -> bool:
    attached = (pod for pod in snapshot.pods if pod.record is None)
    is_refused = any(any(DetachPod().refusals(snapshot, pod)) for pod in attached)
    return snapshot.workload.key.kind == "Deployment" and not is_refused


def reverter_of(snapshot: Snapshot) -> str:
    """What would put a raised count back, as far as that is known."""
    workload = snapshot.workload
    if snapshot.state.reverted_by:
        return f"in an earlier move {snapshot.state.reverted_by}"
    if workload.gitops_tool:
        return f"{workload.gitops_tool} declares its count"
    declared = (one for one in snapshot.adjustable_autoscalers if one.declared_by)
    return next((f"{one.declared_by} declares the bounds of {one.key}" for one in declared), "")


def method_for(name: MethodName, workload: Workload) -> Method:
    if name is MethodName.RESTART:
        return Restart()
    if name is MethodName.DETACH:
        return DetachPod()
    return ScaleByCost() if workload.first_ordinal is None else ScaleByOrdinal()
