"""Annotations on the old pod that tell a node autoscaler how to take it during a move.

On a node that it is removing, Karpenter makes room for every pod there as well as for the spare,
which takes a second node if the pod is large. It leaves out a pod with `do-not-disrupt`. The value
is a duration, so that hold ends on time even if reactor is not there to remove it.

Cluster Autoscaler looks at a doomed node's pods once more, and gives up on one that is detached or
whose budget the spare has closed, unless it has `safe-to-evict`. The eviction is still held.
"""

import math
from collections.abc import Iterator

from reactor.model.failures import is_failing
from reactor.model.names import SCALE_DOWN_TAINT
from reactor.model.notices import Cause
from reactor.model.objects import Node, Pod
from reactor.model.records import MethodName, MoveRecord
from reactor.model.writes import SetDoNotDisrupt, SetSafeToEvict, Write
from reactor.move.snapshot import Snapshot


def to_add(
    snapshot: Snapshot, pod: Pod, record: MoveRecord, keeps_the_spare: bool
) -> Iterator[Write]:
    node, writes = snapshot.nodes.get(pod.node), list[Write]()
    if node is None or record.let_go:
        return
    would_stop_it = record.method is MethodName.DETACH or snapshot.budgets_of(pod)
    is_scaled_down = any(taint.key == SCALE_DOWN_TAINT for taint in node.taints)
    if is_scaled_down and would_stop_it and not pod.has_safe_to_evict:
        writes.append(SetSafeToEvict(pod, is_on=True))
    has_one = pod.own_do_not_disrupt or pod.has_do_not_disrupt
    if keeps_the_spare and not has_one and _karpenter_takes(snapshot, node, record):
        ends = record.started + snapshot.policy.timeout + snapshot.overlap
        # Karpenter counts from the pod's start. Whole tens keep the value the same from try to try.
        seconds = 10 * math.ceil((ends - (pod.scheduled_at or pod.created)) / 10)
        writes.append(SetDoNotDisrupt(pod, f"{max(seconds, 10)}s"))
    yield from (write for write in writes if not is_failing(snapshot.view, write))


def to_remove(*pods: Pod) -> Iterator[Write]:
    yield from (SetDoNotDisrupt(pod, None) for pod in pods if pod.own_do_not_disrupt)
    yield from (SetSafeToEvict(pod, is_on=False) for pod in pods if pod.own_safe_to_evict)


def _karpenter_takes(snapshot: Snapshot, node: Node, record: MoveRecord) -> bool:
    claim = snapshot.view.claim_of(node)
    is_tainted = any(taint.key.startswith("karpenter.sh/disrupt") for taint in node.taints)
    # It takes a drifted node once the budget opens, or sooner if the pool has a grace period.
    is_due = is_tainted or node.deleting or record.cause is Cause.DRIFT
    return claim is not None and (claim.deleting or claim.chosen or is_due)
