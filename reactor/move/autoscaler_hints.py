"""Sets *hints*: annotations that tell a node autoscaler how to treat the old pod during a move.

An autoscaler that is removing a node makes room for every pod there as well as for the spare or
the placeholder, which can take a further node.

Karpenter leaves out a pod with `do-not-disrupt`, whose value is a
duration, so that it lapses even if reactor is down. Cluster Autoscaler leaves out a pod that is
younger than its `pod-scale-up-delay`. It also gives up a scale-down for a pod that is detached, or
whose budget the spare has closed, unless that has `safe-to-evict`. The eviction is still held.
"""

import math

from reactor.causes import rules_for
from reactor.methods.method import Method
from reactor.model import names
from reactor.model.objects import Node, Pod
from reactor.model.records import MoveRecord
from reactor.model.writes import SetHints
from reactor.retries.write_failures import is_write_failing
from reactor.scheduling.node_autoscalers import is_removed_by_karpenter
from reactor.workload.snapshot import Snapshot
from reactor.workload.traffic import plan_traffic

_A_CENTURY = "876000h"


def add(snapshot: Snapshot, pod: Pod, record: MoveRecord, method: Method) -> SetHints | None:
    """Return the write that adds the hints that the pod needs and lacks, or None if there are none.

    An annotation that somebody else has set is left alone. Nothing is added once reactor has
    stopped holding the pod, or while this write keeps failing.
    """
    node, wanted = snapshot.nodes.get(pod.node), {}
    if node is None or record.hold_opened:
        return None
    needs_no_room = method.asks_for_room_itself(snapshot, pod, record)
    if any(taint.key == names.SCALE_DOWN_TAINT for taint in node.taints):
        wanted = {names.SAFE_TO_EVICT: "true"} | (
            {names.SCALE_UP_DELAY: _A_CENTURY} if needs_no_room else {}
        )
    if needs_no_room and _karpenter_takes(snapshot, node, record):
        traffic = plan_traffic(snapshot, pod, is_detached=record.is_stored_on_old_pod)
        ends = record.started + snapshot.policy.timeout + traffic.longest_wait
        # Karpenter counts from the pod's start. Whole tens keep the value the same from try to try.
        seconds = 10 * math.ceil((ends - (pod.scheduled_at or pod.created)) / 10)
        wanted[names.DO_NOT_DISRUPT] = f"{max(seconds, 10)}s"
    present = (*pod.own_autoscaler_hints, *pod.foreign_autoscaler_hints)
    write = SetHints(pod, tuple(pair for pair in wanted.items() if pair[0] not in present))
    return write if write.values and not is_write_failing(snapshot.view, write) else None


def remove(pod: Pod) -> SetHints | None:
    """Return the write that removes reactor's hints from the pod, or None if it has none."""
    return SetHints(pod, ()) if pod.own_autoscaler_hints else None


def _karpenter_takes(snapshot: Snapshot, node: Node, record: MoveRecord) -> bool:
    """Say whether Karpenter is removing the node, or has decided to replace it."""
    # It takes a drifted node once the budget opens, or sooner if the pool has a grace period.
    is_due = rules_for(record.cause).karpenter_replaces_node
    view = snapshot.view
    return is_removed_by_karpenter(view, node) or (is_due and view.node_claim_of(node) is not None)
