"""Takes a pod out of its Services before it is removed, and puts it back if it has to stay.

Each `Step` names the pods whose removal it leads to. `step_before` puts such a step off until those
pods have been isolated for long enough, and `pod_to_put_back` finds an isolated pod that no step is
going to remove. So whatever ends or delays a hand-over also ends the isolation.
`workload.traffic` says how long a pod is isolated, and in which way.

A pod that is marked not ready needs care, because its kubelet sets it Ready again every 10 s. The
wait then starts afresh. Nor may such a sync fall into the moment at which the pod is removed, since
the proxies would take the pod back just as it stops. reactor cannot tell beforehand when a sync is
due. So it waits for one, marks the pod again at once, and removes it well before the next.

A pod that is to lose a label is marked not ready first. Kubernetes does not recount a
PodDisruptionBudget when a pod leaves its selector. Without the mark, the budget would go on
counting two healthy pods, and let the only one be evicted, even long after the move.
"""

from collections.abc import Sequence
from dataclasses import replace

from reactor.methods.method import Step
from reactor.model.durations import format_duration
from reactor.model.isolation import IsolationRecord
from reactor.model.objects import Pod
from reactor.model.reasons import Note, Reason
from reactor.model.writes import Isolate
from reactor.store.view import View
from reactor.workload.running_move import RunningMove
from reactor.workload.snapshot import Snapshot
from reactor.workload.traffic import KUBELET_SYNC, TrafficPlan

_MOST_FAILED_TRIES = 3  # after that, the pod is removed without isolation
_MARGIN = 1.0  # the seconds by which the kubelet's sync may seem early or late


def step_before(move: RunningMove, leavers: tuple[Pod, ...]) -> Step | None:
    """Return the write or the wait that is due before these pods are removed, or None if none is.

    A pod is isolated only while another one answers, and while the workload is opted in.
    """
    serving = [pod for pod in leavers if move.pods.is_serving(pod)]
    if not serving or not move.policy.enabled:
        return None
    others = tuple(filter(move.pods.answers, move.pods.available_without(*leavers)))
    if not others:
        return None
    steps = [step for pod in serving if (step := _step_for(move, pod, others))]
    # A write comes before a wait, so that pods which leave together are isolated together.
    writes = [step for step in steps if step.write]
    return replace((writes or steps)[0], removes=leavers) if steps else None


def pod_to_put_back(snapshot: Snapshot, leavers: Sequence[Pod] = ()) -> Pod | None:
    """Return an isolated pod that has to get traffic again, if there is one.

    A pod stays isolated only while another one answers, and it is about to be removed: by reactor
    if it is among `leavers`, or by its controller if the count has been lowered.
    """
    for pod in (pod for pod in snapshot.pods if pod.isolation):
        is_going = pod in leavers or snapshot.has_surplus_pod
        if not is_going or not any(
            snapshot.answers(one) for one in snapshot.pods if one is not pod
        ):
            return pod
    return None


def back_in_traffic(pod: Pod) -> Note:
    """Return the note that reports the end of an isolation after which the pod stays."""
    return Note(Reason.BACK_IN_TRAFFIC, f"Put pod {pod.name} back into its Services")


def starts_at(move: RunningMove) -> float | None:
    """Return when the old pod may be isolated, or None while there is no spare."""
    ready_at, timer_ends, traffic = move.record.ready_at, move.timer_ends, move.traffic
    if ready_at is None or timer_ends is None or not traffic.is_within_timer:
        return timer_ends
    earliest = ready_at + min(traffic.registration, traffic.timer - traffic.isolation)
    return min(timer_ends, max(earliest, timer_ends - traffic.isolation))


def _step_for(move: RunningMove, pod: Pod, others: tuple[Pod, ...]) -> Step | None:
    """Return the write that isolates the pod or the wait after that, or None if the pod may go."""
    view, traffic = move.view, move.traffic_of(pod)
    if not traffic.isolation or view.has_passed(_must_end_at(move, pod, traffic)):
        return None
    record = pod.isolation.record if pod.isolation else None
    way = "marked not ready"
    if traffic.labels:
        way = f"without the label {' and '.join(key for key, _ in traffic.labels)}"
    seconds = format_duration(traffic.isolation)
    status = Note(Reason.ISOLATED, f"Pod {pod.name} is out of traffic for {seconds}, {way}")

    is_given_up = record is not None and record.failed_tries >= _MOST_FAILED_TRIES
    next_record = _next_record(record, traffic, view.now)
    if record is None or not (pod.is_out_of_traffic or is_given_up):
        return Step(status, Isolate(pod, next_record), others)
    if traffic.labels and not _has_lost_labels(pod) and not is_given_up:
        return Step(status, Isolate(pod, next_record, traffic.labels), others)
    if _goes_with_timer(move, pod, traffic):
        return Step(status)
    if not pod.is_out_of_traffic or _has_lasted(view, pod, record, traffic):
        return None
    return Step(status)


def _has_lost_labels(pod: Pod) -> bool:
    return pod.isolation is not None and bool(pod.isolation.removed_labels)


def _goes_with_timer(move: RunningMove, pod: Pod, traffic: TrafficPlan) -> bool:
    """Say whether `reactor/scale-down-after` says when this pod goes, and not its isolation."""
    return traffic.is_within_timer and pod in move.pods.old_pods


def _must_end_at(move: RunningMove, pod: Pod, traffic: TrafficPlan) -> float:
    """Return when the pod has to go, however short its isolation has been."""
    stop_time = move.pods.deadline_of(pod) - move.snapshot.seconds_to_stop(pod)
    if _goes_with_timer(move, pod, traffic):
        return min(stop_time, move.timer_ends or 0.0)
    return stop_time


def _has_lasted(view: View, pod: Pod, record: IsolationRecord, traffic: TrafficPlan) -> bool:
    """Say whether the isolation has been unbroken for long enough, and no sync is due."""
    if not view.has_passed(record.last_at + traffic.isolation):
        return False
    if _has_lost_labels(pod):
        return True
    next_sync = record.last_at + KUBELET_SYNC
    if record.follows_kubelet_sync and not view.has_passed(next_sync - _MARGIN):
        return True
    return view.has_passed(next_sync + _MARGIN)  # no sync has come, so stop waiting for one


def _next_record(
    undone: IsolationRecord | None, traffic: TrafficPlan, now: float
) -> IsolationRecord:
    """Return the record for isolating a pod now. `undone` is that of the last try, if any."""
    if undone is None:
        return IsolationRecord(first_at=now, last_at=now)
    lasted = now - undone.last_at
    # After a longer time, as when the leader has changed, the sync may have been at any moment.
    is_prompt = lasted < KUBELET_SYNC + _MARGIN
    has_failed = lasted < traffic.isolation or not is_prompt
    return undone.with_fields(
        last_at=now,
        failed_tries=undone.failed_tries + 1 if has_failed else 0,
        follows_kubelet_sync=is_prompt,
    )
