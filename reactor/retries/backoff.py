"""The wait after a move off a node has failed. It limits new pods, and never opens a hold."""

from dataclasses import replace

from reactor.causes import most_pressing, must_leave, rules_for, urgency_of
from reactor.model import delays
from reactor.model.notices import Signal
from reactor.model.objects import Node, Pod
from reactor.model.reasons import Note, Reason
from reactor.model.records import Backoff, MoveRecord
from reactor.model.text import timestamp
from reactor.scheduling.room import room_in
from reactor.store.facts import NodeNotices, PendingBackoff, WriteFailure
from reactor.store.view import View
from reactor.workload.snapshot import Snapshot

DELAYS = {
    Reason.TIMED_OUT: delays.TIMED_OUT,
    Reason.NOT_MOVED: delays.NOT_MOVED,
    Reason.REVERTED: delays.REVERTED,
    Reason.OVERRIDDEN: delays.OVERRIDDEN,
    Reason.NO_ROOM: delays.CALLED_OFF,  # the drainer gave up while the spare had no node
    Reason.OFFER_DECLINED: delays.OFFER,
    Reason.OFFER_WITHDRAWN: delays.OFFER,
}
_DRAINERS_RETURN_WITHIN = 24 * 3600.0


def stored_on(node: Node, workload_uid: str) -> Backoff | None:
    return next((one for one in node.own_record.backoffs if one.workload_uid == workload_uid), None)


def unstored(snapshot: Snapshot) -> PendingBackoff | None:
    """The workload's latest back-off, for as long as its node has yet to take it."""
    pending = snapshot.view.fact(PendingBackoff, snapshot.workload.key)
    node = snapshot.nodes.get(pending.node) if pending else None
    if pending is None or node is None or node.uid != pending.node_uid:
        return None
    is_stored = stored_on(node, snapshot.workload.uid) == pending.backoff
    return pending if not is_stored and matters(snapshot, pending) else None


def matters(snapshot: Snapshot, pending: PendingBackoff) -> bool:
    """Whether the node would keep it: it drops those of workloads that have no reason to move."""
    is_ours = snapshot.policy.enabled and pending.backoff.workload_uid == snapshot.workload.uid
    is_resident = any(pod.node == pending.node for pod in snapshot.pods)
    is_leaving = snapshot.is_leaving(pending.node)
    return is_ours and is_resident and is_kept(snapshot.view, pending.backoff, is_leaving)


def is_kept(view: View, backoff: Backoff, node_is_leaving: bool) -> bool:
    if (
        backoff.evicting
        and backoff.until
        and not view.has_passed(backoff.until + _DRAINERS_RETURN_WITHIN)
    ):
        return True
    return rules_for(backoff.cause).keeps_backoff(view, backoff, node_is_leaving)


def backoff_on(snapshot: Snapshot, node: Node) -> Backoff | None:
    pending, uid = unstored(snapshot), snapshot.workload.uid
    if pending and pending.node == node.name:
        return pending.backoff
    inbox = snapshot.view.fact(NodeNotices, node.key) if snapshot.signals.get(node.name) else None
    posted = (one for one in inbox.backoffs if one.workload_uid == uid) if inbox else iter(())
    return next(posted, None) or stored_on(node, uid)


def pending_for(
    snapshot: Snapshot,
    node: Node,
    signal: Signal,
    reason: Reason,
    at: float,
    until: float | None,
    **more: object,
) -> PendingBackoff:
    backoff = Backoff(
        workload_uid=snapshot.workload.uid,
        reason=reason,
        cause=signal.cause,
        had_deadline=signal.deadline is not None,
        evicting=signal.evicting,
        move_started=signal.time,
        count=1,
        at=at,
        until=until,
    )
    backoff = replace(backoff, **more)  # type: ignore[arg-type]
    return PendingBackoff(
        key=snapshot.workload.key, node=node.name, node_uid=node.uid, backoff=backoff
    )


def back_off(
    snapshot: Snapshot, record: MoveRecord, reason: Reason, pod: Pod
) -> PendingBackoff | None:
    """What this outcome calls for on the node of that pod, or None if it has that already."""
    node, now = snapshot.nodes[pod.node], snapshot.view.now
    last = backoff_on(snapshot, node)
    if last and last.move_started == record.started:
        return None
    own = Signal(record.cause, "", now)
    was_taken = reason is Reason.MOVED  # an offer, which may still have saved nothing
    cause = (most_pressing([own, *snapshot.signals_on(node.name)]) or own).cause
    cause = record.cause if was_taken else cause
    evicting = (
        snapshot.eviction_refused_at(pod) is not None
        and not rules_for(cause).is_about_one_pod
        and not rules_for(cause).can_wait
    )
    is_repeat = (
        last
        and not last.message
        and rules_for(last.cause).must_leave == rules_for(cause).must_leave
    )
    count = last.count + 1 if last and is_repeat and last.evicting >= evicting else 1
    count = record.offers_failed + 1 if was_taken else count
    delay = rules_for(cause).backoff_delay(DELAYS.get(reason, delays.TIMED_OUT))
    wait = delays.wait(
        delay, count, snapshot.settings.backoff, record.deadline and record.deadline - now
    )
    is_homeless = reason is Reason.TIMED_OUT and any(one.unschedulable for one in snapshot.pods)
    return pending_for(
        snapshot,
        node,
        Signal(cause, "", record.started, record.deadline, evicting=evicting),
        reason,
        now,
        None if wait is None else now + wait,
        count=count,
        for_room=(is_homeless or reason is Reason.NO_ROOM) and not has_room(snapshot, pod),
        after_spare=record.ready_at is not None and reason in (Reason.TIMED_OUT, Reason.NOT_MOVED),
        **({"pool": record.pool, "pool_size": record.pool_size} if was_taken else {}),
    )


def after_failed_write(
    snapshot: Snapshot, node: Node, signal: Signal, failure: WriteFailure
) -> PendingBackoff:
    """Stored like any other, so that every process can say why no move starts."""
    note, now = failure.note, snapshot.view.now
    return pending_for(
        snapshot, node, signal, note.reason, now, failure.until, message=note.message
    )


def holds_back(snapshot: Snapshot, backoff: Backoff, signal: Signal, pod: Pod) -> bool:
    """A back-off never holds back a signal that is more pressing than the one that failed."""
    if backoff.until is not None and snapshot.view.has_passed(backoff.until):
        return False
    if backoff.message:
        return True  # no urgency makes a write succeed
    if rules_for(signal.cause).is_requested_by_person:
        return signal.time <= backoff.at  # a person who asks again is tried again
    if not rules_for(backoff.cause).backoff_covers(snapshot.view, backoff, rules_for(signal.cause)):
        return False
    if backoff.reason is Reason.CALLED_OFF:  # the first release's way to withdraw a drain notice
        return (
            signal.is_notice
            and rules_for(signal.cause).yields_to_node_state
            and signal.time <= backoff.at
        )
    failed = Signal(
        backoff.cause,
        "",
        backoff.at,
        backoff.at if backoff.had_deadline else None,
        evicting=backoff.evicting,
    )
    if urgency_of(signal) > urgency_of(failed):
        return False
    if backoff.reason in (Reason.OVERRIDDEN, Reason.REVERTED):
        return True
    is_new_cause = signal.cause.rank < backoff.cause.rank and not backoff.evicting
    return not is_new_cause and not (
        backoff.for_room and must_leave(signal) and has_room(snapshot, pod)
    )


def keeps_failing(snapshot: Snapshot, pod: Pod) -> Backoff | None:
    """The back-off, if the moves for two drains in a row have failed and nothing has changed."""
    last = backoff_on(snapshot, snapshot.nodes[pod.node]) if pod.node in snapshot.nodes else None
    if (
        last
        and last.evicting
        and last.count > 1
        and last.reason in (Reason.TIMED_OUT, Reason.NO_ROOM)
    ):
        return None if last.for_room and has_room(snapshot, pod) else last
    return None


def describe(backoff: Backoff, node: str) -> Note:
    if backoff.message:
        return Note(backoff.reason, backoff.message)
    until = f"until {timestamp(backoff.until)}" if backoff.until else "for this notice"
    after = "an offer that has not shrunk the pool" if backoff.pool else backoff.reason
    return Note(Reason.BACKING_OFF, f"No new move off node {node} {until}, after {after}")


def calls_for_eviction(backoff: Backoff | None, signal: Signal) -> bool:
    """Whether the deletion cost has had its chances. A deadline leaves it only one."""
    if backoff is None or not backoff.after_spare:
        return False
    return backoff.reason is Reason.TIMED_OUT or backoff.count > 1 or signal.deadline is not None


def has_room(snapshot: Snapshot, pod: Pod) -> bool:
    placed = [one for one in snapshot.pods if one.node]
    return room_in(snapshot.view).first_without_room([pod], lambda _: placed) is None
