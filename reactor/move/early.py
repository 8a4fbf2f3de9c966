"""Moves made before the node's own notice. They are a bet, so they are rare and easily given up."""

from reactor.model.facts import EarlyMove
from reactor.model.node_autoscalers import can_add_nodes
from reactor.model.objects import Pod
from reactor.model.reasons import Note, Reason
from reactor.model.records import MoveRecord
from reactor.model.room import room_in
from reactor.model.text import timestamp
from reactor.move.snapshot import Snapshot

ONE_IN = 3600.0


def why_not(snapshot: Snapshot, pod: Pod) -> Note | None:
    view, node = snapshot.view, snapshot.nodes[pod.node]
    last = view.fact(EarlyMove, snapshot.workload.key)
    if last and not view.passed(last.expires):
        message = f"It makes one early move an hour, and so none until {timestamp(last.expires)}"
        return Note(Reason.BACKING_OFF, message)
    if node.market and not can_add_nodes(view, node):
        markets = (one.market for one in room_in(view).places_for(pod))
        if all(market == node.market for market in markets):
            return Note(Reason.NO_OTHER_MARKET, f"No node outside {node.market} has room")
    return None


def market_to_leave(snapshot: Snapshot, record: MoveRecord) -> str:
    """Empty once the old pod has to go in any case, since any node is then better than none."""
    old = next((pod for pod in snapshot.pods if pod.uid == record.pod_uid), None)
    node = snapshot.nodes.get(record.node)
    if not record.early or old is None or node is None or not node.ready:
        return ""
    is_pressed = record.deadline or any(not one.cause.paced for one in snapshot.signals_for(old))
    return "" if is_pressed else node.market


def why_it_ends(snapshot: Snapshot, record: MoveRecord, spares: list[Pod]) -> Note | None:
    market = market_to_leave(snapshot, record)
    hosts = filter(None, (snapshot.nodes.get(pod.node) for pod in spares))
    if market and any(host.market == market for host in hosts):
        return Note(Reason.CALLED_OFF, f"Only {market} had a node for the spare, so the pod stays")
    return None
