"""reactor's own `karpenter.sh/do-not-disrupt` on the old pod.

On a node that it is removing, Karpenter makes room for every pod there as well as for the spare,
which takes a second node if the pod is large. It leaves out a pod with this annotation. The value
is a duration, so the hold ends on time even if reactor is not there to remove it.
"""

import math

from reactor.model.failures import is_failing
from reactor.model.notices import Cause
from reactor.model.objects import Pod
from reactor.model.records import MoveRecord
from reactor.model.writes import SetDoNotDisrupt
from reactor.move.snapshot import Snapshot


def add(snapshot: Snapshot, pod: Pod, record: MoveRecord) -> SetDoNotDisrupt | None:
    """The write that annotates the pod, if Karpenter is removing its node or may begin to."""
    node, policy = snapshot.nodes.get(pod.node), snapshot.policy
    if node is None or pod.own_do_not_disrupt or pod.has_do_not_disrupt or record.let_go:
        return None
    claim = snapshot.view.claim_of(node)
    is_tainted = any(taint.key.startswith("karpenter.sh/disrupt") for taint in node.taints)
    # It takes a drifted node once the budget opens, or sooner if the pool has a grace period.
    is_due = is_tainted or node.deleting or record.cause is Cause.DRIFT
    if claim is None or not (claim.deleting or claim.chosen or is_due):
        return None
    ends = record.started + policy.timeout + policy.scale_down_after
    # Karpenter counts from the pod's start. Whole tens keep the value the same from try to try.
    seconds = 10 * math.ceil((ends - (pod.scheduled_at or pod.created)) / 10)
    write = SetDoNotDisrupt(pod, f"{max(seconds, 10)}s")
    return None if is_failing(snapshot.view, write) else write


def remove(pod: Pod) -> SetDoNotDisrupt | None:
    return SetDoNotDisrupt(pod, None) if pod.own_do_not_disrupt else None
