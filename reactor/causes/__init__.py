"""Why a pod has to leave its node, and what that changes about its move.

A *signal* is one piece of evidence that a pod has to leave: a notice from Kafka, a taint, or a
refused eviction. Each signal names a `Cause`. A move has the same phases whatever its cause, but
the causes differ in many small ways: an interruption has a deadline, drift can wait for its turn,
and an uncordon ends a drain.

Those differences live here. `rules.CauseRules` lists the questions that can be asked about a
cause, and each cause has a file with its own answers. The rest of reactor calls `rules_for(cause)`
and asks; it never tests which cause it has.

To add a cause, add its name to `Cause`, write its file, and enter it in `_RULES` below.
docs/architecture.md has an example, and says what the chart and the manual then need.
"""

from collections.abc import Iterable, Iterator
from functools import lru_cache

from reactor.causes.cordon import Cordon
from reactor.causes.drain import GRACE_PERIOD_SOURCES, Drain
from reactor.causes.drift import Drift
from reactor.causes.eviction import Eviction
from reactor.causes.interruption import Interruption
from reactor.causes.maintenance import Maintenance
from reactor.causes.node_lost import NodeLost
from reactor.causes.offer import Offer
from reactor.causes.rebalance import Rebalance
from reactor.causes.request import Request
from reactor.causes.return_to_spot import ReturnToSpot
from reactor.causes.rules import CauseRules
from reactor.causes.wave import InterruptionWave
from reactor.model.notices import DRILL, Cause, Signal, Urgency, earliest
from reactor.model.policy import Policy
from reactor.store.facts import Fact, NodeSignals
from reactor.store.view import View

_RULES: dict[Cause, CauseRules] = {
    Cause.INTERRUPTION: Interruption(),
    Cause.NODE_LOST: NodeLost(),
    Cause.DRAIN: Drain(),
    Cause.CORDON: Cordon(),
    Cause.EVICTION: Eviction(),
    Cause.REQUEST: Request(),
    Cause.MAINTENANCE: Maintenance(),
    Cause.DRIFT: Drift(),
    Cause.REBALANCE: Rebalance(),
    Cause.WAVE: InterruptionWave(),
    Cause.RETURN: ReturnToSpot(),
    Cause.BLOCKED: Offer(),
}

ALL_RULES = tuple(_RULES.items())
NOTICE_CAUSES = tuple(cause for cause, rules in ALL_RULES if rules.comes_by_notice)
POD_CAUSES = frozenset(cause for cause, rules in ALL_RULES if rules.is_about_one_pod)
INFERRED_CAUSES = tuple(cause for cause, rules in ALL_RULES if rules.is_inferred)
_ON_BY_DEFAULT = frozenset(cause for cause, rules in ALL_RULES if rules.is_on_by_default)


def rules_for(cause: Cause) -> CauseRules:
    """Return the object that answers questions about this cause."""
    return _RULES[cause]


def can_wait(signal: Signal) -> bool:
    """Say whether nothing is removing the pod yet, as far as this signal shows."""
    return _RULES[signal.cause].can_wait


def must_leave(signal: Signal) -> bool:
    """Say whether the signal means that the pod has to leave, sooner or later."""
    return _RULES[signal.cause].must_leave


def is_required(signal: Signal) -> bool:
    """Say whether the pod is going whatever reactor does: it has a deadline, or is being evicted.

    Any other move is *optional*. It gets only the room that no required move needs.
    """
    rules = _RULES[signal.cause]
    is_being_removed = not (rules.can_wait or rules.is_only_a_hint)
    return is_being_removed or signal.evicting or signal.deadline is not None


@lru_cache(maxsize=1024)
def enabled_causes(policy: Policy) -> frozenset[Cause]:
    """Return the causes that move a workload with this policy.

    A label `reactor/on-<cause>` has the last word. Without one, a cause is on if the service's
    `--causes` names it, or if it is one of the early causes that `reactor/early` turns on.
    """
    causes = set(_ON_BY_DEFAULT if policy.default_causes is None else policy.default_causes)
    causes |= _ON_BY_DEFAULT.difference(NOTICE_CAUSES)  # --causes cannot name these
    if policy.early:
        causes |= {cause for cause, rules in ALL_RULES if rules.is_early(policy)}
    switches = dict(policy.cause_switches)
    return frozenset(cause for cause in Cause if switches.get(cause, cause in causes))


def moves_on_eviction(policy: Policy) -> bool:
    """Say whether a refused eviction moves the workload. If not, the webhook does not hold it."""
    return Cause.EVICTION in enabled_causes(policy)


def facts_learned_from(view: View, node_signals: NodeSignals) -> Iterator[Fact]:
    """Yield the facts that any cause wants stored, now that this is known about one node."""
    for rules in _RULES.values():
        yield from rules.facts_learned_from(view, node_signals)


def urgency_of(signal: Signal) -> Urgency:
    """Return how urgent a move for this signal is."""
    if signal.deadline is not None or _RULES[signal.cause].is_failure:
        return Urgency.DEADLINE
    if signal.evicting:
        return Urgency.EVICTING
    return Urgency.PACED if can_wait(signal) else Urgency.PRESSING


def most_pressing(signals: Iterable[Signal], pod_grace: float = 0.0) -> Signal | None:
    """Combine the signals into one, with the most pressing cause and the earliest deadline.

    `pod_grace` is the pod's termination grace period. Karpenter deletes a pod that much before the
    end of a NodeClaim's own grace period, so such a deadline is brought forward by it.
    """
    ranked = sorted(
        signals, key=lambda one: (one.cause.rank, one.source == DRILL, not one.is_notice)
    )
    if not ranked:
        return None
    deadlines = (
        signal.deadline - (pod_grace if signal.source in GRACE_PERIOD_SOURCES else 0.0)
        for signal in ranked
        if signal.deadline is not None
    )
    evicting = any(signal.evicting for signal in ranked)
    return ranked[0].with_fields(deadline=earliest(*deadlines), evicting=evicting)
