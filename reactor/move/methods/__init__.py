"""How a move gets its spare and lets the old pod go. The record fixes the method for the move."""

from typing import NamedTuple

from reactor.model.facts import Revert
from reactor.model.objects import Workload
from reactor.model.records import MethodName
from reactor.move.methods.detach import DetachPod
from reactor.move.methods.method import Method
from reactor.move.methods.ordinal import ScaleByOrdinal
from reactor.move.methods.restart import Restart
from reactor.move.methods.scale import ScaleByCost
from reactor.move.snapshot import Snapshot


class Choice(NamedTuple):
    name: MethodName
    why: str


def choose(snapshot: Snapshot) -> Choice:
    """The method of the workload's next move."""
    workload, wanted = snapshot.workload, snapshot.policy.method
    if wanted is not MethodName.AUTO:
        return Choice(wanted, "it is set")
    paused = (f"{one.key} is paused" for one in snapshot.scalers if one.paused)
    why = (
        f"{workload.owner} sets its count"
        if workload.owner
        else next(paused, reverter_of(snapshot))
    )
    if not why:
        return Choice(MethodName.SCALE, "nothing is known to put its count back")
    if not can_detach(snapshot):
        return Choice(MethodName.SCALE, f"it cannot be detached, although {why}")
    return Choice(MethodName.DETACH, why)


def next_method(snapshot: Snapshot) -> Method:
    return method_for(choose(snapshot).name, snapshot.workload)


def can_detach(snapshot: Snapshot) -> bool:
    attached = (pod for pod in snapshot.pods if pod.record is None)
    is_refused = any(any(DetachPod().refusals(snapshot, pod)) for pod in attached)
    return snapshot.workload.key.kind == "Deployment" and not is_refused


def reverter_of(snapshot: Snapshot) -> str:
    """What would put a raised count back, as far as that is known."""
    workload = snapshot.workload
    if (seen := snapshot.view.fact(Revert, workload.key)) and seen.workload_uid == workload.uid:
        return f"in an earlier move {seen.by}"
    if workload.declared_by:
        return f"{workload.declared_by} declares its count"
    declared = (one for one in snapshot.scalers if one.declared_by)
    return next((f"{one.declared_by} declares the bounds of {one.key}" for one in declared), "")


def method_for(name: MethodName, workload: Workload) -> Method:
    if name is MethodName.RESTART:
        return Restart()
    if name is MethodName.DETACH:
        return DetachPod()
    return ScaleByCost() if workload.first_ordinal is None else ScaleByOrdinal()
