"""Moves and leaving nodes, now."""

from reactor.kinds.resource import Json
from reactor.model.objects import Workload
from reactor.model.reasons import Note, Reason
from reactor.operations.look import (
    Look,
    describe_key,
    describe_move,
    describe_note,
    describe_signal,
)
from reactor.store.facts import NodeSignals, Outliving

# The service words a step as done, since it tells of it afterwards.
_NOT_YET = {
    "Created ": "reactor would create ",
    "Removed ": "reactor would remove ",
    "Restored ": "reactor would restore ",
    "Evicted ": "reactor would evict ",
    "Evicting ": "reactor would evict ",
    "Put pod ": "reactor would put pod ",
    "Moved from ": "reactor would finish the move from ",
    "; scaling from ": "; reactor would scale from ",
    "; detaching ": "; reactor would detach ",
    "; restarting": "; reactor would restart it",
}


def status(look: Look) -> Json:
    view, nodes = look.view, []
    outliving = (view.get(one.key, Workload) for one in view.facts(Outliving))
    by_key = {one.key: one for one in (*view.moving_workloads(), *filter(None, outliving))}
    moving = [by_key[key] for key in sorted(by_key)]
    served = [workload for workload in moving if look.covers(workload.key.namespace)]
    names = {
        node_signals.node.name for node_signals in view.facts(NodeSignals) if node_signals.signals
    }
    names.update(node.name for node in view.fenced_nodes())
    for node in filter(None, map(view.node, sorted(names))):
        opted_in = (one for one, _ in view.opted_in_on(node.name))
        residents = [
            describe_workload(look, one) for one in opted_in if look.covers(one.key.namespace)
        ]
        signals = [describe_signal(signal) for signal in look.signals_of(node)]
        nodes.append(
            {"name": node.name, "fenced": node.fenced, "signals": signals, "workloads": residents}
        )
    surges = [describe_workload(look, workload) for workload in served]
    return {**look.preamble, "surges": surges, "nodes": nodes}


def describe_workload(look: Look, workload: Workload) -> Json:
    decision = look.decisions[workload.key]
    is_moving = look.view.is_moving(workload) or look.view.fact(Outliving, workload.key)
    record = decision.record if is_moving else None
    return {
        **describe_key(workload.key),
        "replicas": workload.replicas,
        "phase": decision.phase.value,
        **describe_note(_as_it_stands(look, workload)),
        "surge": describe_move(record) if record else None,
    }


def _as_it_stands(look: Look, workload: Workload) -> Note:
    """A command carries nothing out, so a step that it finds is one that has not happened."""
    decision = look.decisions[workload.key]
    if "nodes" in look.unseen and look.view.is_moving(workload):
        return Note(Reason.SURGE_STARTED, "It is being moved; its Events show the steps")
    message = decision.status.message
    for done, not_yet in _NOT_YET.items():
        message = message.replace(done, not_yet)
    if message == decision.status.message:
        return decision.status
    return Note(Reason.PENDING, message.rpartition(". Then: ")[2])
