"""Finds the annotation or the budget that asks for a pod not to be disrupted.

Lowering spec.replicas removes a pod without an eviction and so bypasses both. reactor has to check
them itself.
"""

from reactor.model.objects import Pod
from reactor.workload.snapshot import Snapshot


def why_not_to_disrupt(snapshot: Snapshot, pod: Pod, is_evicted: bool = False) -> str:
    """Say what asks for the pod not to be disrupted. Return "" if nothing does.

    An annotation stops counting once somebody tries to evict the pod regardless. That is so if the
    webhook has refused an eviction, or if the caller passes `is_evicted`.
    """
    is_evicted = is_evicted or snapshot.eviction_refused_at(pod) is not None
    if not is_evicted and not snapshot.view.has_passed(pod.do_not_disrupt_until):
        return f"Pod {pod.name} has the annotation {pod.do_not_disrupt_annotation}"
    never = next(
        (budget for budget in snapshot.budgets_of(pod) if budget.forbids_all_disruption), None
    )
    return f"The budget {never.name} allows no disruption at all" if never else ""
