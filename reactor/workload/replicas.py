"""Works out whether a workload can do without one of its pods, because others serve and stay."""

from reactor.causes import rules_for
from reactor.model.notices import Signal
from reactor.model.objects import Pod
from reactor.store.facts import AllowedEviction
from reactor.workload import budgets
from reactor.workload.do_not_disrupt import why_not_to_disrupt
from reactor.workload.snapshot import Snapshot


def other_serving_pods(snapshot: Snapshot, pod: Pod) -> list[Pod]:
    """Return the pods that serve and stay if this one goes. Empty if this one is needed."""
    workload = snapshot.workload
    others = [one for one in snapshot.active_pods if one is not pod and stays(snapshot, one)]
    if workload.replicas > snapshot.policy.up_to_replicas:
        return others  # reactor moves none of them, so they can only go one after another
    if workload.scales_mid_rollout:  # each revision of a Rollout has traffic of its own
        others = [one for one in others if one.owner_uid == pod.owner_uid]
    if workload.replicas == 1:  # its controller is about to remove all but the newest revision's
        others = [
            one for one in others if one.owner_uid != pod.owner_uid and one.created > pod.created
        ]
    leaving = [pod, *replicas_leaving_with(snapshot, pod)] if others else []
    lost = sum(one.ready for one in leaving)
    breaks_budget = any(lost > one.disruptions_allowed for one in snapshot.budgets_of(pod))
    return [] if breaks_budget else [one for one in others if one not in leaving]


def stays(snapshot: Snapshot, pod: Pod) -> bool:
    """Say whether the pod can be counted on to serve while another one is evicted.

    It must answer requests, or be ready to take over a lock. It must not be isolated, and the
    webhook must not just have allowed its own eviction.
    """
    view = snapshot.view
    allowed = view.fact(AllowedEviction, pod.key)
    if allowed and allowed.pod_uid == pod.uid and not view.has_passed(allowed.until):
        return False
    is_standby = snapshot.policy.waits_for_lock and snapshot.can_take_over(pod)
    return not pod.isolation and (snapshot.answers(pod) or is_standby)


def replicas_leaving_with(snapshot: Snapshot, pod: Pod) -> list[Pod]:
    """Return the other pods of this pod's revision that have to leave too, and may be disrupted."""
    return [
        one
        for one in snapshot.pods_of_same_revision(pod)
        if one is not pod
        and reasons_to_move(snapshot, one)
        and not why_not_to_disrupt(snapshot, one)
    ]


def reasons_to_move(snapshot: Snapshot, pod: Pod) -> list[Signal]:
    """Return the pod's signals, without those for which a move would change nothing.

    Where no budget holds the pod, Karpenter needs no spare to go ahead.
    """
    signals = snapshot.signals_for(pod)
    if not signals or budgets.holds(snapshot, pod):
        return signals
    return [signal for signal in signals if not rules_for(signal.cause).karpenter_reason]
