"""Whether moves would free a node that nothing is removing yet: one drifted, or one on offer."""

from reactor.fleet.obstacles import obstacles_on
from reactor.model.facts import Assessment, Outlook, Request, Unwatched, kind_key
from reactor.model.notices import FOR_KARPENTER, Cause
from reactor.model.objects import Node
from reactor.model.reasons import Note, Reason
from reactor.model.transitions import Phase
from reactor.model.view import View
from reactor.move.offers import why_pointless
from reactor.move.refusals import cannot_watch


def assess_node(view: View, name: str) -> Assessment | None:
    """Once for a node, however many workloads on it wait for the answer."""
    queued = (request for request in view.facts_on(Request, name) if request.phase is Phase.QUEUED)
    causes = {request.cause for request in queued if request.cause in FOR_KARPENTER}
    node = view.node(name) if causes else None
    if node is None:
        return None
    return Assessment(key=node.key, outlooks={cause: judge(view, node, cause) for cause in causes})


def judge(view: View, node: Node, cause: Cause) -> Outlook:
    for kind in ("NodeClaim", "NodePool"):
        if view.fact(Unwatched, kind_key(kind)):
            return Outlook(cannot_watch(kind))
    claim = view.claim_of(node)
    if cause is Cause.DRIFT and claim and claim.has_grace_period:
        return Outlook()  # Karpenter will take the node in the end, whatever holds it
    found = list(obstacles_on(view, node, cause))
    if stubborn := [str(one) for one in found if one.holds_now and not one.liftable]:
        message = f"A spare would not free node {node.name}: {'; '.join(stubborn[:3])}"
        return Outlook(Note(Reason.NODE_HELD, message))
    if not cause.is_offer:
        return Outlook()
    workloads = (view.workload_of(obstacle.pod) for obstacle in found if obstacle.pod)
    together = tuple(sorted({workload.key for workload in workloads if workload}))
    if why := why_pointless(view, node, len(together)):
        return Outlook(Note(Reason.OFFER_POINTLESS, f"No offer of {node.name}: {why}"))
    return Outlook(together=together)
