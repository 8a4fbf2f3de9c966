"""Answers every workload's request to create a pod, and chooses the nodes to taint.

`plan` is a pure function, and keeps no state. It does read its own last answers, but only to break
ties and to time a wait, so that a turn or a fence that is on its way is not handed to another.
"""

from collections.abc import Container
from dataclasses import dataclass

from reactor.fleet.fences import FenceLayout, NodesToAvoid, choose_fences, has_lasting_fence
from reactor.fleet.room_sharing import share_room, why_no_room_is_coming
from reactor.fleet.same_node import waits_on_shared_nodes
from reactor.fleet.shunning import shunned_by
from reactor.fleet.turns import Turns
from reactor.model.objects import Key, Node, node_key
from reactor.model.phases import Phase
from reactor.model.reasons import Note, Reason
from reactor.model.writes import FENCING
from reactor.retries.write_failures import write_backing_off
from reactor.store.facts import Fence, GiveWay, MoveRequest, Permission, Shun, WantedPlaceholder
from reactor.store.view import View

_PATIENCE_FOR_SHUNNING = 0.7  # the seconds for which a move waits for PreferNoSchedule taints


@dataclass(frozen=True, slots=True)
class Plan:
    """The facts that the engine stores in place of those of the last plan."""

    permissions: tuple[Permission, ...]  # one for each request that is waiting; it may be a refusal
    fences: tuple[Fence, ...]  # the nodes to taint NoSchedule
    shuns: tuple[Shun, ...]  # the nodes to taint PreferNoSchedule
    giving_way: tuple[GiveWay, ...]  # the optional moves to call off
    placeholders: tuple[WantedPlaceholder, ...]


def plan(view: View) -> Plan:
    """Return the plan for all the requests in the store.

    First it finds the queued moves that have to wait: for another move off their node, for a turn,
    for room, or because the cap on fences is reached. It then chooses the taints for the others.
    Each of those gets permission once its taints are on the nodes.
    """
    requests = view.facts(MoveRequest)
    nodes_to_avoid = NodesToAvoid(view, requests)
    waiting = waits_on_shared_nodes(view, requests)
    waiting |= _wait_for_turns(view, nodes_to_avoid, requests, waiting)
    shares = share_room(view, [request for request in requests if request.key not in waiting])
    waiting |= shares.waiting
    asking = set(shares.asking)
    while True:
        active = [
            one for one in requests if one.key not in waiting or one.phase is not Phase.QUEUED
        ]
        placing = [*active, *(_as_placeholder(one) for one in requests if one.key in asking)]
        layout = choose_fences(view, nodes_to_avoid, placing)
        past_the_cap = {request.key for request in placing if _waits_for_the_cap(request, layout)}
        if not past_the_cap:
            break
        # They will not start, so nothing else is fenced for their sake.
        waiting |= dict.fromkeys(past_the_cap, _too_many(layout))
        asking -= past_the_cap

    fence_is_pending: dict[int, bool] = {}  # for each set of nodes to avoid
    # A queued move's placeholder waits for the fences, as a spare would.
    may_ask = {
        request.key
        for request in placing
        if request.key not in asking
        or _has_placeholder(view, request)
        or _answer(view, nodes_to_avoid, layout, request, fence_is_pending).refusal is None
    }
    shunned = shunned_by(view, active, layout.capped)
    grants = (
        Permission(key=request.key, request=request, refusal=waiting[request.key])
        if request.key in waiting
        else _wait_for_shunning(
            view,
            _answer(view, nodes_to_avoid, layout, request, fence_is_pending),
            shunned.get(request.key, frozenset()) - layout.fenced,
        )
        for request in requests
        if request.waiting_since is not None
    )
    shuns = frozenset().union(*shunned.values()) - layout.fenced
    return Plan(
        tuple(grants),
        tuple(Fence(key=node_key(name)) for name in sorted(layout.fenced)),
        tuple(Shun(key=node_key(name)) for name in sorted(shuns)),
        tuple(shares.giving_way),
        tuple(one for one in shares.placeholders if one.workload in may_ask),
    )


def _as_placeholder(request: MoveRequest) -> MoveRequest:
    """Return a queued request with only the fences that its placeholder needs.

    An early move's placeholder avoids markets by its node affinity, so they need no fence.
    """
    return request.with_fields(market="", node_is_leaving=False) if request.market else request


def _has_placeholder(view: View, request: MoveRequest) -> bool:
    wish = request.demand.placeholder
    return wish is not None and view.placeholder(wish.name) is not None


def _wait_for_shunning(view: View, grant: Permission, shunned: frozenset[str]) -> Permission:
    """Return the permission, or a refusal while the `shunned` nodes are still being tainted.

    Those taints are only a preference, so a move waits no more than a moment for them.
    """
    if not shunned:
        return grant
    earlier = view.fact(Permission, grant.key)
    since = (earlier.shunning_since if earlier else None) or view.now
    is_marked = all(node.shunned for node in filter(None, map(view.node, shunned)))
    if grant.refusal or is_marked or view.has_passed(since + _PATIENCE_FOR_SHUNNING):
        return grant.with_fields(shunning_since=since)
    refusal = Note(Reason.FENCING, "Marking the nodes that are likely to go next")
    return grant.with_fields(shunning_since=since, refusal=refusal)


def _wait_for_turns(
    view: View, nodes_to_avoid: NodesToAvoid, requests: list[MoveRequest], others: Container[Key]
) -> dict[Key, Note]:
    """Hand out turns, and return why each queued move that needs one and gets none has to wait.

    The requests that had a turn in the last plan come first, and then those that have waited
    longest. Those in `others` are waiting for something else, and get none.
    """

    def order(request: MoveRequest) -> tuple[bool, float, Key]:
        earlier = view.fact(Permission, request.key)
        return not (earlier and earlier.has_turn), request.waiting_since or 0.0, request.key

    paced = (one for one in requests if one.phase is Phase.QUEUED and one.is_paced)
    queued = [request for request in paced if request.key not in others]
    if not queued:
        return {}
    turns, waiting = Turns(view, requests), {}
    for request in sorted(queued, key=order):
        node = nodes_to_avoid.own_node(request)
        failure = write_backing_off(view, node, FENCING) if node and not node.fenced else None
        refusal = failure.note if failure else None
        if refusal is None and nodes_to_avoid.is_in_the_way(request):
            refusal = Note(Reason.PACED, "Waiting while a spare with a deadline is placed")
        if refusal := refusal or why_no_room_is_coming(view, request) or turns.ask(request):
            waiting[request.key] = refusal
    return waiting


def _waits_for_the_cap(request: MoveRequest, layout: FenceLayout) -> bool:
    """Say whether a queued move must not start, since the cap denies its own node a fence.

    A move with a deadline starts regardless. So does an early one, which has room in another
    market, and for which the nodes past the cap are shunned.
    """
    is_exempt = request.deadline is not None or request.market
    return request.phase is Phase.QUEUED and not is_exempt and request.node in layout.capped


def _answer(
    view: View,
    nodes_to_avoid: NodesToAvoid,
    layout: FenceLayout,
    request: MoveRequest,
    fence_is_pending: dict[int, bool],
) -> Permission:
    """Return permission for the request, or a refusal while its fences are not all in place.

    No move waits for a fence that is past the cap, and most do not wait for one whose write fails.
    `fence_is_pending` caches that for each set of nodes to avoid.
    """

    def is_awaited(node: Node) -> bool:
        if has_lasting_fence(view, node) or node.name in layout.capped:
            return False
        return not view.write_failure_of(node, FENCING)

    others, own = nodes_to_avoid.to_avoid(request), nodes_to_avoid.own_node(request)
    if id(others) not in fence_is_pending:
        wanted = (node for name, node in others.items() if name not in nodes_to_avoid.left_open)
        fence_is_pending[id(others)] = any(map(is_awaited, wanted))
    # A move that can wait does not start until its own node is closed, whatever that takes.
    can_wait = request.can_wait and request.phase is Phase.QUEUED
    own_is_open = own is not None and (
        is_awaited(own) or (can_wait and not has_lasting_fence(view, own))
    )
    refusal = None
    if own_is_open or fence_is_pending[id(others)]:
        which = f"node {request.node}" if own_is_open else "other leaving nodes"
        refusal = Note(Reason.FENCING, f"Tainting {which}, so that the spare lands elsewhere")
    stranded_by_cap = request.stranded_on and not layout.capped.isdisjoint((request.node, *others))
    if stranded_by_cap and nodes_to_avoid.all_are_leaving:
        refusal = _too_many(layout)  # another pod would fare no better
    return Permission(
        key=request.key,
        request=request,
        refusal=refusal,
        has_turn=request.is_paced,
        own_node_is_closed=not own_is_open,
        warning=_too_many(layout) if request.node in layout.capped else None,
    )


def _too_many(layout: FenceLayout) -> Note:
    """Return the note that says that the cap on fences has been reached."""
    message = f"No more than {layout.cap} nodes may be tainted because of notices alone"
    return Note(Reason.TOO_MANY_NOTICES, message)
