"""Limits how many of the moves that can wait run at once.

Such a move, as for drift, needs a *turn*. There are `--max-paced-surges` turns, and a move also has
to fit into the disruption budget of its Karpenter NodePool. An *offer* is a move that only opens a
PodDisruptionBudget, so that Karpenter may consolidate the node. Each pool has at most one node on
offer.
"""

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
        self._holders: set[Key] = set()  # the workloads that have a turn
        # By pool, the nodes that Karpenter is disrupting or that a move with a turn is leaving.
        self._busy: dict[str, set[str]] = defaultdict(set)
        self._on_offer: dict[str, str] = {}  # by pool, the node that is on offer
        self._placing_offer = ""  # a node on offer whose spare has yet to be scheduled
        # How many nodes each pool's budgets allow to be disrupted for a cause.
        self._allowed: dict[tuple[str, Cause], int | None] = {}
        for node in view.disrupted_nodes():
            self._busy[node.pool].add(node.name)
        for request in requests:
            if request.is_paced and request.phase not in (Phase.QUEUED, Phase.STUCK):
                self._give(request, view.node(request.node), ())

    def ask(self, request: MoveRequest) -> Note | None:
        """Give the request a turn and return None, or return what it has to wait for."""
        node, verdict = self._view.node(request.node), self._verdict_on_node(request)
        if verdict.obstacle or request.key in self._holders:
            return verdict.obstacle
        cap = self._view.settings.max_paced_surges
        if len(self._holders | {request.key, *verdict.together}) > cap:
            message = f"Waiting for one of the {cap} turns that --max-paced-surges allows"
            return Note(Reason.PACED, message)
        if node and (message := self._why_wait(node, request.cause)):
            return Note(Reason.PACED, message)
        self._give(request, node, verdict.together)
        return None

    def _verdict_on_node(self, request: MoveRequest) -> NodeVerdict:
        """Return whether the move would free its node for Karpenter, if that is its purpose."""
        if not rules_for(request.cause).karpenter_reason:
            return NodeVerdict()
        assessment = self._view.fact(Assessment, node_key(request.node))
        return assessment.verdicts.get(request.cause, _UNJUDGED) if assessment else _UNJUDGED

    def _give(self, request: MoveRequest, node: Node | None, together: tuple[Key, ...]) -> None:
        """Count a turn for the request, and for each workload that has to move together with it."""
        self._holders.update((request.key, *together))
        if node is None:
            return
        self._busy[node.pool].add(node.name)
        if not rules_for(request.cause).must_leave:
            self._on_offer[node.pool] = node.name
            if request.needs_node_for_pod:
                self._placing_offer = node.name

    def _why_wait(self, node: Node, cause: Cause) -> str:
        """Say which offer or NodePool budget delays a move off this node, or return ""."""
        # Two nodes on offer could each count on the other's room.
        rivals = {self._placing_offer, self._on_offer.get(node.pool, "")} - {"", node.name}
        if not rules_for(cause).must_leave and rivals:
            return "Waiting while another node is being freed for Karpenter"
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
