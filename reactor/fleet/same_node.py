"""Puts the moves that leave one node into an order, where they must not all start at once."""

from collections.abc import Iterator, Sequence
from functools import cache

from reactor.causes import rules_for
from reactor.model.node_groups import NodeSupply
from reactor.model.objects import Key
from reactor.model.phases import Phase
from reactor.model.reasons import Note, Reason
from reactor.move.classify import classify
from reactor.move.progress import Queued
from reactor.store.facts import MoveRequest
from reactor.store.view import View
from reactor.workload.observe import take_snapshot


def waits_on_shared_nodes(view: View, requests: Sequence[MoveRequest]) -> dict[Key, Note]:
    """Return why each queued move has to wait for another move off its node, if it has to."""
    return dict((*_behind_stateful_sets(view, requests), *_behind_lone_evictions(view, requests)))


def _behind_lone_evictions(
    view: View, requests: Sequence[MoveRequest]
) -> Iterator[tuple[Key, Note]]:
    """Yield a refusal for all but one of the evicted pods on each node that stays.

    The descheduler does not count a refused eviction. So if it wants one pod gone, it tries every
    pod on the node.
    """

    def is_lone_eviction(request: MoveRequest) -> bool:
        if request.node_is_leaving or not rules_for(request.cause).evicts_pod:
            return False
        node = view.node(request.node)
        return node is not None and not node.repels(request.placement)

    def order(request: MoveRequest) -> tuple[bool, float, Key]:
        return request.phase is Phase.QUEUED, request.waiting_since or 0.0, request.key

    first_on: dict[str, Key] = {}
    for request in sorted(filter(is_lone_eviction, requests), key=order):
        if request.phase is Phase.STUCK:
            continue
        first = first_on.setdefault(request.node, request.key)
        if request.phase is Phase.QUEUED and first != request.key:
            message = f"Node {request.node} stays, and {first} is already leaving it"
            yield request.key, Note(Reason.ONE_AT_A_TIME, message)


def _behind_stateful_sets(
    view: View, requests: Sequence[MoveRequest]
) -> Iterator[tuple[Key, Note]]:
    """Yield a refusal for each move off a node on which a StatefulSet is just about to ask.

    It needs room for two pods for a while, so where room is scarce it has to claim that first.
    """
    have_asked = {request.key for request in requests}

    @cache
    def has_set_about_to_ask(node: str) -> bool:
        sets = (one for one, _ in view.opted_in_on(node) if one.first_ordinal is not None)
        silent = (one for one in sets if one.key not in have_asked)
        return any(isinstance(classify(take_snapshot(view, one)), Queued) for one in silent)

    for request in requests:
        has_time = request.phase is Phase.QUEUED and request.deadline is None
        is_scarce = request.demand.new_pods and request.demand.supply is not NodeSupply.YES
        if has_time and is_scarce and has_set_about_to_ask(request.node):
            yield request.key, Note(Reason.SETTLING, "Waiting for a StatefulSet to claim its room")
