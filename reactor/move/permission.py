"""What a move asks of the fleet, and what it makes of the answer."""

from dataclasses import replace

from reactor.causes import early_moves, rules_for
from reactor.methods import next_method
from reactor.model.objects import Pod
from reactor.model.phases import Phase
from reactor.model.reasons import Note, Reason
from reactor.model.records import MoveRecord
from reactor.store.facts import MoveRequest, Permission
from reactor.workload.snapshot import Snapshot

# A move with a deadline waits this long for fences. A spare on a bad node beats no spare.
PATIENCE_FOR_OWN_FENCE = 3.0
PATIENCE_FOR_OTHER_FENCES = 1.0

_UNANSWERED = Note(Reason.FENCING, "Waiting until the leaving nodes are tainted")


def request_for(snapshot: Snapshot, record: MoveRecord, phase: Phase) -> MoveRequest:
    causes, market = snapshot.causes, snapshot.market_to_leave(record)
    like, is_choosing = _example(snapshot, record), bool(market) and phase is Phase.QUEUED
    return MoveRequest(
        key=snapshot.workload.key,
        phase=phase,
        node=record.node,
        cause=record.cause,
        can_wait=rules_for(record.cause).can_wait,
        deadline=record.deadline,
        enabled_causes=frozenset(
            one
            for one in causes
            if not (rules_for(one).can_wait and rules_for(record.cause).evicts_pod)
        ),
        placement=snapshot.placement,
        template_pod=like,
        is_early=record.early,
        market=market,
        needs_a_node=is_choosing
        and like is not None
        and not early_moves.has_room_in_safer_market(
            snapshot.view,
            snapshot.nodes[record.node],
            next_method(snapshot).new_pods(snapshot, like),
            snapshot.pods,
        ),
        started=record.started if market and phase is not Phase.QUEUED else None,
        node_is_leaving=not rules_for(record.cause).evicts_pod
        or bool(snapshot.signals_on(record.node)),
    )


def _example(snapshot: Snapshot, record: MoveRecord) -> Pod | None:
    """As the old pod, even once that has gone, and less what changes as a pod runs."""
    pod = max(snapshot.pods, key=lambda one: (one.uid == record.pod_uid, one.created), default=None)
    return pod and replace(pod.as_scheduled(), node=record.node, owner_uid=record.revision)


def asking(snapshot: Snapshot, request: MoveRequest) -> MoveRequest:
    """The request, asking for leave to make a pod."""
    earlier = snapshot.view.fact(MoveRequest, request.key)
    same = earlier and (earlier.node, earlier.deadline) == (request.node, request.deadline)
    since = earlier.waiting_since if earlier and same else None
    return replace(request, needs_node_for_pod=True, waiting_since=since or snapshot.view.now)


def permission_for(snapshot: Snapshot, request: MoveRequest) -> Permission:
    """The fleet's answer to this very request, less a wait that its deadline cannot afford."""
    grant = snapshot.view.fact(Permission, request.key)
    if grant is None or grant.request != request:
        return Permission(key=request.key, request=request, refusal=_UNANSWERED)
    if request.deadline is None or grant.refusal is None or not passes_shortly(grant.refusal):
        return grant
    patience = PATIENCE_FOR_OTHER_FENCES if grant.own_node_is_closed else PATIENCE_FOR_OWN_FENCE
    is_over = snapshot.view.has_passed((request.waiting_since or 0.0) + patience)
    return replace(grant, refusal=None) if is_over else grant


def passes_shortly(refusal: Note) -> bool:
    return refusal.reason in (Reason.FENCING, Reason.WAITING_FOR_HPA)
