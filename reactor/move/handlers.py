"""What a running move does in each of its phases.

A move goes forward through `FORWARD_PHASES`, and is always in the first one that still has work. So
it falls back by itself: if the spare fails while both pods run, Starting has work again.

A move that has been given up is Undoing, or Stuck if going back would do harm. Verifying follows
when the count has been lowered.

`HANDLERS` gives each phase its handler. To add a step to every move, add a `Phase`, write its
handler, and enter it in `HANDLERS` and `FORWARD_PHASES`.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import replace
from enum import Enum, auto

from reactor.methods.bounds import restore_next
from reactor.methods.method import Method, Step, evict, handing_over, may_evict, stop
from reactor.model.durations import format_duration
from reactor.model.objects import Pod
from reactor.model.phases import Phase
from reactor.model.reasons import Note, Reason
from reactor.model.text import timestamp
from reactor.model.writes import AmendMove, EndMove
from reactor.move import isolation, stranded
from reactor.move.progress import Running
from reactor.retries import loop_guard
from reactor.retries.write_failures import why_write_must_wait
from reactor.workload.place import search_place
from reactor.workload.running_move import RunningMove
from reactor.workload.traffic import end_isolation

_UNTIL_OUT_OF_TRAFFIC = "its replacement is ready, and the pod goes once it gets no more traffic"


class Hints(Enum):
    """What a phase does about the old pod's annotations for node autoscalers."""

    ADD = auto()
    LEAVE = auto()
    REMOVE = auto()


class Handler(ABC):
    """The rules of one phase."""

    places_pods = True
    """Whether a pod of the move that has no node yet must be kept off the leaving nodes."""

    keeps_record_current = True
    """Whether news such as a gap is stored in the record, while there is nothing else to write."""

    hints = Hints.LEAVE

    def has_work(self, move: RunningMove, method: Method) -> bool:
        """Say whether a move that has come as far as this forward phase has to stay in it."""
        return True

    @abstractmethod
    def next_step(self, progress: Running) -> Step:
        """Return the next write, or what the move is waiting for."""

    @abstractmethod
    def why_hold_old_pod(self, progress: Running) -> str:
        """Say why the webhook refuses to let the old pod be evicted. Empty if it need not."""


class FindingPlace(Handler):
    """The workload can have no spare. The old pod is held until a node is ready for the next."""

    hints = Hints.ADD

    def has_work(self, move: RunningMove, method: Method) -> bool:
        is_over = move.record.place or move.record.hold_opened or move.pods.old is None
        return not method.makes_spare() and not is_over

    def next_step(self, progress: Running) -> Step:
        move, old = progress.move, progress.move.pods.old
        assert old is not None
        search = search_place(move.snapshot, old, move.record)
        if not search.node:
            return Step(
                Note(
                    Reason.WAITING_FOR_PLACE,
                    f"No node is ready for its next pod: {search.waiting_for}",
                )
            )
        waited = move.view.now - move.record.started
        status = Note(Reason.PLACE_READY, f"Node {search.node} is ready for its next pod", waited)
        record = move.record.with_fields(place=search.node, place_ready_at=move.view.now)
        return Step(status, AmendMove(old, record), needs_permission=True)

    def why_hold_old_pod(self, progress: Running) -> str:
        move = progress.move
        assert move.pods.old is not None
        waiting_for = search_place(move.snapshot, move.pods.old, move.record).waiting_for
        return f"no node is ready for its next pod yet: {waiting_for or 'one is being claimed'}"


class Starting(Handler):
    """The spare has been asked for. The phase lasts until it is available on a node that stays."""

    hints = Hints.ADD

    def has_work(self, move: RunningMove, method: Method) -> bool:
        return not method.has_spare(move) or self._pod_to_replace(move, method) is not None

    def next_step(self, progress: Running) -> Step:
        move, old = progress.move, progress.move.pods.old
        if pod := self._pod_to_replace(move, progress.method):
            signal = stranded.signal_behind(move, pod)
            urgency = stranded.urgency_of_replacing(move, pod)
            until = loop_guard.stopped_until(move.snapshot, pod, signal, urgency)
            if until:
                return Step(loop_guard.looping(until))
            # Under a deadline the next pod is needed at once, so there is no time to isolate this.
            return (
                replace(evict(move, pod), removes=()) if move.record.deadline else evict(move, pod)
            )
        if old and self._must_stop_without_spare(move, old):
            return stop(move, old, "since its stop time has come")
        message = f"No spare is available: {move.pods.why_no_spare()}"
        return Step(Note(Reason.WAITING_FOR_SPARE, message))

    def why_hold_old_pod(self, progress: Running) -> str:
        return f"no replacement is ready yet: {progress.move.pods.why_no_spare()}"

    def _pod_to_replace(self, move: RunningMove, method: Method) -> Pod | None:
        return stranded.pod_to_replace(move) if method.can_overlap() else None

    def _must_stop_without_spare(self, move: RunningMove, old: Pod) -> bool:
        """Say whether reactor should evict the old pod itself, now that its time is up.

        The drainer that was refused would do it, but may not try again for ten seconds.
        """
        was_refused = move.snapshot.eviction_refused_at(old) is not None
        may_go = not move.pods.why_not_to_disrupt_old() and may_evict(move, old)
        return move.stored.hold_opened and was_refused and may_go


class Overlapping(Handler):
    """Both pods run: for the timer, for an offer, or since the old pod asks not to be disrupted."""

    hints = Hints.ADD

    def has_work(self, move: RunningMove, method: Method) -> bool:
        has_extra_pod = method.pods_expected(move) > move.record.baseline
        if not (method.can_overlap() and has_extra_pod and self._why_both_run(move)):
            return False
        return not self._gives_way_to_isolation(move, method)

    def next_step(self, progress: Running) -> Step:
        status = self._why_both_run(progress.move)
        assert status is not None
        return Step(status)

    def why_hold_old_pod(self, progress: Running) -> str:
        move, timer_ends = progress.move, progress.move.timer_ends or 0.0
        if move.view.has_passed(timer_ends):
            # The eviction itself ends an offer, and overrules a wish not to be disrupted.
            return HANDLERS[Phase.HANDING_OVER].why_hold_old_pod(progress)
        left = format_duration(timer_ends - move.view.now)
        return f"its replacement is ready, and both run for {left} more"

    def _gives_way_to_isolation(self, move: RunningMove, method: Method) -> bool:
        """Say whether the last part of the timer has come, in which the old pod is isolated."""
        if move.pods.on_offer or move.pods.why_not_to_disrupt_old():
            return False
        is_due = move.view.has_passed(isolation.starts_at(move) or math.inf)
        return is_due and HANDLERS[Phase.ISOLATING].has_work(move, method)

    def _why_both_run(self, move: RunningMove) -> Note | None:
        timer_ends = move.timer_ends
        if timer_ends is None:
            return None
        if move.pods.on_offer:
            return Note(Reason.OFFER_OPEN, f"Karpenter may now remove node {move.record.node}")
        if not move.view.has_passed(timer_ends):
            return Note(Reason.TIMER_RUNNING, f"Both pods run until {timestamp(timer_ends)}")
        if wish := move.pods.why_not_to_disrupt_old():
            return handing_over(f"{wish}, so it stays until its node goes")
        return None


class Isolating(Handler):
    """The pod that the hand-over is about to remove is out of its Services, and still answers.

    A StatefulSet comes here twice: for its old pod, and later for its spare.
    """

    def has_work(self, move: RunningMove, method: Method) -> bool:
        return self._step(move, method) is not None

    def next_step(self, progress: Running) -> Step:
        step = self._step(progress.move, progress.method)
        assert step is not None
        return step

    def why_hold_old_pod(self, progress: Running) -> str:
        return _UNTIL_OUT_OF_TRAFFIC

    def _step(self, move: RunningMove, method: Method) -> Step | None:
        if not move.traffic.isolation:
            return None
        return isolation.step_before(move, method.hand_over(move).removes)


class HandingOver(Handler):
    """The old pod is removed, in the way of the move's method."""

    def next_step(self, progress: Running) -> Step:
        move, pods = progress.move, progress.move.pods
        spare_waits = move.policy.waits_for_lock and progress.method.makes_spare()
        if spare_waits and not any(map(pods.is_serving, pods.available_without(*pods.old_pods))):
            if pods.old and may_evict(move, pods.old):
                return stop(move, pods.old, "so that its spare can take the lock")
            return Step(handing_over("Waiting for the spare to take the lock"))
        return progress.method.hand_over(move)

    def why_hold_old_pod(self, progress: Running) -> str:
        move, method = progress.move, progress.method
        if not method.makes_spare():
            return ""
        if not move.pods.has_all_spares:  # of several that move together, one has failed again
            return HANDLERS[Phase.STARTING].why_hold_old_pod(progress)
        if why := method.why_old_pod_must_stay(move):
            return f"its spare cannot take over: {why}"
        # Where the spare stays for good, an eviction would have the ReplicaSet start a third pod.
        if method.spare_replaces_old_pod() and not move.pods.why_not_to_disrupt_old():
            return "its replacement is ready, and reactor is letting the pod go"
        is_yet_to_be_isolated = isolation.step_before(move, tuple(move.pods.old_pods))
        return _UNTIL_OUT_OF_TRAFFIC if is_yet_to_be_isolated else ""


class Verifying(Handler):
    """The count is back where it was. The move ends when it is clear which pod that removed."""

    places_pods = False
    keeps_record_current = False

    def next_step(self, progress: Running) -> Step:
        move, pods, record = progress.move, progress.move.pods, progress.move.stored
        outcome = Note(record.outcome or Reason.MOVED, record.outcome_message)
        if outcome.reason is Reason.MOVED and pods.old:
            has_surplus_pod = len(pods.counted_pods) > pods.pods_needed
            if has_surplus_pod and not move.view.has_passed(move.give_up_at):
                return Step(handing_over(f"Waiting for pod {pods.old.name} to go"))
            outcome = Note(Reason.NOT_MOVED, f"Pod {pods.old.name} is still on node {record.node}")
        return Step(outcome, EndMove(move.workload))

    def why_hold_old_pod(self, progress: Running) -> str:
        return "it has been scaled back, and a pod is being removed"


class Undoing(Handler):
    """The move has been given up. reactor takes its changes back, keeping the pod that serves."""

    places_pods = False
    keeps_record_current = False
    hints = Hints.REMOVE

    def next_step(self, progress: Running) -> Step:
        assert progress.why is not None
        if progress.is_overruled:
            return progress.method.give_way(progress.move, progress.why)
        return progress.method.undo(progress.move, progress.why)

    def why_hold_old_pod(self, progress: Running) -> str:
        assert progress.why is not None
        return f"the move is being taken back: {progress.why.message}"


class Stuck(Handler):
    """The move can go neither on nor back. It waits for that to change, and raises an alert."""

    places_pods = False
    hints = Hints.REMOVE

    def next_step(self, progress: Running) -> Step:
        assert progress.why is not None
        return Step(progress.why, must_not_write=not progress.can_write)

    def why_hold_old_pod(self, progress: Running) -> str:
        assert progress.why is not None
        return f"the move is stuck: {progress.why.message}"


FORWARD_PHASES = (
    Phase.FINDING_PLACE,
    Phase.STARTING,
    Phase.OVERLAPPING,
    Phase.ISOLATING,
    Phase.HANDING_OVER,
)

HANDLERS: dict[Phase, Handler] = {
    Phase.FINDING_PLACE: FindingPlace(),
    Phase.STARTING: Starting(),
    Phase.OVERLAPPING: Overlapping(),
    Phase.ISOLATING: Isolating(),
    Phase.HANDING_OVER: HandingOver(),
    Phase.VERIFYING: Verifying(),
    Phase.UNDOING: Undoing(),
    Phase.STUCK: Stuck(),
}


def next_step(progress: Running) -> Step:
    """Return the step of the move's phase, unless something else has to come first.

    In any phase, a pod that has to stay is put back into traffic, a pod that is about to be removed
    is isolated, and autoscalers are restored before the move ends.
    """
    move, step = progress.move, HANDLERS[progress.phase].next_step(progress)
    if pod := isolation.pod_to_put_back(move.snapshot, step.removes):
        write = end_isolation(move.view, pod)
        # If only the record is left to remove, a failure to do so does not hold up the move.
        if pod.is_out_of_traffic or not why_write_must_wait(move.view, write):
            return Step(isolation.back_in_traffic(pod), write)
    if isolating := isolation.step_before(move, step.removes):
        return isolating
    restoring = restore_next(move.snapshot.autoscalers) if step.is_last else None
    return Step(step.status, restoring, step.relies_on) if restoring else step
