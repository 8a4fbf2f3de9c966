"""A deadline during a rollout. No move can start, but the new revision's pod is a spare already."""

from dataclasses import replace

from reactor.causes import most_pressing
from reactor.model.phases import Phase
from reactor.model.reasons import Note, Reason
from reactor.model.records import MethodName
from reactor.model.writes import Evict
from reactor.move import permission
from reactor.move.candidates import Candidate, record_for
from reactor.protection.verdict import judge_move
from reactor.workload import budgets
from reactor.workload.decision import Decision
from reactor.workload.snapshot import Snapshot


def steer(snapshot: Snapshot, waiting: Decision) -> Decision:
    """Keeps the new pod off the node that is going, and has it made again if it is there."""
    pods = [pod for pod in snapshot.pods if not pod.ready]
    old = next((pod for pod in snapshot.pods if pod.ready and _is_due(snapshot, pod.node)), None)
    doomed = next((pod for pod in pods if _is_due(snapshot, pod.node)), None)
    has_revision_without_pod = snapshot.revisions != {pod.owner_uid for pod in snapshot.pods}
    if old is None or not (doomed or has_revision_without_pod or any(not pod.node for pod in pods)):
        return waiting
    verdict = judge_move(snapshot, old, snapshot.signals_for(old))
    if {note.reason for note in verdict.obstacles} != {Reason.ROLLOUT_IN_PROGRESS}:
        return waiting
    record = record_for(snapshot, Candidate(old, verdict.signal), MethodName.SCALE, 1)
    request = permission.request_for(snapshot, record, Phase.QUEUED)
    request = permission.asking(snapshot, request)
    waiting = replace(waiting, request=request)
    node = snapshot.nodes[doomed.node] if doomed else None
    is_closed = doomed and node and (node.fenced or node.repels(doomed.placement))
    if not (doomed and is_closed) or permission.permission_for(snapshot, request).refusal:
        return waiting
    if not budgets.allow_eviction_of(snapshot, doomed):
        return waiting
    message = f"Evicted pod {doomed.name}, which was starting on the leaving node {doomed.node}"
    note = Note(Reason.POD_EVICTED, message)
    return replace(waiting, status=note, write=Evict(doomed), events=(note,))


def _is_due(snapshot: Snapshot, node: str) -> bool:
    signal = most_pressing(snapshot.signals_on(node))
    return signal is not None and signal.deadline is not None
