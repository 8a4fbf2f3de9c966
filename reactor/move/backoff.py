"""How long a workload waits after a move off a node has failed."""

from dataclasses import replace

from reactor.leaving.signals import most_pressing
from reactor.model.facts import Setback
from reactor.model.notices import POD_CAUSES, Cause, Signal
from reactor.model.objects import Node, Pod
from reactor.model.reasons import Note, Reason
from reactor.model.records import Backoff, MoveRecord
from reactor.model.room import room_in
from reactor.model.text import timestamp
from reactor.model.view import View
from reactor.move.snapshot import Snapshot

FIRST_AFTER_OFFER = 3600.0
LONGEST_AFTER_OFFER = 24 * 3600.0
MOST_REVERTS = 3
MOST_DOUBLINGS = 4
_A_LAUNCH = 120.0  # a node that replaces the one taken has joined its pool by then
_SOMEONES_WORD = (Reason.OVERRIDDEN, Reason.REVERTED)


def stored_on(node: Node, workload_uid: str) -> Backoff | None:
    return next((one for one in node.marks.backoffs if one.workload_uid == workload_uid), None)


def unstored(snapshot: Snapshot) -> Setback | None:
    """The workload's latest back-off, for as long as its node has yet to take it."""
    setback = snapshot.view.fact(Setback, snapshot.workload.key)
    node = snapshot.nodes.get(setback.node) if setback else None
    if setback is None or node is None or node.uid != setback.node_uid:
        return None
    is_stored = stored_on(node, snapshot.workload.uid) == setback.backoff
    return setback if not is_stored and matters(snapshot, setback) else None


def matters(snapshot: Snapshot, setback: Setback) -> bool:
    """Whether the node would keep it: it drops those of workloads that have no reason to move."""
    backoff, signals = setback.backoff, snapshot.signals_on(setback.node)
    is_ours = snapshot.policy.enabled and backoff.workload_uid == snapshot.workload.uid
    is_resident = any(pod.node == setback.node for pod in snapshot.pods)
    if backoff.cause is Cause.BLOCKED or backoff.cause in POD_CAUSES:
        return is_ours and is_resident and not is_forgotten(snapshot.view, backoff)
    return is_ours and is_resident and any(one.cause is not Cause.BLOCKED for one in signals)


def is_forgotten(view: View, backoff: Backoff) -> bool:
    """For one that rests on no signal of the node's. An offer's is kept for the next to double."""
    if backoff.cause in POD_CAUSES:
        return view.passed(backoff.until or backoff.at + FIRST_AFTER_OFFER)
    if has_shrunk(view, backoff) and view.passed(backoff.at + _A_LAUNCH):
        return True
    return view.passed((backoff.until or backoff.at) + LONGEST_AFTER_OFFER)


def backoff_on(snapshot: Snapshot, node: Node) -> Backoff | None:
    setback = unstored(snapshot)
    if setback and setback.node == node.name:
        return setback.backoff
    return stored_on(node, snapshot.workload.uid)


def back_off(snapshot: Snapshot, node: Node, record: MoveRecord, reason: Reason) -> Setback | None:
    """The back-off that this failure calls for, or None if it has one already."""
    last, now = backoff_on(snapshot, node), snapshot.view.now
    if last and last.move_started == record.started:
        return None
    signal = most_pressing(snapshot.signals_on(node.name))
    cause = min(record.cause, signal.cause if signal else record.cause, key=lambda one: one.rank)
    same_kind = last and (last.cause is Cause.BLOCKED) == (cause is Cause.BLOCKED)
    count = last.count + 1 if last and same_kind else 1
    wait = _wait(snapshot, replace(record, cause=cause), reason, count)
    homeless = [pod for pod in snapshot.pods if pod.unschedulable]
    backoff = Backoff(
        workload_uid=snapshot.workload.uid,
        reason=reason,
        cause=cause,
        had_deadline=record.deadline is not None,
        move_started=record.started,
        count=count,
        at=now,
        until=None if wait is None else now + wait,
        for_room=reason is Reason.TIMED_OUT and bool(homeless) and not _has_room(snapshot, node),
        after_spare=record.ready_at is not None and reason in (Reason.TIMED_OUT, Reason.NOT_MOVED),
    )
    return Setback(key=snapshot.workload.key, node=node.name, node_uid=node.uid, backoff=backoff)


def _wait(snapshot: Snapshot, record: MoveRecord, reason: Reason, count: int) -> float | None:
    usual = snapshot.settings.backoff
    if record.cause is Cause.BLOCKED:
        return _after_offer(count)
    if reason is Reason.OVERRIDDEN or (reason is Reason.REVERTED and count >= MOST_REVERTS):
        return None
    # One sync, or one controller's late cache, may have been chance.
    if reason is Reason.REVERTED:
        time_left = usual if record.deadline is None else record.deadline - snapshot.view.now
        return min(usual, max(time_left, 1.0)) / 10 * count
    if reason is Reason.NOT_MOVED and count == 1:
        return min(usual, 100.0) / 100
    return usual * 2.0 ** min(count - 1 - (reason is Reason.NOT_MOVED), MOST_DOUBLINGS)


def _after_offer(count: int) -> float:
    return min(FIRST_AFTER_OFFER * 2.0 ** min(count - 1, 10), LONGEST_AFTER_OFFER)


def until_the_pool_shrinks(
    snapshot: Snapshot, record: MoveRecord, successors: list[Pod]
) -> Setback | None:
    """A taken offer may still have saved nothing. Its node goes, so the new one keeps this."""
    node = next((snapshot.nodes[pod.node] for pod in successors if snapshot.serving(pod)), None)
    last = backoff_on(snapshot, node) if node else None
    if node is None or not record.pool or (last and last.move_started == record.started):
        return None
    count, now = record.offers_failed + 1, snapshot.view.now
    backoff = Backoff(
        workload_uid=snapshot.workload.uid,
        reason=Reason.MOVED,
        cause=Cause.BLOCKED,
        had_deadline=False,
        move_started=record.started,
        count=count,
        at=now,
        until=now + _after_offer(count),
        pool=record.pool,
        pool_size=record.pool_size,
    )
    return Setback(key=snapshot.workload.key, node=node.name, node_uid=node.uid, backoff=backoff)


def has_shrunk(view: View, backoff: Backoff) -> bool:
    return bool(backoff.pool) and view.pool_size(backoff.pool) < backoff.pool_size


def holds_back(snapshot: Snapshot, backoff: Backoff | None, signal: Signal, pod: Pod) -> bool:
    """A back-off never holds back a signal that is more pressing than the one that failed."""
    if backoff is None or (backoff.until is not None and snapshot.view.passed(backoff.until)):
        return False
    if signal.cause is Cause.REQUEST:
        return signal.time <= backoff.at  # a person who asks again is tried again
    if backoff.cause is Cause.BLOCKED:
        return signal.cause is Cause.BLOCKED and not has_shrunk(snapshot.view, backoff)
    if backoff.reason is Reason.CALLED_OFF:  # the first release's way to withdraw a drain notice
        return signal.is_notice and signal.cause is Cause.DRAIN and signal.time <= backoff.at
    if signal.deadline is not None and not backoff.had_deadline:
        return False
    if backoff.reason in _SOMEONES_WORD:
        return signal.cause.paced or not backoff.cause.paced
    if signal.cause.rank < backoff.cause.rank:
        return False
    return not (backoff.for_room and _has_room(snapshot, snapshot.nodes[pod.node]))


def describe(backoff: Backoff, node: str) -> Note:
    until = f"until {timestamp(backoff.until)}" if backoff.until else "for this notice"
    after = "an offer that has not shrunk the pool" if backoff.pool else backoff.reason
    return Note(Reason.BACKING_OFF, f"No new move off node {node} {until}, after {after}")


def calls_for_eviction(backoff: Backoff | None, signal: Signal) -> bool:
    """Whether the deletion cost has had its chances. A deadline leaves it only one."""
    if backoff is None or not backoff.after_spare:
        return False
    return backoff.reason is Reason.TIMED_OUT or backoff.count > 1 or signal.deadline is not None


def _has_room(snapshot: Snapshot, node: Node) -> bool:
    placed = [pod for pod in snapshot.pods if pod.node]
    old = [pod for pod in placed if pod.node == node.name][:1]
    return room_in(snapshot.view).first_misfit(old, lambda _: placed) is None
