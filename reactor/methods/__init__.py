"""The ways in which a move can replace a pod.

A move runs a second pod, the *spare*, on another node, and then *hands over*: it removes the old
pod. The phases in `reactor.move` decide when each of those happens. The move's *method* decides
which writes make it happen. `method.Method` lists what a method has to answer.

    scale     raises spec.replicas, and lowers it again so that the old pod goes
    ordinal   does the same for a StatefulSet, whose old pod has to be evicted
    detach    takes the old pod out of its ReplicaSet, and leaves spec.replicas alone
    restart   annotates the pod template, as `kubectl rollout restart` does
    recreate  makes no spare, and only gets a node ready before somebody else's eviction passes

`bounds` raises and restores the bounds of an autoscaler. `costs` sets the deletion costs that tell
a ReplicaSet which pod to remove. `no_spare` lists what rules a spare out.

`choose` picks the method before a move starts. Its name is stored in the move's record, and
`method_for` turns that into the same method at every later decision.
"""

from typing import NamedTuple

from reactor.methods.detach import DetachPod
from reactor.methods.method import Method
from reactor.methods.no_spare import obstacles_to_a_spare
from reactor.methods.ordinal import ScaleByOrdinal
from reactor.methods.recreate import Recreate
from reactor.methods.restart import Restart
from reactor.methods.scale import ScaleByCost
from reactor.model.notices import Signal
from reactor.model.objects import Pod, Workload
from reactor.model.reasons import Note, Reason
from reactor.model.records import MethodName, MoveRecord
from reactor.workload.margin import may_need_over
from reactor.workload.snapshot import Snapshot
from reactor.workload.traffic import TrafficPlan, plan_traffic


class Choice(NamedTuple):
    """The method that `choose` has picked, and the reason in words for the user."""

    name: MethodName
    why: str
    why_no_spare: tuple[Note, ...] = ()  # set if the method is `recreate`


def choose(snapshot: Snapshot, signal: Signal | None = None, pod: Pod | None = None) -> Choice:
    """Return the method for the workload's next move, or for moving `pod` because of `signal`.

    A method that the policy names is always used. Otherwise it is one that makes a spare, unless
    something rules that out for good. A singleton is then recreated.
    """
    wanted = snapshot.policy.method
    if wanted is MethodName.RECREATE:
        note = Note(Reason.NO_SPARE, "It has reactor/method=recreate, and so gets no spare")
        return Choice(wanted, "it is set", (note,))
    if wanted is not MethodName.AUTO:
        return Choice(wanted, "it is set")
    choice = _choose_for_a_spare(snapshot, signal, pod)
    if snapshot.workload.replicas == 1 and (notes := _what_rules_out(snapshot, choice)):
        return Choice(MethodName.RECREATE, f"it can have no spare ({notes[0].reason})", notes)
    return choice


def _what_rules_out(snapshot: Snapshot, choice: Choice) -> tuple[Note, ...]:
    """Return the lasting reasons why the chosen method would give the workload no spare."""
    attached = (pod for pod in snapshot.active_pods if not pod.is_detached)
    pod = min(attached, key=lambda one: one.created, default=None)
    if pod is None:
        return ()
    method = method_for(choice.name, snapshot.workload)
    notes = [one for one in obstacles_to_a_spare(snapshot, pod, method) if one.rules_out_a_spare]
    tool = _declarer_of_count(snapshot) if method.raises_count() else ""
    if tool and any(note.rules_out_a_spare for note in DetachPod().refusals(snapshot, pod)):
        notes.append(
            Note(Reason.COUNT_IN_GIT, f"It would have to be scaled, and {tool}", is_lasting=True)
        )
    return tuple(notes)


def _choose_for_a_spare(snapshot: Snapshot, signal: Signal | None, pod: Pod | None) -> Choice:
    """Return `scale`, unless something speaks against raising the count and `detach` would work."""
    workload = snapshot.workload
    paused = (f"{one.key} is paused" for one in snapshot.adjustable_autoscalers if one.paused)
    why = (
        f"{workload.owner} sets its count"
        if workload.owner
        else next(paused, reverter_of(snapshot))
    )
    if not why and _stops_first(snapshot, signal, pod) and can_detach(snapshot):
        why = "its old pod has to stop before the spare is ready, which would start a third"
    if not why and _has_to_lose_a_label(snapshot) and can_detach(snapshot):
        why = "only a detached pod can be kept out of traffic for long enough"
    if not why:
        return Choice(MethodName.SCALE, "nothing is known to put its count back")
    if not can_detach(snapshot):
        return Choice(MethodName.SCALE, f"it cannot be detached, although {why}")
    return Choice(MethodName.DETACH, why)


def _stops_first(snapshot: Snapshot, signal: Signal | None, pod: Pod | None) -> bool:
    """Say whether the old pod will have to stop before the spare is ready.

    That is so if the spare cannot make the deadline, or waits for a lock that the old pod holds.
    """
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


def _has_to_lose_a_label(snapshot: Snapshot) -> bool:
    """Say whether the old pod should be isolated by removing a label, and that would be safe."""
    if snapshot.workload.replicas > 1:  # several pods move together only by scale
        return False
    return any(plan_traffic(snapshot, pod, is_detached=True).labels for pod in snapshot.pods)


def next_traffic_plan(snapshot: Snapshot, pod: Pod | None = None) -> TrafficPlan:
    """Return how the workload's next move would shift traffic away from this pod, or its first."""
    pod, method = pod or next(iter(snapshot.active_pods), None), next_method(snapshot)
    plan = plan_traffic(snapshot, pod, method.detaches_old_pod())
    if method.can_overlap() or not plan.isolation:
        return plan
    shortfall = "Its pod is not isolated, since a rolling update removes it"
    return plan._replace(isolation=0.0, shortfall=shortfall)


def next_method(snapshot: Snapshot) -> Method:
    """Return the method that the workload's next move would use, whatever its signal."""
    return method_for(choose(snapshot).name, snapshot.workload)


def has_fallback_after_revert(snapshot: Snapshot, record: MoveRecord) -> bool:
    """Say whether the next move would use another method, now that this one was reverted."""
    return (
        snapshot.policy.method is MethodName.AUTO and record.raises_count and can_detach(snapshot)
    )


def can_detach(snapshot: Snapshot) -> bool:
    """Say whether the method `detach` would work for all of the workload's pods."""
    attached = (pod for pod in snapshot.pods if not pod.is_detached)
    is_refused = any(any(DetachPod().refusals(snapshot, pod)) for pod in attached)
    return snapshot.workload.key.kind == "Deployment" and not is_refused


def reverter_of(snapshot: Snapshot) -> str:
    """Say what would put a raised count back, such as a GitOps tool. Return "" if none is known."""
    if snapshot.state.reverted_by:
        return f"in an earlier move {snapshot.state.reverted_by}"
    return _declarer_of_count(snapshot)


def _declarer_of_count(snapshot: Snapshot) -> str:
    """Say which tool has the count, or an autoscaler's bounds, in Git. Return "" if none has."""
    workload = snapshot.workload
    if workload.gitops_tool:
        return f"{workload.gitops_tool} declares its count"
    declared = (one for one in snapshot.adjustable_autoscalers if one.declared_by)
    return next((f"{one.declared_by} declares the bounds of {one.key}" for one in declared), "")


def method_for(name: MethodName, workload: Workload) -> Method:
    """Return the implementation of the named method that suits this kind of workload."""
    if name is MethodName.RESTART:
        return Restart()
    if name is MethodName.RECREATE:
        return Recreate()
    if name is MethodName.DETACH:
        return DetachPod()
    return ScaleByCost() if workload.first_ordinal is None else ScaleByOrdinal()
