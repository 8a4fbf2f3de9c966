"""Every transition of a workload.

`decide` reads a snapshot and returns at most one write. The caller carries it out, guarded by the
object's resourceVersion, and asks again. No phase is stored: where a surge stands follows from its
record and the pods, so a crash between any two writes, a lost reply and a stale cache all lead to
the same next step.

    at rest --(a pod's node is leaving)--> fence, raise bounds, raise the count and store the record
            --> wait for a spare --> timer --> hand over --> lower the count and remove the record

Three facts about the controllers shape the rest. A ReplicaSet removes unready pods first, then the
lowest deletion cost, then the newest pod, whatever nodes and budgets say: so the pod that must go
gets a lower cost once the spare is available, and the count waits until the ReplicaSet has seen the
spare ready. A StatefulSet always removes its highest ordinal: so its old pod is evicted and must be
back first. An autoscaler undoes a count outside its bounds: so they are raised before the count and
restored before it, and bounds that are raised while there is no record can only mean a surge that
was starting.
"""

from collections import Counter
from dataclasses import replace

from reactor.core.backoff import back_off, backoff_of, holds_back
from reactor.core.decision import Action, AmendSurge, Decision, EndSurge, Evict, StartSurge
from reactor.core.durations import format_duration
from reactor.core.move import Move, downtime, needs_fence
from reactor.core.notice import SPOT_NOTICE_SECONDS, Cause, Signal, earliest
from reactor.core.objects import Pod
from reactor.core.reasons import UNPROTECTED, Note, Reason
from reactor.core.records import Bounds, Damaged, Surge
from reactor.core.refusals import refusals, warnings
from reactor.core.signals import most_pressing
from reactor.core.snapshot import Prospect, Snapshot
from reactor.core.text import timestamp
from reactor.core.upkeep import leftover_mark, raise_bounds, restore_bounds, upkeep

_HPA_MANAGER = "kube-controller-manager"
_LOOK_AGAIN = 60.0  # what holds a node can change without touching this workload


def decide(s: Snapshot, now: float) -> Decision:
    if s.workload.deleting:
        return _without_bounds(s) or Decision(status=Note(Reason.NO_PODS, "It is being deleted"))
    if not s.workload.surging:
        return _at_rest(s, now)
    surge = _record(s)
    if isinstance(surge, Surge):
        return _follow(Move(s, surge, now))
    note = Note(Reason.RECORD_DAMAGED, f"Its surge record cannot be used: {surge.why}")
    if s.rules.releasing:
        ending = Decision(status=note, action=EndSurge(s.workload), news=(note,))
        return _without_bounds(s) or ending
    return Decision(status=note, findings=(note,))


def _record(s: Snapshot) -> Surge | Damaged:
    if isinstance(s.workload.record, Damaged):
        return s.workload.record
    # `kubectl rollout undo` replaces the annotations; the ReplicaSet then still has its copy.
    copies = (holder.record for holder in s.record_holders)
    records = [record for record in copies if isinstance(record, Surge)]
    return max(records, key=lambda surge: surge.started) if records else Damaged("it is missing")


# At rest


def _at_rest(s: Snapshot, now: float) -> Decision:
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
    if not starting and (restoring := _without_bounds(s)):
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
    note = _overruled_by(s, surge)
    node = s.nodes.get(surge.node)
    action = node and back_off(node, surge, note.reason, s.rules, now)
    return Decision(status=note, action=action, news=(note,), surge=surge) if action else None


def _without_bounds(s: Snapshot) -> Decision | None:
    if s.autoscaler is None or s.autoscaler.record is None:
        return None
    if isinstance(s.autoscaler.record, Damaged):
        message = f"The record on {s.autoscaler.key} cannot be used; check its bounds"
        note = Note(Reason.RECORD_DAMAGED, message)
        return Decision(status=note, action=restore_bounds(s.autoscaler), news=(note,))
    note = Note(Reason.CLEANED_UP, f"Restored the bounds of {s.autoscaler.key}")
    return Decision(status=note, action=restore_bounds(s.autoscaler))


# During a surge


def _follow(m: Move) -> Decision:
    s, surge = m.s, m.surge
    if _count_was_changed(m):
        return _give_way(m)
    if s.rules.releasing:
        return _abandon(m, Note(Reason.RELEASED, "The surge was ended by reactor release"))
    if not s.policy.enabled:
        return _abandon(m, Note(Reason.CALLED_OFF, "The workload opted out"))
    if m.called_off:
        return _abandon(m, Note(Reason.CALLED_OFF, f"Node {surge.node} is no longer leaving"))

    step = _restart_step(m) if surge.restart else _scale_step(m)
    if step.action is None and m.now >= m.give_up_at:
        waited = format_duration(m.now - surge.started)
        return _abandon(m, Note(Reason.TIMED_OUT, f"Gave up after {waited}. {step.status.message}"))
    # A write of the record would only collide with that of the status which is being waited for.
    momentary = m.controller_lags and step.status.reason is Reason.HANDING_OVER
    return step if step.action or momentary else _recorded(m, step)


def _scale_step(m: Move) -> Decision:
    surge, policy = m.surge, m.s.policy
    if evicting := _unstrand(m):
        return evicting
    if surge.ready_at is None or not (m.spares or m.s.workload.first_ordinal is not None):
        return _step(m, Reason.WAITING_FOR_SPARE, f"No spare is available: {m.why_no_spare()}")
    if m.is_offer:
        return _hold_offer(m, surge.ready_at)
    if m.now < (ends := surge.ready_at + policy.scale_down_after):
        message = f"Both pods run until {timestamp(ends)}"
        return _step(m, Reason.TIMER_RUNNING, message, wake_at=ends)
    if m.old and (wish := m.asks_to_stay(m.old)):
        return _step(m, Reason.HANDING_OVER, f"{wish}, so it stays until its node goes")

    moved = _moved(m)
    if m.s.workload.first_ordinal is None:
        leaver = m.least_needed(keep_old=False)
        if m.can_spare(leaver):
            if m.controller_lags and not m.steer_to(leaver):
                return _step(m, Reason.HANDING_OVER, "Its status does not show the spare ready yet")
            return _scale_back(m, moved, leaver)
    elif m.old:
        if m.spares and m.can_spare(m.old) and m.may_evict(m.old):
            return _evict(m, m.old)
        return _step(m, Reason.HANDING_OVER, f"Its budget does not let pod {m.old.name} go yet")
    elif m.can_spare(top := m.highest_ordinal()):
        return _scale_back(m, moved, top)
    return _step(m, Reason.HANDING_OVER, f"Too few pods would be left: {m.why_no_spare()}")


def _restart_step(m: Move) -> Decision:
    if m.old is None and m.can_spare(None):
        return _end(m, _moved(m), EndSurge(m.s.workload))
    return _step(m, Reason.WAITING_FOR_SPARE, f"The restart is under way: {m.why_no_spare()}")


def _moved(m: Move) -> Note:
    nodes = sorted({pod.node for pod in m.spares if pod is not m.highest_ordinal()})
    target = f" to {' or '.join(nodes)}" if nodes else ""
    return Note(Reason.MOVED, f"Moved from node {m.surge.node}{target}")


def _unstrand(m: Move) -> Decision | None:
    """The spare's node is leaving too: evict one of the two, so that a third node is tried."""
    if m.spares or not m.stranded or m.now >= m.give_up_at:
        return None
    pair = [m.old, m.stranded[0]] if m.old else m.stranded[:2]
    if len(pair) < 2:
        return None
    first, second = pair
    if m.goes_first(first, second) and not m.available(second) and m.available(first):
        return None  # the spare will outlive the old pod, so it is worth waiting for
    if m.available(second) and (m.goes_first(first, second) or not m.available(first)):
        second = first
    keeps_serving = m.can_spare(second) or not m.s.serving(second)
    protected = second is m.old and (m.is_offer or m.asks_to_stay(second))
    return _evict(m, second) if keeps_serving and not protected and m.may_evict(second) else None


def _hold_offer(m: Move, ready_at: float) -> Decision:
    # Karpenter needs every budget on the node open at the same time.
    last_ready = max([ready_at, *(fellow.ready_at or m.now for fellow in m.s.fellow_offers)])
    ends = last_ready + m.s.rules.offer_hold
    if m.now < ends:
        return _step(m, Reason.OFFER_OPEN, f"Node {m.surge.node} is on offer", wake_at=ends)
    return _abandon(m, Note(Reason.OFFER_DECLINED, f"Karpenter did not take node {m.surge.node}"))


def _count_was_changed(m: Move) -> bool:
    workload, surge = m.s.workload, m.surge
    floor = m.s.autoscaler.minimum or 0 if m.s.autoscaler else 0
    # An HPA's pass that began before its bounds were raised is put right by its next.
    lagging = workload.replicas < floor and workload.replica_managers == (_HPA_MANAGER,)
    if surge.restart or (lagging and floor == surge.replicas):
        return False
    # Raising the count made reactor its only owner, so any other has set it since.
    claimed = workload.replica_managers and workload.uid == surge.workload_uid
    return workload.replicas != surge.replicas or bool(claimed and not surge.autoscaled)


def _give_way(m: Move) -> Decision:
    s, surge, ending = m.s, m.surge, EndSurge(m.s.workload)
    at_baseline = s.workload.replicas == surge.baseline
    if at_baseline and surge.outcome and s.autoscaler and s.autoscaler.record is None:
        # The autoscaler followed its restored ceiling before reactor lowered the count.
        if surge.outcome is Reason.MOVED and m.old and not m.spares:
            return _end(m, Note(Reason.CALLED_OFF, "The spare failed during the hand-over"), ending)
        return _end(m, Note(surge.outcome, surge.outcome_message), ending)
    note = _overruled_by(s, surge)
    return (_backing_off(m, note) if at_baseline else None) or _end(m, note, ending)


def _overruled_by(s: Snapshot, surge: Surge) -> Note:
    managers = s.workload.replica_managers
    if s.autoscaler and s.workload.replicas == surge.baseline:
        lowered = (s.autoscaler.minimum or 0) < surge.replicas
        managers = s.autoscaler.bound_managers if lowered else managers
    by_hand = any(manager.startswith("kubectl") for manager in managers)
    who = " and ".join(managers) or "Another writer"
    if s.workload.replicas == surge.baseline and not by_hand:
        return Note(Reason.REVERTED, f"{who} put the count back to {surge.baseline}")
    return Note(Reason.OVERRIDDEN, f"{who} set the count to {s.workload.replicas}, which stands")


def _abandon(m: Move, outcome: Note) -> Decision:
    """Go back to the baseline without having moved, keeping the pod that serves."""
    workload = m.s.workload
    if m.surge.restart:
        ours = workload.restarted_at == timestamp(m.surge.started)
        undo = m.surge if ours and m.old and not m.spares else None
        return _backing_off(m, outcome) or _end(m, outcome, EndSurge(workload, None, undo))
    ordered = workload.first_ordinal is not None
    wish = m.asks_to_stay(m.old) if m.old else ""
    # A node that is really going is still worth leaving, if the spare has come this far.
    opted_out = not m.s.policy.enabled and not m.s.rules.releasing
    keep_old = bool(wish) or m.is_offer or not m.leaving or opted_out
    leaver = m.highest_ordinal() if ordered else m.least_needed(keep_old)
    if leaver and m.s.serving(leaver) and ordered and not m.can_spare(leaver):
        return _stuck(m, f"Scaling back would remove pod {leaver.name}, which is needed")
    if leaver and leaver is m.old and wish:
        return _stuck(m, f"{wish}, and scaling back would remove it")
    return _backing_off(m, outcome) or _scale_back(m, outcome, leaver)


def _stuck(m: Move, message: str) -> Decision:
    step = _step(m, Reason.STUCK, message)
    return _recorded(m, replace(step, findings=(step.status,)))


def _backing_off(m: Move, outcome: Note) -> Decision | None:
    if m.node is None or m.old is None or not m.s.policy.enabled:
        return None
    if outcome.reason is Reason.CALLED_OFF and not m.signals:
        return None
    surge = replace(m.surge, workload_uid=m.s.workload.uid)
    action = back_off(m.node, surge, outcome.reason, m.s.rules, m.now)
    return _step(m, outcome.reason, outcome.message, action) if action else None


def _scale_back(m: Move, outcome: Note, leaver: Pod | None) -> Decision:
    s = m.s
    if s.workload.first_ordinal is None and (steering := m.steer_to(leaver)):
        return _step(m, Reason.HANDING_OVER, "Choosing the pod to remove", steering)
    if s.autoscaler and s.autoscaler.record and m.surge.outcome is not outcome.reason:
        surge = replace(m.surge, outcome=outcome.reason, outcome_message=outcome.message)
        storing = _step(m, outcome.reason, outcome.message, AmendSurge(s.workload, surge))
        return replace(storing, news=m.news)
    floor = restore_bounds(s.autoscaler).minimum or 0 if s.autoscaler else 0
    replicas = min(m.surge.replicas, max(m.surge.baseline, floor))
    ending = _end(m, outcome, EndSurge(s.workload, replicas))
    return replace(ending, relies_on=m.survivors(leaver))


def _end(m: Move, outcome: Note, action: EndSurge) -> Decision:
    if restoring := _without_bounds(m.s):
        return replace(restoring, surge=m.surge, fences=m.fences)
    dark = m.surge.dark_since
    gap = () if dark is None else (downtime(dark, m.now),)
    outcome = replace(outcome, seconds=m.now - m.surge.started)
    ending = _step(m, outcome.reason, outcome.message, action)
    return replace(ending, news=(*m.news, *gap, outcome))


def _evict(m: Move, pod: Pod) -> Decision:
    message = f"Evicted pod {pod.name} from the leaving node {pod.node}"
    step = _step(m, Reason.POD_EVICTED, message, Evict(pod))
    evicting = replace(step, news=(step.status,), relies_on=m.survivors(pod), placing=True)
    return _recorded(m, evicting)


def _recorded(m: Move, step: Decision) -> Decision:
    """Store what has been learned, and hold the autoscaler up, before waiting or evicting."""
    scaler = m.s.autoscaler
    if m.surge != m.s.workload.record:
        return replace(step, action=AmendSurge(m.s.workload, m.surge), news=m.news, relies_on=())
    if m.surge.autoscaled and scaler and scaler.record is None and not scaler.paused:
        return replace(step, action=raise_bounds(scaler, m.surge.baseline), news=(), relies_on=())
    return step


def _step(
    m: Move,
    reason: Reason,
    message: str,
    action: Action | None = None,
    wake_at: float | None = None,
) -> Decision:
    return Decision(
        status=Note(reason, message),
        action=action,
        wake_at=earliest(wake_at, m.next_change()),
        surge=m.surge,
        fences=m.fences,
        placing=m.placing,
        tolerations=m.tolerations,
    )
