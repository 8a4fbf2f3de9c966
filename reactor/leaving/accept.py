"""Checks that a notice is fresh and about one of this cluster's nodes, and files it there."""

import math
from enum import StrEnum

from reactor.causes import enabled_causes, rules_for
from reactor.model.karpenter import NodeClaim
from reactor.model.notices import DRILL, MOST_WINDOWS, Cause, Notice, Signal, Subject, merge
from reactor.model.objects import Key, Node, Object, Pod
from reactor.scheduling.timing import configured_notice_seconds, notice_seconds
from reactor.store.facts import NodeNotices, RecreatedNode
from reactor.store.view import View

_CLOCK_SKEW = 300.0
_FURTHEST_START = 90 * 24 * 3600.0


class NoticeOutcome(StrEnum):
    """What became of a notice, as logs and metrics report it."""

    ACCEPTED = "accepted"
    DUPLICATE = "duplicate"  # it adds nothing to what is known
    NO_WORKLOAD = "no_workload"  # it was filed, but no workload on the node moves for its cause
    STALE = "stale"  # it is too old, or is about an earlier node of the same name
    FUTURE = "future"  # its time, or the start of its maintenance, is too far ahead
    UNKNOWN_NODE = "unknown_node"
    OTHER_CLUSTER = "other_cluster"


class Acceptor:
    """Judges a batch of notices against one view.

    It remembers what it has looked up, so that a notice costs the same however many pods its node
    has.
    """

    def __init__(self, view: View, inboxes: dict[Key, NodeNotices]) -> None:
        """Collect accepted notices in `inboxes`, by node. The caller puts those into the store."""
        self._view, self._inboxes = view, inboxes
        self._subjects: dict[Subject, tuple[Object | None, Node | None]] = {}
        # For each event, the latest time and the earliest deadline that its notices have had.
        self._seen: dict[tuple[str, Cause, str, float | None, bool], tuple[float, float]] = {}
        self._heeded: dict[tuple[str, Cause], bool] = {}

    def accept(self, notice: Notice, sent: float, trace: str) -> tuple[NoticeOutcome, Node | None]:
        """Judge the notice, and file it if it counts. Return the outcome, and its node if known.

        `sent` is the time of the message, which stands in if the notice has none of its own.
        `trace` is the message's W3C traceparent.
        """
        settings, now, when = self._view.settings, self._view.now, notice.time or sent
        if now >= max(when, notice.starts or 0.0) + settings.max_notice_age:
            return NoticeOutcome.STALE, None
        if when > now + _CLOCK_SKEW or (notice.starts or 0) > now + _FURTHEST_START:
            return NoticeOutcome.FUTURE, None
        if notice.cluster and settings.cluster_name and notice.cluster != settings.cluster_name:
            return NoticeOutcome.OTHER_CLUSTER, None
        if notice.subject not in self._subjects:
            self._subjects[notice.subject] = self._look_up(notice.subject)
        subject, node = self._subjects[notice.subject]
        if subject is None or node is None:
            return NoticeOutcome.UNKNOWN_NODE, None
        if when < max(node.created, subject.created) or self._may_be_for_namesake(
            notice, node, when
        ):
            return NoticeOutcome.STALE, node
        # Names such as ip-10-0-1-17 recur from cluster to cluster; uids do not.
        if notice.subject.uid not in ("", subject.uid):
            return NoticeOutcome.OTHER_CLUSTER, node
        deadline = notice.deadline
        if deadline is None and rules_for(notice.cause).reclaims_node:
            deadline = when + notice_seconds(settings, node)
        elif notice.warned and (length := configured_notice_seconds(settings, node)):
            deadline = notice.warned + length
        if not notice.withdraws and self._is_repeat(node, notice, when, deadline or math.inf):
            return NoticeOutcome.DUPLICATE, node
        signal = Signal(
            notice.cause, notice.source, when, deadline, notice.starts, now, trace, notice.event
        )
        if not self._add_to_inbox(node, signal, notice.withdraws):
            return NoticeOutcome.DUPLICATE, node
        heeded = self._moves_any_workload(node, notice.cause)
        return NoticeOutcome.ACCEPTED if heeded else NoticeOutcome.NO_WORKLOAD, node

    def _look_up(self, subject: Subject) -> tuple[Object | None, Node | None]:
        """Return the object that the subject names, and the node that it is or belongs to."""
        view = self._view
        if subject.kind == "Instance":
            node = view.node_of_instance(subject.name)
            return node, node
        found = view.get(Key(subject.kind, subject.namespace, subject.name), Object)
        if isinstance(found, NodeClaim):
            return found, view.node_of_claim(found)
        if isinstance(found, Pod):
            return found, view.node(found.node)
        return found, found if isinstance(found, Node) else None

    def _may_be_for_namesake(self, notice: Notice, node: Node, when: float) -> bool:
        """Say whether the notice may be about an earlier node that had the same name.

        The API gives a node's creation in whole seconds, so within that second the time cannot tell
        the two apart. A node is far more likely to get its notice before it goes than as it comes.
        """
        if notice.subject.uid or when >= node.created + 1:
            return False
        recreated = self._view.fact(RecreatedNode, node.key)
        return recreated is not None and recreated.node_uid == node.uid

    def _is_repeat(self, node: Node, notice: Notice, when: float, deadline: float) -> bool:
        """Say whether the notice only repeats one that this acceptor has seen, within a second.

        If it does not, its times are remembered for the next call.
        """
        event = node.uid, notice.cause, notice.event, notice.starts, notice.source == DRILL
        latest, soonest = self._seen.get(event, (0.0, math.inf))
        if when < latest + 1 and deadline >= soonest - 1:
            return True
        self._seen[event] = max(when, latest), min(deadline, soonest)
        return False

    def _add_to_inbox(self, node: Node, signal: Signal, withdraws: bool) -> bool:
        """Add the signal to the node's inbox, or apply it as a withdrawal.

        Return whether that has changed the inbox.
        """
        now, max_age = self._view.now, self._view.settings.max_notice_age
        inbox = self._inboxes.get(node.key) or self._view.fact(NodeNotices, node.key)
        if inbox is None or inbox.node_uid != node.uid:
            inbox = NodeNotices(
                key=node.key, node_uid=node.uid, notices=node.own_record.notices, expires=now
            )
        live = [one for one in inbox.notices if now < one.expires(max_age)]
        withdrawals = inbox.withdrawals
        if withdraws:
            last = signal.with_fields(received_at=math.inf)  # it came after all that are filed
            live = [one for one in live if not last.takes_back(one)]
            withdrawals = (*withdrawals, signal)[-MOST_WINDOWS:]
            self._seen.clear()
        else:
            live.append(signal)
        notices = merge(live)
        if (notices, withdrawals) == (inbox.notices, inbox.withdrawals):
            return False
        expires = max(one.expires(max_age) for one in (*notices, *withdrawals))
        self._inboxes[node.key] = inbox.with_fields(
            notices=notices, withdrawals=withdrawals, expires=expires
        )
        return True

    def _moves_any_workload(self, node: Node, cause: Cause) -> bool:
        """Say whether any opted-in workload on the node moves for this cause."""
        if (node.name, cause) not in self._heeded:
            workloads = filter(None, map(self._view.workload_of, self._view.pods_on(node.name)))
            policies = map(self._view.policy_of, workloads)
            self._heeded[node.name, cause] = any(
                one.enabled and cause in enabled_causes(one) for one in policies
            )
        return self._heeded[node.name, cause]
