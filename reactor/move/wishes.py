"""A pod's wish not to be disrupted. Lowering a count would bypass it, so reactor checks itself."""

from reactor.model.objects import Pod
from reactor.move.snapshot import Snapshot


def wish_to_stay(snapshot: Snapshot, pod: Pod) -> str:
    """How the pod asks to stay, if it does. A budget that only asks for uptime is no such wish."""
    if not snapshot.view.passed(pod.keep_until):
        return f"Pod {pod.name} has the annotation {pod.keep_annotation}"
    never = next((budget for budget in snapshot.budgets_of(pod) if budget.says_never), None)
    return f"The budget {never.name} allows no disruption at all" if never else ""
