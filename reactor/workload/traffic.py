"""Plans how traffic is shifted from a pod to its replacement, so that no request fails.

Kubernetes stops a pod at the same moment as it tells the proxies, which go on sending it requests
for a while. So a move waits twice. First both pods get traffic, until the proxies know the new one.
Then the pod that is to go is *isolated*: it is taken out of its Services, and goes on answering
until the proxies have dropped it. `move.isolation` carries that out.

There are two ways to isolate a pod. Marking it not ready works for any pod, but the kubelet soon
undoes it, and a cloud's load balancer ignores it. Removing a label that the Services select on has
neither fault. But a ReplicaSet would replace such a pod, so it has to be detached already.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from reactor.model.durations import format_duration
from reactor.model.networking import Service
from reactor.model.objects import Key, Pod
from reactor.model.placement import Pairs
from reactor.model.writes import MARKING_UNREADY, REMOVING_LABELS, EndIsolation
from reactor.store.facts import CLUSTER, MayNotMarkUnready, UnwatchedKind, kind_key
from reactor.store.view import View
from reactor.workload.serving import cloud_load_balancer_of, listens_while_stopping
from reactor.workload.snapshot import Snapshot

# The seconds until a new pod gets traffic. kube-proxy syncs once a second.
PROXY_SYNC = 2.0
# The seconds for which a pod is isolated by default. Traefik needs 3 s to drop it.
USUAL_ISOLATION = 5.0
# The seconds that a cloud's load balancer may need to register a pod, and again to drop one.
LOAD_BALANCER_LAG = 60.0
# The kubelet sets the status of all its pods right at this interval, in seconds.
KUBELET_SYNC = 10.0
# The longest isolation by marking a pod not ready. It leaves time to remove the pod between syncs.
LONGEST_MARK = 7.0


class TrafficPlan(NamedTuple):
    """The waits, in seconds, between a new pod's being available and the removal of `pod`."""

    registration: float  # until the new pod gets traffic; no pod is isolated sooner
    timer: float  # for which both run: reactor/scale-down-after, or else `registration`
    isolation: float = 0.0  # 0 if the pod is not isolated
    labels: Pairs = ()  # to remove from the pod; with none, it is marked not ready
    # The isolation is the last part of the timer. Otherwise it follows the timer.
    is_within_timer: bool = False
    shortfall: str = ""  # why the pod is not isolated as it should be

    @property
    def longest_isolation(self) -> float:
        """The most that isolating adds to the timer. A mark may have to wait for the kubelet."""
        if self.is_within_timer or not self.isolation:
            return 0.0
        return self.isolation + (0.0 if self.labels else KUBELET_SYNC)

    @property
    def longest_wait(self) -> float:
        """The most time for which both pods run."""
        return self.timer + self.longest_isolation


def plan_traffic(snapshot: Snapshot, pod: Pod | None, is_detached: bool) -> TrafficPlan:
    """Return the plan for removing this pod. `is_detached` says whether it will be by then."""
    view, policy = snapshot.view, snapshot.policy
    services = view.services_for(pod) if pod else []
    if pod is None or not (services or policy.isolate_for):
        return TrafficPlan(0.0, policy.scale_down_after or 0.0)

    balancer = cloud_load_balancer_of(view, services)
    needs_no_help = policy.waits_for_lock or listens_while_stopping(pod, services)
    wanted = policy.isolate_for
    if wanted is None:
        wanted = 0.0 if needs_no_help else LOAD_BALANCER_LAG if balancer else USUAL_ISOLATION

    registration = 0.0 if needs_no_help and not wanted else PROXY_SYNC
    if balancer and not pod.has_readiness_gate and not policy.waits_for_lock:
        registration = LOAD_BALANCER_LAG
    timer = registration if policy.scale_down_after is None else policy.scale_down_after
    registration = min(registration, timer)

    has_own_isolation = policy.isolate_for is not None or "isolate-for" in policy.labelled
    is_within_timer = policy.scale_down_after is not None and not has_own_isolation
    if is_within_timer:
        wanted = min(wanted, timer - registration)
    plan = TrafficPlan(registration, timer, wanted, is_within_timer=is_within_timer)
    return _with_a_way(snapshot, pod, plan, is_detached) if wanted else plan


def _with_a_way(snapshot: Snapshot, pod: Pod, plan: TrafficPlan, is_detached: bool) -> TrafficPlan:
    """Return the plan with the way to isolate the pod, shortened to what that way can do."""
    view, services = snapshot.view, snapshot.view.services_for(pod)
    local = next((one for one in services if one.is_node_local and not view.routes_to(one)), None)
    if local and snapshot.policy.isolate_for is None:
        why = f"{local.key} has externalTrafficPolicy: Local, so its node would drop the requests"
        return plan._replace(isolation=0.0, shortfall=f"Its pod is not isolated, since {why}")

    if plan.isolation > LONGEST_MARK or cloud_load_balancer_of(view, services):
        labels = _labels_to_remove(view, pod, services)
        if not isinstance(labels, str) and is_detached:
            return plan._replace(labels=labels)
        why = labels if isinstance(labels, str) else "only the method detach can remove one"
        seconds = min(plan.isolation, USUAL_ISOLATION)
        shortfall = (
            f"Its pod should lose a label for {format_duration(plan.isolation)}, but {why}. "
            f"It is marked not ready for {format_duration(seconds)} instead"
        )
        plan = plan._replace(isolation=seconds, shortfall=shortfall)

    why = "reactor's account may not patch pods/status"
    if failure := view.write_failure_of(pod, MARKING_UNREADY):
        why = failure.note.message
    elif not view.fact(MayNotMarkUnready, CLUSTER):
        return plan
    return plan._replace(isolation=0.0, shortfall=f"Its pod is not isolated: {why}")


def _labels_to_remove(view: View, pod: Pod, services: Sequence[Service]) -> Pairs | str:
    """Return labels without which none of the Services selects the pod, or else why there are none.

    The pod has to go on answering, so no NetworkPolicy may then treat it differently.
    """
    if not services:
        return "no Service selects it"
    if view.fact(UnwatchedKind, kind_key("NetworkPolicy")):
        return "reactor cannot list NetworkPolicies"
    if failure := view.write_failure_of(pod, REMOVING_LABELS):
        return failure.note.message

    selectors = {one.key: dict(one.selector.labels) for one in services if one.selector}
    uses = Counter(key for selector in selectors.values() for key in selector)
    removed: Pairs = ()
    for service, selector in sorted(selectors.items()):
        if any(key in selector for key, _ in removed):
            continue
        # A label that many of the Services use is tried first, so that few have to go.
        options = [
            (*removed, (key, selector[key]))
            for key in sorted(selector, key=lambda key: (-uses[key], key))
        ]
        objectors = [_who_would_notice(view, pod, option) for option in options]
        if all(objectors):
            return f"{objectors[0]} depends on the labels that {service} selects"
        removed = options[objectors.index(None)]
    return removed


def _who_would_notice(view: View, pod: Pod, removed: Pairs) -> Key | None:
    """Return what would treat the pod differently without these labels, if anything.

    That is a NetworkPolicy, or a budget that would begin to select the pod.
    """
    namespace = pod.key.namespace
    left = {key: value for key, value in pod.labels.items() if (key, value) not in removed}
    policies = (
        policy.key
        for policy in view.network_policies_for(namespace)
        for selector in policy.selectors_for(namespace)
        if selector.matches(pod.labels) != selector.matches(left)
    )
    budgets_now = view.budgets_for(namespace, pod.labels)
    new_budgets = (one.key for one in view.budgets_for(namespace, left) if one not in budgets_now)
    return min((*policies, *new_budgets), default=None)


def end_isolation(view: View, pod: Pod) -> EndIsolation:
    """Return the write that puts an isolated pod back into its Services.

    A pod on a node that is not ready stays unready, as the node controller would have left it.
    """
    node = view.node(pod.node)
    is_marked = pod.isolation is not None and pod.isolation.is_marked_unready
    return EndIsolation(pod, marks_ready=is_marked and node is not None and node.ready)
