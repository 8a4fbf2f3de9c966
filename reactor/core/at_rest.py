"""A workload with no surge: start one, tidy up, or say why neither is due."""

from collections import Counter
from dataclasses import replace

from reactor.core.backoff import back_off, backoff_of, holds_back
from reactor.core.decision import Decision, StartSurge
from reactor.core.move import needs_fence
from reactor.core.refusals import refusals, warnings
from reactor.core.snapshot import Prospect, Snapshot
from reactor.core.surging import overruled_by
from reactor.core.upkeep import leftover_mark, raise_bounds, upkeep, without_bounds
from reactor.leaving.signals import most_pressing
from reactor.model.notices import SPOT_NOTICE_SECONDS, Cause, Signal, earliest
from reactor.model.objects import Pod
from reactor.model.reasons import UNPROTECTED, Note, Reason
from reactor.model.records import Bounds, Surge
from reactor.model.text import timestamp

_LOOK_AGAIN = 60.0  # what holds a node can change without touching this workload


def at_rest_step(s: Snapshot, now: float) -> Decision:
    if s.vanished and (remembering := _remember_vanished(s, s.vanished, now)):
        return remembering
    if adopting := _adopt_raised_count(s, now):
        return adopting
    findings = _findings(s, now)
    surplus = any(n > s.workload.replicas for n in Counter(p.owner_uid for p in s.pods).values())
    if surplus and (s.policy.enabled or leftover_mark(s)):
        # Until the pod has gone, its deletion cost must stay and its node is no reason to surge.
        return Decision(status=Note(Reason.SETTLING, "A pod is being removed"), findings=findings)

    decision = _consider(s, now)
    starting = decision.action is not None
    if not starting and (restoring := without_bounds(s)):
        return restoring
    hurried = starting and decision.signal is not None and not decision.signal.cause.paced
    if not hurried and (tidying := upkeep(s, findings)):
        return replace(tidying, findings=findings)
    if decision.status.reason is Reason.PROTECTED:
        weakness = next((note for note in findings if note.reason in UNPROTECTED), None)
        decision = replace(decision, status=weakness or decision.status)
    keep_until = (pod.keep_until for pod in s.pods if now < pod.keep_until < float("inf"))
    return replace(decision, findings=findings, wake_at=earliest(decision.wake_at, *keep_until))


def _findings(s: Snapshot, now: float) -> tuple[Note, ...]:
    if not s.policy.enabled or not s.pods or not 0 < s.workload.replicas <= s.policy.up_to_replicas:
        return s.policy.problems
    pod = s.pods[0]
    return (*refusals(s, pod, now), *warnings(s, pod), *s.policy.problems)


def _consider(s: Snapshot, now: float) -> Decision:
    """Start a surge for the pod whose node is leaving soonest, or say why not."""
    replicas = s.workload.replicas
    if not s.policy.enabled:
        return Decision(status=Note(Reason.NOT_OPTED_IN, "It has not opted in"))
    if not s.pods or replicas == 0:
        return Decision(status=Note(Reason.NO_PODS, "It has no pods"))
    if replicas > s.policy.up_to_replicas:
        return Decision(status=Note(Reason.ENOUGH_REPLICAS, f"It has {replicas} replicas"))
    options = [option for pod in s.pods if (option := _consider_pod(s, pod, now))]

    def urgency(option: Decision) -> tuple[bool, bool, float]:
        signal = option.signal
        deadline = signal.deadline if signal else None
        return not option.action, not signal or signal.cause.paced, deadline or float("inf")

    at_rest = Decision(status=Note(Reason.PROTECTED, "None of its nodes is leaving"))
    return min(options, key=urgency, default=at_rest)


def _consider_pod(s: Snapshot, pod: Pod, now: float) -> Decision | None:
    held = any(budget.holds(pod) for budget in s.budgets)
    # Where no budget holds the pod, Karpenter does not need a spare to go ahead.
    signals = [
        x for x in s.signals_on(pod.node) if held or x.cause not in (Cause.DRIFT, Cause.BLOCKED)
    ]
    if not signals:
        return None
    node = s.nodes[pod.node]
    backoff = backoff_of(node, s.workload.uid)
    signal = most_pressing((x for x in signals if not holds_back(backoff, x, now)), pod.grace)
    if signal is None:
        assert backoff is not None
        until = f"until {timestamp(backoff.until)}" if backoff.until else "for this notice"
        message = f"No new surge off node {node.name} {until}, after {backoff.reason}"
        return Decision(status=Note(Reason.BACKING_OFF, message), wake_at=backoff.until)
    if s.workload.replicas > 1 and not held:
        return Decision(status=Note(Reason.ENOUGH_REPLICAS, "Its budget lets the pod go"))

    for refusal in refusals(s, pod, now):
        due = None
        if (
            refusal.reason is Reason.DO_NOT_DISRUPT
            and signal.deadline
            and s.policy.method == "scale"
        ):
            # Such a pod stays to the last moment, which a grace period can put hours away.
            due = signal.deadline - max(s.policy.timeout, SPOT_NOTICE_SECONDS)
            if now >= due:
                continue
        message = f"Node {node.name} is leaving ({signal.cause}). {refusal.message}"
        return Decision(status=replace(refusal, message=message), signal=signal, wake_at=due)
    prospect = s.prospects.get((node.name, signal.cause), Prospect())
    if prospect.obstacle:
        return Decision(status=prospect.obstacle, signal=signal, wake_at=now + _LOOK_AGAIN)
    together = prospect.together if signal.cause is Cause.BLOCKED else ()
    return replace(_start(s, pod, signal, s.workload.replicas, now), together=together)


def _start(s: Snapshot, pod: Pod, signal: Signal, baseline: int, now: float) -> Decision:
    node, restart = s.nodes[pod.node], s.policy.method == "restart"
    scaler = None if restart else s.autoscaler
    revision = [p for p in s.pods if p.owner_uid == pod.owner_uid]
    before = sorted(s.pods, key=lambda p: (p is not pod, p.created))
    if len(revision) == len(s.pods):
        before = before[:baseline]  # an autoscaler may have made the spare already
    surge = Surge(
        workload_uid=s.workload.uid,
        baseline=baseline,
        cause=signal.cause,
        node=node.name,
        node_uid=node.uid,
        pod=pod.name,
        pod_uid=pod.uid,
        revision=pod.owner_uid,
        keep=baseline if len(revision) == len(s.pods) else len(revision),
        siblings=tuple(p.uid for p in before[1:]),
        heard=signal.heard,
        autoscaled=scaler is not None,
        restart=restart,
        restarted_before=s.workload.restarted_at if restart else None,
        noticed=now if signal.starts else min(signal.time, now),
        started=now,
        deadline=signal.deadline,
        parent_trace=signal.trace,
    )
    how = "restarting" if restart else f"scaling from {baseline} to {surge.replicas}"
    why = "may be consolidated" if signal.cause is Cause.BLOCKED else "is leaving"
    message = f"Node {node.name} {why} ({signal.cause}: {signal.source}); {how}"
    note = Note(Reason.SURGE_STARTED, message, now - surge.noticed)
    decision = Decision(
        status=note,
        action=StartSurge(s.workload, surge),
        news=(note,),
        surge=surge,
        signal=signal,
        fences=frozenset([node.name] if needs_fence(node, pod.tolerations) else []),
        placing=True,
        tolerations=pod.tolerations,
    )
    if scaler and not isinstance(scaler.record, Bounds):
        return replace(decision, action=raise_bounds(scaler, baseline), news=())
    return decision


def _adopt_raised_count(s: Snapshot, now: float) -> Decision | None:
    """The autoscaler followed its raised floor before the record was written."""
    bounds = s.autoscaler.record if s.autoscaler else None
    placed = [pod for pod in s.pods if pod.node in s.nodes]
    if not isinstance(bounds, Bounds) or s.workload.replicas != bounds.baseline + 1:
        return None
    if not placed:
        note = Note(Reason.SETTLING, "Its pods have no node yet")
        return Decision(status=note)
    pod = min(placed, key=lambda p: (not s.signals_on(p.node), p.created))
    # With no signal left, the surge is recorded all the same, and is then called off.
    signal = most_pressing(s.signals_on(pod.node), pod.grace)
    scaling = replace(s, policy=replace(s.policy, method="scale"))
    signal = signal or Signal(Cause.DRAIN, "the autoscaler's floor was raised", now)
    start = _start(scaling, pod, signal, bounds.baseline, now)
    return replace(start, signal=None, fences=frozenset(), placing=False)


def _remember_vanished(s: Snapshot, surge: Surge, now: float) -> Decision | None:
    """A replace took the record with it. Without a back-off, that would be an endless fight."""
    note = overruled_by(s, surge)
    node = s.nodes.get(surge.node)
    action = node and back_off(node, surge, note.reason, s.rules, now)
    return Decision(status=note, action=action, news=(note,), surge=surge) if action else None
