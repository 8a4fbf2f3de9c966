"""Works out what room a move has yet to get, for `fleet` to share out between all moves."""

from reactor.causes import early_moves, is_required, rules_for
from reactor.methods import method_for
from reactor.model.node_groups import NodeSupply
from reactor.model.notices import DRILL
from reactor.model.objects import Pod
from reactor.model.phases import Phase
from reactor.model.placeholders import PlaceholderWish
from reactor.model.records import MoveRecord
from reactor.move import autoscaler_hints
from reactor.move.handlers import HANDLERS, Hints
from reactor.move.progress import Queued, Running
from reactor.scheduling.node_autoscalers import node_supply
from reactor.scheduling.placeholders import placeholder_for, why_no_placeholder, wish_for
from reactor.scheduling.room import nodes_of
from reactor.store.facts import Demand
from reactor.workload import webhook_hold
from reactor.workload.place import search_place
from reactor.workload.running_move import RunningMove
from reactor.workload.snapshot import Snapshot


def of_queued_move(snapshot: Snapshot, queued: Queued, record: MoveRecord) -> Demand:
    """Return the demand of a move that is about to start."""
    view, pod, rules = snapshot.view, queued.pod, rules_for(record.cause)
    if rules.evicts_pod and not snapshot.signals_on(pod.node):
        return Demand()  # its node stays, so the spare may run there
    method = method_for(record.method, snapshot.workload)
    new_pods = [*method.new_pods(snapshot, pod), *queued.other_old_pods]
    wish = None
    if not (is_required(queued.signal) or why_no_placeholder(view, pod)):
        market = snapshot.market_to_leave(record)
        avoided = early_moves.markets_to_avoid(view, market) if market else ()
        wish = wish_for(pod.name, pod.uid, snapshot.policy.timeout, *avoided)
    return Demand(
        new_pods=tuple(one.as_template(one.node, one.owner_uid) for one in new_pods),
        replica_nodes=_replica_nodes(snapshot, record),
        supply=node_supply(view, snapshot.nodes[pod.node]),
        may_be_drained_unseen=webhook_hold.may_be_drained_unseen(snapshot, record.cause),
        placeholder=wish if method.makes_spare() else None,
    )


def of_running_move(progress: Running, template_pod: Pod | None, unplaced: int) -> Demand:
    """Return the demand of a move of whose expected pods `unplaced` have no node."""
    move, method, record = progress.move, progress.method, progress.move.record
    pods, view = move.pods, move.view
    supply = node_supply(view, pods.node) if pods.node else NodeSupply.UNKNOWN
    # Room is kept for a StatefulSet's successor only if it could otherwise wait for ever.
    needs_successor = not method.spare_replaces_old_pod() and pods.node_is_leaving
    if needs_successor and supply is not NodeSupply.YES and record.deadline is None:
        unplaced += len(pods.old_pods)
    is_going_on = HANDLERS[progress.phase].places_pods
    placed = (pod for pod in pods.new_pods if pod.node)
    place = record.place
    if progress.phase is Phase.FINDING_PLACE and pods.old:
        place = search_place(move.snapshot, pods.old, record).node
    return Demand(
        new_pods=(template_pod,) * unplaced if template_pod and is_going_on else (),
        replica_nodes=_replica_nodes(move.snapshot, record),
        placed_spares=tuple(pod.as_template(pod.node, pod.owner_uid) for pod in placed),
        supply=supply,
        placeholder=_wish_of(progress) if is_going_on else None,
        place=place,
        has_claimed_place=bool(record.place),
    )


def is_running_move_required(move: RunningMove) -> bool:
    """Say whether the old pod has gone, or is going whatever reactor does."""
    old = move.pods.old
    if old is None or move.pods.old_is_lost or move.record.deadline:
        return True
    return any(map(is_required, move.snapshot.signals_for(old)))


def is_only_a_drill(snapshot: Snapshot, old: Pod | None) -> bool:
    """Say whether the old pod has to go for a drill, and for nothing else."""
    required = list(filter(is_required, snapshot.signals_for(old))) if old else []
    return bool(required) and all(one.source == DRILL and not one.evicting for one in required)


def _wish_of(progress: Running) -> PlaceholderWish | None:
    """Return the wish for a placeholder, unless a node autoscaler has to be told of it first."""
    move, method, record = progress.move, progress.method, progress.move.record
    if not method.wants_placeholder(move):
        return None
    is_new = placeholder_for(move.view, record.pod, record.pod_uid) is None
    old = move.pods.old if is_new and HANDLERS[progress.phase].hints is Hints.ADD else None
    if old and autoscaler_hints.add(move.snapshot, old, record, method):
        return None
    return wish_for(record.pod, record.pod_uid, move.policy.timeout)


def _replica_nodes(snapshot: Snapshot, record: MoveRecord) -> tuple[str, ...]:
    """Return the nodes of the pods that will still run when the next one is scheduled."""
    return nodes_of(pod for pod in snapshot.pods if record.makes_spare or pod.uid != record.pod_uid)
