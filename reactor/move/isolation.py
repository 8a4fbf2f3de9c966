"""Takes a pod out of its Services before it is removed, and puts it back if it has to stay.

Each `Step` names the pods whose removal it leads to. `step_before` puts such a step off until those
pods have been isolated for long enough, and `pod_to_put_back` finds an isolated pod that no step is
going to remove. So whatever ends or delays a hand-over also ends the isolation.
`workload.traffic` says how long a pod is isolated, and in which way.

A pod that is marked not ready needs care, because its kubelet sets it Ready again every 10 s. The
wait then starts afresh. Nor may such a sync fall into the moment at which the pod is removed, since
the proxies would take the pod back just as it stops. reactor cannot tell beforehand when a sync is
due. So it waits for one, marks the pod again at once, and removes it well before the next.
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

_MOST_WRITES = 4  # if something undoes an isolation this often, the pod goes without
_MARGIN = 1.0  # the seconds by which the kubelet's sync may seem early or late


def step_before(move: RunningMove, removal: Step) -> Step | None:
    """Return the write or the wait that has to come before this step, or None if it may be taken.

    No pod is isolated unless another one answers, or once the workload has opted out.
    """
    leavers = [pod for pod in removal.removes if move.pods.is_serving(pod)]
    if not leavers or not move.policy.enabled:
        return None
    others = tuple(filter(move.pods.answers, move.pods.available_without(*removal.removes)))
    steps = filter(None, (_step_for(move, pod, others) for pod in leavers if others))
    # Of several pods, all are isolated before any is waited for.
    step = min(steps, key=lambda one: one.write is None, default=None)
    return replace(step, removes=removal.removes) if step else None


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
    return min(timer_ends, max(ready_at + traffic.registration, timer_ends - traffic.isolation))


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

    if record and pod.is_out_of_traffic:
        is_over = _has_lasted(view, pod, record, traffic)
    elif record is None or record.writes < _MOST_WRITES:
        return Step(status, Isolate(pod, _next_record(record, view.now), traffic.labels), others)
    else:
        is_over = True
    return None if is_over and not _goes_with_timer(move, pod, traffic) else Step(status)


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
    if not view.has_passed(record.since + traffic.isolation):
        return False
    if pod.isolation and pod.isolation.removed_labels:
        return True
    next_sync = record.since + KUBELET_SYNC
    if record.follows_kubelet_sync and not view.has_passed(next_sync - _MARGIN):
        return True
    return view.has_passed(next_sync + _MARGIN)  # its kubelet does not undo the mark


def _next_record(undone: IsolationRecord | None, now: float) -> IsolationRecord:
    """Return the record for isolating a pod now. `undone` is that of the last try, if any."""
    if undone is None:
        return IsolationRecord(began=now, since=now)
    # After a longer time, as when the leader has changed, the sync may have been at any moment.
    is_prompt = now < undone.since + KUBELET_SYNC + _MARGIN
    return undone.with_fields(since=now, writes=undone.writes + 1, follows_kubelet_sync=is_prompt)
