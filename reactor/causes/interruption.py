"""The cause `interruption`: the cloud is about to take a spot node back."""

from reactor.causes.rules import CauseRules
from reactor.model.notices import SHUTTING_DOWN


class Interruption(CauseRules):
    """The node goes when its notice runs out, whether or not its pods have moved."""

    taints = ("aws-node-termination-handler/spot-itn",)
    conditions = ("PreemptionScheduled", SHUTTING_DOWN)
    reclaims_node = True
