"""A move that is on offer: it waits for Karpenter to take the node, and never adds one."""

import math

from reactor.model.notices import Cause
from reactor.model.reasons import Note, Reason
from reactor.move.progress import Move


def why_it_ends(move: Move) -> Note | None:
    """The outcome, if the offer has to be withdrawn or has been declined."""
    node, view, record = move.pods.node, move.view, move.record
    if node is None or not move.pods.on_offer:
        return None
    if homeless := next((pod for pod in move.pods.new if pod.unschedulable), None):
        return Note(
            Reason.OFFER_WITHDRAWN, f"Pod {homeless.name} fits on no node: {homeless.trouble}"
        )
    # Karpenter needs every budget on the node open at the same time.
    for backoff in node.marks.backoffs:
        is_fellow = backoff.cause is Cause.BLOCKED and backoff.at >= record.started
        if is_fellow and backoff.reason in (Reason.OFFER_WITHDRAWN, Reason.TIMED_OUT):
            return Note(Reason.OFFER_WITHDRAWN, f"Another workload cannot leave node {node.name}")
    others = (
        view.record_of(one) for one in view.workloads_on(node.name) if one.key != move.workload.key
    )
    offers = [one for one in others if one and one.cause is Cause.BLOCKED]
    last_ready = max(one.ready_at or math.inf for one in (record, *offers))
    if view.passed(last_ready + move.offer_hold):
        return Note(Reason.OFFER_DECLINED, f"Karpenter did not take node {node.name}")
    return None
