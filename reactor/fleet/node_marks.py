"""What reactor's marks on a node should be: the fence, and the record of notices and back-offs."""

from reactor.causes import enabled_causes, must_leave, rules_for
from reactor.leaving.node_signals import cached_signals_of
from reactor.model.notices import Cause, Signal
from reactor.model.objects import Node
from reactor.model.reasons import Note, Reason
from reactor.model.records import Damaged, NodeRecord
from reactor.model.writes import Disown, MarkNode
from reactor.retries.backoff import is_kept
from reactor.retries.write_failures import skip_if_write_backing_off
from reactor.scheduling.node_autoscalers import fence_for
from reactor.store.facts import Fence, FenceChange, NodeSignals, PendingBackoff, Shun
from reactor.store.view import View
from reactor.workload.decision import Decision


def decide_marks(view: View, name: str) -> Decision:
    node = view.node(name)
    if node is None:
        return Decision(status=Note(Reason.CLEANED_UP, "It does not exist"))
    record, fenced = _record_for(view, node), view.fact(Fence, node.key) is not None
    shunned = view.fact(Shun, node.key) is not None
    if fenced:
        status = Note(Reason.FENCED, "It takes no new pods while a pod is being moved")
    elif shunned:
        status = Note(Reason.SHUNNED, "New pods prefer other nodes while a spare is placed")
    elif record:
        status = Note(Reason.NODE_MARKED, "Its notices and back-offs are stored on it")
    else:
        status = Note(Reason.CLEANED_UP, "It has none of reactor's marks")

    news: tuple[Note, ...] = ()
    if isinstance(node.record, Damaged):
        message = f"The record on node {node.name} was replaced: {node.record.why}"
        news = (Note(Reason.RECORD_DAMAGED, message),)
    if (record, fenced, shunned) != (node.record, node.fenced, node.shunned):
        write = MarkNode(node, record, fenced, fence_for(view, node), shunned)
        return skip_if_write_backing_off(view, Decision(status=status, write=write, events=news))
    if node.managed_field_entries and record is None and not (fenced or shunned):
        return skip_if_write_backing_off(view, Decision(status=status, write=Disown(node)))
    return Decision(status=status)


def fence_change_in(decision: Decision) -> FenceChange | None:
    match decision.write:
        case MarkNode(target=node, fenced=fenced) if fenced != node.fenced:
            return FenceChange(key=node.key, fenced=fenced)
    return None


def _record_for(view: View, node: Node) -> NodeRecord | None:
    node_signals = cached_signals_of(view, node)
    # `blocked` repeats every two minutes for ever, so storing it would be a write at rest.
    signals = node_signals.signals if node_signals else ()
    notices = [one for one in signals if one.is_notice and must_leave(one)]
    shown = [one for one in signals if not one.is_notice and rules_for(one.cause).reclaims_node]
    pending = (one for one in view.facts_on(PendingBackoff, node.name) if one.node_uid == node.uid)
    known = (*node.own_record.backoffs, *(pending.backoff for pending in pending))
    backoffs = {backoff.workload_uid: backoff for backoff in known}
    if view.settings.releasing or not (notices or shown or backoffs):
        return None

    opted_in = view.opted_in_on(node.name)
    heeded = {cause for _, policy in opted_in for cause in enabled_causes(policy)}
    residents = {workload.uid: workload for workload, _ in opted_in}
    is_fenced = view.fact(Fence, node.key) is not None  # the next leader has to know why
    kept = tuple(
        one for one in notices if is_fenced or _is_worth_storing(one, node_signals, heeded)
    )
    is_leaving = node_signals is not None and node_signals.is_leaving
    waits = tuple(
        backoff
        for uid, backoff in backoffs.items()
        if uid in residents and is_kept(view, backoff, is_leaving or view.is_moving(residents[uid]))
    )
    dated = tuple(one for one in shown if one.cause in heeded)
    if not (kept or waits or dated):
        return None
    tells_of_drain = any(rules_for(notice.cause).ends_with_uncordon for notice in kept)
    draining = tells_of_drain and node_signals is not None and node_signals.draining
    return NodeRecord(
        node_uid=node.uid, notices=kept, backoffs=waits, draining=draining, shown=dated
    )


def _is_worth_storing(notice: Signal, node_signals: NodeSignals | None, heeded: set[Cause]) -> bool:
    """Maintenance can be weeks away, and any pod may arrive on the node before then."""
    return notice.cause in heeded or (node_signals is not None and notice not in node_signals.due)
