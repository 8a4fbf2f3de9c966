"""All the evidence about one node: its own state, and the notices that still count."""

from reactor.leaving.signals import state_signals
from reactor.model.facts import Departure, Inbox
from reactor.model.notices import Cause, Signal, merge
from reactor.model.objects import Node
from reactor.model.view import View


def departure_of(view: View, node: Node) -> Departure | None:
    """What `work_out_departure` last found. Names are reused, so a namesake's does not count."""
    departure = view.fact(Departure, node.key)
    return departure if departure and departure.node.uid == node.uid else None


def work_out_departure(view: View, name: str) -> Departure | None:
    node = view.node(name)
    if node is None:
        return None
    earlier, max_age = departure_of(view, node), view.settings.max_notice_age
    known = earlier.signals if earlier else ()
    shown = (one for one in (*known, *node.marks.shown) if not one.is_notice)
    first_seen = {(signal.source, signal.cause): signal.time for signal in shown}
    state = tuple(state_signals(view, node, first_seen))

    draining = any(signal.cause in (Cause.DRAIN, Cause.CORDON) for signal in state)
    reopened_at = earlier.reopened_at if earlier else None
    if not draining and (earlier or node.marks).draining:
        reopened_at = view.now
    if reopened_at is not None and view.passed(reopened_at + max_age):
        reopened_at = None

    inbox = view.fact(Inbox, node.key)
    arrived: tuple[Signal, ...] = ()
    withdrawals: tuple[Signal, ...] = ()
    if inbox and inbox.node_uid == node.uid:
        arrived, withdrawals = inbox.notices, inbox.withdrawals
    notices = merge(
        notice
        for notice in (*known, *node.marks.notices, *arrived)
        if notice.is_notice
        and not view.passed(notice.expires(max_age))
        and not _is_withdrawn(notice, reopened_at)
        and not any(withdrawal.takes_back(notice) for withdrawal in withdrawals)
    )
    signals = (*notices, *state)
    if not signals and reopened_at is None:
        return None
    return Departure(
        key=node.key,
        node=node,
        signals=signals,
        due=tuple(signal for signal in signals if _is_due(view, signal)),
        draining=draining,
        reopened_at=reopened_at,
    )


def _is_withdrawn(notice: Signal, reopened_at: float | None) -> bool:
    """An uncordon ends the drain that earlier notices told of. Their times are whole seconds."""
    if reopened_at is None or notice.cause not in (Cause.DRAIN, Cause.CORDON):
        return False
    return notice.time + 1 <= reopened_at or (notice.received_at or 0.0) <= reopened_at


def _is_due(view: View, signal: Signal) -> bool:
    return not signal.starts or view.passed(signal.starts - view.settings.maintenance_lead)
