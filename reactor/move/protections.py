"""What asks for a pod not to be disrupted. Lowering a count would bypass it, so reactor checks."""

from reactor.model.objects import Pod
from reactor.move.snapshot import Snapshot


def protection_of(snapshot: Snapshot, pod: Pod, is_evicted: bool = False) -> str:
    """Empty if nothing does. An annotation counts only until somebody evicts the pod regardless."""
    is_evicted = is_evicted or snapshot.refused_at(pod) is not None
    if not is_evicted and not snapshot.view.passed(pod.keep_until):
        return f"Pod {pod.name} has the annotation {pod.keep_annotation}"
    never = next((budget for budget in snapshot.budgets_of(pod) if budget.says_never), None)
    return f"The budget {never.name} allows no disruption at all" if never else ""
