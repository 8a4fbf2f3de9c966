"""Says whether a rollout is under way, and whether it will replace a pod without reactor's help."""

from reactor.model.names import SET_REVISION_LABEL
from reactor.model.objects import Pod
from reactor.scheduling.node_autoscalers import can_add_nodes
from reactor.workload.margin import timing_of
from reactor.workload.snapshot import Snapshot

_ASSUMED_START_UP = 60.0  # of a workload that has not been seen to start
_TIME_TO_APPEAR = 5.0  # for the new revision's pod to be created and scheduled


def is_mid_rollout(snapshot: Snapshot, pod: Pod) -> bool:
    """Say whether pods of two revisions run, or are about to."""
    workload = snapshot.workload
    is_outdated = workload.update_revision not in ("", "?", pod.labels.get(SET_REVISION_LABEL))
    has_two_revisions = len(snapshot.revisions) > 1 and not workload.scales_mid_rollout
    return has_two_revisions or (is_outdated and bool(pod.uid))


def is_left_to_rollout(snapshot: Snapshot, pod: Pod, deadline: float | None) -> bool:
    """Say whether a spare for this pod would be a waste, since the rollout is on schedule.

    A rollout is on schedule while a pod of the newest revision serves, or starts within twice the
    usual time. Under a deadline it has only until a spare has to be made to be safely in time.
    A pod that does not serve is left to the rollout, unless its node has died.
    """
    view, newest = snapshot.view, snapshot.newest_replica_set
    if newest is None or not (pod.ready or view.is_dead(pod.node)):
        return True
    if pod.owner_uid == newest.uid:
        return not pod.ready or not view.has_passed((pod.ready_since or 0.0) + _TIME_TO_APPEAR)
    start_up = snapshot.start_up or _ASSUMED_START_UP
    if deadline is not None:
        timing = timing_of(snapshot, pod)
        lead = timing.lead if timing else start_up
        if view.has_passed(deadline - snapshot.seconds_to_stop(pod) - 2 * lead - _TIME_TO_APPEAR):
            return False
    successors = [one for one in snapshot.pods if one.owner_uid == newest.uid]
    if not successors:
        return not view.has_passed(newest.created + _TIME_TO_APPEAR)
    return all(_is_on_schedule(snapshot, one, start_up) for one in successors)


def _is_on_schedule(snapshot: Snapshot, pod: Pod, start_up: float) -> bool:
    """Say whether this pod of the newest revision has kept to time so far."""
    if pod.fails_to_run:
        return False
    if not pod.node:
        launch = max(map(snapshot.node_launch_time, snapshot.pods))
        may_get_node = any(can_add_nodes(snapshot.view, one) for one in snapshot.nodes.values())
        due = pod.created + (2 * launch if may_get_node else 0.0)
    else:
        due = snapshot.available_at(pod) or (pod.scheduled_at or pod.created) + 2 * start_up
    return not snapshot.view.has_passed(due + _TIME_TO_APPEAR)
