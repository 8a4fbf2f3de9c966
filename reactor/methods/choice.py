"""Chooses the method for a workload's next move. Start reading at `choose`."""

from dataclasses import replace
from typing import NamedTuple

from reactor.causes import must_leave
from reactor.methods import method_for
from reactor.methods.detach import DetachPod
from reactor.methods.method import Method
from reactor.methods.no_spare import obstacles_to_a_spare
from reactor.model.notices import Signal
from reactor.model.objects import Pod
from reactor.model.reasons import Note, Reason
from reactor.model.records import USUAL_CHOICE, MethodName, MoveRecord
from reactor.retries.failed_methods import (
    TRIES_BEFORE_RECREATING,
    after_move,
    failure_of,
    remembered,
)
from reactor.store.workload_state import FailedMethod
from reactor.workload.margin import may_need_over
from reactor.workload.replicas import replicas_leaving_with
from reactor.workload.rollout import is_mid_rollout
from reactor.workload.snapshot import Snapshot
from reactor.workload.traffic import TrafficPlan, plan_traffic

# An HPA counts a detached pod too. If both pods run for longer than this, it has metrics of both,
# and may add a replica at every sync.
_UNTIL_AN_HPA_MEASURES = 30.0
_STOPS_FIRST = (
    "its old pod may stop before the spare is ready, and scaling would then start a third"
)


class Choice(NamedTuple):
    """The method that `choose` has picked, and the reason in words for the user."""

    name: MethodName
    why: str
    why_no_spare: tuple[Note, ...] = ()  # set if the method is `recreate`


def choose(snapshot: Snapshot, signal: Signal | None = None, pod: Pod | None = None) -> Choice:
    """Return the method for the workload's next move, or for moving `pod` because of `signal`.

    A method that the policy names is always used. Otherwise it is `scale` or `detach`: the one
    that suits the workload better, unless that has failed lately. If neither can give a singleton
    a spare, it is recreated.
    """
    wanted = snapshot.policy.method
    if wanted is MethodName.RECREATE:
        note = Note(Reason.NO_SPARE, "It has reactor/method=recreate, and so gets no spare")
        return Choice(wanted, "it is set", (note,))
    if wanted is not MethodName.AUTO:
        return Choice(wanted, "it is set")
    choice = _after_failures(snapshot, _choose_for_a_spare(snapshot, signal, pod))
    if snapshot.workload.replicas == 1 and (notes := _what_rules_out(snapshot, choice)):
        return Choice(MethodName.RECREATE, f"it can have no spare ({notes[0].reason})", notes)
    return choice


def _choose_for_a_spare(snapshot: Snapshot, signal: Signal | None, pod: Pod | None) -> Choice:
    """Return `scale`, unless something speaks against raising the count and `detach` would work."""
    if why := _who_else_sets_the_count(snapshot):
        if can_detach(snapshot):
            return Choice(MethodName.DETACH, why)
        return Choice(MethodName.SCALE, f"it cannot be detached, although {why}")
    if (why := _why_detach_is_better(snapshot, signal, pod)) and can_detach(snapshot):
        return Choice(MethodName.DETACH, why)
    return Choice(MethodName.SCALE, USUAL_CHOICE)


def _who_else_sets_the_count(snapshot: Snapshot) -> str:
    """Say what would undo a raised count at once. Return "" if nothing is known to."""
    if owner := snapshot.workload.owner:
        return f"{owner} sets its replicas"
    paused = (f"{one.key} is paused" for one in snapshot.adjustable_autoscalers if one.paused)
    return next(paused, reverter_of(snapshot))


def _why_detach_is_better(snapshot: Snapshot, signal: Signal | None, pod: Pod | None) -> str:
    """Say why `detach` would do better than `scale`, or return "" if it would not."""
    if any(is_mid_rollout(snapshot, one) for one in snapshot.pods):
        return "in a rollout, a higher count would add a pod of the new revision"
    if any(one.reason is Reason.OVERRIDDEN for one in snapshot.state.backoffs):
        return "a person has scaled it back"
    if snapshot.policy.waits_for_lock:
        return _STOPS_FIRST
    if pod and replicas_leaving_with(snapshot, pod):
        return ""  # several pods move together only by `scale`
    is_offer = signal is not None and not must_leave(signal)
    is_long = is_offer or (snapshot.policy.scale_down_after or 0.0) > _UNTIL_AN_HPA_MEASURES
    for autoscaler in () if is_long else snapshot.adjustable_autoscalers:
        if autoscaler.record is None and autoscaler.ceiling > snapshot.workload.replicas:
            return f"{autoscaler.key} could keep the extra replica after the move"
    if pod and _stops_first(snapshot, signal, pod):
        return _STOPS_FIRST
    if _has_to_lose_a_label(snapshot):
        return "only a detached pod can be kept out of traffic for long enough"
    return ""


def _after_failures(snapshot: Snapshot, preferred: Choice) -> Choice:
    """Return the other method that makes a spare, if that would work and has failed less often."""
    failure = failure_of(snapshot, preferred.name)
    if failure is None:
        return preferred
    other = MethodName.SCALE if preferred.name is MethodName.DETACH else MethodName.DETACH
    other_failure = failure_of(snapshot, other)
    if not _would_work(snapshot, other) or (other_failure and other_failure.count >= failure.count):
        return preferred
    return Choice(other, f"{preferred.name} has failed. {failure.why.message}")


def _what_rules_out(snapshot: Snapshot, choice: Choice) -> tuple[Note, ...]:
    """Return the lasting reasons why the chosen method would give the workload no spare."""
    attached = (pod for pod in snapshot.active_pods if not pod.is_detached)
    pod = min(attached, key=lambda one: one.created, default=None)
    if pod is None:
        return ()
    if (owner := snapshot.workload.owner) and owner.kind == "Revision":
        return (Note(Reason.KNATIVE_REVISION, f"Knative's {owner} owns it"),)
    method = method_for(choice.name, snapshot.workload)
    notes = [one for one in obstacles_to_a_spare(snapshot, pod, method) if one.rules_out_a_spare]
    tool = _declarer_of_count(snapshot) if method.raises_count() else ""
    if tool and any(note.rules_out_a_spare for note in DetachPod().refusals(snapshot, pod)):
        notes.append(
            Note(Reason.COUNT_IN_GIT, f"It would have to be scaled, and {tool}", is_lasting=True)
        )
    failure = failure_of(snapshot, choice.name)
    if failure and failure.count >= TRIES_BEFORE_RECREATING:
        notes.append(replace(no_method_works(failure), is_lasting=True))
    return tuple(notes)


def no_method_works(failure: FailedMethod) -> Note:
    """Return the finding for a workload that is left with a method that has failed."""
    message = f"The method {failure.method} has failed, and it has no other. {failure.why.message}"
    return Note(Reason.NO_METHOD_WORKS, message)


def _stops_first(snapshot: Snapshot, signal: Signal | None, pod: Pod) -> bool:
    """Say whether the old pod may be gone before the spare is ready.

    That is so if its node is lost or stops it at once, or if the spare cannot make the deadline.
    """
    if not snapshot.is_on_ready_node(pod) or snapshot.is_being_shut_down(pod):
        return True
    if signal is None or signal.deadline is None:
        return False
    return bool(may_need_over(snapshot, pod, signal.deadline - snapshot.view.now))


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
    shortfall = "Its pod stays in traffic until a rolling update removes it"
    return plan._replace(isolation=0.0, shortfall=shortfall)


def next_method(snapshot: Snapshot) -> Method:
    """Return the method that the workload's next move would use, whatever its signal."""
    return method_for(choose(snapshot).name, snapshot.workload)


def why_no_return(snapshot: Snapshot) -> str:
    """Say why a move to spot would cause a gap, and so is never made. Return "" if it would not."""
    if snapshot.policy.waits_for_lock:
        return "its old pod stops before its spare is ready"
    return "" if next_method(snapshot).makes_spare() else "it can have no spare"


def has_fallback_after_revert(snapshot: Snapshot, record: MoveRecord, outcome: Note) -> bool:
    """Say whether the next move would use another method, now that this one was reverted."""
    failures = after_move(remembered(snapshot), record, outcome, snapshot.view.now)
    afterwards = replace(snapshot, state=snapshot.state.with_fields(failed_methods=failures))
    return choose(afterwards).name is not record.method


def can_detach(snapshot: Snapshot) -> bool:
    """Say whether nothing in the workload, or in what selects its pods, rules `detach` out."""
    return snapshot.workload.key.kind == "Deployment" and _would_work(snapshot, MethodName.DETACH)


def _would_work(snapshot: Snapshot, name: MethodName) -> bool:
    method = method_for(name, snapshot.workload)
    attached = (pod for pod in snapshot.pods if not pod.is_detached)
    return not any(any(method.refusals(snapshot, pod)) for pod in attached)


def reverter_of(snapshot: Snapshot) -> str:
    """Say what would put a raised count back, such as a GitOps tool. Return "" if none is known."""
    if snapshot.state.reverted_by:
        return f"in an earlier move {snapshot.state.reverted_by}"
    return _declarer_of_count(snapshot)


def _declarer_of_count(snapshot: Snapshot) -> str:
    """Say which tool has the count, or an autoscaler's bounds, in Git. Return "" if none has."""
    workload = snapshot.workload
    if workload.gitops_tool:
        return f"{workload.gitops_tool} declares its replicas"
    declared = (one for one in snapshot.adjustable_autoscalers if one.declared_by)
    return next((f"{one.declared_by} declares the bounds of {one.key}" for one in declared), "")
