"""Whether the webhook refuses an eviction. It holds a pod only while that does good.

Every replica of reactor answers, so a ruling rests on the cluster's objects alone.
"""

from dataclasses import dataclass
from enum import Enum, auto

from reactor.leaving.departures import work_out_departure
from reactor.model.durations import format_duration
from reactor.model.notices import Cause, Signal
from reactor.model.objects import Pod
from reactor.model.view import View
from reactor.move import calls
from reactor.move.holds import last_moment
from reactor.move.methods import method_for
from reactor.move.progress import Move
from reactor.move.snapshot import Snapshot, take_snapshot


class Answer(Enum):
    ALLOW = auto()
    HOLD = auto()
    GONE = auto()  # the pod that the caller means has gone, and this one only has its name


@dataclass(frozen=True, slots=True)
class Ruling:
    answer: Answer
    why: str = ""  # empty where the pod is none of reactor's concern
    is_signal: bool = False  # the refusal has to be noted on the pod, for the leader to act on


_NO_CONCERN = Ruling(Answer.ALLOW)
_NO_TIME = "no spare can be ready before its node's deadline"


def rule_on(view: View, pod: Pod, names_uid: bool) -> Ruling:
    workload = view.workload_of(pod)
    if workload is None or workload.deleting or pod.deleting:
        return _NO_CONCERN
    policy = view.policy_of(workload)
    is_too_large = workload.replicas > policy.up_to_replicas and not view.is_moving(workload)
    if not policy.enabled or Cause.EVICTION not in policy.causes or is_too_large:
        return _NO_CONCERN
    snapshot = take_snapshot(view, workload, lambda _, node: work_out_departure(view, node.name))
    if pause := snapshot.pause:
        return _allow(pause.message)
    if pod not in snapshot.active_pods:
        return _allow("its revision gets no traffic")
    if record := view.record_of(workload):
        return _during(Move(snapshot, record), pod, names_uid)
    if view.is_moving(workload):
        return _allow("the record of its move cannot be read")
    return _why_no_hold(snapshot, pod) or _at_rest(snapshot, pod)


def _why_no_hold(snapshot: Snapshot, pod: Pod) -> Ruling | None:
    if not snapshot.serving(pod):
        return _allow("it is not ready")
    asked = next((one for one in snapshot.asks_of(pod) if one.cause is Cause.EVICTION), None)
    if asked and snapshot.view.passed(asked.time + snapshot.policy.timeout):
        return _timed_out(snapshot)
    return None


def _at_rest(snapshot: Snapshot, pod: Pod) -> Ruling:
    eviction = Signal(Cause.EVICTION, "", snapshot.view.now)
    call = calls.call_for(snapshot, pod, [*snapshot.signals_for(pod), eviction])
    if call is not None and not isinstance(call, calls.Call):
        return _allow(f"{call.status.reason}: {call.status.message}")
    if last_moment.has_come(snapshot, pod):
        return _allow(_NO_TIME)
    return _hold(snapshot, pod, "a replacement is starting, and the pod goes once that is ready")


def _during(move: Move, pod: Pod, names_uid: bool) -> Ruling:
    snapshot, pods, record = move.snapshot, move.pods, move.record
    method = method_for(record.method, move.workload)
    is_namesake = pod.name == record.pod and pod.uid != record.pod_uid
    if is_namesake and not names_uid and pod not in pods.stranded:
        return Ruling(Answer.GONE, f"pod {pod.name} has moved to node {pod.node or '(none yet)'}")
    if not snapshot.serving(pod):
        return _allow("it is not ready")
    if method.is_overruled(move):
        return _allow("someone else has changed the workload")
    if move.view.passed(move.give_up_at):
        return _timed_out(snapshot)
    if pod not in pods.olds:
        # An old pod still serves for a moment after the count is lowered, but cannot be counted on.
        doomed = pods.olds if pod in pods.new or method.has_finished(move) else []
        is_awaited = pod in pods.spares and pods.old is not None
        is_needed = is_awaited or not pods.can_do_without(pod, *doomed)
        if pod in pods.peers and not is_needed:
            return _allow("other pods serve")
        return _why_no_hold(snapshot, pod) or _hold(snapshot, pod, "the move needs this pod")
    if record.let_go:
        return _allow(_NO_TIME)
    if not pods.has_all_spares:
        waiting = f"no replacement is ready yet: {pods.why_no_spare()}"
        ruling = _why_no_hold(snapshot, pod) if record.spare_lost_at is None else None
        return ruling or _hold(snapshot, pod, waiting)
    if not move.view.passed(move.timer_ends or 0.0):
        left = format_duration((move.timer_ends or 0.0) - move.view.now)
        return _hold(snapshot, pod, f"its replacement is ready, and both run for {left} more")
    is_left_to_drainer = not method.keeps_the_spare() or pods.old_asks_to_stay()
    if is_left_to_drainer and pods.can_do_without(*pods.olds):
        return _allow("its spare is ready")
    # An eviction now would have the ReplicaSet start a third pod.
    return _hold(snapshot, pod, "its replacement is ready, and reactor is letting the pod go")


def _allow(why: str) -> Ruling:
    return Ruling(Answer.ALLOW, why)


def _timed_out(snapshot: Snapshot) -> Ruling:
    timeout = format_duration(snapshot.policy.timeout)
    return _allow(f"it has not moved within reactor/timeout ({timeout})")


def _hold(snapshot: Snapshot, pod: Pod, progress: str) -> Ruling:
    is_noted = any(signal.cause is Cause.EVICTION for signal in snapshot.asks_of(pod))
    message = f"reactor is moving {snapshot.workload.key} without downtime: {progress}"
    return Ruling(Answer.HOLD, message, is_signal=not is_noted)
