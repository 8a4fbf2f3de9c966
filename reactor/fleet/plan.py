"""One pure function from every workload's request to an answer for each, and the fences.

It keeps nothing. Its last answers are among what it reads, but only to break ties, so that a turn
or a fence that is on its way is not handed to another.
"""

from dataclasses import dataclass, replace

from reactor.fleet.fences import Layout, Surroundings, is_closed, lay_out
from reactor.fleet.shunning import shunned_by
from reactor.fleet.turns import Turns
from reactor.model.facts import Fence, Grant, Request, Shun
from reactor.model.failures import failure_of, pausing
from reactor.model.objects import Key, Node, node_key
from reactor.model.reasons import Note, Reason
from reactor.model.transitions import Phase
from reactor.model.view import View
from reactor.model.writes import FENCING

_PATIENCE_FOR_SHUNNING = 0.7


@dataclass(frozen=True, slots=True)
class Plan:
    grants: tuple[Grant, ...]
    fences: tuple[Fence, ...]
    shuns: tuple[Shun, ...]


def plan(view: View) -> Plan:
    requests = view.facts(Request)
    surroundings = Surroundings(view, requests)
    waiting = _wait_for_turns(view, surroundings, requests)
    for request in requests:
        if request.phase is Phase.QUEUED and surroundings.would_take_room(request):
            waiting[request.key] = Note(Reason.PACED, "Waiting while another pod is placed")
    while True:
        active = [request for request in requests if request.key not in waiting]
        layout = lay_out(view, surroundings, active)
        past_the_cap = [one for one in active if _waits_for_the_cap(one, surroundings, layout)]
        if not past_the_cap:
            break
        # They will not start, so nothing else is fenced for their sake.
        waiting |= {request.key: _too_many(layout) for request in past_the_cap}

    missing: dict[int, bool] = {}  # for each set of nodes to avoid, whether a fence is on its way
    shunned = shunned_by(view, active)
    grants = (
        Grant(key=request.key, request=request, refusal=waiting[request.key])
        if request.key in waiting
        else _steered(
            view,
            _answer(view, surroundings, layout, request, missing),
            shunned.get(request.key, frozenset()) - layout.fenced,
        )
        for request in requests
        if request.asking_since is not None
    )
    shuns = frozenset().union(*shunned.values()) - layout.fenced
    return Plan(
        tuple(grants),
        tuple(Fence(key=node_key(name)) for name in sorted(layout.fenced)),
        tuple(Shun(key=node_key(name)) for name in sorted(shuns)),
    )


def _steered(view: View, grant: Grant, shunned: frozenset[str]) -> Grant:
    """A move waits only a moment for a preference."""
    if not shunned:
        return grant
    earlier = view.fact(Grant, grant.key)
    since = (earlier.steered_since if earlier else None) or view.now
    is_marked = all(node.shunned for node in filter(None, map(view.node, shunned)))
    if grant.refusal or is_marked or view.passed(since + _PATIENCE_FOR_SHUNNING):
        return replace(grant, steered_since=since)
    refusal = Note(Reason.FENCING, "Marking the nodes that are likely to go next")
    return replace(grant, steered_since=since, refusal=refusal)


def _wait_for_turns(
    view: View, surroundings: Surroundings, requests: list[Request]
) -> dict[Key, Note]:
    def order(request: Request) -> tuple[bool, float, Key]:
        earlier = view.fact(Grant, request.key)
        return not (earlier and earlier.has_turn), request.asking_since or 0.0, request.key

    queued = [one for one in requests if one.phase is Phase.QUEUED and one.takes_turns]
    if not queued:
        return {}
    turns, waiting = Turns(view, requests), {}
    for request in sorted(queued, key=order):
        node = surroundings.own_node(request)
        failure = pausing(view, node, FENCING) if node and not node.fenced else None
        refusal = failure.note if failure else None
        if refusal is None and surroundings.is_in_the_way(request):
            refusal = Note(Reason.PACED, "Waiting while a spare with a deadline is placed")
        if refusal := refusal or turns.ask(request):
            waiting[request.key] = refusal
    return waiting


def _waits_for_the_cap(request: Request, surroundings: Surroundings, layout: Layout) -> bool:
    if request.phase is not Phase.QUEUED or request.deadline is not None:
        return False
    if request.market:  # its spare would land on a node that is left open, and be given up
        return request.needs_a_node and not layout.capped.isdisjoint(surroundings.to_avoid(request))
    return request.node in layout.capped


def _answer(
    view: View,
    surroundings: Surroundings,
    layout: Layout,
    request: Request,
    missing: dict[int, bool],
) -> Grant:
    def is_awaited(node: Node) -> bool:
        if is_closed(view, node) or node.name in layout.capped:
            return False
        return not failure_of(view, node, FENCING)

    others, own = surroundings.to_avoid(request), surroundings.own_node(request)
    if id(others) not in missing:
        wanted = (node for name, node in others.items() if name not in surroundings.left_open)
        missing[id(others)] = any(map(is_awaited, wanted))
    # A move that can wait does not start until its own node is closed, whatever that takes.
    can_wait = request.cause.paced and request.phase is Phase.QUEUED
    own_is_open = own is not None and (is_awaited(own) or (can_wait and not is_closed(view, own)))
    refusal = None
    if own_is_open or missing[id(others)]:
        which = f"node {request.node}" if own_is_open else "other leaving nodes"
        refusal = Note(Reason.FENCING, f"Tainting {which}, so that the spare lands elsewhere")
    is_short = request.stranded_on and not layout.capped.isdisjoint((request.node, *others))
    if is_short and surroundings.all_are_leaving:
        refusal = _too_many(layout)  # another pod would fare no better
    return Grant(
        key=request.key,
        request=request,
        refusal=refusal,
        has_turn=request.takes_turns,
        own_node_is_closed=not own_is_open,
        warning=_too_many(layout) if request.node in layout.capped else None,
    )


def _too_many(layout: Layout) -> Note:
    message = f"No more than {layout.cap} nodes may be tainted on the word of notices alone"
    return Note(Reason.TOO_MANY_NOTICES, message)
