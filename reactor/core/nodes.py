"""What reactor's marks on a node should be."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from reactor.core.backoff import LONGEST_AFTER_OFFER
from reactor.core.decision import Decision, Disown, MarkNode
from reactor.model.notices import Cause, Signal, earliest
from reactor.model.objects import Node
from reactor.model.reasons import Note, Reason
from reactor.model.records import Backoff, Damaged, NodeRecord


@dataclass(frozen=True, slots=True, kw_only=True)
class NodeSnapshot:
    node: Node
    notices: Collection[Signal]  # fresh ones, stored or only heard
    heeded: Collection[Cause]  # by the opted-in workloads on it
    residents: Collection[str]  # their uids
    surging: Collection[str]  # the uids of those that are surging
    leaving: bool
    fence_wanted: bool


def decide_node(s: NodeSnapshot, now: float) -> Decision:
    node = s.node
    # `blocked` repeats every two minutes for ever, so storing it would be a write at rest.
    notices = [n for n in s.notices if n.cause in s.heeded and n.cause is not Cause.BLOCKED]
    backoffs = [b for b in node.marks.backoffs if _still_counts(b, s, now)]
    record = None
    if notices or backoffs:
        notices.sort(key=lambda notice: notice.cause)
        record = NodeRecord(node_uid=node.uid, notices=tuple(notices), backoffs=tuple(backoffs))

    if s.fence_wanted:
        status = Note(Reason.FENCED, "It takes no new pods while a pod is being moved")
    elif record:
        status = Note(Reason.NODE_MARKED, "Its notices and back-offs are stored on it")
    else:
        status = Note(Reason.CLEANED_UP, "It has none of reactor's marks")
    wake_at = earliest(*(_forgotten_at(b) for b in backoffs if b.cause is Cause.BLOCKED))
    decision = Decision(status=status, wake_at=wake_at)
    if record != node.record or s.fence_wanted != node.fenced:
        news = []
        if isinstance(node.record, Damaged):
            message = f"The record on node {node.name} was replaced: {node.record.why}"
            news.append(Note(Reason.RECORD_DAMAGED, message))
        return replace(decision, action=MarkNode(node, record, s.fence_wanted), news=tuple(news))
    if node.owned and record is None and not node.fenced:
        return replace(decision, action=Disown(node))
    return decision


def with_backoff(node: Node, backoff: Backoff) -> NodeRecord:
    others = (b for b in node.marks.backoffs if b.workload_uid != backoff.workload_uid)
    return replace(node.marks, backoffs=(*others, backoff))


def _forgotten_at(backoff: Backoff) -> float:
    return (backoff.until or backoff.at) + LONGEST_AFTER_OFFER


def _still_counts(backoff: Backoff, s: NodeSnapshot, now: float) -> bool:
    if backoff.workload_uid not in s.residents:
        return False
    if backoff.cause is Cause.BLOCKED:
        return now < _forgotten_at(backoff)
    return s.leaving or backoff.workload_uid in s.surging
