"""The wait after a move off a node has failed.

A back-off limits how often reactor starts a new pod. It does not by itself let the old pod be
evicted, and it never delays a move that is more urgent than the one that failed.
"""

from reactor.causes import most_pressing, must_leave, rules_for, urgency_of
from reactor.causes.rules import CauseRules
from reactor.model import delays
from reactor.model.notices import Signal, Urgency
from reactor.model.objects import Node, Pod
from reactor.model.reasons import Note, Reason
from reactor.model.records import Backoff, MoveRecord
from reactor.model.text import timestamp
from reactor.scheduling.room import room_in
from reactor.workload.snapshot import Snapshot

DELAYS = {
    Reason.TIMED_OUT: delays.TIMED_OUT,
    Reason.NOT_MOVED: delays.NOT_MOVED,
    Reason.REVERTED: delays.REVERTED,
    Reason.OVERRIDDEN: delays.OVERRIDDEN,
    Reason.NO_ROOM: delays.NO_ROOM,  # the drainer gave up while the spare had no node
    Reason.OFFER_DECLINED: delays.OFFER,
    Reason.OFFER_WITHDRAWN: delays.OFFER,
}
"""The outcomes that count as failures, and the wait after each."""

_DRAINERS_RETURN_WITHIN = 24 * 3600.0


def backoff_on(snapshot: Snapshot, node: Node) -> Backoff | None:
    """Return the workload's back-off for this node, even if its wait has ended."""
    return next((one for one in snapshot.state.backoffs if one.node_uid == node.uid), None)


def backoffs_to_keep(snapshot: Snapshot, new: Backoff | None) -> tuple[Backoff, ...]:
    """Return the workload's back-offs with the new one, and without those that no longer matter."""
    by_node = {one.node_uid: one for one in (*snapshot.state.backoffs, new) if one}
    if not by_node or not snapshot.policy.enabled:
        return ()
    view, occupied = snapshot.view, {pod.node for pod in snapshot.pods}
    nodes = {node.uid: node for node in snapshot.nodes.values() if node.name in occupied}

    def still_matters(backoff: Backoff) -> bool:
        node = nodes.get(backoff.node_uid)
        if node is None:
            return False
        # A drainer that has given up uncordons the node, and comes back later.
        is_from_drain = backoff.evicting and backoff.until is not None
        if is_from_drain and not view.has_passed((backoff.until or 0.0) + _DRAINERS_RETURN_WITHIN):
            return True
        is_leaving = any(map(must_leave, snapshot.signals.get(node.name, ())))
        is_leaving = is_leaving or view.is_moving(snapshot.workload)
        return rules_for(backoff.cause).keeps_backoff(view, backoff, is_leaving)

    return tuple(filter(still_matters, by_node.values()))


def after_move(snapshot: Snapshot, record: MoveRecord, outcome: Reason, pod: Pod) -> Backoff | None:
    """Return the back-off that this outcome calls for on the pod's node.

    Return None if that node already has one from the same move. The outcome `Moved` stands for an
    offer that was taken, which may still have saved no node.
    """
    node, now = snapshot.nodes[pod.node], snapshot.view.now
    last = backoff_on(snapshot, node)
    if last and last.move_started == record.started:
        return None

    was_taken = outcome is Reason.MOVED
    own = Signal(record.cause, "", now)
    others = () if was_taken else snapshot.signals_on(node.name)
    cause = (most_pressing([own, *others]) or own).cause
    rules = rules_for(cause)
    was_refused = snapshot.eviction_refused_at(pod) is not None
    evicting = was_refused and not rules.is_about_one_pod and not rules.can_wait

    count = 1
    if was_taken:
        count = record.offers_failed + 1
    elif last and _is_same_kind_of_failure(last, rules, evicting):
        count = last.count + 1
    delay = rules.backoff_delay(DELAYS.get(outcome, delays.TIMED_OUT))
    time_left = record.deadline and record.deadline - now
    wait = delays.wait(delay, count, snapshot.settings.backoff, time_left)

    fitted_nowhere = outcome is Reason.NO_ROOM or (
        outcome is Reason.TIMED_OUT and any(one.unschedulable for one in snapshot.pods)
    )
    return Backoff(
        workload_uid=snapshot.workload.uid,
        node_uid=node.uid,
        reason=outcome,
        at=now,
        until=None if wait is None else now + wait,
        count=count,
        cause=cause,
        move_started=record.started,
        had_deadline=record.deadline is not None,
        evicting=evicting,
        for_room=fitted_nowhere and not has_room(snapshot, pod),
        after_spare=record.ready_at is not None and outcome in (Reason.TIMED_OUT, Reason.NOT_MOVED),
        pool=record.pool if was_taken else "",
        pool_size=record.pool_size if was_taken else 0,
    )


def _is_same_kind_of_failure(last: Backoff, rules: CauseRules, evicting: bool) -> bool:
    """Say whether a new failure continues the run, so that its wait is doubled."""
    is_like_cause = rules_for(last.cause).must_leave == rules.must_leave
    return not last.message and is_like_cause and (last.evicting or not evicting)


def before_any_move(
    snapshot: Snapshot,
    pod: Pod,
    signal: Signal,
    reason: Reason,
    at: float,
    until: float,
    message: str = "",
) -> Backoff:
    """Return a back-off for a move that could not even start.

    Only the leader knows of a failing write or of a loop. As a back-off, it reaches the webhook and
    the commands, which can then say why nothing moves.
    """
    return Backoff(
        workload_uid=snapshot.workload.uid,
        node_uid=snapshot.nodes[pod.node].uid,
        reason=reason,
        message=message,
        at=at,
        until=until,
        count=1,
        cause=signal.cause,
        move_started=signal.time,
        had_deadline=signal.deadline is not None,
        evicting=signal.evicting,
    )


def after_no_node(snapshot: Snapshot, pod: Pod, signal: Signal) -> Backoff:
    """Return the back-off for an optional move whose placeholder has got no node in time."""
    now, last = snapshot.view.now, backoff_on(snapshot, snapshot.nodes[pod.node])
    count = last.count + 1 if last and last.reason is Reason.NO_ROOM else 1
    wait = delays.wait(delays.NO_NODE, count, snapshot.settings.backoff) or 0.0
    backoff = before_any_move(snapshot, pod, signal, Reason.NO_ROOM, now, now + wait)
    return backoff.with_fields(count=count, for_room=not has_room(snapshot, pod))


def holds_back(snapshot: Snapshot, backoff: Backoff, signal: Signal, pod: Pod) -> bool:
    """Say whether the back-off keeps a move for this signal from starting now."""
    view, rules = snapshot.view, rules_for(signal.cause)
    if backoff.until is not None and view.has_passed(backoff.until):
        return False
    if backoff.message:
        return True  # no urgency makes a failing write succeed
    if rules.is_requested_by_person:
        return signal.time <= backoff.at  # a person who asks again gets another try
    if not rules_for(backoff.cause).backoff_covers(view, backoff, rules):
        return False
    if backoff.reason is Reason.CALLED_OFF:  # how 0.1.0 stored that a drain notice was withdrawn
        return signal.is_notice and rules.yields_to_node_state and signal.time <= backoff.at
    if urgency_of(signal) > _urgency_of_failed_move(backoff):
        return False
    if backoff.reason is Reason.OVERRIDDEN:
        return not _is_evicted_again(snapshot, backoff, signal, pod)
    if backoff.reason is Reason.REVERTED:
        return True  # another writer would undo the next move too
    is_more_pressing = signal.cause.rank < backoff.cause.rank and not backoff.evicting
    has_got_room = backoff.for_room and rules.must_leave and has_room(snapshot, pod)
    return not is_more_pressing and not has_got_room


def _is_evicted_again(snapshot: Snapshot, backoff: Backoff, signal: Signal, pod: Pod) -> bool:
    """Say whether a drain calls for a new move, after a person has scaled the last one back.

    A new drain does so at once. One that has never stopped has to wait a while, so that the person
    has time to stop it.
    """
    evicted_at = signal.time if rules_for(signal.cause).evicts_pod else None
    evicted_at = snapshot.eviction_refused_at(pod) or evicted_at
    if evicted_at is None or evicted_at <= backoff.at:
        return False
    is_new_drain = evicted_at > backoff.at + delays.DRAINERS_RETRY
    wait = delays.wait(delays.OVERRIDDEN_IN_A_DRAIN, backoff.count, snapshot.settings.backoff)
    return is_new_drain or snapshot.view.has_passed(backoff.at + (wait or 0.0))


def _urgency_of_failed_move(backoff: Backoff) -> Urgency:
    if backoff.had_deadline:
        return Urgency.DEADLINE
    return urgency_of(Signal(backoff.cause, "", backoff.at, evicting=backoff.evicting))


def keeps_failing(snapshot: Snapshot, pod: Pod) -> Backoff | None:
    """Return the back-off if the moves for two drains in a row have failed, and nothing changed."""
    node = snapshot.nodes.get(pod.node)
    last = backoff_on(snapshot, node) if node else None
    if last is None or not last.evicting or last.count < 2:
        return None
    if last.reason not in (Reason.TIMED_OUT, Reason.NO_ROOM):
        return None
    return None if last.for_room and has_room(snapshot, pod) else last


def describe(backoff: Backoff, node: str) -> Note:
    """Return the status of a workload that this back-off holds back."""
    if backoff.message:
        return Note(backoff.reason, backoff.message)
    until = f"until {timestamp(backoff.until)}" if backoff.until else "for this notice"
    after = "freeing it for Karpenter did not shrink the pool" if backoff.pool else backoff.reason
    return Note(Reason.BACKING_OFF, f"No new move off node {node} {until}, after {after}")


def calls_for_eviction(backoff: Backoff | None, signal: Signal) -> bool:
    """Say whether the next move should evict the old pod, as lowering the count did not remove it.

    The deletion cost gets two chances to pick the right pod, or one if there is a deadline.
    """
    if backoff is None or not backoff.after_spare:
        return False
    return backoff.reason is Reason.TIMED_OUT or backoff.count > 1 or signal.deadline is not None


def has_room(snapshot: Snapshot, pod: Pod) -> bool:
    """Say whether a copy of the pod would fit on another node now."""
    placed = [one for one in snapshot.pods if one.node]
    return room_in(snapshot.view).first_without_room([pod], lambda _: placed) is None
