"""Estimates for how long a pod's going would leave its workload with no ready pod."""

from typing import NamedTuple

from reactor.model.objects import Pod
from reactor.protection.findings import unproven_container
from reactor.protection.room import why_no_fit
from reactor.scheduling.node_autoscalers import can_add_nodes
from reactor.scheduling.placeholders import may_create_placeholders
from reactor.scheduling.timing import notice_seconds
from reactor.workload import budgets, webhook_hold
from reactor.workload.place import is_tied_to_its_node
from reactor.workload.snapshot import Snapshot
from reactor.workload.volumes import Sharing, sharing_of


class Gaps(NamedTuple):
    """The seconds that a workload with no spare would be down. None stands for what is unknown.

    Where the next pod has to wait for the old one to stop, the time for that is included only if
    `reactor/stop-time` declares it. Otherwise up to `longest_stop` has to be added.
    """

    without_reactor: float | None = None  # in a drain
    in_a_drain: float | None = None  # with the method `recreate`
    on_a_notice: float | None = None
    longest_stop: float = 0.0


def gaps_without_a_spare(snapshot: Snapshot, pod: Pod) -> Gaps:
    """Return the gaps of a workload whose next pod is created only when this one is evicted."""
    view, node, start_up = snapshot.view, snapshot.nodes.get(pod.node), snapshot.start_up
    is_unknown = pod.has_device_claims or unproven_container(snapshot, pod)
    if node is None or start_up is None or is_unknown or is_tied_to_its_node(snapshot, pod):
        return Gaps()
    claims = filter(None, (view.volume_claim(pod, name) for name in pod.claims))
    if budgets.makes_a_drain_hang(snapshot, pod) or any(claim.deleting for claim in claims):
        return Gaps()
    has_room = not why_no_fit(snapshot, pod, in_a_drain=True)
    if not has_room and not can_add_nodes(view, node):
        return Gaps()
    launch = 0.0 if has_room else snapshot.node_launch_time(pod)
    stop, longest_stop = 0.0, 0.0
    if _next_pod_waits_for_stop(snapshot, pod):
        stop = snapshot.policy.stop_time or 0.0
        longest_stop = pod.termination_grace if snapshot.policy.stop_time is None else 0.0
    without_reactor = max(stop, launch) + start_up
    if not (webhook_hold.is_in_force(snapshot) and may_create_placeholders(view)):
        return Gaps(without_reactor, without_reactor, without_reactor, longest_stop)
    held_for = notice_seconds(snapshot.settings, node) - snapshot.seconds_to_stop(pod)
    on_a_notice = max(stop, launch - max(held_for, 0.0)) + start_up
    return Gaps(without_reactor, stop + start_up, on_a_notice, longest_stop)


def _next_pod_waits_for_stop(snapshot: Snapshot, pod: Pod) -> bool:
    """Say whether the next pod needs the old one's name, its volume or its share of a quota."""
    view = snapshot.view
    claims = filter(None, (view.volume_claim(pod, name) for name in pod.claims))
    is_exclusive = any(sharing_of(view, pod, claim) is Sharing.IMPOSSIBLE for claim in claims)
    needs_its_volume = is_exclusive or bool(pod.single_node_device)
    needs_its_quota = any(quota.lacks_for(pod) for quota in view.quotas_for(pod))
    return snapshot.workload.first_ordinal is not None or needs_its_volume or needs_its_quota
