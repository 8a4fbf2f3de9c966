"""Early moves: those that are made before the pod's node has a notice of its own.

The cause `wave`, and `rebalance` with `reactor/early`, only say that a spot node is likely to go.
Moving then gives a slow starter more time than a notice would, but it may be for nothing. So a
workload makes at most one early move an hour, and its spare has to run in another market (instance
type and zone). If no node there has room, a placeholder asks for one before the spare is made.

A return to spot is steered by the same rules. The market that it leaves is `ON_DEMAND`.
"""

from collections.abc import Sequence

from reactor.causes.wave import wave_of, waves_in
from reactor.model.markets import ON_DEMAND
from reactor.model.node_groups import NodeSupply
from reactor.model.objects import Node, Pod
from reactor.model.reasons import Note, Reason
from reactor.model.text import timestamp
from reactor.scheduling.node_autoscalers import node_supply
from reactor.scheduling.open_nodes import NodeFilter
from reactor.scheduling.placeholders import why_no_placeholder
from reactor.scheduling.room import nodes_of, room_in
from reactor.scheduling.trial import Preempts, Trial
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
    """Return a refusal if the new pods do not fit in a safer market, and cannot ask for a node."""
    can_ask = node_supply(view, node) is not NodeSupply.NO and not why_no_placeholder(
        view, new_pods[-1]
    )
    if not node.market or can_ask:
        return None
    trial, is_safer = Trial(room_in(view)), in_safer_market(view, node.market)
    if trial.place_copies(new_pods, nodes_of(replicas), Preempts.NOTHING, is_safer) == len(
        new_pods
    ):
        return None
    return no_other_market(node.market)


def no_other_market(market: str) -> Note:
    if market == ON_DEMAND:
        return Note(Reason.NO_OTHER_MARKET, "No spot node has room outside the markets in a wave")
    message = f"No node has room outside {market} and the other markets in a wave"
    return Note(Reason.NO_OTHER_MARKET, message)


def markets_to_avoid(view: View, market: str) -> list[str]:
    """Return the market that an early move leaves, and the markets that are in a wave."""
    return sorted({market, *(wave.key.name for wave in waves_in(view))})


def in_safer_market(view: View, market: str) -> NodeFilter:
    """Return a test that a node is outside this market and outside every wave."""
    return lambda node: not node.is_in(market) and not wave_of(view, node)


def why_call_off(view: View, market: str, spares: Sequence[Pod]) -> Note | None:
    """Return the outcome if a spare has lost its room, or has landed in the market to be left.

    A node autoscaler could launch a node of that very market for a spare that is Pending.
    """
    if not market:
        return None
    if any(pod.unschedulable and not pod.nominated_node for pod in spares):
        return Note(Reason.CALLED_OFF, f"The room outside {market} has gone, so the pod stays")
    if any(node and node.is_in(market) for node in map(view.node, nodes_of(spares))):
        return Note(Reason.CALLED_OFF, f"Only {market} had a node for the spare, so the pod stays")
    return None


def why_successor_would_wait(
    view: View, market: str, old: Pod, spares: Sequence[Pod]
) -> Note | None:
    """Return the outcome if a StatefulSet's second new pod has lost its room outside the market."""
    is_safer = in_safer_market(view, market)
    if Trial(room_in(view)).place(old, nodes_of(spares), Preempts.NOTHING, is_safer):
        return None
    return Note(Reason.CALLED_OFF, f"The room outside {market} has gone, so the pod stays")
