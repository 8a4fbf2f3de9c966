"""All the evidence about one node: its own state, and the notices that still count."""

from reactor.causes import must_leave, rules_for
from reactor.leaving.node_state import state_signals
from reactor.model.notices import Signal, merge
from reactor.model.objects import Node
from reactor.store.facts import NodeNotices, NodeSignals
from reactor.store.view import View


def cached_signals_of(view: View, node: Node) -> NodeSignals | None:
    """What `work_out_departure` last found. Names are reused, so a namesake's does not count."""
    node_signals = view.fact(NodeSignals, node.key)
    return node_signals if node_signals and node_signals.node.uid == node.uid else None


def read_node_signals(view: View, name: str) -> NodeSignals | None:
    node = view.node(name)
    if node is None:
        return None
    earlier, max_age = cached_signals_of(view, node), view.settings.max_notice_age
    known = earlier.signals if earlier else ()
    shown = (one for one in (*known, *node.own_record.shown) if not one.is_notice)
    first_seen = {(signal.source, signal.cause): signal.time for signal in shown}
    state = tuple(state_signals(view, node, first_seen))

    draining = any(rules_for(signal.cause).ends_with_uncordon for signal in state)
    reopened_at = earlier.uncordoned_at if earlier else None
    if not draining and (earlier or node.own_record).draining:
        reopened_at = view.now
    if reopened_at is not None and view.has_passed(reopened_at + max_age):
        reopened_at = None

    inbox = view.fact(NodeNotices, node.key)
    arrived: tuple[Signal, ...] = ()
    withdrawals: tuple[Signal, ...] = ()
    if inbox and inbox.node_uid == node.uid:
        arrived, withdrawals = inbox.notices, inbox.withdrawals
    notices = merge(
        notice
        for notice in (*known, *node.own_record.notices, *arrived)
        if notice.is_notice
        and not view.has_passed(notice.expires(max_age))
        and not _is_withdrawn(notice, reopened_at)
        and not any(withdrawal.takes_back(notice) for withdrawal in withdrawals)
    )
    signals = (*notices, *state)
    if not signals and reopened_at is None:
        return None
    due = tuple(signal for signal in signals if _is_due(view, signal))
    return NodeSignals(
        key=node.key,
        node=node,
        signals=signals,
        due=due,
        is_leaving=any(map(must_leave, due)),
        draining=draining,
        uncordoned_at=reopened_at,
    )


def _is_withdrawn(notice: Signal, reopened_at: float | None) -> bool:
    """An uncordon ends the drain that earlier notices told of. Their times are whole seconds."""
    if reopened_at is None or not rules_for(notice.cause).ends_with_uncordon:
        return False
    return notice.time + 1 <= reopened_at or (notice.received_at or 0.0) <= reopened_at


def _is_due(view: View, signal: Signal) -> bool:
    return not signal.starts or view.has_passed(signal.starts - view.settings.maintenance_lead)
