"""Chooses the nodes to *shun*: a spare could use them, but they are likely to go next.

They are the old nodes of an upgrade, and the spot nodes of a market (an instance type in a zone)
that an early move is leaving, or that is in a wave, having just lost nodes. They are also the nodes
that have a notice, but no fence because the cap on fences is reached.

Once a node has pulled the images for a pod that is recreated, all the others are shunned, so that
the pod goes there.

Their mark is a PreferNoSchedule taint. It keeps no pod off, so it leaves nobody's pod Pending, even
where reactor misjudges the room. But Karpenter takes it for a hard rule, so no node is shunned if
that could make Karpenter launch one.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import islice

from reactor.causes.wave import wave_of, waves_in
from reactor.model.objects import Key, Node, Pod
from reactor.scheduling.node_autoscalers import is_removed_by_karpenter
from reactor.scheduling.room import largest_first, pods_that_a_drain_moves, room_in
from reactor.scheduling.trial import Preempts, Trial
from reactor.store.facts import MoveRequest
from reactor.store.view import View

# The scheduler prefers the emptiest nodes, and marks on more than these would come too late.
MOST_COMPARED = 100


def shunned_by(
    view: View, requests: Sequence[MoveRequest], past_the_cap: frozenset[str]
) -> dict[Key, frozenset[str]]:
    """Return the names of the nodes to shun, for each request that has a pod to place.

    `past_the_cap` names the leaving nodes that get no fence.
    """
    alike: dict[object, frozenset[str]] = {}
    found = {}
    places = {request.demand.place for request in requests}
    for request in requests:
        pod = request.template_pod if request.needs_node_for_pod else None
        if pod and request.demand.place:
            others = Trial(room_in(view)).places_for(pod, request.demand.replica_nodes)
            found[request.key] = (
                frozenset(one.name for one in islice(others, MOST_COMPARED)) - places
            )
        elif pod:
            needs = pod.node, request.market, pod.placement, tuple(pod.resources.items())
            if needs not in alike:
                unfenced = _unfenced_to_shun(view, pod, past_the_cap)
                alike[needs] = _to_shun(view, pod, request.market) | unfenced
            found[request.key] = alike[needs]
    return {} if _could_launch_a_node(view, frozenset().union(*found.values())) else found


def _could_launch_a_node(view: View, shunned: frozenset[str]) -> bool:
    """Say whether Karpenter needs the room of these nodes for the pods that it has to move."""
    disrupted = {node.name: node for node in view.disrupted_nodes()} if shunned else {}
    removed = (node for node in disrupted.values() if is_removed_by_karpenter(view, node))
    pods = [pod for node in removed for pod in pods_that_a_drain_moves(view, node.name)]
    if not pods:
        return False
    trial = Trial(room_in(view))
    return not all(
        trial.place(pod, (), Preempts.NOTHING, lambda node: node.name not in shunned)
        for pod in largest_first(pods)
    )


def _unfenced_to_shun(view: View, pod: Pod, past_the_cap: frozenset[str]) -> frozenset[str]:
    """Return the leaving nodes without a fence that would admit the pod.

    If no node that stays has room, the taints would steer nothing, and none is returned. So a flood
    of forged notices for every node shuns none of them.
    """
    if not past_the_cap or next(iter(room_in(view).places_for(pod)), None) is None:
        return frozenset()
    nodes = filter(None, map(view.node, sorted(past_the_cap)))
    admitting = (node.name for node in nodes if node.admits(pod.placement))
    return frozenset(islice(admitting, MOST_COMPARED))


def _to_shun(view: View, pod: Pod, market: str) -> frozenset[str]:
    """Return the nodes on which the pod would fit, other than the safest of them.

    If all of them are retiring, none is shunned.
    """
    own = view.node(pod.node)
    if own and view.all_nodes_match_generation(own) and not (market or waves_in(view)):
        return frozenset()
    places = list(islice(room_in(view).places_for(pod), MOST_COMPARED))
    staying = [node for node in places if not node.generation.is_retiring]
    # Avoiding a wave matters more than a new version. A wave takes a node within minutes, whereas
    # the drain of an upgrade will wait for a spare.
    calm = [one for one in staying if not wave_of(view, one) and not (market and one.is_in(market))]
    families = defaultdict(list)
    for node in calm or staying:
        families[node.generation.family].append(node)
    best = [node for family in families.values() for node in _newest(family)]
    return frozenset(node.name for node in places) - {one.name for one in best or places}


def _newest(nodes: Sequence[Node]) -> list[Node]:
    """Return those of one family's nodes that have the newest kubelet and a current image.

    An image's name says nothing of its age. So an image counts as old if all of its nodes were
    created before the first node of another image.
    """
    kubelet = max((node.generation.kubelet for node in nodes), default=())
    by_image = defaultdict(list)
    for node in nodes:
        if node.generation.kubelet in ((), kubelet):
            by_image[node.generation.image].append(node)
    groups = by_image.values()
    last_came = max((min(node.created for node in group) for group in groups), default=0.0)
    current = (group for group in groups if any(node.created >= last_came for node in group))
    return [node for group in current for node in group]
