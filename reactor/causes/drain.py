"""The cause `drain`: a node autoscaler or the cloud has begun to remove the node."""

from collections.abc import Iterator

from reactor.causes.rules import CauseRules, Evidence
from reactor.model.karpenter import NodeClaim
from reactor.model.names import SCALE_DOWN_TAINT
from reactor.model.objects import Node
from reactor.store.view import View

# The sources whose deadline is the end of a NodeClaim's termination grace period. Karpenter
# deletes each pod early enough for it to stop by then.
GRACE_PERIOD_SOURCES = ("terminationGracePeriod", "TerminationGracePeriodExpiring")


class Drain(CauseRules):
    """The node's pods are being evicted. Whoever drains it may still give up."""

    taints = (
        "karpenter.sh/disrupted",
        "karpenter.sh/disruption",
        SCALE_DOWN_TAINT,
        "cloud.google.com/impending-node-termination",
        "remediator.kubernetes.azure.com/unschedulable",
        "aws-node-termination-handler/asg-lifecycle-termination",
        # The handler sets this only two minutes before the maintenance, and drains at once.
        "aws-node-termination-handler/scheduled-maintenance",
    )
    conditions = ("MaintenanceInProgress", "DrainInProgress", "GracefulNodeShutdownInProgress")
    ends_with_uncordon = True
    yields_to_node_state = True

    def shown_by_node(self, view: View, node: Node) -> Iterator[Evidence]:
        if node.deleting:
            yield Evidence("Node is being deleted")

    def shown_by_claim(self, claim: NodeClaim) -> Iterator[Evidence]:
        if claim.deadline is not None:
            yield Evidence(GRACE_PERIOD_SOURCES[0], deadline=claim.deadline)
        elif claim.deleting or claim.is_being_disrupted:
            yield Evidence("NodeClaim is being disrupted")
