"""The cause `rebalance`: AWS says that this spot node is at a higher risk of interruption."""

from reactor.causes.rules import CauseRules
from reactor.model.policy import Policy


class Rebalance(CauseRules):
    """The node may never go, so this cause is off unless the workload asks for it."""

    taints = ("aws-node-termination-handler/rebalance-recommendation",)
    is_on_by_default = False
    can_wait = True

    def is_early(self, policy: Policy) -> bool:
        return policy.early
