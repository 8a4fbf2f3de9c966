"""Whether moves would free a node that nothing is removing yet: one drifted, or one on offer."""

from reactor.fleet.obstacles import obstacles_on, pool_obstacles
from reactor.fleet.pools import allowed_disruptions
from reactor.model.facts import Phase, Prospect, Request, Unwatched, Verdict, kind_key
from reactor.model.notices import Cause
from reactor.model.objects import Node
from reactor.model.reasons import Note, Reason
from reactor.model.room import requested_on, room_in
from reactor.model.view import View
from reactor.move.refusals import cannot_watch

FOR_KARPENTER = (Cause.DRIFT, Cause.BLOCKED)


def work_out_prospect(view: View, name: str) -> Prospect | None:
    """Once for a node, however many workloads on it wait for the answer."""
    queued = (request for request in view.facts_on(Request, name) if request.phase is Phase.QUEUED)
    causes = {request.cause for request in queued if request.cause in FOR_KARPENTER}
    node = view.node(name) if causes else None
    if node is None:
        return None
    return Prospect(key=node.key, verdicts={cause: judge(view, node, cause) for cause in causes})


def judge(view: View, node: Node, cause: Cause) -> Verdict:
    for kind in ("NodeClaim", "NodePool"):
        if view.fact(Unwatched, kind_key(kind)):
            return Verdict(cannot_watch(kind))
    claim = view.claim_of(node)
    if cause is Cause.DRIFT and claim and claim.has_grace_period:
        return Verdict()  # Karpenter will take the node in the end, whatever holds it
    found = list(obstacles_on(view, node, cause))
    if stubborn := [str(one) for one in found if one.holds_now and not one.liftable]:
        message = f"A spare would not free node {node.name}: {'; '.join(stubborn[:3])}"
        return Verdict(Note(Reason.NODE_HELD, message))
    if cause is not Cause.BLOCKED:
        return Verdict()
    workloads = (view.workload_of(obstacle.pod) for obstacle in found if obstacle.pod)
    together = tuple(sorted({workload.key for workload in workloads if workload}))
    if why := _why_pointless(view, node, len(together)):
        return Verdict(Note(Reason.OFFER_POINTLESS, f"No offer of {node.name}: {why}"))
    return Verdict(together=together)


def _why_pointless(view: View, node: Node, singletons: int) -> str:
    if singletons > view.settings.max_paced_surges:
        return f"its {singletons} singletons are more than --max-paced-surges"
    if policy := next((one for one in pool_obstacles(view, node) if one.kind == "policy"), None):
        return str(policy)
    pool = view.pool_of(node)
    if pool and allowed_disruptions(view, pool, Cause.BLOCKED) == 0:
        return f"{pool.key} allows no consolidation now"
    requested, capacity = requested_on(view, node), dict(node.capacity)
    for name in ("cpu", "memory"):
        if requested.get(f"requests.{name}", 0.0) > capacity.get(f"requests.{name}", 0.0) / 2:
            return f"more than half of its {name} is requested"
    pods = (pod for pod in view.pods_on(node.name) if not pod.belongs_to_node)
    if misfit := room_in(view).first_misfit(pods, view.peers_of):
        return f"{misfit.key} fits on no other node that stays"
    return ""
