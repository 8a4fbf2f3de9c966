"""Says when a workload with `reactor/return-to-spot` is due to leave its on-demand node.

It waits for as long as the label says. Each return that has not lasted doubles that wait: one whose
spare did not get to a spot node, or whose spot node was lost again soon.
"""

from reactor.model.durations import format_duration
from reactor.model.markets import ON_DEMAND, SPOT_LABELS, spot_labels_for_cluster_of
from reactor.model.notices import Cause, Signal
from reactor.model.objects import Node, Pod
from reactor.model.placement import Selector
from reactor.model.policy import Policy
from reactor.model.records import MoveRecord
from reactor.store.view import View
from reactor.store.workload_state import WorkloadState

_MOST_DOUBLINGS = 5
_LASTED_AT_LEAST = 3600.0  # and four times the label's wait


def return_signal(
    view: View, policy: Policy, move: MoveRecord | None, state: WorkloadState, pod: Pod, node: Node
) -> Signal | None:
    """Return a signal if this pod is due to return to spot, or is on its way there."""
    wait = policy.return_to_spot
    if wait is None or not could_return(pod, node):
        return None
    source = f"reactor/return-to-spot={format_duration(wait)}"
    if move:  # only a return's own old pod has the signal, so no other move is disturbed
        is_returning = move.to_spot and move.pod_uid == pod.uid
        return Signal(Cause.RETURN, source, move.noticed) if is_returning else None
    due = due_at(wait, state, pod)
    return Signal(Cause.RETURN, source, due) if pod.ready and view.has_passed(due) else None


def due_at(wait: float, state: WorkloadState, pod: Pod) -> float:
    """Return when the pod has waited long enough on its on-demand node."""
    since = max((pod.scheduled_at or pod.created, *state.spot_returns))
    return since + wait * 2.0 ** len(state.spot_returns)


def could_return(pod: Pod, node: Node) -> bool:
    """Say whether the pod is not on a spot node, and its own rules do not rule one out."""
    if not node.is_in(ON_DEMAND):
        return False
    as_spot_node = {**node.labels, **spot_labels_for_cluster_of(node.labels)}
    about_capacity = (
        Selector(
            tuple(pair for pair in selector.labels if pair[0] in SPOT_LABELS),
            tuple(rule for rule in selector.expressions if rule[0] in SPOT_LABELS),
        )
        for selector in pod.placement.alternatives
    )
    return any(selector.matches(as_spot_node) for selector in about_capacity)


def returns_to_remember(
    view: View,
    policy: Policy,
    earlier: tuple[float, ...],
    move: MoveRecord | None,
    on_spot_since: float | None,
) -> tuple[float, ...]:
    """Return the starts of the returns that have not lasted yet, the running one included."""
    if policy.return_to_spot is None:
        return ()
    if move and move.to_spot and move.started not in earlier:
        return (*earlier, move.started)[-_MOST_DOUBLINGS:]
    long_enough = max(_LASTED_AT_LEAST, 4 * policy.return_to_spot)
    has_lasted = earlier and on_spot_since and view.has_passed(on_spot_since + long_enough)
    return () if has_lasted else earlier
