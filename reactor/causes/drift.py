"""The cause `drift`: Karpenter wants to replace the node, but a closed budget holds it."""

from collections.abc import Iterator

from reactor.causes.rules import CauseRules, Evidence
from reactor.model.karpenter import NodeClaim


class Drift(CauseRules):
    """A spare opens the budget, and Karpenter then goes ahead."""

    can_wait = True
    karpenter_reason = "Drifted"
    karpenter_replaces_node = True

    def shown_by_claim(self, claim: NodeClaim) -> Iterator[Evidence]:
        if claim.drifted_since is not None:
            yield Evidence("NodeClaim is Drifted")
