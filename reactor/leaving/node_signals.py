"""Gathers all the signals about one node: from its own state, and from the notices that count."""

from collections.abc import Iterator

from reactor.causes import must_leave, rules_for
from reactor.kinds.resource import moment
from reactor.leaving.node_state import state_signals
from reactor.model.notices import Signal, merge
from reactor.model.objects import Node
from reactor.model.placement import Taint
from reactor.store.facts import NodeNotices, NodeSignals
from reactor.store.view import View


def cached_signals_of(view: View, node: Node) -> NodeSignals | None:
    """Return what the leader last worked out about this node, and not about a namesake."""
    node_signals = view.fact(NodeSignals, node.key)
    return node_signals if node_signals and node_signals.node.uid == node.uid else None


def read_node_signals(view: View, name: str) -> NodeSignals | None:
    """Work out the node's signals afresh. Return None if there is nothing to say about it."""
    node = view.node(name)
    if node is None:
        return None
    earlier, max_age = cached_signals_of(view, node), view.settings.max_notice_age
    known = earlier.signals if earlier else ()
    received = view.fact(NodeNotices, node.key)
    if received is None or received.node_uid != node.uid:
        received = NodeNotices(key=node.key, node_uid=node.uid, notices=(), expires=0.0)

    from_state = (one for one in (*known, *node.own_record.shown) if not one.is_notice)
    first_seen = {(signal.source, signal.cause): signal.time for signal in from_state}
    state = tuple(state_signals(view, node, first_seen))
    fresh = [
        notice
        for notice in (*known, *node.own_record.notices, *received.notices)
        if notice.is_notice
        and not view.has_passed(notice.expires(max_age))
        and not any(withdrawal.takes_back(notice) for withdrawal in received.withdrawals)
    ]

    draining = any(map(_ends_with_uncordon, state))
    if earlier:
        was_draining, uncordoned_at = earlier.draining, earlier.uncordoned_at
    else:  # the uncordon may have come while no process was leading
        was_passed_on = received.draining and any(map(_ends_with_uncordon, fresh))
        was_draining, uncordoned_at = node.own_record.draining or was_passed_on, None
    if was_draining and not draining:
        uncordoned_at = view.now
    if uncordoned_at is not None and view.has_passed(uncordoned_at + max_age):
        uncordoned_at = None

    signals = (*merge(one for one in fresh if not _was_uncordoned(one, uncordoned_at)), *state)
    evicting_taints = tuple(_evicting_taints(view, node, earlier))
    if not (signals or evicting_taints) and uncordoned_at is None:
        return None
    due = tuple(signal for signal in signals if _is_due(view, signal))
    return NodeSignals(
        key=node.key,
        node=node,
        signals=signals,
        due=due,
        is_leaving=any(map(must_leave, due)),
        draining=draining,
        uncordoned_at=uncordoned_at,
        evicting_taints=evicting_taints,
    )


def notices_to_pass_on(view: View) -> Iterator[NodeNotices]:
    """Yield the notices that still count, but are not stored on their nodes.

    A node with no pod to move does not carry its notices, and a write to a node can fail. The next
    leader has to know of them all the same, or it would let a spare land on such a node.
    """
    max_age = view.settings.max_notice_age
    received = (one for one in view.facts(NodeNotices) if any(map(must_leave, one.notices)))
    leaving = (one for one in view.facts(NodeSignals) if any(map(_is_passed_on, one.signals)))
    for key in sorted({fact.key for fact in (*received, *leaving)}):
        known = read_node_signals(view, key.name)
        if known is None:
            continue
        node, notices = known.node, list(filter(_is_passed_on, known.signals))
        if any(notice not in node.own_record.notices for notice in notices):
            yield NodeNotices(
                key=node.key,
                node_uid=node.uid,
                notices=tuple(notices),
                draining=known.draining,
                expires=max(notice.expires(max_age) for notice in notices),
            )


def _evicting_taints(
    view: View, node: Node, earlier: NodeSignals | None
) -> Iterator[tuple[Taint, float]]:
    """Yield each NoExecute taint with its timeAdded, or else the time when reactor first saw it."""
    first_seen = dict(earlier.evicting_taints) if earlier else {}
    for taint in node.evicting_taints:
        yield taint, moment(taint.time_added) or first_seen.get(taint, view.now)


def _is_passed_on(signal: Signal) -> bool:
    """Say whether the signal is a notice that the next leader has to be told of.

    One that leads only to an offer (see `causes.offer`) is left out, since Karpenter repeats it
    every two minutes.
    """
    return signal.is_notice and must_leave(signal)


def _ends_with_uncordon(signal: Signal) -> bool:
    return rules_for(signal.cause).ends_with_uncordon


def _was_uncordoned(notice: Signal, uncordoned_at: float | None) -> bool:
    """Say whether an uncordon has ended the drain that the notice tells of.

    A notice's own time has whole seconds. Within that second, its arrival decides.
    """
    if uncordoned_at is None or not _ends_with_uncordon(notice):
        return False
    return notice.time + 1 <= uncordoned_at or (notice.received_at or 0.0) <= uncordoned_at


def _is_due(view: View, signal: Signal) -> bool:
    """Say whether it is time to act, which for maintenance is --maintenance-lead before it."""
    return not signal.starts or view.has_passed(signal.starts - view.settings.maintenance_lead)
