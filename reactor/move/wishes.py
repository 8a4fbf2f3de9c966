"""A pod's wish not to be disrupted. Lowering a count would bypass it, so reactor checks itself."""

from reactor.model.objects import Pod
from reactor.move.snapshot import Snapshot


def wish_to_stay(snapshot: Snapshot, pod: Pod, baseline: int) -> str:
    """How the pod asks to stay, if it does."""
    if not snapshot.view.passed(pod.keep_until):
        return f"Pod {pod.name} has the annotation {pod.keep_annotation}"
    shut = next((budget for budget in snapshot.budgets if not budget.opens_at(baseline + 1)), None)
    return f"The budget {shut.name} stays closed even with a spare" if shut else ""
