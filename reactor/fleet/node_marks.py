"""Decides what reactor's marks on one node should be: its taint, and the record of its notices.

The plan has chosen the taint: NoSchedule for a `Fence`, or PreferNoSchedule for a `Shun`. The
record is an annotation, from which a new leader learns of notices that it has not read itself.
"""

from collections.abc import Iterator

from reactor.causes import enabled_causes, must_leave, rules_for
from reactor.leaving.node_signals import cached_signals_of
from reactor.model.actions import Action
from reactor.model.codec import Damaged
from reactor.model.objects import Node
from reactor.model.reasons import Note, Reason
from reactor.model.records import NodeRecord
from reactor.model.writes import Disown, MarkNode
from reactor.move.decision import Decision
from reactor.retries.write_failures import skip_if_write_backing_off
from reactor.scheduling.node_autoscalers import fence_for
from reactor.store.facts import Fence, FenceChange, Shun
from reactor.store.view import View


def decide_marks(view: View, name: str) -> Decision:
    """Return the write that brings the node's marks in line with the plan, if one is needed."""
    node = view.node(name)
    if node is None:
        return Decision(action=Action(Note(Reason.CLEANED_UP, "It does not exist")))
    record = _record_for(view, node)
    fenced, shunned = view.fact(Fence, node.key) is not None, view.fact(Shun, node.key) is not None
    if fenced:
        status = Note(Reason.FENCED, "It takes no new pods while a pod is being moved")
    elif shunned:
        status = Note(Reason.SHUNNED, "New pods prefer other nodes while a spare is placed")
    elif record:
        status = Note(Reason.NODE_MARKED, "Its notices are stored on it")
    else:
        status = Note(Reason.CLEANED_UP, "It has no taint or annotation of reactor's")

    action = Action(status)
    if (record, fenced, shunned) != (node.record, node.fenced, node.shunned):
        write = MarkNode(node, record, fenced, fence_for(view, node), shunned)
        action = Action(status, write, events=tuple(_events_about_damage(node)))
    elif node.managed_field_entries and not (record or fenced or shunned):
        action = Action(status, Disown(node))
    return Decision(action=skip_if_write_backing_off(view, action))


def fence_change_in(decision: Decision) -> FenceChange | None:
    """Return the fact that tells the plan of a fence that this decision adds or removes."""
    match decision.write:
        case MarkNode(target=node, fenced=fenced) if fenced != node.fenced:
            return FenceChange(key=node.key, fenced=fenced)
    return None


def _events_about_damage(node: Node) -> Iterator[Note]:
    if isinstance(node.record, Damaged):
        message = f"The record on node {node.name} was replaced: {node.record.why}"
        yield Note(Reason.RECORD_DAMAGED, message)


def _record_for(view: View, node: Node) -> NodeRecord | None:
    """Return the signals to store on the node, or None if it should have no record.

    reactor writes to a node only if a pod there would move for the signal, if the node is fenced,
    or if the signal is of maintenance that is so far off that any pod may yet arrive.
    """
    node_signals = cached_signals_of(view, node)
    if node_signals is None or view.settings.releasing:
        return None
    signals = node_signals.signals
    # Karpenter's notice that a budget blocks consolidation repeats every two minutes, and so is not
    # worth a write.
    notices = [one for one in signals if one.is_notice and must_leave(one)]
    shown = [one for one in signals if not one.is_notice and rules_for(one.cause).reclaims_node]
    if not (notices or shown):
        return None

    policies = {policy for _, policy in view.opted_in_on(node.name)}
    heeded = {cause for policy in policies for cause in enabled_causes(policy)}
    is_fenced = view.fact(Fence, node.key) is not None
    notices = [
        one for one in notices if is_fenced or one.cause in heeded or one not in node_signals.due
    ]
    shown = [one for one in shown if one.cause in heeded]
    if not (notices or shown):
        return None
    tells_of_drain = any(rules_for(notice.cause).ends_with_uncordon for notice in notices)
    return NodeRecord(
        node_uid=node.uid,
        notices=tuple(notices),
        draining=tells_of_drain and node_signals.draining,
        shown=tuple(shown),
    )
