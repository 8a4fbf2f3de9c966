"""Exports whether each reserve is whole, which it is while all its pods run on nodes that stay."""

from reactor.model.names import RESERVE_LABEL
from reactor.model.objects import Pod, Workload, node_key
from reactor.store.facts import NodeSignals
from reactor.store.view import View
from reactor.telemetry import metrics


def export_reserves(view: View) -> None:
    """Set `reactor_reserve_whole` for each entry of the chart's reserve."""
    whole = {one.pod_labels[RESERVE_LABEL]: _is_whole(view, one) for one in view.reserves()}
    metrics.RESERVE_WHOLE.clear()
    for name, is_whole in whole.items():
        metrics.RESERVE_WHOLE.labels(name).set(is_whole)


def _is_whole(view: View, reserve: Workload) -> bool:
    def keeps_room(pod: Pod) -> bool:
        node_signals = view.fact(NodeSignals, node_key(pod.node))
        return pod.ready and not (node_signals and node_signals.is_leaving)

    return sum(map(keeps_room, view.pods_of(reserve))) >= reserve.replicas
