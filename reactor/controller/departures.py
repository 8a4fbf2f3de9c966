"""Which nodes are leaving: their own state together with the notices heard about them.

A notice about a node with no opted-in pod is only remembered, never stored. That still keeps
spares off the node, and covers a pod that lands there later.
"""

from collections.abc import Iterable

from reactor.leaving.signals import due_at, state_signals
from reactor.model.notices import Cause, Signal, earliest
from reactor.model.objects import Node
from reactor.model.settings import Rules
from reactor.model.store import Cluster


class Departures:
    def __init__(self, cluster: Cluster, rules: Rules) -> None:
        self._cluster, self._rules = cluster, rules
        self._heard: dict[str, dict[Cause, Signal]] = {}  # by the node's uid
        # Names of nodes, kept up to date by `classify`.
        self.signalled: set[str] = set()
        self.going: set[str] = set()
        self.unwanted: set[str] = set()  # drifted and the like: nothing is removing them yet
        self.shown: set[str] = set()  # the node's own state says so
        self.hearsay: set[str] = set()  # only a notice does

    def hear(self, node: Node, signal: Signal, now: float) -> bool:
        """Remember a notice, and say whether it added anything."""
        heard = self._heard.setdefault(node.uid, {})
        known = heard.get(signal.cause)
        if known is None or now >= known.expires(self._rules.max_notice_age):
            heard[signal.cause] = signal
            return True
        heard[signal.cause] = known.merged(signal)
        return heard[signal.cause] != known

    def recall(self, node: Node, now: float) -> None:
        for signal in self._fresh(node.marks.notices, now):
            self.hear(node, signal, now)

    def forget(self, node: Node) -> None:
        self._heard.pop(node.uid, None)

    def notices(self, node: Node, now: float) -> list[Signal]:
        heard = self._heard.get(node.uid)
        return self._fresh(heard.values(), now) if heard else []

    def signals(self, node: Node, now: float) -> tuple[Signal, ...]:
        """All that is known, including maintenance that is not due yet."""
        state = state_signals(node, self._cluster.claim_of(node), self._rules, now)
        return (*self.notices(node, now), *state)

    def due(self, node: Node, now: float) -> tuple[Signal, ...]:
        return tuple(s for s in self.signals(node, now) if due_at(s, self._rules) <= now)

    def next_change(self, node: Node, now: float) -> float | None:
        timed = [s for s in self.signals(node, now) if s.heard or s.starts]
        expiries = (s.expires(self._rules.max_notice_age) for s in timed)
        starts = (due_at(s, self._rules) for s in timed)
        return earliest(*(time for time in (*expiries, *starts) if time > now))

    def classify(self, name: str, now: float) -> bool:
        """Bring the sets up to date for one node, and say whether that changed any."""
        node = self._cluster.node(name)
        due = self.due(node, now) if node else ()
        heeded = self._rules.defaults.causes - {Cause.BLOCKED}
        signals = [signal for signal in due if signal.cause in heeded]
        going = any(not signal.cause.paced for signal in signals)
        shown = any(not signal.heard for signal in due)
        changed = False
        for members, belongs in (
            (self.signalled, bool(due)),
            (self.going, going),
            (self.unwanted, bool(signals) and not going),
            (self.shown, shown),
            (self.hearsay, bool(signals) and not shown),
        ):
            changed |= belongs != (name in members)
            (members.add if belongs else members.discard)(name)
        return changed

    def _fresh(self, signals: Iterable[Signal], now: float) -> list[Signal]:
        return [s for s in signals if now < s.expires(self._rules.max_notice_age)]
