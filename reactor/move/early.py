"""Moves made before the node's own notice. They are a bet, so they are rare and easily given up."""

from reactor.causes.wave import wave_of
from reactor.methods import next_method
from reactor.model.objects import Node, Pod
from reactor.model.reasons import Note, Reason
from reactor.model.records import MoveRecord
from reactor.model.text import timestamp
from reactor.scheduling.node_autoscalers import can_add_nodes
from reactor.scheduling.room import room_in
from reactor.store.facts import EarlyMove
from reactor.workload.snapshot import Snapshot

ONE_IN = 3600.0


def why_not(snapshot: Snapshot, pod: Pod) -> Note | None:
    view, node = snapshot.view, snapshot.nodes[pod.node]
    last = view.fact(EarlyMove, snapshot.workload.key)
    if last and not view.has_passed(last.expires):
        message = f"It makes one early move an hour, and so none until {timestamp(last.expires)}"
        return Note(Reason.BACKING_OFF, message)
    if node.market and not can_add_nodes(view, node) and not has_room_elsewhere(snapshot, pod):
        message = f"No node has room outside {node.market} and the other markets in a wave"
        return Note(Reason.NO_OTHER_MARKET, message)
    return None


def has_room_elsewhere(snapshot: Snapshot, pod: Pod) -> bool:
    view, market = snapshot.view, snapshot.nodes[pod.node].market
    new_pods = next_method(snapshot).new_pods(snapshot, pod)
    placed = [one for one in snapshot.pods if one.node]

    def is_safer(node: Node) -> bool:
        return node.market != market and not wave_of(view, node)

    return room_in(view).copies_that_fit(new_pods, placed, is_safer) == len(new_pods)


def market_to_leave(snapshot: Snapshot, record: MoveRecord) -> str:
    """Empty once the old pod has to go in any case, since any node is then better than none."""
    node = snapshot.nodes.get(record.node)
    if not record.early or record.deadline or node is None or not node.ready:
        return ""
    old = next((pod for pod in snapshot.pods if pod.uid == record.pod_uid), None)
    signals = snapshot.signals_for(old) if old else snapshot.signals_on(node.name)
    return node.market if all(one.cause.paced for one in signals) else ""


def why_it_ends(snapshot: Snapshot, record: MoveRecord, spares: list[Pod]) -> Note | None:
    market = market_to_leave(snapshot, record)
    hosts = filter(None, (snapshot.nodes.get(pod.node) for pod in spares))
    if market and any(host.market == market for host in hosts):
        return Note(Reason.CALLED_OFF, f"Only {market} had a node for the spare, so the pod stays")
    return None
