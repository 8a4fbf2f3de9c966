"""What reactor's marks on a node should be: the fence, and the record of notices and back-offs."""

from reactor.leaving.departures import departure_of
from reactor.model.decision import Decision
from reactor.model.facts import Departure, Fence, FenceChange, PendingBackoff, Shun
from reactor.model.failures import unless_pausing
from reactor.model.node_autoscalers import fence_for
from reactor.model.notices import Cause, Signal
from reactor.model.objects import Node
from reactor.model.reasons import Note, Reason
from reactor.model.records import Damaged, NodeRecord
from reactor.model.view import View
from reactor.model.writes import Disown, MarkNode
from reactor.move.backoff import is_kept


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
        return unless_pausing(view, Decision(status=status, write=write, news=news))
    if node.owned and record is None and not (fenced or shunned):
        return unless_pausing(view, Decision(status=status, write=Disown(node)))
    return Decision(status=status)


def fence_change_in(decision: Decision) -> FenceChange | None:
    match decision.write:
        case MarkNode(target=node, fenced=fenced) if fenced != node.fenced:
            return FenceChange(key=node.key, fenced=fenced)
    return None


def _record_for(view: View, node: Node) -> NodeRecord | None:
    departure = departure_of(view, node)
    # `blocked` repeats every two minutes for ever, so storing it would be a write at rest.
    signals = departure.signals if departure else ()
    notices = [one for one in signals if one.is_notice and not one.cause.is_offer]
    shown = [one for one in signals if not one.is_notice and one.cause is Cause.INTERRUPTION]
    pending = (one for one in view.facts_on(PendingBackoff, node.name) if one.node_uid == node.uid)
    known = (*node.marks.backoffs, *(pending.backoff for pending in pending))
    backoffs = {backoff.workload_uid: backoff for backoff in known}
    if view.settings.releasing or not (notices or shown or backoffs):
        return None

    opted_in = view.opted_in_on(node.name)
    heeded = {cause for _, policy in opted_in for cause in policy.causes}
    residents = {workload.uid: workload for workload, _ in opted_in}
    is_fenced = view.fact(Fence, node.key) is not None  # the next leader has to know why
    kept = tuple(one for one in notices if is_fenced or _is_worth_storing(one, departure, heeded))
    is_leaving = departure is not None and departure.is_leaving
    waits = tuple(
        backoff
        for uid, backoff in backoffs.items()
        if uid in residents and is_kept(view, backoff, is_leaving or view.is_moving(residents[uid]))
    )
    dated = tuple(one for one in shown if one.cause in heeded)
    if not (kept or waits or dated):
        return None
    tells_of_drain = any(notice.cause in (Cause.DRAIN, Cause.CORDON) for notice in kept)
    draining = tells_of_drain and departure is not None and departure.draining
    return NodeRecord(
        node_uid=node.uid, notices=kept, backoffs=waits, draining=draining, shown=dated
    )


def _is_worth_storing(notice: Signal, departure: Departure | None, heeded: set[Cause]) -> bool:
    """Maintenance can be weeks away, and any pod may arrive on the node before then."""
    return notice.cause in heeded or (departure is not None and notice not in departure.due)
