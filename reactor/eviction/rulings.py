"""The rules by which the webhook allows or refuses an eviction. Start reading at `rule_on`.

The webhook *holds* the last pod that serves, which means that it refuses the eviction. It does so
whether or not a move can start just now, unless one of the reasons in `AllowReason` applies. Every
replica of reactor answers, so the rules read only what all of them can see.
"""

from dataclasses import dataclass
from enum import Enum, auto

from reactor.causes import can_wait, moves_on_eviction, rules_for
from reactor.leaving.node_signals import read_node_signals
from reactor.methods.choice import next_method
from reactor.model.durations import format_duration
from reactor.model.notices import Cause, Signal, earliest
from reactor.model.objects import Key, Object, Pod, ReplicaSet, Workload
from reactor.model.phases import Phase
from reactor.model.reasons import Reason
from reactor.move.classify import running_move_of
from reactor.move.handlers import HANDLERS
from reactor.move.progress import Running
from reactor.protection.room import no_room_for_move
from reactor.protection.verdict import judge_move
from reactor.retries import backoff
from reactor.scheduling.placeholders import placeholder_for
from reactor.store.view import View
from reactor.workload import stop_time
from reactor.workload.observe import take_snapshot
from reactor.workload.pauses import pause_for
from reactor.workload.replicas import other_serving_pods, stays
from reactor.workload.running_move import RunningMove
from reactor.workload.snapshot import Snapshot


class Answer(Enum):
    """What the webhook tells the API server."""

    ALLOW = auto()
    HOLD = auto()  # 429: the caller should try again
    GONE = auto()  # 404: the pod that the caller means has gone, and this one only has its name


class AllowReason(Enum):
    """Why an eviction is allowed.

    The list is closed. Each new reason would be a new way to protect a pod less well than a
    PodDisruptionBudget does.
    """

    NOT_OPTED_IN = auto()
    """The workload has not opted in, has `reactor/on-eviction` off, or is paused.

    It also covers a pod that has no workload or is being deleted, and a move's own evictions.
    """

    NOT_NEEDED = auto()
    """The pod gets no traffic, or enough other pods serve and stay."""

    CANNOT_MOVE = auto()
    """Waiting would gain nothing.

    A lasting obstacle keeps the pod from being moved. Or its method is `recreate`, and its place is
    ready or no node is coming.
    """

    TIMED_OUT = auto()
    """The pod has been held for `reactor/timeout`, and a move has failed or cannot be made."""

    STOP_TIME = auto()
    """The pod must start to shut down before its node's deadline, and no spare will be in time."""

    NO_LEADER = auto()
    """Nobody would move the pod. The gate gives this reason in place of a hold.

    No process has led and watched for longer than a takeover takes, or reactor is in a dry run.
    """


@dataclass(frozen=True, slots=True)
class Ruling:
    """The answer to one eviction, and what the gate has to do before or after it gives that."""

    answer: Answer
    why: str = ""  # shown to the caller; empty where the pod is none of reactor's concern
    allow_reason: AllowReason | None = None
    starts_move: bool = False  # the refusal has to be noted on the pod, for the leader to act on
    relies_on: tuple[Object, ...] = ()  # to be read afresh, since a cache may be late
    relies_on_pod: Pod | None = None  # the pod that serves instead, and so must not be evicted too


def allow(reason: AllowReason, why: str = "", *relies_on: Object) -> Ruling:
    """Return a ruling that allows the eviction, provided that `relies_on` are up to date."""
    return Ruling(Answer.ALLOW, why, reason, relies_on=relies_on)


NO_CONCERN = allow(AllowReason.NOT_OPTED_IN)
_FINDING_PLACE = "holds the pod of {} until a node is ready for its next pod"
_MOVE_NEEDS_IT = "the move needs this pod"
_NO_TIME = allow(AllowReason.STOP_TIME, "its stop time has come, and no spare is on course")


def exemption(view: View, pod: Pod) -> Ruling | None:
    """Return a ruling that allows the eviction if the hold does not apply to this pod, else None.

    A pod is exempt if its workload has not opted in, has turned the hold off or is paused, or if
    either is being deleted. This reads little but labels, so the gate can still ask it when
    `rule_on` has failed.
    """
    workload = _workload_of(view, pod)
    if workload is None or workload.deleting or pod.deleting:
        return NO_CONCERN
    policy = view.policy_of(workload)
    if not policy.enabled or not moves_on_eviction(policy):
        return NO_CONCERN
    pause = pause_for(view, policy)
    return allow(AllowReason.NOT_OPTED_IN, pause.message) if pause else None


def rule_on(view: View, pod: Pod, names_uid: bool) -> Ruling:
    """Return the ruling on an eviction of this pod.

    `names_uid` says whether the Eviction has the pod's uid as a precondition. If not, it may be
    meant for an earlier pod of the same name.
    """
    if exempt := exemption(view, pod):
        return exempt
    workload = _workload_of(view, pod)
    assert workload is not None
    snapshot = take_snapshot(view, workload, lambda _, node: read_node_signals(view, node.name))
    progress = running_move_of(snapshot)
    move = progress.move if progress else None
    if not names_uid and _is_recreated_under_same_name(snapshot, pod, move):
        return Ruling(Answer.GONE, f"pod {pod.name} has moved to node {pod.node or '(none yet)'}")
    if pod.ready and (pod not in snapshot.pods or pod.node not in snapshot.nodes):
        return Ruling(Answer.HOLD, f"reactor's view of {workload.key} is behind; try again")
    if not snapshot.is_serving(pod) or pod not in snapshot.active_pods or not workload.replicas:
        node = [snapshot.nodes[pod.node]] if pod.ready else []
        return allow(AllowReason.NOT_NEEDED, "it gets no traffic", pod, workload, *node)
    if progress and not progress.is_overruled:
        is_recreated = not progress.method.makes_spare() and pod in progress.move.pods.old_pods
        return (_while_recreating if is_recreated else _during_move)(progress, pod)
    return _at_rest(snapshot, pod)


def _workload_of(view: View, pod: Pod) -> Workload | None:
    return view.workload_of(pod) or _deployment_behind(view, pod)


def _deployment_behind(view: View, pod: Pod) -> Workload | None:
    """Return the Deployment of a pod whose ReplicaSet is not in the cache yet, going by name."""
    if pod.owner is None or pod.owner.kind != "ReplicaSet" or view.get(pod.owner, ReplicaSet):
        return None
    return view.get(
        Key("Deployment", pod.key.namespace, pod.owner.name.rpartition("-")[0]), Workload
    )


def _is_recreated_under_same_name(snapshot: Snapshot, pod: Pod, move: RunningMove | None) -> bool:
    """Say whether this pod is the successor of the StatefulSet pod that the drainer means.

    kubectl retries an eviction by name, perhaps long after the pod has been created anew on another
    node. A successor whose own node is being drained does not count.
    """
    if move and pod.name == move.record.pod and pod.uid != move.record.pod_uid:
        return pod not in move.pods.on_leaving_nodes
    reused = next((one for one in snapshot.state.reused_names if one.name == pod.name), None)
    is_drained_itself = any(not can_wait(one) for one in snapshot.signals.get(pod.node, ()))
    if reused is None or reused.pod_uid == pod.uid or is_drained_itself:
        return False
    node_signals = read_node_signals(snapshot.view, reused.node)
    return (
        node_signals is not None
        and node_signals.is_leaving
        and node_signals.node.uid == reused.node_uid
    )


def _at_rest(snapshot: Snapshot, pod: Pod) -> Ruling:
    """Rule on a serving pod of a workload that is not being moved."""
    if others := other_serving_pods(snapshot, pod):
        is_too_large = snapshot.workload.replicas > snapshot.policy.up_to_replicas
        return _allow_relying_on(others[0], "" if is_too_large else "other pods serve")
    is_drain = any(not can_wait(one) for one in snapshot.signals.get(pod.node, ()))
    eviction = Signal(Cause.EVICTION, "", snapshot.view.now, evicting=is_drain)
    verdict = judge_move(snapshot, pod, [*snapshot.signals_for(pod), eviction])
    why_not = f"{verdict.why_not.reason}: {verdict.why_not.message}" if verdict.why_not else ""
    if verdict.cannot_move:
        is_pinned = any(note.reason is Reason.PINNED_TO_NODE for note in verdict.obstacles)
        if snapshot.workload.replicas == 1 or is_pinned:
            # A cordon that the cache does not show yet could make it worth finding a place.
            node = snapshot.nodes[pod.node]
            return allow(AllowReason.CANNOT_MOVE, why_not, snapshot.workload, node)
        # Replicas that get no spare can still go one after another.
        for other in snapshot.active_pods:
            if other is not pod and stays(snapshot, other):
                return _allow_relying_on(other, "other pods serve")
    gets_spare = verdict.would_move and next_method(snapshot).makes_spare()
    if stop_time.must_stop_now(snapshot, pod, None if gets_spare else ()):
        return _NO_TIME
    # Only a move that has failed in this very hold counts: an older back-off is waited out.
    was_tried = (
        verdict.backoff.at >= _held_since(snapshot, pod) if verdict.backoff else bool(why_not)
    )
    if timed_out := _timed_out(snapshot, pod, was_tried):
        return timed_out
    if why_not:
        return _hold(
            snapshot, pod, why_not, "holds the last ready pod of {}, and has yet to move it"
        )
    if not gets_spare:
        return _hold(snapshot, pod, "it is about to look for one", _FINDING_PLACE)
    return _hold(snapshot, pod, "it is about to start a replacement")


def _while_recreating(progress: Running, pod: Pod) -> Ruling:
    """Rule on the old pod of a move that makes no spare. It is held until its place is ready."""
    move, snapshot = progress.move, progress.move.snapshot
    why_held = HANDLERS[progress.phase].why_hold_old_pod(progress)
    if not why_held and (place := move.view.node(move.record.place)):
        placeholder = placeholder_for(move.view, pod.name, pod.uid)
        why = f"node {place.name} is ready for its next pod"
        return allow(AllowReason.CANNOT_MOVE, why, pod, place, *filter(None, [placeholder]))
    if stop_time.must_stop_now(snapshot, pod, (), move.record):
        return _NO_TIME
    if not why_held:
        return allow(AllowReason.CANNOT_MOVE, "no node is coming for its next pod", pod)
    timed_out = _timed_out(snapshot, pod, was_tried=move.view.has_passed(move.give_up_at))
    return timed_out or _hold(snapshot, pod, why_held, _FINDING_PLACE)


def _during_move(progress: Running, pod: Pod) -> Ruling:
    """Rule on a pod of a workload that is being moved. For the old pod, the phase decides."""
    move, pods, snapshot = progress.move, progress.move.pods, progress.move.snapshot
    is_old = pod in pods.old_pods
    if is_old:
        why_held = HANDLERS[progress.phase].why_hold_old_pod(progress)
    else:
        # Once the old pod has gone, the move chooses which of the new pods goes. If the webhook let
        # one go too, each could be removed at the same moment because the other serves.
        needed = pods.spares if pods.old else pods.new_pods
        is_needed = pod in needed or pod not in pods.counted_pods
        why_held = _MOVE_NEEDS_IT if is_needed else ""
        if pod.isolation:
            why_held = "the pod goes once it gets no more traffic"

    # An old pod may still serve, but it is about to go. So it is no reason to let a new pod or
    # another old pod be evicted.
    old_pods_count = (
        not is_old and pod not in pods.new_pods and progress.phase is not Phase.VERIFYING
    )
    available = pods.available_without(pod, *(() if old_pods_count else pods.old_pods))
    others = [one for one in available if stays(snapshot, one)]
    if not why_held and len(others) >= max(pods.pods_needed, 1):
        return _allow_relying_on(others[0], "other pods serve")

    must_stop = move.record.hold_opened if is_old else stop_time.must_stop_now(snapshot, pod)
    if must_stop:
        return _NO_TIME
    if is_old and progress.method.why_old_pod_is_irreplaceable(move):
        return _hold(snapshot, pod, why_held)  # letting it go would be an outage with no end
    timed_out = _timed_out(snapshot, pod, was_tried=move.view.has_passed(move.give_up_at))
    return timed_out or _hold(snapshot, pod, why_held or _MOVE_NEEDS_IT)


def _held_since(snapshot: Snapshot, pod: Pod) -> float:
    """Return when the pod's eviction was first refused, or now if it has not been.

    An earlier drain that was given up may still count; see `move.upkeep`.
    """
    return earliest(pod.held_since, snapshot.eviction_refused_at(pod)) or snapshot.view.now


def _timed_out(snapshot: Snapshot, pod: Pod, was_tried: bool) -> Ruling | None:
    """Return a ruling that allows the eviction if the pod has been held long enough, else None.

    `reactor/timeout` must have passed. In addition a move must have had its chance (`was_tried`),
    or there is still no room for a spare since an earlier drain, or the moves for two drains in a
    row have failed.
    """
    timeout = snapshot.policy.timeout
    if not snapshot.view.has_passed(_held_since(snapshot, pod) + timeout):
        return None
    if was_tried or _still_has_no_room(snapshot, pod) or backoff.keeps_failing(snapshot, pod):
        why = f"it has not moved within reactor/timeout ({format_duration(timeout)})"
        return allow(AllowReason.TIMED_OUT, why)
    return None


def _still_has_no_room(snapshot: Snapshot, pod: Pod) -> bool:
    """Say whether an earlier drain was given up, and a spare is known to get no node even now.

    Where it is unknown whether a node would be added, the move for that drain must have shown it.
    """
    if pod.held_since is None or any(one.node for one in snapshot.pods if one is not pod):
        return False
    note = no_room_for_move(snapshot, pod)
    last = backoff.backoff_on(snapshot, snapshot.nodes[pod.node])
    return note is not None and (note.reason is Reason.NO_ROOM or bool(last and last.for_room))


def _allow_relying_on(other: Pod, why: str) -> Ruling:
    """Return a ruling that allows the eviction because `other` serves and stays."""
    return Ruling(
        Answer.ALLOW, why, AllowReason.NOT_NEEDED, relies_on=(other,), relies_on_pod=other
    )


def _hold(
    snapshot: Snapshot, pod: Pod, why: str, state: str = "is moving {} without downtime"
) -> Ruling:
    """Return a ruling that refuses the eviction. `state` has a place for the workload's name."""
    # An earlier refusal that has lapsed is noted on the pod again only if no move is running.
    is_moving = snapshot.view.is_moving(snapshot.workload)
    noted = snapshot.triggers_of(pod) if is_moving else snapshot.signals_for(pod)
    is_noted = any(rules_for(signal.cause).evicts_pod for signal in noted)
    message = f"reactor {state.format(snapshot.workload.key)}: {why}"
    return Ruling(Answer.HOLD, message, starts_move=not is_noted)
