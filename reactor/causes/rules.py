"""The questions that the rest of reactor asks about a cause, with the usual answers.

Each cause has a subclass in a file of its own, which overrides only what is different about it.
"""

from collections.abc import Iterable
from typing import NamedTuple

from reactor.model.delays import Delay
from reactor.model.karpenter import NodeClaim
from reactor.model.notices import Signal
from reactor.model.objects import Node, Pod
from reactor.model.policy import Policy
from reactor.model.reasons import Note
from reactor.model.records import Backoff, MoveRecord
from reactor.store.facts import Fact, NodeSignals
from reactor.store.view import View

# With no end of its own, a back-off about one pod is forgotten after this many seconds.
_ONE_POD_BACKOFF_LASTS = 3600.0


class Evidence(NamedTuple):
    """Something in the state of a node, or of its NodeClaim, that shows a cause."""

    source: str
    deadline: float | None = None
    starts: float | None = None


class CauseRules:
    """How moves behave for one cause.

    The defaults describe a node that something is removing now.
    """

    # How reactor hears of it

    taints: tuple[str, ...] = ()
    """The keys of the node taints that show this cause."""

    conditions: tuple[str, ...] = ()
    """The types of the node conditions that show this cause while they are True."""

    comes_by_notice = True
    """Whether a message or an Event can name this cause."""

    is_on_by_default = True
    """Whether it moves an opted-in workload that has no label `reactor/on-<cause>`."""

    pod_trigger_source = ""
    """Set if the cause is an annotation on one pod, whose node may well stay. It says who asked."""

    # What it says about the pod and its node

    can_wait = False
    """Whether nothing is removing the pod yet. Such a move is paced: it waits for a turn."""

    is_only_a_hint = False
    """Whether it does not show that the pod is being removed, although its move is not paced."""

    must_leave = True
    """Whether the pod has to leave in the end. If not, its node does not count as leaving."""

    reclaims_node = False
    """Whether the cloud takes the node when its notice runs out, which gives a move a deadline."""

    is_failure = False
    """Whether the node has failed with no warning, so that the pod is down already."""

    has_start_time = False
    """Whether it is announced ahead, so that a time in its notice is a start and no deadline."""

    evicts_pod = False
    """Whether somebody is trying to evict the pod. Its new pod may then run on the same node."""

    is_requested_by_person = False
    """Whether a person asked for this very move, which is then made even if it is not needed."""

    is_inferred = False
    """Whether reactor has worked it out from what happened to other nodes."""

    goes_to_spot = False
    """Whether the move is made only to get the workload onto a spot node."""

    # When it ends

    ends_with_uncordon = False
    """Whether uncordoning the node withdraws the earlier signals of this cause."""

    yields_to_node_state = False
    """Whether a notice stops counting once the node's own state has shown the same thing."""

    lingers_for = 0.0
    """The seconds past `reactor/timeout` for which its annotation on a pod still counts."""

    # Karpenter

    karpenter_reason = ""
    """Set if the move only opens a budget, so that Karpenter may take the node.

    The value is the reason under which a NodePool's disruption budgets count that.
    """

    karpenter_replaces_node = False
    """Whether Karpenter has already decided to replace the node."""

    @property
    def is_about_one_pod(self) -> bool:
        return bool(self.pod_trigger_source)

    def shown_by_node(self, view: View, node: Node) -> Iterable[Evidence]:
        """Return what shows this cause on the Node, apart from `taints` and `conditions`."""
        return ()

    def shown_by_claim(self, claim: NodeClaim) -> Iterable[Evidence]:
        """Return what shows this cause on the node's Karpenter NodeClaim."""
        return ()

    def inferred_signal(self, view: View, node: Node) -> Signal | None:
        """Return a signal for a node that has no evidence of its own, if `is_inferred`."""
        return None

    def facts_learned_from(self, view: View, node_signals: NodeSignals) -> Iterable[Fact]:
        """Return the facts to store, now that this is known about one node."""
        return ()

    def is_early(self, policy: Policy) -> bool:
        """Say whether a move for this cause is an early one; see `early_moves`."""
        return False

    def headline(self, pod: str, node: str) -> str:
        """Return the sentence with which messages about such a move begin."""
        if self.is_about_one_pod:
            return f"Pod {pod} has to leave node {node}"
        return f"Node {node} is leaving"

    # The move

    def why_hold_back(self, view: View, signal: Signal) -> Note | None:
        """Return why no spare should be started off a failed node just now, if so."""
        return None

    def why_not_worth_moving(self, view: View, node: Node, workloads: int) -> str:
        """Say why moving that many workloads off the node would gain nothing, if so."""
        return ""

    def complete_record(
        self, view: View, record: MoveRecord, node: Node, last_backoff: Backoff | None
    ) -> MoveRecord:
        """Add what this cause needs to the record of a move that is about to start."""
        return record

    def extra_overlap_seconds(self, view: View, node: Node | None) -> float:
        """Return how long both pods may have to run for the sake of this cause."""
        return 0.0

    def why_call_off(
        self, view: View, record: MoveRecord, node: Node, spares: list[Pod]
    ) -> Note | None:
        """Return the outcome if a move whose pod need not leave has to end without moving it."""
        return None

    # After a move has failed

    def backoff_delay(self, usual: Delay) -> Delay:
        """Return the wait after a failed move. `usual` is the one for the way that it failed."""
        return usual

    def backoff_covers(self, view: View, backoff: Backoff, new_cause: "CauseRules") -> bool:
        """Say whether a back-off from this cause can hold back a move for the new cause at all."""
        return True

    def keeps_backoff(self, view: View, backoff: Backoff, node_is_leaving: bool) -> bool:
        """Say whether a back-off from this cause is still worth remembering."""
        if self.is_about_one_pod:
            return not view.has_passed(backoff.until or backoff.at + _ONE_POD_BACKOFF_LASTS)
        return node_is_leaving
