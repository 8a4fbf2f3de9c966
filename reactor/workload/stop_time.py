"""Decides when a pod whose node has a deadline must be allowed to stop, even with no spare.

A pod's *stop time* is the last moment at which it can begin to shut down cleanly. It comes
`Snapshot.seconds_to_stop` before the deadline. The pod serves until then, and longer only if a
spare is *on course*, which means that it is expected to be available by the deadline.
"""

from collections.abc import Sequence

from reactor.causes import rules_for
from reactor.causes.drain import GRACE_PERIOD_SOURCES
from reactor.model.notices import DRILL, earliest
from reactor.model.objects import Pod
from reactor.model.records import MoveRecord
from reactor.scheduling.node_autoscalers import can_add_nodes
from reactor.workload.margin import timing_of
from reactor.workload.snapshot import Snapshot

# How late a spare may seem and still be on course. The API's times have whole seconds, and a
# start-up is the difference of two such times.
_TOLERANCE = 2.0


def must_stop_now(
    snapshot: Snapshot,
    pod: Pod,
    spares: Sequence[Pod] | None = (),
    record: MoveRecord | None = None,
) -> bool:
    """Say whether the pod's stop time has come, and no spare is on course.

    `spares` are the new pods that might replace it. Pass None if a spare is about to be asked for,
    and the answer goes by an estimate of how long that would take. `record` is that of the running
    move, if there is one. The deadline of a drill never stops a pod.
    """
    # At the end of a termination grace period, Karpenter itself stops the pod in good time.
    signals = (
        one for one in snapshot.signals_for(pod) if one.source not in (*GRACE_PERIOD_SOURCES, DRILL)
    )
    is_real = record and rules_for(record.cause).reclaims_node and not record.is_drill
    deadline = earliest(
        record.deadline if record and is_real else None, *(one.deadline for one in signals)
    )
    if deadline is None or not snapshot.view.has_passed(deadline - snapshot.seconds_to_stop(pod)):
        return False
    # Just after a move has started, its spare may not have been created yet.
    if spares is None or (
        not spares and record and not snapshot.view.has_passed(record.started + _TOLERANCE)
    ):
        timing = timing_of(snapshot, pod)
        return timing is None or snapshot.view.has_passed(deadline - timing.lead)
    return not any(_is_on_course(snapshot, pod, spare, deadline) for spare in spares)


def _is_on_course(snapshot: Snapshot, pod: Pod, spare: Pod, deadline: float) -> bool:
    """Say whether the spare can still be available by the deadline, going by how far it has come.

    An estimate counts until the spare has overrun it. A late spare may still make it if it is
    running, or is pulling its image with time left to start. The old pod then keeps serving through
    the first half of its stop time.
    """
    view = snapshot.view
    if spare.fails_to_run or view.has_passed(deadline):
        return False
    if available_at := snapshot.available_at(spare):
        return available_at <= deadline
    if not spare.node:
        return _will_get_node_in_time(snapshot, pod, spare, deadline)
    scheduled_at, start_up = spare.scheduled_at or spare.created, snapshot.start_up
    expected = None if start_up is None else scheduled_at + start_up
    after_pull = snapshot.start_up_after_pull
    if spare.running_since and after_pull is not None:
        expected = spare.running_since + after_pull
    if expected is not None and expected <= deadline and not view.has_passed(expected + _TOLERANCE):
        return True
    earliest_container_start = spare.running_since or (view.now if spare.is_pulling else None)
    latest_container_start = deadline - (after_pull or 0.0)
    if earliest_container_start is None or earliest_container_start > latest_container_start:
        return False
    gives_up_at = deadline - snapshot.seconds_to_stop(pod) / 2
    return not view.has_passed(
        gives_up_at if spare.running_since else min(gives_up_at, latest_container_start)
    )


def _will_get_node_in_time(snapshot: Snapshot, pod: Pod, spare: Pod, deadline: float) -> bool:
    """Say whether a spare that has no node should get one in time, and is not overdue for it."""
    view, start_up, node = snapshot.view, snapshot.start_up, snapshot.nodes.get(pod.node)
    if start_up is None or node is None:
        return False
    waits_for_new_node = (
        spare.unschedulable and not spare.nominated_node and can_add_nodes(view, node)
    )
    placed_at = spare.created + snapshot.node_launch_time(pod) * waits_for_new_node
    return placed_at + start_up <= deadline and not view.has_passed(placed_at + _TOLERANCE)
