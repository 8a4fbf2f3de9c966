"""Finds the pods that were disrupted with no move, each of which gets an account `LetGo`.

reactor tracks every serving pod of a protected workload. When one stops serving, reactor finds out
why, and waits until another pod serves, so that the account can say how long the gap was. A deploy,
a scale-down and a person's `kubectl delete` are not disruptions.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from reactor.causes import can_wait, most_pressing
from reactor.model.notices import DRILL, Cause, earliest
from reactor.model.objects import Pod, node_key
from reactor.model.reasons import Note, Reason
from reactor.store.facts import Disruption, NodeSignals
from reactor.store.view import View
from reactor.store.witness import disruption_key
from reactor.store.workload_state import REPORTED_LATELY, TrackedPod
from reactor.workload.arrival import Arrival, arrival_of
from reactor.workload.running_move import when_it_happened
from reactor.workload.snapshot import Snapshot

_CAUSE_BY_REASON = {
    "EvictionByEvictionAPI": "eviction",
    "PreemptionByScheduler": "preemption",
    "TerminationByKubelet": "kubelet",
}
_WORDS_BY_CAUSE = {
    "eviction": "was evicted from node",
    "drain": "was deleted for a NoExecute taint of node",
    "preemption": "was preempted on node",
    "kubelet": "was stopped by the kubelet of node",
    "node-lost": "was lost with node",
}
_UNSEEN = Note(Reason.NOT_MOVED, "It went during a change of leader, or before reactor had seen it")
_CACHE_LAG = 2.0  # by which the news of a node may follow that of its pod


class Loss(NamedTuple):
    """A pod that went with no move."""

    pod: TrackedPod
    down_seconds: float
    arrival: Arrival


class Tracking(NamedTuple):
    """The pods to remember in the workload's state, and the losses to report now."""

    tracked_pods: tuple[TrackedPod, ...] = ()
    settled_pods: tuple[tuple[str, float], ...] = ()
    losses: tuple[Loss, ...] = ()
    is_down: bool = False  # a disruption has left the workload with no ready pod
    down_event: Note | None = None  # set if that has only just happened


def track_pods(snapshot: Snapshot, status: Note, is_moving: bool, moved_pod: str) -> Tracking:
    """Compare the pods that serve now with those that did, and find the losses.

    `moved_pod` is the uid of the old pod, if a move runs or has just ended.
    """
    if not snapshot.policy.enabled:
        return Tracking()
    now, serving = snapshot.view.now, list(filter(snapshot.is_serving, snapshot.active_pods))
    is_protected = snapshot.workload.replicas <= snapshot.policy.up_to_replicas
    tracked = [
        _tracked(snapshot, pod, status, is_moving) for pod in serving if is_protected or is_moving
    ]
    settled = list(snapshot.state.settled_pods)
    losses, gap_is_over = [], bool(serving) or not snapshot.workload.replicas

    for earlier in (*snapshot.state.tracked_pods, *_disrupted_unseen(snapshot, is_moving)):
        if any(pod.uid == earlier.uid for pod in serving):
            continue
        pod = _as_stopped(snapshot, earlier)
        if earlier.is_moving and earlier.stopped_at and not is_moving:
            # The move ended while no pod served. Its account covers the gap up to then, and a
            # `LetGo` covers the rest.
            reported = snapshot.state.reported_move
            pod = pod.with_fields(stopped_at=reported[1] if reported else now)
        if is_moving:  # the move's account covers it, unless it had stopped before the move began
            had_stopped = not earlier.is_moving and bool(earlier.stopped_at or pod.gone_at)
            is_due = had_stopped and pod.uid != moved_pod
        else:
            is_due = gap_is_over or (bool(pod.cause) and _is_overdue(snapshot, pod))
        if is_due and pod.cause:
            losses.append(
                Loss(pod, _down_seconds(now, pod, serving), arrival_of(snapshot, serving))
            )

        if is_moving and not gap_is_over:
            tracked.append(pod.with_fields(status=status, is_moving=True))
        elif gap_is_over or is_due:
            recent = (one for one in settled if now < one[1] + REPORTED_LATELY)
            settled = [*recent, (pod.uid, now)]
        else:
            tracked.append(pod.with_fields(is_moving=False))
    was_down = snapshot.state.is_down
    down_event = None if gap_is_over or was_down else _down_event(tracked)
    is_down = not gap_is_over and (was_down or down_event is not None)
    return Tracking(tuple(tracked), tuple(settled), tuple(losses), is_down, down_event)


def _down_event(stopped: list[TrackedPod]) -> Note | None:
    """Return the Event Down, if one of these pods was disrupted or has stopped during a move."""
    pod = next((pod for pod in stopped if pod.cause or pod.is_moving), None)
    if pod is None:
        return None
    why = f" ({pod.node_leaving_cause})" if pod.node_leaving_cause else ""
    return Note(Reason.DOWN, f"No pod is ready. Pod {pod.name} {how_it_went(pod)}{why}")


def how_it_went(pod: TrackedPod) -> str:
    """Say what happened to a pod that no longer serves, in words that can follow its name."""
    return f"{_WORDS_BY_CAUSE.get(pod.cause, 'has stopped serving on node')} {pod.node}"


def _tracked(snapshot: Snapshot, pod: Pod, status: Note, is_moving: bool) -> TrackedPod:
    node = snapshot.nodes.get(pod.node) or snapshot.view.untracked().node(pod.node)
    return TrackedPod(
        name=pod.name,
        uid=pod.uid,
        node=pod.node,
        capacity_type=node.capacity_type if node else "unknown",
        resources=pod.resources,
        status=status,
        is_moving=is_moving,
        node_leaving_cause=_why_node_leaves(snapshot.view, pod.node, math.inf),
    )


def _disrupted_unseen(snapshot: Snapshot, is_moving: bool) -> Iterator[TrackedPod]:
    """Yield the pods that were disrupted before this leader ever saw them serve.

    That happens while the leader changes, and when it is too busy to keep up.
    """
    view, state = snapshot.view, snapshot.state
    for disruption in view.disruptions_of(snapshot.workload):
        known = (*(pod.uid for pod in state.tracked_pods), *dict(state.settled_pods))
        if (
            disruption.pod.uid in known
            or not disruption.was_ready
            or view.now >= disruption.expires
        ):
            continue
        policy_then = view.policy_of(disruption.workload)
        if policy_then.enabled and disruption.workload.replicas <= policy_then.up_to_replicas:
            yield _tracked(snapshot, disruption.pod, _UNSEEN, is_moving)
    is_unexplained = not (is_moving or state.is_down or state.tracked_pods)
    if is_unexplained and snapshot.workload.replicas <= snapshot.policy.up_to_replicas:
        for pod in (pod for pod in snapshot.pods if pod.uid not in dict(state.settled_pods)):
            if (node := snapshot.nodes.get(pod.node)) and node.is_lost and not pod.fails_to_run:
                yield _tracked(snapshot, pod, _UNSEEN, False).with_fields(stopped_at=node.lost_at)


def _as_stopped(snapshot: Snapshot, pod: TrackedPod) -> TrackedPod:
    """Return a pod that no longer serves, with when it stopped and why."""
    view, now = snapshot.view, snapshot.view.now
    disruption = view.fact(Disruption, disruption_key(snapshot.workload.key.namespace, pod.uid))
    is_present = any(one.uid == pod.uid for one in snapshot.pods)
    gone_at = None if is_present else pod.gone_at or now
    disrupted_at = disruption.pod.disrupted_at if disruption and not is_present else None
    stopped_at = pod.stopped_at or when_it_happened(now, disrupted_at)
    # What becomes of its node well after the pod has gone is not why the pod went.
    is_settled = pod.cause or now - (gone_at or now) > _CACHE_LAG
    cause = pod.cause if is_settled else _cause(view, pod, disruption)
    # A notice can arrive after the eviction that it has caused, and a deleted node has no signals.
    known = (pod.node_leaving_cause, _why_node_leaves(view, pod.node, stopped_at + _CACHE_LAG))
    left_for = min(filter(None, known), key=lambda name: Cause(name).rank, default="")
    return pod.with_fields(
        stopped_at=stopped_at, gone_at=gone_at, cause=cause, node_leaving_cause=left_for
    )


def _why_node_leaves(view: View, node: str, by: float) -> str:
    """Return the most pressing cause for which the node was being removed by that time, or ""."""
    node_signals = view.fact(NodeSignals, node_key(node))
    real = (one for one in (node_signals.due if node_signals else ()) if one.source != DRILL)
    signal = most_pressing(one for one in real if not can_wait(one) and one.time <= by)
    return signal.cause.value if signal else ""


def _cause(view: View, pod: TrackedPod, disruption: Disruption | None) -> str:
    node = view.node(pod.node)
    is_lost = node is None or not node.ready
    reason = disruption.pod.disrupted_by if disruption else ""
    if reason == "DeletionByTaintManager" and not is_lost:
        return Cause.DRAIN.value
    return _CAUSE_BY_REASON.get(reason, Cause.NODE_LOST.value) if reason or is_lost else ""


def _is_overdue(snapshot: Snapshot, pod: TrackedPod) -> bool:
    """Say whether the account should no longer wait for another pod to serve."""
    return snapshot.view.has_passed((pod.stopped_at or 0.0) + snapshot.policy.timeout)


def _down_seconds(now: float, pod: TrackedPod, serving: list[Pod]) -> float:
    back_at = when_it_happened(now, earliest(*(one.ready_since for one in serving)))
    return max(0.0, back_at - (pod.stopped_at or now))
