"""The cause `node-lost`: the node has stopped reporting, with no notice.

Kubernetes takes the node's pods out of their Services at once, but replaces them only five minutes
later. The old pod may still be running, so only a workload whose copies may overlap is moved.
"""

from collections.abc import Iterator

from reactor.causes.rules import CauseRules, Evidence
from reactor.model.notices import Signal
from reactor.model.objects import Node
from reactor.model.reasons import Note, Reason
from reactor.store.view import View

# As the node controller does, reactor takes it for a fault of the network if more than two nodes,
# and this share of all, are lost at once.
_SHARE_THAT_IS_TOO_MANY = 0.55
_TIME_TO_MARK_OTHERS = 1.0  # the node controller marks one node after another


class NodeLost(CauseRules):
    """The pod is down already. The node may come back."""

    comes_by_notice = False
    is_failure = True

    def headline(self, pod: str, node: str) -> str:
        return f"Node {node} is lost"

    def shown_by_node(self, view: View, node: Node) -> Iterator[Evidence]:
        if node.is_lost:
            yield Evidence("the node controller")

    def why_hold_back(self, view: View, signal: Signal) -> Note | None:
        if not view.has_passed(signal.time + _TIME_TO_MARK_OTHERS):
            return Note(Reason.SETTLING, "Waiting to see whether other nodes are lost too")
        if are_too_many_lost(view):
            return Note(Reason.MANY_NODES_LOST, "Most nodes are lost, so no spare is started")
        return None


def are_too_many_lost(view: View) -> bool:
    """Say whether so many nodes are lost that their pods are probably running after all."""
    lost, nodes = view.count_of_lost_nodes(), view.count("Node")
    return lost == nodes or (lost > 2 and lost >= _SHARE_THAT_IS_TOO_MANY * nodes)
