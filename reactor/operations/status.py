"""Moves and leaving nodes, now."""

from reactor.kinds.resource import Json
from reactor.methods import method_for
from reactor.model.objects import Workload
from reactor.model.phases import Phase
from reactor.model.reasons import Note, Reason
from reactor.move.queued import why_it_moves
from reactor.operations.look import (
    Look,
    describe_key,
    describe_move,
    describe_note,
    describe_signal,
)
from reactor.report.pending import describe_write
from reactor.store.facts import NodeSignals
from reactor.store.workload_state import WorkloadState


def status(look: Look) -> Json:
    view, nodes = look.view, []
    without_record = (view.get(one.key, Workload) for one in view.facts(WorkloadState) if one.move)
    by_key = {one.key: one for one in (*view.moving_workloads(), *filter(None, without_record))}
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
    is_moving = look.view.is_moving(workload) or look.view.state_of(workload).move
    record = decision.record if is_moving else None
    return {
        **describe_key(workload.key),
        "replicas": workload.replicas,
        "phase": decision.phase.value,
        **describe_note(_as_it_stands(look, workload)),
        "surge": describe_move(record) if record else None,
    }


def _as_it_stands(look: Look, workload: Workload) -> Note:
    """Return the workload's status, or the step that reactor would take next.

    The service words a step as done, since it reports it afterwards. A command carries nothing out.
    """
    if "nodes" in look.unseen and look.view.is_moving(workload):
        return Note(Reason.SURGE_STARTED, "It is being moved; its Events show the steps")
    decision = look.decisions[workload.key]
    record = decision.record
    if record and decision.phase is Phase.QUEUED:
        intent = method_for(record.method, workload).describe_intent(record)
        return Note(Reason.PENDING, f"{why_it_moves(record)}; reactor would {intent}")
    if record and decision.ending:
        end = f"end the move from node {record.node} as {decision.ending.reason}"
        return Note(Reason.PENDING, f"reactor would {end}")
    if decision.write:
        return Note(Reason.PENDING, f"reactor would {describe_write(decision.write)}")
    return decision.status
