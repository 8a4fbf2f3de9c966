"""The cause `wave`: other spot nodes like this one have just been interrupted.

A market is one instance type in one zone. The cloud takes capacity back by market, so once a
market has lost a node, its other nodes are likely to follow. reactor calls the time after such a
loss a wave.
"""

import math
from collections.abc import Iterator

from reactor.causes.rules import CauseRules
from reactor.model.notices import DRILL, Cause, Signal, earliest
from reactor.model.objects import Node
from reactor.model.policy import Policy
from reactor.model.text import timestamp
from reactor.store.facts import Fact, MarketInterruptions, NodeSignals, Wave, market_key
from reactor.store.view import View

WAVE_SECONDS = 20 * 60.0
# A large market always has a node going, so a wave starts only once this share of it has gone.
_SHARE_THAT_STARTS_A_WAVE = 0.1


class InterruptionWave(CauseRules):
    """The node has had no notice of its own, so every move for this cause is an early one."""

    comes_by_notice = False
    is_on_by_default = False
    is_inferred = True
    can_wait = True

    def is_early(self, policy: Policy) -> bool:
        return True

    def headline(self, pod: str, node: str) -> str:
        return f"Node {node} is likely to go soon"

    def inferred_signal(self, view: View, node: Node) -> Signal | None:
        """Return a signal if the node's market is in a wave.

        A node that was created after the latest loss gets none. It shows that the cloud has such
        instances to spare again.
        """
        wave = wave_of(view, node)
        if wave is None or node.created > wave.expires - WAVE_SECONDS:
            return None
        began = f"{wave.key.name} lost node {wave.node} at {timestamp(wave.since)}"
        source = f"{began}; the wave ends at {timestamp(wave.expires)}"
        return Signal(Cause.WAVE, source, wave.since)

    def facts_learned_from(self, view: View, node_signals: NodeSignals) -> Iterator[Fact]:
        """Count a newly interrupted node against its market, and start or extend its wave."""
        node, key = node_signals.node, market_key(node_signals.node.market)
        real = (signal for signal in node_signals.signals if signal.source != DRILL)
        lost_at = earliest(*(one.time for one in real if one.cause is Cause.INTERRUPTION))
        if not node.market or lost_at is None or view.has_passed(lost_at + WAVE_SECONDS):
            return
        known = view.fact(MarketInterruptions, key)
        times = known.times if known else {}
        if node.uid in times:
            return
        times = {uid: at for uid, at in times.items() if not view.has_passed(at + WAVE_SECONDS)}
        times[node.uid] = lost_at
        yield MarketInterruptions(key=key, times=times, expires=max(times.values()) + WAVE_SECONDS)

        size = len({one.uid for one in view.nodes_of_market(node.market)} | times.keys())
        if len(times) >= math.ceil(size * _SHARE_THAT_STARTS_A_WAVE):
            wave = wave_of(view, node) or Wave(key=key, node=node.name, since=lost_at, expires=0.0)
            expires = max(wave.expires, lost_at + WAVE_SECONDS)
            yield Wave(key=key, node=wave.node, since=wave.since, expires=expires)


def wave_of(view: View, node: Node) -> Wave | None:
    """Return the wave that the node's market is in now, if any."""
    wave = view.fact(Wave, market_key(node.market)) if node.market else None
    return wave if wave and not view.has_passed(wave.expires) else None


def waves_in(view: View) -> list[Wave]:
    """Return every wave that has not ended."""
    return [wave for wave in view.facts(Wave) if not view.has_passed(wave.expires)]
