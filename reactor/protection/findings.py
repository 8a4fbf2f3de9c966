"""Checks what would go wrong if the node of one of the workload's pods were drained now.

A *finding* is a note for the user. It tells of an obstacle, which would prevent the move, or of a
weakness, with which a drain or a spot notice could still cause a gap in service.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

from reactor.methods.choice import (
    can_detach,
    choose,
    next_method,
    next_traffic_plan,
    no_method_works,
    reverter_of,
    why_no_return,
)
from reactor.model.containers import Container
from reactor.model.durations import format_duration
from reactor.model.names import HASH_LABEL, SPOT_NOTICE_LABEL
from reactor.model.notices import Cause, Signal
from reactor.model.objects import Pod, Workload
from reactor.model.reasons import Note, Reason
from reactor.model.records import MethodName
from reactor.model.text import quoted
from reactor.protection.obstacles import cannot_watch
from reactor.protection.room import no_room_for_move
from reactor.protection.verdict import judge_move
from reactor.retries import backoff
from reactor.retries.failed_methods import failure_of
from reactor.scheduling.timing import notice_seconds
from reactor.store.facts import CLUSTER, MayNotTaintNodes
from reactor.workload import budgets, webhook_hold
from reactor.workload.margin import may_need_over
from reactor.workload.pauses import optional_pause_for
from reactor.workload.place import is_tied_to_its_node
from reactor.workload.serving import cloud_load_balancer_of, container_without_probe
from reactor.workload.snapshot import Snapshot
from reactor.workload.traffic import LOAD_BALANCER_LAG

_GAP_AT_HAND_OVER = Note(Reason.GAP_AT_HAND_OVER, "Its old pod stops before its spare is ready")


def check_protection(snapshot: Snapshot) -> tuple[Note, ...]:
    """Return the workload's findings, followed by any problems with its labels.

    Only the labels are checked if it has not opted in, or has no replicas or too many to be moved.
    """
    policy, pods = snapshot.policy, snapshot.pods
    if not (policy.enabled and 0 < snapshot.workload.replicas <= policy.up_to_replicas):
        return policy.problems
    if not pods:
        return (*_obstacles_in_template(snapshot), *policy.problems)

    def informativeness(pod: Pod) -> tuple[bool, bool]:
        node = snapshot.nodes.get(pod.node)
        return bool(pod.node), bool(node and backoff.backoff_on(snapshot, node))

    # One pod stands for each revision that serves. The last in this order wins, so a pod that has
    # a node is preferred, and above all one whose move has failed before.
    serving = [] if snapshot.workload.scales_mid_rollout else [one for one in pods if one.ready]
    ranked = sorted(serving or snapshot.active_pods or pods, key=informativeness)
    judged = {pod.owner_uid: pod for pod in ranked}.values()
    if why_no_spare := choose(snapshot).why_no_spare:
        found = [*why_no_spare, *(one for pod in judged for one in _without_spare(snapshot, pod))]
    else:
        found = [
            one for pod in judged for one in (*_obstacles(snapshot, pod), *_warnings(snapshot, pod))
        ]
    if policy.return_to_spot and (why := why_no_return(snapshot)):
        message = f"reactor/return-to-spot does nothing for it, since {why}"
        found.append(Note(Reason.CANNOT_RETURN, message))
    if pause := optional_pause_for(policy):
        found.append(pause)
    return (*dict.fromkeys(found), *policy.problems)


def weaknesses_during_move(snapshot: Snapshot, old_pod: Pod | None) -> Iterator[Note]:
    """Yield why a drain would still cause a gap, although a move is under way.

    Room and obstacles no longer matter then. What does is whether anything holds the old pod.
    """
    if pause := snapshot.pause:
        yield pause
    if old_pod and not snapshot.budgets_of(old_pod):
        yield from budgets.weaknesses(snapshot, old_pod)
    if snapshot.policy.waits_for_lock:
        yield _GAP_AT_HAND_OVER


def _obstacles_in_template(snapshot: Snapshot) -> Iterator[Note]:
    """Yield the obstacles that the pod template shows, for a workload that has no pod yet."""
    workload = snapshot.workload
    pod = (snapshot.view.get(workload.template_from, Workload) or workload).template_pod
    if pod is None:
        return
    if workload.key.kind == "Deployment":
        pod = replace(pod, labels={**pod.labels, HASH_LABEL: ""})
    yield from _obstacles(snapshot, pod)


def _obstacles(snapshot: Snapshot, pod: Pod) -> Iterator[Note]:
    """Yield what would keep the pod from moving in a drain, including a move that has failed."""
    drain = Signal(Cause.CORDON, "", snapshot.view.now, evicting=webhook_hold.is_in_force(snapshot))
    verdict = judge_move(snapshot, pod, [drain])
    yield from verdict.obstacles
    last = backoff.keeps_failing(snapshot, pod) or verdict.backoff
    if last and (last.reason is not Reason.LOOPING or last.evicting):
        message = f"Its last try to leave node {pod.node} ended in {last.reason}"
        yield Note(Reason.LAST_MOVE_FAILED, message)


def _without_spare(snapshot: Snapshot, pod: Pod) -> Iterator[Note]:
    """Yield what would lengthen the gap of a pod that is recreated, or keep it from going."""
    if kind := snapshot.unwatched_kind:
        yield cannot_watch(kind)
    if pause := snapshot.pause:
        yield pause
    if not is_tied_to_its_node(snapshot, pod) and (
        note := no_room_for_move(snapshot, pod, in_a_drain=True)
    ):
        yield note
    budget = budgets.blocking_despite_spares(snapshot, pod, spares=0)
    if budget and not budget.managed_for:
        message = f"The budget {budget.name} never lets its pod be evicted, so a drain hangs"
        yield Note(
            Reason.DO_NOT_DISRUPT,
            message,
            specific_fix="Remove that budget, unless drains are meant to wait for you.",
        )
    yield from (
        one for one in budgets.weaknesses(snapshot, pod) if one.reason is Reason.TWO_BUDGETS
    )


def _warnings(snapshot: Snapshot, pod: Pod) -> Iterator[Note]:
    """Yield the weaknesses that would not keep a move from starting, but could cause a gap."""
    if note := no_room_for_move(snapshot, pod, in_a_drain=True):
        yield note
    yield from budgets.weaknesses(snapshot, pod)
    yield from _traffic_findings(snapshot, pod)
    if next_method(snapshot).raises_count():
        yield from _scaling_findings(snapshot)
    failure = failure_of(snapshot, choose(snapshot).name)
    if failure and failure.why.reason is Reason.WRITE_DENIED:
        yield no_method_works(failure)
    if denial := snapshot.view.fact(MayNotTaintNodes, CLUSTER):
        yield Note(Reason.CANNOT_TAINT, f"Nodes cannot be tainted: {denial.why}")
    yield from _timing_findings(snapshot, pod)
    if snapshot.policy.waits_for_lock:
        yield _GAP_AT_HAND_OVER


def _timing_findings(snapshot: Snapshot, pod: Pod) -> Iterator[Note]:
    """Yield a warning if a spare is too slow for the timeout or for a spot notice.

    A node's label `reactor/spot-notice` is reported too, if it cannot be read.
    """
    node, policy = snapshot.nodes.get(pod.node), snapshot.policy
    if node is None:
        return
    timeout = policy.timeout if "timeout" in policy.labelled else math.inf
    if timing := may_need_over(snapshot, pod, timeout, follows_room=True):
        message = f"{timing}, and reactor/timeout is {format_duration(policy.timeout)}"
        yield Note(Reason.TIMEOUT_TOO_SHORT, message)
    is_at_risk = node.capacity_type != "on-demand"
    if is_at_risk and (
        timing := may_need_over(snapshot, pod, notice_seconds(snapshot.settings, node))
    ):
        gap = f"a spot notice would cause a gap of about {format_duration(timing.gap)}"
        yield Note(Reason.SLOW_START, f"{timing}, so {gap}; {timing.cure}")
    if node.labelled_notice is None and (text := node.labels.get(SPOT_NOTICE_LABEL)) is not None:
        message = (
            f"{SPOT_NOTICE_LABEL} on node {node.name}: {quoted(text)} is not a duration like 120s"
        )
        yield Note(Reason.BAD_LABEL, message)


def _scaling_findings(snapshot: Snapshot) -> Iterator[Note]:
    """Yield a warning for whatever may revert a raised count, or scale up after a move."""
    workload, policy = snapshot.workload, snapshot.policy
    if reverter := reverter_of(snapshot):
        # With reactor/method=scale, the owner says that the tool ignores the count. reactor
        # believes that until it has seen a revert.
        is_trusted = "method" in policy.labelled and policy.method is MethodName.SCALE
        is_trusted = is_trusted and not snapshot.state.reverted_by
        is_detachable = can_detach(snapshot) and not failure_of(snapshot, MethodName.DETACH)
        hint = "; reactor/method=auto would detach it" if is_detachable else ""
        yield Note(
            Reason.COUNT_IN_GIT,
            f"It is scaled, and {reverter}{hint}",
            may_be_fixed_already=is_trusted,
        )
    for autoscaler in snapshot.autoscalers:
        if autoscaler.has_no_behavior and (autoscaler.maximum or 0) > workload.replicas:
            message = f"{autoscaler.key} has no spec.behavior, so it may scale up after a move"
            yield Note(Reason.HPA_REMEMBERS, message)


def _traffic_findings(snapshot: Snapshot, pod: Pod) -> Iterator[Note]:
    """Yield a warning if requests could fail as they shift from the old pod to its spare."""
    view, has_timer = snapshot.view, snapshot.policy.scale_down_after is not None
    if (container := unproven_container(snapshot, pod)) and not snapshot.policy.scale_down_after:
        message = f"Its container {container.name} has no readiness probe, so its gap is unknown"
        yield Note(Reason.NO_READINESS_PROBE, message)
    balancer = cloud_load_balancer_of(view, view.services_for(pod))
    if balancer and not pod.has_readiness_gate and not has_timer:
        wait = f"so both pods run for {format_duration(LOAD_BALANCER_LAG)}"
        message = f"The load balancer of {balancer} targets it with no readiness gate, {wait}"
        yield Note(Reason.NO_READINESS_GATE, message)
    if shortfall := next_traffic_plan(snapshot, pod).shortfall:
        yield Note(Reason.CANNOT_ISOLATE, shortfall)


def unproven_container(snapshot: Snapshot, pod: Pod) -> Container | None:
    """Return a container that serves and whose start-up time is unknown, if the pod has one.

    A probe would show it, and so would the owner's word: `reactor/start-up`, or minReadySeconds.
    """
    is_declared = snapshot.policy.start_up is not None or snapshot.workload.min_ready
    return None if is_declared else container_without_probe(snapshot.view, pod)
