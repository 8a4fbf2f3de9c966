"""Writes at rest: restoring autoscalers, and removing marks that have no more use."""

from collections.abc import Iterable, Iterator

from reactor.model.decision import Decision
from reactor.model.failures import unless_pausing
from reactor.model.notices import Cause
from reactor.model.objects import Autoscaler
from reactor.model.reasons import Note, Reason
from reactor.model.records import Damaged
from reactor.model.writes import Disown, DropAsk, DropRecord, Write
from reactor.move import backoff
from reactor.move.holds import anchor
from reactor.move.holds.budget import keep_managed_budget
from reactor.move.methods.bounds import restore_next
from reactor.move.methods.costs import restore_cost
from reactor.move.snapshot import Snapshot

_LINGER = 60.0  # past the timeout, so that the drainer's next try passes and starts no new hold


def upkeep(snapshot: Snapshot, findings: tuple[Note, ...]) -> Decision | None:
    """The next such write. One that keeps failing does not hold up the others."""
    chores = (*map(_cleaning, leftover_marks(snapshot)), keep_managed_budget(snapshot, findings))
    ready = (unless_pausing(snapshot.view, chore) for chore in chores if chore)
    return min(ready, key=lambda chore: chore.write is None, default=None)


def leftover_marks(snapshot: Snapshot) -> Iterator[Write]:
    # `kubectl rollout undo` would copy a ReplicaSet's record back to its Deployment.
    yield from (DropRecord(holder) for holder in snapshot.record_holders if holder.record)
    yield from (restore_cost(pod) for pod in snapshot.pods if pod.cost_was is not None)
    yield from filter(None, map(anchor.lift, snapshot.pods))
    yield from _spent_asks(snapshot)
    restored = (autoscaler for autoscaler in snapshot.autoscalers if autoscaler.record is None)
    unmarked = (pod for pod in snapshot.pods if not pod.asks)
    yield from (Disown(item) for item in (snapshot.workload, *restored, *unmarked) if item.owned)


def _spent_asks(snapshot: Snapshot) -> Iterator[DropAsk]:
    for pod in snapshot.pods:
        live = {one.cause for one in snapshot.asks_of(pod) if snapshot.policy.enabled}
        node = snapshot.nodes.get(pod.node)
        failed = backoff.stored_on(node, snapshot.workload.uid) if node and pod.asks else None
        for cause, time in pod.asks:
            ends = time + snapshot.policy.timeout + (_LINGER if cause is Cause.EVICTION else 0.0)
            is_answered = cause is Cause.REQUEST and failed is not None and failed.at >= time
            if cause not in live or is_answered or snapshot.view.passed(ends):
                yield DropAsk(pod, cause)


def without_bounds(autoscalers: Iterable[Autoscaler]) -> Decision | None:
    write = restore_next(autoscalers)
    if write is None:
        return None
    if isinstance(write.target.record, Damaged):
        message = f"The record on {write.target.key} cannot be used; check its bounds"
        note = Note(Reason.RECORD_DAMAGED, message)
        return Decision(status=note, write=write, news=(note,))
    note = Note(Reason.CLEANED_UP, f"Restored the bounds of {write.target.key}")
    return Decision(status=note, write=write)


def without_ownership(autoscalers: Iterable[Autoscaler]) -> Decision | None:
    return next((_cleaning(Disown(one)) for one in autoscalers if one.owned), None)


def _cleaning(write: Write) -> Decision:
    status = Note(Reason.CLEANED_UP, f"Removed a mark from {write.target.key}")
    return Decision(status=status, write=write)
