"""Decides whether a pod would be moved now, and if not, why and until when.

The phases, the webhook, the check of a node's obstacles, the commands and the metrics all ask here.
So the code reads only what every reactor process can see. A wait that only the leader can work out
reaches the others as a stored back-off.
"""

from dataclasses import dataclass

from reactor.causes import is_required, most_pressing, rules_for
from reactor.model.notices import Signal
from reactor.model.objects import Pod
from reactor.model.reasons import Note, Reason
from reactor.model.records import Backoff
from reactor.protection.obstacles import obstacles_to_moving
from reactor.retries import backoff
from reactor.workload import webhook_hold
from reactor.workload.pauses import why_no_optional_move
from reactor.workload.snapshot import Snapshot


@dataclass(frozen=True, slots=True)
class Verdict:
    """Whether a pod would move now. If not, it either cannot move at all, or has to wait."""

    signal: Signal  # the one that it would move for
    obstacles: tuple[Note, ...]  # a pause or too many replicas first, and then the lasting ones
    backoff: Backoff | None  # the wait after a failed move, if that holds it back
    why_not: Note | None  # the first obstacle, or else the back-off; None if it would move

    @property
    def would_move(self) -> bool:
        return self.why_not is None

    @property
    def cannot_move(self) -> bool:
        """Whether there is an obstacle that waiting will not remove."""
        return any(note.rules_out_a_spare for note in self.obstacles)


def judge_move(snapshot: Snapshot, pod: Pod, signals: list[Signal]) -> Verdict:
    """Return the verdict on moving the pod for these signals, of which there must be at least one.

    It goes by the most pressing of the signals that no back-off holds back, or else of them all.
    """
    node, replicas = snapshot.nodes.get(pod.node), snapshot.workload.replicas
    last = backoff.backoff_on(snapshot, node) if node else None
    optional_pause = why_no_optional_move(snapshot.view, snapshot.policy)
    if optional_pause and (
        required := [one for one in signals if _cannot_be_put_off(snapshot, one)]
    ):
        signals, optional_pause = required, None
    free = [one for one in signals if not (last and backoff.holds_back(snapshot, last, one, pod))]
    signal = most_pressing(free or signals, pod.termination_grace)
    assert signal is not None
    obstacles = sorted(
        obstacles_to_moving(snapshot, pod, signal), key=lambda note: not note.rules_out_a_spare
    )
    if replicas > snapshot.policy.up_to_replicas:
        message = f"Its {replicas} replicas are more than reactor/up-to-replicas"
        obstacles.insert(0, Note(Reason.ENOUGH_REPLICAS, message))
    if pause := snapshot.pause or optional_pause:
        obstacles.insert(0, pause)
    waiting = None if free else last
    why_not = next(iter(obstacles), backoff.describe(waiting, pod.node) if waiting else None)
    return Verdict(signal, tuple(obstacles), waiting, why_not)


def _cannot_be_put_off(snapshot: Snapshot, signal: Signal) -> bool:
    """Say whether the move is required, may be for an unseen drain, or its maintenance is near."""
    is_requested = rules_for(signal.cause).is_requested_by_person
    may_be_drain = not is_requested and webhook_hold.may_be_drained_unseen(snapshot, signal.cause)
    is_due = signal.starts and snapshot.view.has_passed(signal.starts - snapshot.policy.timeout)
    return is_required(signal) or may_be_drain or bool(is_due)
