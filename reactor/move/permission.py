"""How a move asks `fleet` for permission to create a pod, and how it reads the answer.

A decision includes a `MoveRequest`. `fleet.plan` reads the requests of all workloads, has the
leaving nodes tainted, and stores a `Permission` for each. That wakes the workload, whose next
decision finds the answer.
"""

from reactor.causes import is_required, rules_for
from reactor.methods.method import Step
from reactor.model.objects import Pod
from reactor.model.phases import Phase
from reactor.model.reasons import Note, Reason
from reactor.model.records import MoveRecord
from reactor.model.writes import Evict
from reactor.move import demand
from reactor.move.handlers import HANDLERS
from reactor.move.progress import Queued, Running
from reactor.retries.write_failures import why_write_must_wait
from reactor.store.facts import MoveRequest, Permission
from reactor.workload.snapshot import Snapshot

# A move with a deadline waits only this long for the taints. A spare on a bad node beats no spare.
PATIENCE_FOR_OWN_FENCE = 3.0
PATIENCE_FOR_OTHER_FENCES = 1.0
_UNANSWERED = Note(Reason.FENCING, "Waiting until the leaving nodes are tainted")


def request_to_start(snapshot: Snapshot, queued: Queued, record: MoveRecord) -> MoveRequest:
    """Return the request of a move that wants to start."""
    is_leaving = not rules_for(record.cause).evicts_pod or bool(snapshot.signals_on(record.node))
    request = request_for(snapshot, record, Phase.QUEUED, node_is_leaving=is_leaving, asks=True)
    return request.with_fields(
        is_required=is_required(queued.signal),
        is_only_a_drill=demand.is_only_a_drill(snapshot, queued.pod),
        demand=demand.of_queued_move(snapshot, queued, record),
    )


def for_step(progress: Running, step: Step) -> tuple[MoveRequest, Note | None]:
    """Return the request of a running move, and the refusal if its step has to wait.

    A step needs permission if it leads to a new pod: an eviction, or the claim of a place.
    """
    move, method, snapshot = progress.move, progress.method, progress.move.snapshot
    creates_pod = isinstance(step.write, Evict) and method.eviction_creates_pod(
        move, step.write.target
    )
    asks = (creates_pod or step.needs_permission) and not why_write_must_wait(move.view, step.write)
    placed = sum(1 for pod in snapshot.pods if pod.node)
    unplaced = max(method.pods_expected(move), len(snapshot.pods)) - placed
    request = request_for(
        snapshot,
        move.record,
        progress.phase,
        node_is_leaving=move.pods.node_is_leaving,
        asks=asks,
        needs_node_for_pod=asks or (HANDLERS[progress.phase].places_pods and unplaced > 0),
        stranded_on=tuple(sorted({pod.node for pod in move.pods.on_leaving_nodes})),
    )
    request = request.with_fields(
        is_required=demand.is_running_move_required(move),
        is_only_a_drill=demand.is_only_a_drill(snapshot, move.pods.old),
        demand=demand.of_running_move(progress, request.template_pod, unplaced),
    )
    return request, answer_to(snapshot, request).refusal if asks else None


def request_for(
    snapshot: Snapshot,
    record: MoveRecord,
    phase: Phase,
    *,
    node_is_leaving: bool,
    asks: bool = False,
    needs_node_for_pod: bool = True,
    stranded_on: tuple[str, ...] = (),
) -> MoveRequest:
    """Describe the move to `fleet`, with no demand for room.

    If it `asks`, it also waits for permission to create a pod.
    """
    rules, causes = rules_for(record.cause), snapshot.causes
    if rules.evicts_pod:  # somebody is waiting, so the spare may use a node that goes only later
        causes = frozenset(cause for cause in causes if not rules_for(cause).can_wait)
    template_pod = _template_pod(snapshot, record)
    placement = template_pod.placement if template_pod and not snapshot.pods else snapshot.placement
    return MoveRequest(
        key=snapshot.workload.key,
        phase=phase,
        node=record.node,
        node_is_leaving=node_is_leaving,
        cause=record.cause,
        can_wait=rules.can_wait,
        deadline=record.deadline,
        makes_spare=record.makes_spare,
        enabled_causes=causes,
        placement=placement,
        template_pod=template_pod,
        needs_node_for_pod=needs_node_for_pod,
        stranded_on=stranded_on,
        waiting_since=_waiting_since(snapshot, record) if asks else None,
        is_early=record.early,
        market=snapshot.market_to_leave(record),
    )


def _template_pod(snapshot: Snapshot, record: MoveRecord) -> Pod | None:
    """Return a pod that needs the same room as the old one, even once that has gone.

    It has only what decides where it can run, so that the request does not change with its status.
    """
    pod = max(snapshot.pods, key=lambda one: (one.uid == record.pod_uid, one.created), default=None)
    if pod is None:  # as while a StatefulSet waits for the old one to stop
        earlier = snapshot.view.fact(MoveRequest, snapshot.workload.key)
        return earlier.template_pod if earlier else None
    return pod.as_template(record.node, record.revision)


def _waiting_since(snapshot: Snapshot, record: MoveRecord) -> float:
    earlier = snapshot.view.fact(MoveRequest, snapshot.workload.key)
    if earlier and (earlier.node, earlier.deadline) == (record.node, record.deadline):
        return earlier.waiting_since or snapshot.view.now
    return snapshot.view.now


def answer_to(snapshot: Snapshot, request: MoveRequest) -> Permission:
    """Return the answer to this very request. An answer to an earlier one counts as a refusal.

    A move with a deadline that has waited long enough for the taints goes ahead without them.
    """
    answer = snapshot.view.fact(Permission, request.key)
    if answer is None or answer.request != request:
        return Permission(key=request.key, request=request, refusal=_UNANSWERED)
    if request.deadline is None or answer.refusal is None or not passes_shortly(answer.refusal):
        return answer
    patience = PATIENCE_FOR_OTHER_FENCES if answer.own_node_is_closed else PATIENCE_FOR_OWN_FENCE
    has_waited_enough = snapshot.view.has_passed((request.waiting_since or 0.0) + patience)
    return answer.with_fields(refusal=None) if has_waited_enough else answer


def passes_shortly(refusal: Note) -> bool:
    """Say whether this wait ends by itself within seconds, and so is not worth an Event."""
    return refusal.reason in (Reason.FENCING, Reason.WAITING_FOR_HPA, Reason.SETTLING)
