"""Reads the signals in a node's own state: its taints, its conditions and its NodeClaim.

A message can get lost, but state cannot, so reactor works without Kafka too.
"""

from collections.abc import Iterator, Mapping

from reactor.causes import ALL_RULES, rules_for
from reactor.causes.rules import Evidence
from reactor.decode import azure
from reactor.model.notices import Cause, Signal
from reactor.model.objects import Node
from reactor.scheduling.timing import notice_seconds
from reactor.store.view import View

TAINTS = {taint: cause for cause, rules in ALL_RULES for taint in rules.taints}
CONDITIONS = {condition: cause for cause, rules in ALL_RULES for condition in rules.conditions}


def state_signals(
    view: View, node: Node, first_seen: Mapping[tuple[str, Cause], float]
) -> Iterator[Signal]:
    """Yield a signal for everything in the node's state that shows a cause.

    State does not say since when it has been so. A signal therefore dates from when reactor first
    saw it, which `first_seen` gives by source and cause.
    """
    for cause, (source, deadline, starts) in _evidence(view, node):
        time = first_seen.get((source, cause), view.now)
        if deadline is None and rules_for(cause).reclaims_node:
            deadline = time + notice_seconds(view.settings, node)
        yield Signal(cause, source, time, deadline, starts)


def _evidence(view: View, node: Node) -> Iterator[tuple[Cause, Evidence]]:
    for cause, rules in ALL_RULES:
        for evidence in rules.shown_by_node(view, node):
            yield cause, evidence
    for taint in node.taints:
        if named := view.settings.extra_taints.get(taint.key) or TAINTS.get(taint.key):
            yield named, Evidence(f"taint {taint.key}")
    yield from _evidence_in_conditions(view, node)
    if claim := view.node_claim_of(node):
        for cause, rules in ALL_RULES:
            for evidence in rules.shown_by_claim(claim):
                yield cause, evidence


def _evidence_in_conditions(view: View, node: Node) -> Iterator[tuple[Cause, Evidence]]:
    for condition, message in node.conditions:
        cause, stated_time = view.settings.extra_conditions.get(condition), None
        if cause is None:
            cause, stated_time = _read_condition(condition, message)
        if cause:
            rules = rules_for(cause)
            deadline = None if rules.can_wait else stated_time
            starts = stated_time if rules.has_start_time else None
            yield cause, Evidence(f"condition {condition}", deadline, starts)


def _read_condition(condition: str, message: str) -> tuple[Cause | None, float | None]:
    """Return the cause that a node condition shows, and the time that its message states."""
    if condition in azure.CONDITIONS and (event := azure.read_scheduled_event(condition, message)):
        return event
    if condition == "VMEventScheduled":  # Azure gives the type of the event only in the message
        if "freeze" in message.lower():  # a pause of seconds, after which the node goes on
            return None, None
        if "preempt" in message.lower():
            return Cause.INTERRUPTION, None
    return CONDITIONS.get(condition), None
