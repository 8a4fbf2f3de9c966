"""Moves and leaving nodes, now."""

from reactor.kinds.resource import Json
from reactor.model.facts import Departure
from reactor.model.objects import Workload
from reactor.operations.look import (
    Look,
    describe_key,
    describe_move,
    describe_note,
    describe_signal,
)


def status(look: Look) -> Json:
    view, nodes = look.view, []
    moving = sorted(view.moving_workloads(), key=lambda workload: workload.key)
    served = [workload for workload in moving if view.settings.serves(workload.key.namespace)]
    names = {departure.node.name for departure in view.facts(Departure) if departure.signals}
    names.update(node.name for node in view.fenced_nodes())
    for node in filter(None, map(view.node, sorted(names))):
        residents = [describe_workload(look, one) for one, _ in view.opted_in_on(node.name)]
        signals = [describe_signal(signal) for signal in look.signals_of(node)]
        nodes.append(
            {"name": node.name, "fenced": node.fenced, "signals": signals, "workloads": residents}
        )
    return {"surges": [describe_workload(look, workload) for workload in served], "nodes": nodes}


def describe_workload(look: Look, workload: Workload) -> Json:
    decision = look.decisions[workload.key]
    record = decision.record if look.view.is_moving(workload) else None
    return {
        **describe_key(workload.key),
        "replicas": workload.replicas,
        "phase": decision.phase.value,
        **describe_note(decision.status),
        "surge": describe_move(record) if record else None,
    }
