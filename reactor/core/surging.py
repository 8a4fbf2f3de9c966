"""A running surge, from the wait for its spare to its end."""

from dataclasses import replace

from reactor.core.backoff import back_off
from reactor.core.decision import Action, AmendSurge, Decision, EndSurge, Evict
from reactor.core.move import Move, downtime
from reactor.core.snapshot import Snapshot
from reactor.core.upkeep import raise_bounds, restore_bounds, without_bounds
from reactor.model.durations import format_duration
from reactor.model.notices import earliest
from reactor.model.objects import Pod
from reactor.model.reasons import Note, Reason
from reactor.model.records import Surge
from reactor.model.text import timestamp

_HPA_MANAGER = "kube-controller-manager"


def surge_step(m: Move) -> Decision:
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
    note = overruled_by(s, surge)
    return (_backing_off(m, note) if at_baseline else None) or _end(m, note, ending)


def overruled_by(s: Snapshot, surge: Surge) -> Note:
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
    if restoring := without_bounds(m.s):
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
