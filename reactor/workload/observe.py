"""Reads a workload's `Snapshot` from the store. That is the first step of every decision."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from reactor.causes import INFERRED_CAUSES, enabled_causes, rules_for
from reactor.leaving.node_signals import cached_signals_of
from reactor.model.objects import Node, Workload
from reactor.model.records import MoveRecord
from reactor.scheduling.node_autoscalers import can_add_nodes
from reactor.scheduling.timing import last_start
from reactor.store.facts import (
    NodeSignals,
)
from reactor.store.view import View
from reactor.store.workload_state import WorkloadState
from reactor.workload.snapshot import Snapshot
from reactor.workload.spot_returns import return_signal
from reactor.workload.tolerations import toleration_signals


def take_snapshot(
    view: View,
    workload: Workload,
    signals_of: Callable[[View, Node], NodeSignals | None] = cached_signals_of,
) -> Snapshot:
    """Read the workload's snapshot from the store.

    By default a node's signals are those that the leader's engine has worked out. The webhook also
    runs where no engine does, so it passes a function that reads them afresh.
    """
    namespace = workload.key.namespace
    pods, replica_sets = tuple(view.pods_of(workload)), tuple(view.replica_sets_of(workload))
    state = view.state_of(workload)
    copies = [one.record for one in replica_sets] + [pod.record for pod in pods]
    records = (workload.record, state.move, *copies)
    names = {pod.node for pod in pods}
    names.update(record.node for record in records if isinstance(record, MoveRecord))
    nodes = {name: node for name in names if (node := view.node(name))}
    signals_by_node = {name: signals_of(view, node) for name, node in nodes.items()}
    signals = {
        name: node_signals.due for name, node_signals in signals_by_node.items() if node_signals
    }
    policy = view.policy_of(workload)
    for pod in (pod for pod in pods if pod.node in nodes):
        if node_signals := signals_by_node[pod.node]:
            signals[pod.node] += tuple(toleration_signals(node_signals, pod))
        if due := return_signal(
            view, policy, view.record_of(workload), state, pod, nodes[pod.node]
        ):
            signals[pod.node] = (*signals.get(pod.node, ()), due)
    causes = enabled_causes(policy)
    for cause in causes.intersection(INFERRED_CAUSES):
        for name, node in nodes.items():
            if signal := rules_for(cause).inferred_signal(view, node):
                signals[name] = (*signals.get(name, ()), signal)

    template = view.get(workload.template_from, Workload) or workload
    label_sets = {id(pod.labels): pod.labels for pod in pods}.values() or [template.pod_labels]
    budgets = (budget for labels in label_sets for budget in view.budgets_for(namespace, labels))
    snapshot = Snapshot(
        view=view,
        workload=workload,
        policy=policy,
        causes=causes,
        pods=pods,
        nodes=nodes,
        signals=signals,
        uncordoned_at={
            name: at for name, one in signals_by_node.items() if one and (at := one.uncordoned_at)
        },
        replica_sets=replica_sets,
        autoscalers=tuple(view.autoscalers_of(workload.key)),
        budgets=tuple({budget.key: budget for budget in budgets}.values()),
        selector=workload.selector or template.selector,
        state=_with_backoffs_from_nodes(state, workload, nodes.values()),
        last_start=last_start(state.last_start, pods, state.never_ready_pods),
    )
    return _with_time_for_a_spare(snapshot)


def _with_backoffs_from_nodes(
    state: WorkloadState, workload: Workload, nodes: Iterable[Node]
) -> WorkloadState:
    """Add the back-offs that a release up to 0.3.0 has stored on the workload's nodes."""
    found = [
        backoff.with_fields(node_uid=node.uid)
        for node in nodes
        if node.record and all(own.node_uid != node.uid for own in state.backoffs)
        for backoff in node.own_record.backoffs
        if backoff.workload_uid == workload.uid
    ]
    return state.with_fields(backoffs=(*state.backoffs, *found)) if found else state


def _with_time_for_a_spare(snapshot: Snapshot) -> Snapshot:
    """Return the snapshot with its timeout raised to at least twice what a spare may need.

    A timeout that a label has set is left as it is.
    """
    view, policy = snapshot.view.untracked(), snapshot.policy
    if "timeout" in policy.labelled:
        return snapshot
    launched = (
        pod
        for pod in snapshot.pods
        if (node := snapshot.nodes.get(pod.node)) and can_add_nodes(view, node)
    )
    lead = (snapshot.start_up or 0.0) + max(map(snapshot.node_launch_time, launched), default=0.0)
    return (
        snapshot
        if 2 * lead <= policy.timeout
        else replace(snapshot, policy=replace(policy, timeout=2 * lead))
    )
