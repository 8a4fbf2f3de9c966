"""What a drain of each of the workload's pods would meet now: obstacles, and weaknesses."""

from collections.abc import Iterator

from reactor.model.durations import format_duration
from reactor.model.facts import Revert
from reactor.model.notices import Cause, Signal
from reactor.model.objects import Pod
from reactor.model.reasons import Note, Reason
from reactor.model.records import MethodName
from reactor.move import backoff
from reactor.move.holds import budget, webhook
from reactor.move.methods import can_detach, choose, reverter_of
from reactor.move.refusals import shortage
from reactor.move.snapshot import Snapshot
from reactor.move.verdict import verdict_on


def findings_of(snapshot: Snapshot) -> tuple[Note, ...]:
    policy, pods = snapshot.policy, snapshot.pods
    if not (policy.enabled and pods and 0 < snapshot.workload.replicas <= policy.up_to_replicas):
        return policy.problems
    # One pod stands for each revision that serves: one that has a node, if any has.
    placed_last = sorted(snapshot.active_pods or pods, key=lambda pod: bool(pod.node))
    judged = {pod.owner_uid: pod for pod in placed_last}.values()
    found = (
        one for pod in judged for one in (*_obstacles(snapshot, pod), *_warnings(snapshot, pod))
    )
    return (*dict.fromkeys(found), *policy.problems)


def _obstacles(snapshot: Snapshot, pod: Pod) -> Iterator[Note]:
    drain = Signal(Cause.CORDON, "", snapshot.view.now, evicting=webhook.is_in_force(snapshot))
    verdict = verdict_on(snapshot, pod, [drain])
    yield from verdict.obstacles
    last = backoff.keeps_failing(snapshot, pod) or verdict.backoff
    if last and (last.reason is not Reason.LOOPING or last.evicting):
        message = f"Its last try to leave node {pod.node} ended in {last.reason}"
        yield Note(Reason.LAST_MOVE_FAILED, message)


def _warnings(snapshot: Snapshot, pod: Pod) -> Iterator[Note]:
    if note := shortage(snapshot, pod):
        yield note
    yield from budget.weaknesses(snapshot, pod)
    yield from _doubts_about_readiness(snapshot, pod)
    if choose(snapshot).name is MethodName.SCALE:
        yield from _doubts_about_scaling(snapshot)
    start_up, margin = snapshot.start_up_of(pod), snapshot.margin_of(pod)
    if start_up is not None and margin is not None and margin < 0:
        yield Note(Reason.SLOW_START, f"Pod {pod.name} took {format_duration(start_up)} to start")


def _doubts_about_scaling(snapshot: Snapshot) -> Iterator[Note]:
    workload, policy = snapshot.workload, snapshot.policy
    if reverter := reverter_of(snapshot):
        # With the label, its owner says that the tool ignores the count, until a revert shows else.
        is_trusted = policy.method_is_labelled and policy.method is MethodName.SCALE
        is_trusted = is_trusted and not snapshot.view.fact(Revert, workload.key)
        hint = "; reactor/method=auto would detach it" if can_detach(snapshot) else ""
        yield Note(
            Reason.COUNT_IN_GIT, f"It is scaled, and {reverter}{hint}", may_be_cured=is_trusted
        )
    for autoscaler in snapshot.autoscalers:
        if autoscaler.remembers_peaks and (autoscaler.maximum or 0) > workload.replicas:
            yield Note(Reason.HPA_REMEMBERS, f"{autoscaler.key} has no spec.behavior")


def _doubts_about_readiness(snapshot: Snapshot, pod: Pod) -> Iterator[Note]:
    """A timer gives the spare time of its own, whatever Ready is worth."""
    if snapshot.policy.scale_down_after or snapshot.workload.min_ready or pod.is_gated:
        return
    if not pod.is_probed:
        yield Note(Reason.NO_READINESS_PROBE, "None of its containers has a readiness probe")
    for service in snapshot.view.services_for(pod):
        if service.is_balanced:
            message = f"The load balancer of {service.key} targets it, with no readiness gate"
            yield Note(Reason.NO_READINESS_GATE, message)
