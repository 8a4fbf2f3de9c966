"""Whether a signal calls for a move of one of the workload's pods, and the record of that move."""

from dataclasses import dataclass, replace

from reactor.leaving.signals import most_pressing
from reactor.model.decision import Decision
from reactor.model.notices import POD_CAUSES, SPOT_NOTICE_SECONDS, Cause, Signal
from reactor.model.objects import Pod
from reactor.model.reasons import Note, Reason
from reactor.model.records import BoundsRecord, MethodName, MoveRecord
from reactor.move import backoff, loops
from reactor.move.holds import budget
from reactor.move.methods import method_for
from reactor.move.refusals import refusals
from reactor.move.snapshot import Snapshot
from reactor.move.wishes import wish_to_stay


@dataclass(frozen=True, slots=True)
class Call:
    pod: Pod
    signal: Signal
    fellows: tuple[Pod, ...] = ()  # the other pods that move with it


def most_urgent_call(snapshot: Snapshot) -> Call | Decision:
    """The pod whose node is leaving soonest, or why none is to be moved."""
    replicas = snapshot.workload.replicas
    if not snapshot.policy.enabled:
        return Decision(status=Note(Reason.NOT_OPTED_IN, "It has not opted in"))
    if not snapshot.pods or replicas == 0:
        return Decision(status=Note(Reason.NO_PODS, "It has no pods"))
    if replicas > snapshot.policy.up_to_replicas:
        return Decision(status=Note(Reason.ENOUGH_REPLICAS, f"It has {replicas} replicas"))

    def order(option: Call | Decision) -> tuple[bool, bool, float]:
        signal = option.signal
        deadline = signal.deadline if signal else None
        return isinstance(option, Decision), not signal or signal.cause.paced, deadline or 1e12

    pods = snapshot.active_pods
    options = (call_for(snapshot, pod, _signals_for(snapshot, pod)) for pod in pods)
    protected = Decision(status=Note(Reason.PROTECTED, "None of its nodes is leaving"))
    return min(filter(None, options), key=order, default=protected)


def _signals_for(snapshot: Snapshot, pod: Pod) -> list[Signal]:
    signals = snapshot.signals_for(pod)
    if not signals or budget.holds(snapshot, pod):
        return signals
    # Where no budget holds the pod, Karpenter does not need a spare to go ahead.
    return [signal for signal in signals if signal.cause not in (Cause.DRIFT, Cause.BLOCKED)]


def call_for(snapshot: Snapshot, pod: Pod, signals: list[Signal]) -> Call | Decision | None:
    if not signals:
        return None
    if pause := snapshot.pause:
        pressing = (one for one in signals if one.cause is not Cause.BLOCKED)
        return Decision(status=pause, signal=most_pressing(pressing))
    waiting = backoff.backoff_on(snapshot, snapshot.nodes[pod.node])
    free = (one for one in signals if not backoff.holds_back(snapshot, waiting, one, pod))
    signal = most_pressing(free, pod.grace)
    if signal is None:
        assert waiting is not None
        is_loop = waiting.reason is Reason.LOOPING and waiting.until
        findings = (loops.looping(waiting.until or 0.0),) if is_loop else ()
        return Decision(status=backoff.describe(waiting, pod.node), findings=findings)
    is_requested = any(one.cause is Cause.REQUEST for one in signals)
    if snapshot.workload.replicas > 1 and not is_requested and not _is_needed(snapshot, pod):
        return Decision(status=Note(Reason.ENOUGH_REPLICAS, "Enough pods stay without this one"))
    for refusal in refusals(snapshot, pod):
        if refusal.reason is not Reason.DO_NOT_DISRUPT or not _deadline_is_near(snapshot, signal):
            message = f"{headline(pod, signal.cause)} ({signal.cause}). {refusal.message}"
            return Decision(status=replace(refusal, message=message), signal=signal)
    if until := loops.stopped_until(snapshot, pod, signal, signal.urgency):
        setback = loops.setback_for(snapshot, pod, signal, until)
        status = backoff.describe(setback.backoff, pod.node)
        return Decision(status=status, findings=(loops.looping(until),), setback=setback)
    return Call(pod, signal, _fellows(snapshot, pod, signal))


def _leaving_with(snapshot: Snapshot, pod: Pod) -> list[Pod]:
    """The other pods of its revision that have to go as well."""
    peers = (one for one in snapshot.revision_of(pod) if one is not pod)
    return [one for one in peers if _signals_for(snapshot, one) and not wish_to_stay(snapshot, one)]


def _fellows(snapshot: Snapshot, pod: Pod, signal: Signal) -> tuple[Pod, ...]:
    if snapshot.workload.replicas == 1:
        return ()
    method = method_for(snapshot.policy.method, snapshot.workload)
    most = method.most_spares(snapshot, signal.deadline is not None)
    for quota in snapshot.view.quotas_in(pod.key.namespace):
        needs = ((room, pod.resources.get(name)) for name, room in quota.room.items())
        most = min([most, *(int(room // need) for room, need in needs if need)])

    def is_as_pressed(other: Pod) -> bool:
        signals = _signals_for(snapshot, other)
        return other.node == pod.node or any(not one.cause.paced for one in signals)

    fellows = sorted(
        filter(is_as_pressed, _leaving_with(snapshot, pod)), key=lambda one: one.node != pod.node
    )
    return tuple(fellows[: max(0, most - 1)])


def headline(pod: Pod, cause: Cause) -> str:
    if cause in POD_CAUSES:
        return f"Pod {pod.name} has to leave node {pod.node}"
    return f"Node {pod.node} {'may be consolidated' if cause is Cause.BLOCKED else 'is leaving'}"


def _is_needed(snapshot: Snapshot, pod: Pod) -> bool:
    """Whether the workload would suffer if the pod went along with the others that are leaving."""
    leaving = [pod, *_leaving_with(snapshot, pod)]
    # A drain evicts a node's pods all at once, before any of them shows as gone.
    staying = (
        one for one in snapshot.revision_of(pod) if one.node != pod.node and one not in leaving
    )
    lost = sum(one.ready for one in leaving)
    breaks_budget = any(lost > one.allowed for one in snapshot.budgets_of(pod))
    return breaks_budget or not any(map(snapshot.available, staying))


def _deadline_is_near(snapshot: Snapshot, signal: Signal) -> bool:
    """A pod that asks to stay does so to the last moment, which can be hours away."""
    method = method_for(snapshot.policy.method, snapshot.workload)
    if signal.deadline is None or not method.can_overlap():
        return False
    return snapshot.view.passed(signal.deadline - max(snapshot.policy.timeout, SPOT_NOTICE_SECONDS))


def raised_bounds(snapshot: Snapshot) -> BoundsRecord | None:
    """Those that an autoscaler has followed before the move's record was written."""
    workload = snapshot.workload
    for bounds in (autoscaler.record for autoscaler in snapshot.scalers):
        if not isinstance(bounds, BoundsRecord) or bounds.workload_uid not in ("", workload.uid):
            continue
        if workload.replicas == bounds.baseline + bounds.spares:
            return bounds
    return None


def call_to_adopt(snapshot: Snapshot, spares: int) -> Call | None:
    """With no signal left, such a move is recorded all the same, and is then called off."""
    placed = (pod for pod in snapshot.pods if pod.node in snapshot.nodes)
    ranked = sorted(placed, key=lambda one: (not snapshot.signals_for(one), one.created))
    if len(ranked) < spares:
        return None
    signal = most_pressing(snapshot.signals_for(ranked[0]), ranked[0].grace)
    signal = signal or Signal(Cause.DRAIN, "the autoscaler's floor was raised", snapshot.view.now)
    return Call(ranked[0], signal, tuple(ranked[1:spares]))


def record_for(snapshot: Snapshot, call: Call, method: MethodName, baseline: int) -> MoveRecord:
    pod, signal, now = call.pod, call.signal, snapshot.view.now
    node, workload = snapshot.nodes[pod.node], snapshot.workload
    revision, olds = snapshot.revision_of(pod), (pod, *call.fellows)
    is_uniform = len(revision) == len(snapshot.pods)
    before = sorted(snapshot.pods, key=lambda one: (one not in olds, one.created))
    if is_uniform:
        before = before[:baseline]  # an autoscaler may have made the spare already
    last = backoff.backoff_on(snapshot, node)
    pool = snapshot.view.pool_of(node) if signal.cause is Cause.BLOCKED else None
    has_failed = (
        last and last.cause is Cause.BLOCKED and not backoff.has_shrunk(snapshot.view, last)
    )
    return MoveRecord(
        workload_uid=workload.uid,
        baseline=baseline,
        cause=signal.cause,
        node=node.name,
        node_uid=node.uid,
        pod=pod.name,
        pod_uid=pod.uid,
        revision=pod.owner_uid,
        keep=baseline if is_uniform else len(revision),
        siblings=tuple(one.uid for one in before if one not in olds),
        fellows=tuple(one.uid for one in call.fellows),
        from_notice=signal.is_notice,
        source=signal.source,
        method=method,
        by_eviction=backoff.calls_for_eviction(last, signal),
        offers_failed=last.count if pool and last and has_failed else 0,
        pool=pool.name if pool else "",
        pool_size=snapshot.view.pool_size(pool.name) if pool else 0,
        restarted_before=workload.restarted_at if method is MethodName.RESTART else None,
        noticed=now if signal.starts or not signal.is_notice else min(signal.time, now),
        started=now,
        deadline=signal.deadline,
        parent_trace=signal.trace,
    )
