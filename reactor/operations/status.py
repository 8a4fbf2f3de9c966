"""Surges and leaving nodes, now."""

from reactor.kinds.resource import Json
from reactor.model.objects import Workload
from reactor.operations.view import (
    View,
    describe_key,
    describe_note,
    describe_signal,
    describe_surge,
)


def status(view: View) -> Json:
    planner = view.planner
    cluster, surges, nodes = planner.cluster, [], []
    for workload in sorted(cluster.surging(), key=lambda w: w.key):
        if planner.rules.serves(workload.key.namespace):
            surges.append(describe_workload(view, workload))
    names = planner.departures.signalled | {node.name for node in cluster.fenced_nodes()}
    for node in filter(None, map(cluster.node, sorted(names))):
        residents = [describe_workload(view, w) for w, _ in planner.observer.opted_in_on(node)]
        signals = [describe_signal(s) for s in planner.departures.due(node, view.now)]
        nodes.append(
            {"name": node.name, "fenced": node.fenced, "signals": signals, "workloads": residents}
        )
    return {"surges": surges, "nodes": nodes}


def describe_workload(view: View, workload: Workload) -> Json:
    decision = view.decisions[workload.key]
    surge = decision.surge if workload.surging else None
    return {
        **describe_key(workload.key),
        "replicas": workload.replicas,
        **describe_note(decision.status),
        "surge": describe_surge(surge) if surge else None,
    }
