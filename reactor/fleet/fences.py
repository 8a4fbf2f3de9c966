"""Which nodes are fenced now.

A fence stands only while its reason does, and only on a node that the move's spare could use. Nodes
other than the move's own are fenced only while that spare has no node. What only a notice says is
capped, since anyone who can write to the topic can say it.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

from reactor.causes import can_wait, enabled_causes, rules_for
from reactor.causes.wave import waves_in
from reactor.model.notices import Cause
from reactor.model.objects import Key, Node, Pod, node_key
from reactor.model.phases import Phase
from reactor.model.placement import Placement
from reactor.model.writes import FENCING, UNFENCING
from reactor.retries.write_failures import write_failure_of
from reactor.scheduling.room import has_space
from reactor.store.facts import Fence, FenceChange, MoveRequest, NodeSignals
from reactor.store.view import View

FEWEST_ALLOWED = 3


class Need(IntEnum):
    """Who gets a fence first when the cap does not allow all."""

    DEADLINE = 0
    RUNNING = 1
    QUEUED = 2
    ELSEWHERE = 3


@dataclass(frozen=True, slots=True)
class FenceLayout:
    fenced: frozenset[str]
    capped: frozenset[str]  # wanted, but past the cap
    cap: int


class NodesToAvoid:
    """The leaving nodes as each request sees them. Requests that see the same share the work."""

    def __init__(self, view: View, requests: Sequence[MoveRequest]) -> None:
        self._view = view
        self._to_avoid: dict[tuple[Placement, frozenset[Cause], bool], dict[str, Node]] = {}
        self._requests = requests
        pressing = (one for one in requests if one.deadline or not one.can_wait)
        self._pressed = [
            one.template_pod for one in pressing if one.template_pod and one.needs_node_for_pod
        ]
        self._markets: dict[Key, dict[str, Node]] = {}
        shortened_by_deadline = {
            one.placement for one in requests if one.needs_node_for_pod and one.deadline is not None
        }
        # A new node might come too late, so a spare with a deadline may use a drifted one.
        self.left_open = frozenset(
            node_signals.node.name
            for node_signals in (self._leaving_nodes if shortened_by_deadline else ())
            if all(can_wait(signal) for signal in node_signals.due)
            and any(map(node_signals.node.admits, shortened_by_deadline))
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
        """The move's own node, if it has to be fenced. An early move's is one of its market."""
        is_leaving = request.node_is_leaving and not request.market
        node = self._view.node(request.node) if is_leaving else None
        return node if node and _needs_fence(node, request.placement) else None

    def to_avoid(self, request: MoveRequest) -> dict[str, Node]:
        """The nodes on which the request's next pod could land, and must not."""
        leaving = self._leaving_for(request)
        if not (request.market and request.needs_node_for_pod and request.template_pod):
            return leaving
        if request.key not in self._markets:
            self._markets[request.key] = leaving | self._open_in_market(
                request, request.template_pod
            )
        return self._markets[request.key]

    def _open_in_market(self, request: MoveRequest, pod: Pod) -> dict[str, Node]:
        """A node that was launched for the spare stays open, or further ones would be launched."""
        markets = {request.market, *(wave.key.name for wave in waves_in(self._view))}
        return {
            node.name: node
            for market in sorted(markets)
            for node in self._view.nodes_of_market(market)
            if node.created < (request.started or math.inf) - 1
            and _needs_fence(node, request.placement)
            and has_space(self._view, node, pod)
            and not self._is_wanted(node)
        }

    def _is_wanted(self, node: Node) -> bool:
        """An early move is only a bet, so it keeps no other pod off a node."""
        return any(
            node.admits(pod.placement) and has_space(self._view, node, pod)
            for pod in self._others_without_a_node
        )

    @cached_property
    def _others_without_a_node(self) -> list[Pod]:
        bets = {
            one.template_pod.owner_uid for one in self._requests if one.market and one.template_pod
        }
        pending = [pod for pod in self._view.unschedulable_pods() if pod.owner_uid not in bets]
        return [*pending, *self._pressed]

    def would_take_room(self, request: MoveRequest) -> bool:
        """Whether an early move's spare could take a node that a more pressing one is to get."""
        nodes = self._view.nodes_of_market(request.market) if request.market else ()
        return any(node.name != request.node and self._is_open_and_wanted(node) for node in nodes)

    def _is_open_and_wanted(self, node: Node) -> bool:
        node_signals = self._view.fact(NodeSignals, node.key)
        return not (node_signals and node_signals.is_leaving) and self._is_wanted(node)

    def _leaving_for(self, request: MoveRequest) -> dict[str, Node]:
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
            }
        return self._to_avoid[outlook]

    def is_in_the_way(self, request: MoveRequest) -> bool:
        """Whether its fences would take room from a spare with a deadline."""
        return bool(self.left_open) and not self.left_open.isdisjoint(self.to_avoid(request))


def choose_fences(
    view: View, nodes_to_avoid: NodesToAvoid, requests: Sequence[MoveRequest]
) -> FenceLayout:
    needs, pressing = _needs(nodes_to_avoid, requests)
    on_notice_alone = {name for name in needs if not _is_shown_by_node_state(view, name)}
    if not on_notice_alone:
        return FenceLayout(frozenset(needs), frozenset(), 0)
    cap = _cap(view, len(on_notice_alone & pressing))
    rising = (view.get(change.key, Node) for change in view.facts(FenceChange) if change.fenced)
    fenced = (*view.fenced_nodes(), *filter(None, rising))
    standing = {node.name: node for node in fenced if not _is_shown_by_node_state(view, node.name)}
    immovable = {name for name, node in standing.items() if write_failure_of(view, node, UNFENCING)}

    def order(name: str) -> tuple[bool, Need, bool, str]:
        node = view.node(name)
        fails = node is not None and not node.fenced and bool(write_failure_of(view, node, FENCING))
        is_new = name not in standing and not view.fact(Fence, node_key(name))
        return fails, needs[name], is_new, name

    ranked = sorted(on_notice_alone, key=order)
    chosen = ranked[: max(0, cap - len(immovable - on_notice_alone))]
    # A new fence goes up only when the one that makes way for it is down.
    new = [name for name in chosen if name not in standing]
    not_yet = new[max(0, cap - len(standing)) :]
    capped = frozenset(ranked[len(chosen) :])
    return FenceLayout(frozenset(needs) - capped - set(not_yet), capped, cap)


def is_closed(view: View, node: Node) -> bool:
    """Whether it has a fence that is not already on its way down."""
    change = view.fact(FenceChange, node.key) if node.fenced else None
    return node.fenced and (change is None or change.fenced)


def _needs(
    nodes_to_avoid: NodesToAvoid, requests: Iterable[MoveRequest]
) -> tuple[dict[str, Need], set[str]]:
    """Each node that some move wants fenced, and those of them that a pressing move wants."""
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
    """The share, or up to twice that where it closes every node that pressing moves must avoid.

    Half of the nodes always stay open. If more than that are said to be leaving, fences past the
    share would steer nothing.
    """
    nodes = view.count("Node")
    share = max(FEWEST_ALLOWED, int(nodes * view.settings.max_fenced_share))
    return pressing if share < pressing <= min(2 * share, nodes // 2) else share


def _needs_fence(node: Node, placement: Placement) -> bool:
    # One that stands is kept, in case whatever else closes the node goes first.
    return placement.selects(node.labels) and (node.fenced or not node.repels(placement))


def _is_shown_by_node_state(view: View, name: str) -> bool:
    node_signals = view.fact(NodeSignals, node_key(name))
    return node_signals is not None and node_signals.is_shown_by_node_state
