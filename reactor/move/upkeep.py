"""Tidies up after a move, while the workload is at rest.

It restores autoscalers, keeps the budget that `reactor/pdb` asks for, and removes the *marks* that
have no more use: the annotations and managedFields entries that reactor has left on objects.
"""

from collections.abc import Iterable, Iterator

from reactor.causes import rules_for
from reactor.methods.bounds import restore_next
from reactor.methods.costs import restore_cost
from reactor.methods.detach import reattach
from reactor.model.actions import Action
from reactor.model.codec import Damaged
from reactor.model.notices import earliest
from reactor.model.objects import Autoscaler, FinishedPod, Pod
from reactor.model.reasons import Note, Reason
from reactor.model.writes import Disown, DropRecord, DropTrigger, Write
from reactor.move import autoscaler_hints
from reactor.retries import backoff
from reactor.retries.write_failures import skip_if_write_backing_off
from reactor.workload.budgets import keep_managed_budget
from reactor.workload.snapshot import Snapshot
from reactor.workload.traffic import end_isolation


def upkeep(snapshot: Snapshot, findings: tuple[Note, ...]) -> Action | None:
    """Return the next action that removes a mark or sees to the managed budget, if any.

    A write that keeps failing does not hold up the others.
    """
    chores = (
        *map(_cleaning, leftover_marks(snapshot, findings)),
        keep_managed_budget(snapshot, findings),
    )
    ready = (skip_if_write_backing_off(snapshot.view, chore) for chore in chores if chore)
    return min(ready, key=lambda chore: chore.write is None, default=None)


def leftover_marks(snapshot: Snapshot, findings: tuple[Note, ...]) -> Iterator[Write]:
    """Yield a write for each mark that is left on the workload or on what belongs to it.

    reactor gives up its managedFields entries last.
    """
    marked = snapshot.view.marked_objects_of(snapshot.workload)
    finished = [one for one in marked if isinstance(one, FinishedPod)]
    pods = (*snapshot.pods, *finished)
    # `kubectl rollout undo` would copy a ReplicaSet's record back to its Deployment.
    yield from (DropRecord(holder) for holder in snapshot.record_holders if holder.record)
    yield from (end_isolation(snapshot.view, pod) for pod in finished if pod.isolation)
    yield from filter(None, (reattach(snapshot.view, pod) for pod in finished if pod.record))
    yield from (restore_cost(pod) for pod in pods if pod.original_deletion_cost is not None)
    yield from filter(None, map(autoscaler_hints.remove, pods))
    for pod in pods:
        yield from _spent_triggers(snapshot, pod, findings) if pod.has_reactor_marks else ()
    restored = (autoscaler for autoscaler in snapshot.autoscalers if autoscaler.record is None)
    unmarked = (pod for pod in pods if not pod.move_triggers and not pod.held_since)
    yield from (
        Disown(item)
        for item in (snapshot.workload, *restored, *unmarked)
        if item.managed_field_entries
    )


def _spent_triggers(
    snapshot: Snapshot, pod: Pod, findings: tuple[Note, ...]
) -> Iterator[DropTrigger]:
    """Yield the writes that remove the pod's triggers, once they no longer call for a move.

    A *trigger* is the annotation for a refused eviction or for a request to move. If the drain was
    given up and what made it fail still stands, the time of its first refusal is kept in
    `reactor/held-since`. The next drain then does not have to wait the whole timeout again.
    """
    node = snapshot.nodes.get(pod.node) if snapshot.policy.enabled else None
    live = {one.cause for one in snapshot.signals_for(pod)} if node else set()
    last = backoff.backoff_on(snapshot, node) if node else None
    has_failed = last and last.evicting and last.reason is not Reason.LOOPING
    obstacles = (note for note in findings if not note.rules_out_a_spare)
    is_blocked = node and (has_failed or any(note.removes_protection for note in obstacles))
    for cause, time in pod.move_triggers:
        # After a person has scaled back, only a new refusal shows that a drain still goes on.
        is_answered = (
            last is not None
            and last.at >= time
            and (rules_for(cause).is_requested_by_person or last.reason is Reason.OVERRIDDEN)
        )
        if cause not in live or is_answered:
            since = (
                earliest(pod.held_since, time) if rules_for(cause).evicts_pod else pod.held_since
            )
            yield DropTrigger(pod, cause, since if is_blocked else None)
    if pod.held_since and not is_blocked:
        yield DropTrigger(pod, None, None)


def restore_autoscaler(autoscalers: Iterable[Autoscaler]) -> Action | None:
    """Return the action that restores the next autoscaler whose bounds are still raised, if any.

    If its record is damaged, only the record is removed, and an Event asks the user to check.
    """
    write = restore_next(autoscalers)
    if write is None:
        return None
    if isinstance(write.target.record, Damaged):
        message = f"The record on {write.target.key} cannot be used; check its bounds"
        note = Note(Reason.RECORD_DAMAGED, message)
        return Action(note, write, events=(note,))
    note = Note(Reason.CLEANED_UP, f"Restored the bounds of {write.target.key}")
    return Action(note, write)


def disown_autoscaler(autoscalers: Iterable[Autoscaler]) -> Action | None:
    """Return the action that removes reactor's managedFields entries from the next autoscaler."""
    return next((_cleaning(Disown(one)) for one in autoscalers if one.managed_field_entries), None)


def _cleaning(write: Write) -> Action:
    status = Note(Reason.CLEANED_UP, f"Removed reactor's annotation from {write.target.key}")
    return Action(status, write)
