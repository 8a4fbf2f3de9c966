"""Judges whether moving a node's workloads would let Karpenter take the node.

This matters for a node that nothing is removing yet. It has drifted, or it could be *offered*: a
spare would open its pod's budget, so that Karpenter may consolidate it.
"""

from reactor.causes import rules_for
from reactor.fleet.blockers import obstacles_on
from reactor.model.notices import Cause
from reactor.model.objects import Node
from reactor.model.phases import Phase
from reactor.model.reasons import Note, Reason
from reactor.protection.obstacles import cannot_watch
from reactor.store.facts import Assessment, NodeVerdict, UnwatchedKind, kind_key
from reactor.store.view import View


def assess_node(view: View, name: str) -> Assessment | None:
    """Return a verdict for each Karpenter cause with a move queued on the node, or None if none.

    This is done once for a node, however many workloads on it wait for the answer.
    """
    queued = (request for request in view.move_requests_on(name) if request.phase is Phase.QUEUED)
    causes = {request.cause for request in queued if rules_for(request.cause).karpenter_reason}
    node = view.node(name) if causes else None
    if node is None:
        return None
    return Assessment(key=node.key, verdicts={cause: judge(view, node, cause) for cause in causes})


def judge(view: View, node: Node, cause: Cause) -> NodeVerdict:
    """Return whether moves for this cause would free the node, and if not, why.

    For an offer, the verdict also names the workloads that have to move together, since Karpenter
    needs all their budgets to be open at once.
    """
    for kind in ("NodeClaim", "NodePool"):
        if view.fact(UnwatchedKind, kind_key(kind)):
            return NodeVerdict(cannot_watch(kind))
    claim = view.node_claim_of(node)
    if rules_for(cause).karpenter_replaces_node and claim and claim.has_grace_period:
        return NodeVerdict()  # Karpenter will take the node in the end, whatever holds it
    found = list(obstacles_on(view, node, cause))
    if stubborn := [str(one) for one in found if one.holds_now and not one.liftable]:
        message = f"A spare would not free node {node.name}: {'; '.join(stubborn[:3])}"
        return NodeVerdict(Note(Reason.NODE_HELD, message))
    if rules_for(cause).must_leave:
        return NodeVerdict()
    workloads = (view.workload_of(obstacle.pod) for obstacle in found if obstacle.pod)
    together = tuple(sorted({workload.key for workload in workloads if workload}))
    if why := rules_for(cause).why_not_worth_moving(view, node, len(together)):
        return NodeVerdict(
            Note(Reason.OFFER_POINTLESS, f"Not freeing {node.name} for Karpenter: {why}")
        )
    return NodeVerdict(together=together)
