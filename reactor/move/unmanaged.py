"""Decisions about workloads that need no snapshot: most of a cluster, and those that have gone."""

from reactor.methods.detach import reattach
from reactor.model.actions import Action
from reactor.model.codec import Damaged
from reactor.model.objects import Key, Pod, Workload
from reactor.model.reasons import Note, Reason
from reactor.model.records import MoveRecord
from reactor.move.decision import Decision, EndedMove
from reactor.move.upkeep import disown_autoscaler, restore_autoscaler
from reactor.retries.write_failures import skip_if_write_backing_off
from reactor.store.view import View
from reactor.store.workload_state import WorkloadState
from reactor.workload.arrival import Arrival


def not_served(view: View, workload: Workload | None) -> Decision:
    """Return the decision for a workload outside the namespaces that this reactor serves."""
    if workload is None or view.settings.releasing or not view.labelled_policy_of(workload).enabled:
        return Decision(action=Action(Note(Reason.NOT_OPTED_IN, "Its namespace is not served")))
    note = Note(Reason.NOT_SERVED, f"This reactor leaves out {workload.key.namespace}")
    return Decision(action=Action(note), findings=(note,))


def needs_nothing(view: View, workload: Workload) -> Decision | None:
    """Return a decision if reactor has nothing to protect here, and nothing to clean up.

    This reads neither the workload's pods nor their nodes, so changes to those do not wake it.
    """
    policy = view.policy_of(workload)
    if policy.enabled and (policy.pdb or workload.replicas <= policy.up_to_replicas):
        return None
    if _has_marks(view, workload) or view.state_of(workload).needs_attention:
        return None
    status = Note(Reason.NOT_OPTED_IN, "It has not opted in")
    if policy.enabled:
        status = Note(Reason.ENOUGH_REPLICAS, f"It has {workload.replicas} replicas")
    return Decision(action=Action(status), findings=policy.problems)


def _has_marks(view: View, workload: Workload) -> bool:
    if workload.has_surging_label or workload.record or workload.managed_field_entries:
        return True
    return bool(view.marked_objects_of(workload)) or any(
        one.record or one.managed_field_entries for one in view.autoscalers_of(workload.key)
    )


def reattach_stray_pod(view: View, key: Key, workload: Workload | None) -> Decision | None:
    """Remove a pod's record if no move accounts for it, and put the pod back if it is detached."""
    for pod in view.pods_with_record_of(key):
        if isinstance(pod.record, Damaged):
            message = f"The record on pod {pod.name} cannot be used: {pod.record.why}"
            note = Note(Reason.RECORD_DAMAGED, message)
        elif workload and _belongs_to(pod, workload) and not workload.has_surging_label:
            continue
        elif pod.is_detached:
            note = Note(Reason.CLEANED_UP, f"Put pod {pod.name} back into its ReplicaSet")
        else:
            note = Note(Reason.CLEANED_UP, f"Removed a record from pod {pod.name}")
        if write := reattach(view, pod):
            action = Action(note, write, events=(note,))
            return Decision(action=skip_if_write_backing_off(view, action))
        return Decision(action=Action(note), findings=(note,))
    return None


def _belongs_to(pod: Pod, workload: Workload) -> bool:
    """Say whether a pod with a record is of this very workload, and not of an earlier namesake."""
    if isinstance(pod.record, MoveRecord) and not pod.is_detached:
        return pod.record.workload_uid == workload.uid
    return pod.owner_uid == workload.uid


def deleted(view: View, key: Key) -> Decision:
    """Restore the autoscalers of a workload that has gone, and then report its last move."""
    autoscalers, state = view.autoscalers_of(key), view.fact(WorkloadState, key)
    if cleaning := restore_autoscaler(autoscalers) or disown_autoscaler(autoscalers):
        return Decision(action=skip_if_write_backing_off(view, cleaning))
    action = Action(Note(Reason.NOT_OPTED_IN, "It does not exist, or is being deleted"))
    if state is None or state.move is None:
        return Decision(action=action)
    record = state.move
    called_off = Note(Reason.CALLED_OFF, "The workload was deleted", view.now - record.started)
    outcome = state.ending or called_off
    ended = EndedMove(outcome, record.started + outcome.seconds, Arrival(), None)
    return Decision(action=action, record=record, ended=ended)
