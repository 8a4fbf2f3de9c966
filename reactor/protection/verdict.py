"""Would this pod be moved now, and if not, why, and until when?

The phases, the webhook, a node's obstacles, the commands and the metrics all ask here. It reads
only what every process can see: a wait that the leader works out is stored as a back-off.
"""

from dataclasses import dataclass

from reactor.causes import most_pressing
from reactor.model.notices import Signal
from reactor.model.objects import Pod
from reactor.model.reasons import CANNOT_MOVE, Note, Reason
from reactor.model.records import Backoff
from reactor.protection.obstacles import refusals
from reactor.retries import backoff
from reactor.workload.snapshot import Snapshot


@dataclass(frozen=True, slots=True)
class Verdict:
    """It moves, or it cannot, or else it waits."""

    signal: Signal  # the one that it would move for
    obstacles: tuple[Note, ...]  # those that last come first
    backoff: Backoff | None  # the one that holds it back; it says until when
    why_not: Note | None

    @property
    def would_move(self) -> bool:
        return self.why_not is None

    @property
    def cannot_move(self) -> bool:
        return any(map(_lasts, self.obstacles))


def judge_move(snapshot: Snapshot, pod: Pod, signals: list[Signal]) -> Verdict:
    node, replicas = snapshot.nodes.get(pod.node), snapshot.workload.replicas
    last = backoff.backoff_on(snapshot, node) if node else None
    free = [one for one in signals if not (last and backoff.holds_back(snapshot, last, one, pod))]
    signal = most_pressing(free or signals, pod.termination_grace)
    assert signal is not None
    obstacles = sorted(refusals(snapshot, pod, signal), key=lambda note: not _lasts(note))
    if replicas > snapshot.policy.up_to_replicas:
        message = f"Its {replicas} replicas are more than reactor/up-to-replicas"
        obstacles.insert(0, Note(Reason.ENOUGH_REPLICAS, message))
    if pause := snapshot.pause:
        obstacles.insert(0, pause)
    waiting = None if free else last
    why_not = next(iter(obstacles), backoff.describe(waiting, pod.node) if waiting else None)
    return Verdict(signal, tuple(obstacles), waiting, why_not)


def _lasts(obstacle: Note) -> bool:
    return obstacle.reason in CANNOT_MOVE and not obstacle.is_temporary
