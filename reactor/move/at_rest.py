"""The decision for a workload that is not moving: start its move, or else tidy up and check it."""

from reactor.causes import can_wait
from reactor.model.actions import Action
from reactor.model.notices import Signal
from reactor.model.phases import Phase
from reactor.model.reasons import Note, Reason
from reactor.move import isolation, mid_rollout, permission
from reactor.move.decision import Decision
from reactor.move.progress import Queued, Resting
from reactor.move.queued import Proposal, propose_start
from reactor.move.upkeep import restore_autoscaler, upkeep
from reactor.protection.findings import check_protection
from reactor.retries.write_failures import skip_if_write_backing_off, why_write_must_wait
from reactor.workload.snapshot import Snapshot
from reactor.workload.traffic import end_isolation


def decide_at_rest(snapshot: Snapshot, progress: Resting | Queued) -> Decision:
    """Return the decision for a workload in the phase Resting or Queued."""
    if isinstance(progress, Queued):
        phase, proposal, new_backoff = Phase.QUEUED, propose_start(snapshot, progress), None
        own_findings, may_tidy = proposal.findings, progress.raised_bounds is None
    else:
        phase, proposal, new_backoff = (
            Phase.RESTING,
            _propose_rest(snapshot, progress),
            progress.backoff,
        )
        own_findings, may_tidy = progress.findings, not progress.is_settling
    action, signal, record = proposal.action, progress.signal, proposal.record

    is_about_to_start = action.write is not None or permission.passes_shortly(action.status)
    is_hurried = is_about_to_start and _is_pressed(snapshot, signal)
    findings = own_findings
    # Checking its protection is a third of the cost of a decision, and would delay every start.
    if not is_hurried or snapshot.settings.is_read_only_command:
        findings = check_protection(snapshot) + own_findings

    chore = (
        _next_chore(snapshot, findings, is_about_to_start) if may_tidy and not is_hurried else None
    )
    if putting_back := _put_back_into_traffic(snapshot):
        action, signal, record = putting_back, None, None
    elif chore and (chore.write or signal is None):
        action, signal, record = chore, None, None
    elif action.status.reason is Reason.PROTECTED:
        action = Action(next((one for one in findings if one.removes_protection), action.status))
    return Decision(
        action=skip_if_write_backing_off(snapshot.view, action),
        phase=phase,
        findings=findings,
        signal=signal,
        record=record,
        request=proposal.request,
        backoff=new_backoff,
    )


def _put_back_into_traffic(snapshot: Snapshot) -> Action | None:
    """Return the action for a pod that has been left isolated, unless that write is backing off."""
    pod = isolation.pod_to_put_back(snapshot)
    if pod is None:
        return None
    note, write = isolation.back_in_traffic(pod), end_isolation(snapshot.view, pod)
    return (
        None if why_write_must_wait(snapshot.view, write) else Action(note, write, events=(note,))
    )


def _propose_rest(snapshot: Snapshot, resting: Resting) -> Proposal:
    if resting.status.reason is Reason.ROLLOUT_IN_PROGRESS:
        return mid_rollout.steer_new_pod(snapshot, resting.status)
    return Proposal(Action(resting.status))


def _is_pressed(snapshot: Snapshot, signal: Signal | None) -> bool:
    """Say whether the start must not wait for a chore, or a chore would undo its first write."""
    if signal is not None and not can_wait(signal):
        return True
    return any(pod.own_autoscaler_hints for pod in snapshot.pods)


def _next_chore(
    snapshot: Snapshot, findings: tuple[Note, ...], is_about_to_start: bool
) -> Action | None:
    # A move that is about to start may have raised an autoscaler's bounds as its first write.
    restoring = None if is_about_to_start else restore_autoscaler(snapshot.autoscalers)
    return restoring or upkeep(snapshot, findings)
