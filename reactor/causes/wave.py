"""Interruptions come in waves: once a market has lost a node, others of it are likely to follow."""

import math
from collections.abc import Iterator

from reactor.model.notices import DRILL, Cause, Signal, earliest
from reactor.model.objects import Node
from reactor.model.text import timestamp
from reactor.store.facts import MarketInterruptions, NodeSignals, Wave, market_key
from reactor.store.view import View

LENGTH = 20 * 60.0
# A large market always has a node going, so a loss stands out only once this share has gone.
_STANDS_OUT = 0.1


def wave_of(view: View, node: Node) -> Wave | None:
    wave = view.fact(Wave, market_key(node.market)) if node.market else None
    return wave if wave and not view.has_passed(wave.expires) else None


def waves_in(view: View) -> list[Wave]:
    return [wave for wave in view.facts(Wave) if not view.has_passed(wave.expires)]


def signal_for(view: View, node: Node) -> Signal | None:
    """A node that came after the latest loss shows that the cloud has such instances again."""
    wave = wave_of(view, node)
    if wave is None or node.created > wave.expires - LENGTH:
        return None
    source = f"{wave.key.name} lost node {wave.node} at {timestamp(wave.since)}"
    return Signal(Cause.WAVE, f"{source}; the wave ends at {timestamp(wave.expires)}", wave.since)


def after_loss(view: View, node_signals: NodeSignals) -> Iterator[MarketInterruptions | Wave]:
    """What is new about the node's market, if the node has been interrupted."""
    node, key = node_signals.node, market_key(node_signals.node.market)
    real = (one for one in node_signals.signals if one.source != DRILL)
    lost_at = earliest(*(one.time for one in real if one.cause is Cause.INTERRUPTION))
    known = view.fact(MarketInterruptions, key)
    times = dict(known.times) if known else {}
    if not node.market or lost_at is None or node.uid in times or view.has_passed(lost_at + LENGTH):
        return
    times = {uid: at for uid, at in times.items() if not view.has_passed(at + LENGTH)}
    times[node.uid] = lost_at
    yield MarketInterruptions(key=key, times=times, expires=max(times.values()) + LENGTH)

    size = len({one.uid for one in view.nodes_of_market(node.market)} | times.keys())
    if len(times) >= math.ceil(size * _STANDS_OUT):
        wave = wave_of(view, node) or Wave(key=key, node=node.name, since=lost_at, expires=0.0)
        expires = max(wave.expires, lost_at + LENGTH)
        yield Wave(key=key, node=wave.node, since=wave.since, expires=expires)
