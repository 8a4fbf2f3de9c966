"""Turns for the moves that can wait."""

from collections import defaultdict
from collections.abc import Iterable

from reactor.causes import rules_for
from reactor.causes.node_pools import allowed_disruptions
from reactor.model.notices import Cause
from reactor.model.objects import Key, Node, node_key
from reactor.model.phases import Phase
from reactor.model.reasons import Note, Reason
from reactor.store.facts import Assessment, MoveRequest, NodeVerdict
from reactor.store.view import View

_UNJUDGED = NodeVerdict(Note(Reason.FENCING, "Judging its node"))


class Turns:
    """Counts the turns that running moves hold, and hands out the rest in the order of asking."""

    def __init__(self, view: View, requests: Iterable[MoveRequest]) -> None:
        self._view = view
        self._holders: set[Key] = set()
        self._busy: dict[str, set[str]] = defaultdict(set)  # nodes, by pool
        self._on_offer: dict[str, str] = {}  # a node, by pool
        self._placing_offer = ""
        self._allowed: dict[tuple[str, Cause], int | None] = {}
        for node in view.disrupted_nodes():
            self._busy[node.pool].add(node.name)
        for request in requests:
            if request.is_paced and request.phase not in (Phase.QUEUED, Phase.STUCK):
                self._give(request, view.node(request.node), ())

    def ask(self, request: MoveRequest) -> Note | None:
        """Give the request a turn, or say what it waits for."""
        node, outlook = self._view.node(request.node), self._outlook(request)
        if outlook.obstacle or request.key in self._holders:
            return outlook.obstacle
        cap = self._view.settings.max_paced_surges
        if len(self._holders | {request.key, *outlook.together}) > cap:
            message = f"Waiting for one of the {cap} turns that --max-paced-surges allows"
            return Note(Reason.PACED, message)
        if node and (message := self._why_wait(node, request.cause)):
            return Note(Reason.PACED, message)
        self._give(request, node, outlook.together)
        return None

    def _outlook(self, request: MoveRequest) -> NodeVerdict:
        if not rules_for(request.cause).karpenter_reason:
            return NodeVerdict()
        assessment = self._view.fact(Assessment, node_key(request.node))
        return assessment.verdicts.get(request.cause, _UNJUDGED) if assessment else _UNJUDGED

    def _give(self, request: MoveRequest, node: Node | None, together: tuple[Key, ...]) -> None:
        self._holders.update((request.key, *together))
        if node is None:
            return
        self._busy[node.pool].add(node.name)
        if not rules_for(request.cause).must_leave:
            self._on_offer[node.pool] = node.name
            if request.needs_node_for_pod:
                self._placing_offer = node.name

    def _why_wait(self, node: Node, cause: Cause) -> str:
        # Two nodes on offer could each count on the other's room.
        rivals = {self._placing_offer, self._on_offer.get(node.pool, "")} - {"", node.name}
        if not rules_for(cause).must_leave and rivals:
            return "Waiting while another node is on offer"
        pool = self._view.pool_of(node)
        if pool is None:
            return ""
        if (pool.name, cause) not in self._allowed:
            self._allowed[pool.name, cause] = allowed_disruptions(
                self._view, pool, rules_for(cause).karpenter_reason
            )
        allowed, busy = self._allowed[pool.name, cause], self._busy[pool.name]
        if allowed is not None and len(busy) - (node.name in busy) >= allowed:
            return f"The disruption budget of NodePool {pool.name} has no room now"
        return ""
