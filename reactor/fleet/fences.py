"""Chooses the nodes to *fence*: to taint NoSchedule, so that no move's spare lands on them.

A fence stays only as long as a move needs it, and only on a node that the move's spare could use.
Nodes other than the move's own are fenced only while that spare has no node.

A *notice* is a message that says that a node is leaving, and anyone who can write to the topic can
send one. So there is a *cap* on the number of fenced nodes whose own state shows nothing.

An *early* move leaves a spot node that is only likely to go. Its spare also has to stay out of that
node's *market*, which is its instance type in its zone, and out of the markets that are in a
*wave*, having just lost nodes.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

from reactor.causes import can_wait, enabled_causes, rules_for
from reactor.causes.early_moves import markets_to_avoid
from reactor.model.notices import Cause
from reactor.model.objects import Key, Node, Pod, node_key
from reactor.model.phases import Phase
from reactor.model.placement import Placement
from reactor.model.writes import FENCING, UNFENCING
from reactor.scheduling.open_nodes import has_space
from reactor.scheduling.room import room_in
from reactor.store.facts import Fence, FenceChange, MoveRequest, NodeSignals
from reactor.store.view import View

LOWEST_CAP = 3  # the cap is never lower than this, however small the cluster is


class Need(IntEnum):
    """Why a node needs a fence. If the cap is reached, lower values get their fences first."""

    DEADLINE = 0  # a move with a deadline is leaving it, and has a pod to place
    RUNNING = 1  # another running move is leaving it
    QUEUED = 2  # a move that has yet to start is leaving it
    ELSEWHERE = 3  # the spare of a move off another node could land on it


@dataclass(frozen=True, slots=True)
class FenceLayout:
    """The names of the nodes that should have a fence now, and of those that the cap leaves out."""

    fenced: frozenset[str]
    capped: frozenset[str]  # wanted, but past the cap
    cap: int  # 0 if no fence rests on a notice alone, so that it was not worked out


class NodesToAvoid:
    """Works out which nodes each request's next pod has to stay off.

    That depends on where the pod can run, on its workload's enabled causes, and on whether it has a
    deadline. Requests that agree in these get the very same dict, so callers can cache by its `id`.

    `left_open` names the leaving nodes that are kept unfenced for a spare with a deadline.
    """

    def __init__(self, view: View, requests: Sequence[MoveRequest]) -> None:
        self._view = view
        self._to_avoid: dict[tuple[Placement, frozenset[Cause], bool], dict[str, Node]] = {}
        self._own_nodes: dict[tuple[str, Placement], Node | None] = {}
        self._markets: dict[Key, dict[str, Node]] = {}
        placements_with_deadline = {
            one.placement for one in requests if one.needs_node_for_pod and one.deadline is not None
        }
        # A new node might come too late, so a spare with a deadline may use a drifted one.
        self.left_open = frozenset(
            node_signals.node.name
            for node_signals in (self._leaving_nodes if placements_with_deadline else ())
            if all(can_wait(signal) for signal in node_signals.due)
            and any(map(node_signals.node.admits, placements_with_deadline))
        )

    @cached_property
    def _leaving_nodes(self) -> list[NodeSignals]:
        return [
            node_signals
            for node_signals in self._view.facts(NodeSignals)
            if node_signals.is_leaving
        ]

    @property
    def all_are_leaving(self) -> bool:
        return len(self._leaving_nodes) >= self._view.count("Node")

    def own_node(self, request: MoveRequest) -> Node | None:
        """Return the node that the move is leaving, if it has to be fenced for that reason.

        For an early move it is None, since `to_avoid` covers its node with the rest of its market.
        """
        if not request.node_is_leaving or request.market:
            return None
        alike = request.node, request.placement
        if alike not in self._own_nodes:
            node = self._view.node(request.node)
            self._own_nodes[alike] = (
                node if node and _needs_fence(node, request.placement) else None
            )
        return self._own_nodes[alike]

    def to_avoid(self, request: MoveRequest) -> dict[str, Node]:
        """Return the nodes on which the request's next pod could land but must not, by name."""
        leaving = self._leaving_for(request)
        if not (request.market and request.needs_node_for_pod and request.template_pod):
            return leaving
        if request.key not in self._markets:
            self._markets[request.key] = leaving | self._open_in_market(
                request, request.template_pod
            )
        return self._markets[request.key]

    def _open_in_market(self, request: MoveRequest, pod: Pod) -> dict[str, Node]:
        """Return the nodes with room for an early move's spare in its own market, or in a wave.

        They are fenced only for a moment, since such a move starts only once it has room elsewhere.
        """
        return {
            node.name: node
            for market in markets_to_avoid(self._view, request.market)
            for node in self._view.nodes_of_market(market)
            if _needs_fence(node, request.placement) and has_space(self._view, node, pod)
        }

    def _leaving_for(self, request: MoveRequest) -> dict[str, Node]:
        """Return the leaving nodes on which the request's next pod could land.

        A node that something is removing now counts if the workload or the service's defaults have
        that cause on. One that goes only later counts if the workload has its cause on, and the
        move has no deadline.
        """
        outlook = request.placement, request.enabled_causes, request.deadline is not None
        if outlook not in self._to_avoid:
            defaults = enabled_causes(self._view.settings.defaults)
            causes = {
                cause
                for cause in request.enabled_causes | defaults
                if not rules_for(cause).can_wait
            }
            if request.deadline is None:
                causes |= {cause for cause in request.enabled_causes if rules_for(cause).must_leave}
            self._to_avoid[outlook] = {
                node_signals.node.name: node_signals.node
                for node_signals in self._leaving_nodes
                if any(signal.cause in causes for signal in node_signals.due)
                and _needs_fence(node_signals.node, request.placement)
            } | self._about_to_evict(request.placement)
        return self._to_avoid[outlook]

    def _about_to_evict(self, placement: Placement) -> dict[str, Node]:
        """Return the nodes that have a NoExecute taint which the pod tolerates only for a while.

        If no other node admits the pod, it has to make do with those, and none is returned.
        """
        tainted = {
            node_signals.node.name: node_signals.node
            for node_signals in self._view.facts(NodeSignals)
            for taint, _ in node_signals.evicting_taints
            if placement.seconds_tolerated(taint) < math.inf
            and _needs_fence(node_signals.node, placement)
        }
        others = (
            (one.node.name for one in room_in(self._view).admitting(placement)) if tainted else ()
        )
        return tainted if any(name not in tainted for name in others) else {}

    def is_in_the_way(self, request: MoveRequest) -> bool:
        """Say whether the request's fences would take room from a spare with a deadline."""
        return bool(self.left_open) and not self.left_open.isdisjoint(self.to_avoid(request))


def choose_fences(
    view: View, nodes_to_avoid: NodesToAvoid, requests: Sequence[MoveRequest]
) -> FenceLayout:
    """Return the nodes to fence for these requests.

    A node whose own state shows that it is leaving always gets the fence that it needs. The others
    share the cap. Those that a move which cannot wait needs come first, and then they go in order
    of `Need`. Among equals, a fence that is already there is kept. A node that cannot be tainted
    comes last, and a fence that cannot be removed still counts towards the cap.
    """
    needs, pressing = _needs(nodes_to_avoid, requests)
    on_notice_alone = {name for name in needs if not _is_shown_by_node_state(view, name)}
    if not on_notice_alone:
        return FenceLayout(frozenset(needs), frozenset(), 0)
    cap = _cap(view, len(on_notice_alone & pressing))
    rising = (view.get(change.key, Node) for change in view.facts(FenceChange) if change.fenced)
    fenced = (*view.fenced_nodes(), *filter(None, rising))
    standing = {node.name: node for node in fenced if not _is_shown_by_node_state(view, node.name)}
    immovable = {name for name, node in standing.items() if view.write_failure_of(node, UNFENCING)}

    def order(name: str) -> tuple[bool, bool, Need, bool, str]:
        node = view.node(name)
        fails = node is not None and not node.fenced and bool(view.write_failure_of(node, FENCING))
        is_new = name not in standing and not view.fact(Fence, node_key(name))
        return fails, name not in pressing, needs[name], is_new, name

    ranked = sorted(on_notice_alone, key=order)
    chosen = ranked[: max(0, cap - len(immovable - on_notice_alone))]
    # A new fence goes up only when the one that makes way for it is down.
    new = [name for name in chosen if name not in standing]
    not_yet = new[max(0, cap - len(standing)) :]
    capped = frozenset(ranked[len(chosen) :])
    return FenceLayout(frozenset(needs) - capped - set(not_yet), capped, cap)


def has_lasting_fence(view: View, node: Node) -> bool:
    """Say whether the node has a fence, and no write to remove it is under way."""
    change = view.fact(FenceChange, node.key) if node.fenced else None
    return node.fenced and (change is None or change.fenced)


def _needs(
    nodes_to_avoid: NodesToAvoid, requests: Iterable[MoveRequest]
) -> tuple[dict[str, Need], set[str]]:
    """Return the greatest need of each node to fence, and the nodes of moves that cannot wait."""
    needs: dict[str, Need] = {}
    pressing: set[str] = set()
    seen: set[tuple[int, bool]] = set()

    def want(names: Iterable[str], need: Need, request: MoveRequest) -> None:
        for name in names:
            needs[name] = min(need, needs.get(name, need))
            if not request.can_wait:
                pressing.add(name)

    for request in requests:
        need = Need.QUEUED if request.phase is Phase.QUEUED else Need.RUNNING
        if request.needs_node_for_pod and request.deadline is not None:
            need = Need.DEADLINE
        if nodes_to_avoid.own_node(request):
            want([request.node], need, request)
        if request.needs_node_for_pod:
            others = nodes_to_avoid.to_avoid(request)
            want((name for name in request.stranded_on if name in others), need, request)
            if (outlook := (id(others), request.can_wait)) not in seen:
                seen.add(outlook)
                want(others.keys() - nodes_to_avoid.left_open, Need.ELSEWHERE, request)
    return needs, pressing


def _cap(view: View, pressing: int) -> int:
    """Return how many nodes may be fenced on the word of notices alone.

    That is `--max-fenced-share` of all nodes. It is raised to at most twice that if this closes all
    the `pressing` nodes, which the moves that cannot wait must avoid. But it is never raised past
    half of the nodes: if more are said to be leaving, further fences would steer nothing.
    """
    nodes = view.count("Node")
    share = max(LOWEST_CAP, int(nodes * view.settings.max_fenced_share))
    return pressing if share < pressing <= min(2 * share, nodes // 2) else share


def _needs_fence(node: Node, placement: Placement) -> bool:
    """Say whether only a fence would keep a pod with this placement off the node.

    A node that has a fence keeps it, in case whatever else repels the pod is removed first.
    """
    return placement.selects(node.labels) and (node.fenced or not node.repels(placement))


def _is_shown_by_node_state(view: View, name: str) -> bool:
    node_signals = view.fact(NodeSignals, node_key(name))
    return node_signals is not None and node_signals.is_shown_by_node_state
