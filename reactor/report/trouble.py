"""Keeps the series that name a workload, by which an alert can be sent to its owner.

A workload has a series only while it is in trouble, so there are few of them. A fault that hits a
whole cluster could still make thousands, so their number is capped as well.
"""

from collections import defaultdict

from prometheus_client import Gauge

from reactor.model.objects import Key
from reactor.model.reasons import Reason
from reactor.telemetry import metrics

INCIDENT_LASTS = 900.0
MOST_SERIES = 1000  # for each reason
INCIDENTS = (
    Reason.DEADLINE_MISSED,
    Reason.LET_GO,
    Reason.TIMED_OUT,
    Reason.REVERTED,
    Reason.LOOPING,
    Reason.NOT_MOVED,
    Reason.WRITE_UNDONE,
    Reason.WRITE_DENIED,
    Reason.WRITE_FAILED,
)


class _Series:
    """The series of one gauge, each of which is 1 for as long as it exists."""

    def __init__(self, gauge: Gauge) -> None:
        self._gauge = gauge
        self._by_reason: defaultdict[Reason, set[Key]] = defaultdict(set)

    def add(self, key: Key, reason: Reason) -> None:
        if len(self._by_reason[reason]) < MOST_SERIES:
            self._by_reason[reason].add(key)
            self._gauge.labels(key.namespace, key.kind, key.name, reason.value).set(1)

    def remove(self, key: Key, reason: Reason) -> None:
        if key in self._by_reason[reason]:
            self._by_reason[reason].remove(key)
            self._gauge.remove(key.namespace, key.kind, key.name, reason.value)

    def clear(self) -> None:
        self._by_reason.clear()
        self._gauge.clear()


class Trouble:
    """Exports what is wrong with each workload now, and what has gone wrong for it lately."""

    def __init__(self) -> None:
        self._lasting = _Series(metrics.WORKLOAD_TROUBLE)
        self._incidents = _Series(metrics.WORKLOAD_INCIDENT)
        self._reasons: dict[Key, set[Reason]] = {}
        self._incident_ends: dict[tuple[Key, Reason], float] = {}

    def set_reasons(self, key: Key, reasons: set[Reason]) -> None:
        """Make these the only things that are wrong with the workload now."""
        for reason in self._reasons.pop(key, set()) - reasons:
            self._lasting.remove(key, reason)
        for reason in reasons:
            self._lasting.add(key, reason)
        if reasons:
            self._reasons[key] = reasons

    def note_incident(self, key: Key, reason: Reason, now: float) -> None:
        """Export that this has just happened, until `expire` finds that its time is up."""
        self._incidents.add(key, reason)
        self._incident_ends[key, reason] = now + INCIDENT_LASTS

    def expire(self, now: float) -> None:
        """Remove the series of the incidents that are old enough."""
        for incident in [one for one, ends in self._incident_ends.items() if ends <= now]:
            del self._incident_ends[incident]
            self._incidents.remove(*incident)

    def clear(self) -> None:
        self._reasons.clear()
        self._incident_ends.clear()
        self._lasting.clear()
        self._incidents.clear()
