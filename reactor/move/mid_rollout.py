"""Keeps a rollout from trading a healthy pod for one that is about to be lost.

A rollout removes the old pod as soon as the new one is ready, wherever that runs. So the leaving
nodes are fenced while the new pod needs a node, and it is evicted if it is starting on one of them.
"""

from reactor.causes import is_required
from reactor.model.actions import Action
from reactor.model.objects import Pod
from reactor.model.phases import Phase
from reactor.model.reasons import Note, Reason
from reactor.model.records import MethodName
from reactor.model.writes import Evict
from reactor.move import permission
from reactor.move.progress import Queued
from reactor.move.queued import Proposal, record_for
from reactor.protection.verdict import judge_move
from reactor.store.facts import MoveRequest
from reactor.workload import budgets
from reactor.workload.snapshot import Snapshot


def steer_new_pod(snapshot: Snapshot, status: Note) -> Proposal:
    """Keep the rollout's new pod off the leaving node, and evict it if it is starting there."""
    unready = [pod for pod in snapshot.pods if not pod.ready]
    old = next((pod for pod in snapshot.pods if pod.ready and _is_doomed(snapshot, pod)), None)
    is_any_serving = any(map(snapshot.is_serving, snapshot.pods))
    misplaced = next((pod for pod in unready if is_any_serving and _is_doomed(snapshot, pod)), None)
    has_revision_without_pod = snapshot.revisions != {pod.owner_uid for pod in snapshot.pods}
    needs_a_node = misplaced or has_revision_without_pod or any(not pod.node for pod in unready)
    leaver = old or misplaced
    if leaver is None or not needs_a_node:
        return Proposal(Action(status))
    verdict = judge_move(snapshot, leaver, snapshot.signals_for(leaver))
    if {note.reason for note in verdict.obstacles} != {Reason.ROLLOUT_IN_PROGRESS}:
        return Proposal(Action(status))
    # Asking as if a move were about to start gets the leaving nodes fenced.
    record = record_for(snapshot, Queued(leaver, verdict.signal), MethodName.SCALE, 1)
    request = permission.request_for(
        snapshot, record, Phase.QUEUED, node_is_leaving=True, asks=True
    )
    if misplaced is None or not _may_evict(snapshot, misplaced, request):
        return Proposal(Action(status), request)
    message = (
        f"Evicted pod {misplaced.name}, which was starting on the leaving node {misplaced.node}"
    )
    note = Note(Reason.POD_EVICTED, message)
    return Proposal(Action(note, Evict(misplaced), events=(note,)), request)


def _is_doomed(snapshot: Snapshot, pod: Pod) -> bool:
    """Say whether the pod's node is going, whatever reactor does."""
    return any(map(is_required, snapshot.signals_on(pod.node)))


def _may_evict(snapshot: Snapshot, pod: Pod, request: MoveRequest) -> bool:
    """Say whether the pod can be evicted, and its successor would then land on another node."""
    node = snapshot.nodes[pod.node]
    is_closed = node.fenced or node.repels(pod.placement)
    is_permitted = is_closed and permission.answer_to(snapshot, request).refusal is None
    return is_permitted and budgets.allow_eviction_of(snapshot, pod)
