"""Early moves: those that are made before the pod's node has a notice of its own.

The cause `wave`, and `rebalance` with `reactor/early`, only say that a spot node is likely to go.
Moving then gives a slow starter more time than a notice would, but it may be for nothing. So a
workload makes at most one early move an hour, its spare has to run in another market (instance type
and zone), and the move is given up if the spare cannot.
"""

from collections.abc import Iterable, Sequence

from reactor.causes.wave import wave_of
from reactor.model.objects import Node, Pod
from reactor.model.reasons import Note, Reason
from reactor.model.text import timestamp
from reactor.scheduling.node_autoscalers import can_add_nodes
from reactor.scheduling.room import room_in
from reactor.store.view import View

SECONDS_BETWEEN_EARLY_MOVES = 3600.0


def why_not_yet(view: View, allowed_from: float | None) -> Note | None:
    """Return a refusal if the workload has made its early move of this hour."""
    if allowed_from is None or view.has_passed(allowed_from):
        return None
    message = f"It makes one early move an hour, and so none until {timestamp(allowed_from)}"
    return Note(Reason.BACKING_OFF, message)


def why_nowhere_safer(
    view: View, node: Node, new_pods: list[Pod], replicas: Sequence[Pod]
) -> Note | None:
    """Return a refusal if the new pods can neither fit nor get a node in a safer market."""
    if not node.market or can_add_nodes(view, node):
        return None
    if has_room_in_safer_market(view, node, new_pods, replicas):
        return None
    message = f"No node has room outside {node.market} and the other markets in a wave"
    return Note(Reason.NO_OTHER_MARKET, message)


def has_room_in_safer_market(
    view: View, node: Node, new_pods: list[Pod], replicas: Sequence[Pod]
) -> bool:
    """Say whether the new pods fit on nodes outside this node's market and outside every wave."""

    def is_safer(other: Node) -> bool:
        return other.market != node.market and not wave_of(view, other)

    placed = [pod for pod in replicas if pod.node]
    return room_in(view).copies_that_fit(new_pods, placed, is_safer) == len(new_pods)


def why_call_off(market: str, nodes_of_spares: Iterable[Node]) -> Note | None:
    """Return the outcome if a spare has landed in the very market that it was to leave."""
    if market and any(node.market == market for node in nodes_of_spares):
        return Note(Reason.CALLED_OFF, f"Only {market} had a node for the spare, so the pod stays")
    return None
