"""Creates a placeholder that the plan wants, and deletes one that it does not.

Nothing else creates or deletes one. So no placeholder outlives its move, whatever has crashed.
"""

from collections import defaultdict
from collections.abc import Iterator

from reactor.leaving.node_state import TAINTS
from reactor.model.actions import Action
from reactor.model.markets import (
    ON_DEMAND,
    SPOT_LABELS,
    outside_markets,
    spot_labels_for_cluster_of,
)
from reactor.model.names import PLACEHOLDER_NAME_LABEL, SET_REVISION_LABEL
from reactor.model.objects import CORDON, FinishedPod, Key, Node, Pod, Workload
from reactor.model.placeholders import PlaceholderSpec, placeholder_name
from reactor.model.placement import FENCE, HOSTNAME, AffinityTerm, Selector
from reactor.model.reasons import Note, Reason
from reactor.model.writes import CreatePlaceholder, DeletePlaceholder
from reactor.move.decision import Decision
from reactor.retries.write_failures import skip_if_write_backing_off
from reactor.scheduling.filters import anti_affinities_to, pods_repelled_by, volumes_of
from reactor.scheduling.node_autoscalers import fence_for
from reactor.scheduling.room import room_in
from reactor.scheduling.spread import closed_domains
from reactor.store.facts import MoveRequest, WantedPlaceholder
from reactor.store.view import View


def decide_placeholder(view: View, task: Key) -> Decision:
    """Return the write that brings the placeholder of this name in line with the plan, if any."""
    _, namespace, name = task
    wanted = view.fact(WantedPlaceholder, task)
    live = view.get(Key("Pod", namespace, name), Pod)
    finished = view.get(Key("FinishedPod", namespace, name), FinishedPod)
    action = Action(Note(Reason.CLEANED_UP, "It is as the plan wants it"))
    if unwanted := finished or (None if wanted else live):
        if _is_own(view, unwanted) and not unwanted.deleting:
            status = Note(Reason.CLEANED_UP, f"Deleted the placeholder {name}")
            action = Action(status, DeletePlaceholder(unwanted))
    elif wanted and live is None:
        old_pod = view.get(Key("Pod", wanted.workload.namespace, wanted.wish.pod), Pod)
        if old_pod and placeholder_name(old_pod.name, old_pod.uid) == name:
            status = Note(Reason.WAITING_FOR_PLACE, f"Created a placeholder for {wanted.workload}")
            action = Action(status, CreatePlaceholder(old_pod, _spec_for(view, wanted, old_pod)))
    return Decision(action=skip_if_write_backing_off(view, action))


def _is_own(view: View, pod: Pod) -> bool:
    """Say whether this is a placeholder, and not one of another installation of reactor."""
    settings = view.settings
    is_in_own_namespace = settings.releasing or pod.key.namespace == settings.placeholders.namespace
    workload = pod.placeholder_for
    return workload is not None and is_in_own_namespace and settings.serves(workload.namespace)


def _spec_for(view: View, wanted: WantedPlaceholder, pod: Pod) -> PlaceholderSpec:
    settings, wish, node = view.settings.placeholders, wanted.wish, view.node(pod.node)
    node_rules = [volume.alternatives for volume in volumes_of(view, pod)]
    node_rules += _domains_to_avoid(view, wanted, pod)
    if spot_markets := [market for market in wish.markets_to_avoid if market != ON_DEMAND]:
        node_rules.append(outside_markets(spot_markets))
    if ON_DEMAND in wish.markets_to_avoid:
        node_rules.append(_spot_nodes(view))
    workload, leaving = view.workload_of(pod), _leaving_taint_keys(view, node)
    latest = workload.latest_revision if workload else ""
    taints = (taint.key for taint in node.taints) if node else ()
    return PlaceholderSpec(
        key=Key("Pod", settings.namespace, wish.name),
        workload=wanted.workload,
        lease_name=settings.lease_name,
        priority_class=(
            settings.optional_priority_class if wanted.is_optional else settings.priority_class
        ),
        pull_secrets=settings.pull_secrets,
        lifetime=wish.lifetime,
        # A StatefulSet's partition keeps the next pod from getting the template.
        template_owner=None if workload and workload.partition else pod.owner,
        is_outdated=latest not in ("", pod.labels.get(SET_REVISION_LABEL)),
        node_rules=tuple(node_rules),
        keep_away_from=tuple(dict.fromkeys(_pods_to_keep_away_from(view, pod))),
        attracts=_next_pod_of(workload) if workload and workload.pod_labels else (),
        leaving_taint_keys=leaving,
        usual_taint_keys=tuple(key for key in taints if not key.startswith("node.kubernetes.io/")),
    )


def _spot_nodes(view: View) -> tuple[Selector, ...]:
    """Return a selector for each way in which this cluster labels its spot nodes.

    Other clouds' labels are left out, since Karpenter ignores a pod that names some of them.
    """
    known = {
        pair for node in view.all(Node) for pair in spot_labels_for_cluster_of(node.labels).items()
    }
    if view.node_pools() or not known:
        known.add(next(iter(SPOT_LABELS.items())))
    in_order = sorted(known, key=lambda pair: (list(SPOT_LABELS).index(pair[0]), pair))
    return tuple(Selector(expressions=((key, "In", (value,)),)) for key, value in in_order)


def _domains_to_avoid(
    view: View, wanted: WantedPlaceholder, pod: Pod
) -> Iterator[tuple[Selector, ...]]:
    """Yield a rule against the zones that the pod's spread constraints rule out.

    The constraints cannot be copied, since they count only the pods of their own namespace. Those
    by hostname are left out: Karpenter launches nothing for a pod that selects on that label.
    """
    request = view.fact(MoveRequest, wanted.workload)
    replica_nodes = request.demand.replica_nodes if request else ()
    for spread in pod.placement.spreads:
        if spread.key != HOSTNAME and (
            closed := closed_domains(room_in(view), pod, spread, replica_nodes)
        ):
            yield (Selector(expressions=((spread.key, "NotIn", tuple(sorted(closed))),)),)


def _pods_to_keep_away_from(view: View, pod: Pod) -> Iterator[AffinityTerm]:
    """Yield an anti-affinity to each pod that would keep the next pod off its node or zone.

    Another pod's anti-affinity does not select the placeholder, which has other labels. And the
    placeholder's namespace may forbid host ports. If such a pod is moved too, its placeholder is
    kept away as well, or the two would get one place that only one of them can use.
    """
    repelling = [(other, term.key) for other, term in anti_affinities_to(view, pod)]
    for other in view.all(Pod) if pod.host_ports else ():
        clashes = any(one.clashes_with(own) for one in other.host_ports for own in pod.host_ports)
        if clashes and other.owner_uid != pod.owner_uid and not other.only_holds_room:
            repelling.append((other, HOSTNAME))
    for other, key in repelling:
        if other.labels:  # an empty selector would match every pod
            selector = Selector(tuple(sorted(other.labels.items())))
            yield AffinityTerm(key, selector, (other.key.namespace,), repels=True)
    names_by_key = defaultdict(set)
    for other, key in (*repelling, *pods_repelled_by(view, pod)):
        if (workload := view.workload_of(other)) and workload.replicas == 1:
            names_by_key[key].add(placeholder_name(other.name, other.uid))
    for key, names in sorted(names_by_key.items()):
        selector = Selector(expressions=((PLACEHOLDER_NAME_LABEL, "In", tuple(sorted(names))),))
        yield AffinityTerm(key, selector, (view.settings.placeholders.namespace,), repels=True)


def _next_pod_of(workload: Workload) -> tuple[AffinityTerm, ...]:
    selector = Selector(tuple(sorted(workload.pod_labels.items())))
    return (AffinityTerm(HOSTNAME, selector, (workload.key.namespace,), repels=False),)


def _leaving_taint_keys(view: View, node: Node | None) -> frozenset[str]:
    """Return the keys of the taints that show that a node is leaving, reactor's own included."""
    fences = (FENCE.key, fence_for(view, node).key)
    return frozenset((*TAINTS, *view.settings.extra_taints, *fences, CORDON.key))
