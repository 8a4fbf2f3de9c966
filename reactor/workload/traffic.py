"""Plans how traffic is shifted from a pod to its replacement, so that no request fails.

Kubernetes stops a pod at the same moment as it tells the proxies to drop it, and they go on
sending it requests for a while.

So a move waits twice. First both pods get traffic, until the proxies know the new one.
Then the pod that is to go is *isolated*: it is taken out of its Services, and goes on answering
until the proxies have dropped it. `move.isolation` carries that out.

There are two ways to isolate a pod. Marking it not ready works for any pod, but the kubelet soon
undoes it, and a cloud's load balancer ignores it. Removing a label that the Services select on has
neither fault. But a ReplicaSet would replace such a pod, so it has to be detached already.
"""

from typing import NamedTuple

from reactor.model.durations import format_duration
from reactor.model.limits import Budget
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
# The seconds between the kubelet's syncs, in which it rewrites any pod status that was changed.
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
    skips_isolation = policy.waits_for_lock or listens_while_stopping(pod, services)
    wanted = policy.isolate_for
    if wanted is None:
        wanted = 0.0 if skips_isolation else LOAD_BALANCER_LAG if balancer else USUAL_ISOLATION

    registration = 0.0 if skips_isolation and not wanted else PROXY_SYNC
    if balancer and not pod.has_readiness_gate and not policy.waits_for_lock:
        registration = LOAD_BALANCER_LAG
    timer = registration if policy.scale_down_after is None else policy.scale_down_after
    registration = min(registration, timer)
    needs_labels = wanted > LONGEST_MARK or balancer is not None

    has_own_isolation = policy.isolate_for is not None or "isolate-for" in policy.labelled
    is_within_timer = policy.scale_down_after is not None and not has_own_isolation
    if is_within_timer and timer - registration >= USUAL_ISOLATION:
        wanted = min(wanted, timer - registration)
    elif is_within_timer:
        # There is no time for a load balancer to drop the pod, but kube-proxy still can.
        wanted, needs_labels = max(0.0, min(wanted, USUAL_ISOLATION, timer - PROXY_SYNC)), False

    plan = TrafficPlan(registration, timer, wanted, is_within_timer=is_within_timer)
    if not wanted:
        return plan
    local = next((one for one in services if one.is_node_local and not view.routes_to(one)), None)
    if local and policy.isolate_for is None:
        why = f"{local.key} has externalTrafficPolicy: Local, so its node would drop the requests"
        return plan._replace(isolation=0.0, shortfall=f"Its pod stays in traffic, since {why}")
    if why := _why_no_mark(view, pod):
        return plan._replace(isolation=0.0, shortfall=f"Its pod stays in traffic: {why}")
    if needs_labels:
        plan = _by_removing_labels(view, pod, plan, is_detached)
    keeping = next((one for one in services if one.keeps_unready_pods), None)
    if keeping and not plan.labels and not plan.shortfall:
        why = f"{keeping.key} has publishNotReadyAddresses, and keeps a pod that is not ready"
        return plan._replace(shortfall=why)
    return plan


def _why_no_mark(view: View, pod: Pod) -> str:
    """Say why the pod cannot be marked not ready, with which both ways begin, or return ""."""
    if view.fact(MayNotMarkUnready, CLUSTER):
        return "reactor's account may not patch pods/status"
    failure = view.write_failure_of(pod, MARKING_UNREADY)
    return failure.note.message if failure else ""


def _by_removing_labels(view: View, pod: Pod, plan: TrafficPlan, is_detached: bool) -> TrafficPlan:
    """Return the plan with the labels to remove, or else shortened to what a mark can do."""
    labels, why_not = _labels_to_remove(view, pod)
    if labels and is_detached:
        return plan._replace(labels=labels)
    seconds = min(plan.isolation, USUAL_ISOLATION)
    shortfall = (
        f"Its pod should lose a label for {format_duration(plan.isolation)}, but "
        f"{why_not or 'only the method detach can remove a label'}. "
        f"It is marked not ready for {format_duration(seconds)} instead"
    )
    return plan._replace(isolation=seconds, shortfall=shortfall)


def _labels_to_remove(view: View, pod: Pod) -> tuple[Pairs, str]:
    """Return labels without which no Service selects the pod. If there are none, also say why.

    The pod has to go on answering, so no NetworkPolicy may then treat it differently. It has to
    leave its budgets too, which would count it as healthy and let a pod that serves be evicted.
    """
    services = view.services_for(pod)
    if not services:
        return (), "no Service selects it"
    if view.fact(UnwatchedKind, kind_key("NetworkPolicy")):
        return (), "reactor cannot list NetworkPolicies"
    if failure := view.write_failure_of(pod, REMOVING_LABELS):
        return (), failure.note.message

    budgets = view.budgets_for(pod.key.namespace, pod.labels)
    to_leave: list[Service | Budget] = [*sorted(services, key=lambda one: one.key), *budgets]
    selectors = {one.key: one.selector for one in to_leave if one.selector}

    def uses(label: tuple[str, str]) -> int:
        return sum(selector.mentions(label[0]) for selector in selectors.values())

    # A label that many of the selectors use is tried first, so that few have to go.
    labels = sorted(pod.labels.items(), key=lambda label: (-uses(label), label))
    removed: Pairs = ()
    for key, selector in selectors.items():
        if not selector.matches(_labels_without(pod, removed)):
            continue
        tries = ((*removed, label) for label in labels)
        options = [one for one in tries if not selector.matches(_labels_without(pod, one))]
        if not options:
            return (), f"{key} would select it whichever label it lost"
        objectors = [_who_would_notice(view, pod, option) for option in options]
        if all(objectors):
            return (), f"{objectors[0]} depends on the labels that {key} selects"
        removed = options[objectors.index(None)]
    return removed, ""


def _labels_without(pod: Pod, removed: Pairs) -> dict[str, str]:
    return {key: value for key, value in pod.labels.items() if (key, value) not in removed}


def _who_would_notice(view: View, pod: Pod, removed: Pairs) -> Key | None:
    """Return what would treat the pod differently without these labels, if anything.

    That is a NetworkPolicy, or a budget that would begin to select the pod.
    """
    namespace, left = pod.key.namespace, _labels_without(pod, removed)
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
