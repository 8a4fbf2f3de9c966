"""PodDisruptionBudgets: whether one holds a pod, where one is weak, and reactor's own."""

from collections.abc import Iterator

from reactor.model.decision import Decision
from reactor.model.objects import Pod
from reactor.model.reasons import LASTING_REFUSALS, Note, Reason
from reactor.model.writes import CreateBudget, DeleteBudget
from reactor.move.holds import last_moment, webhook
from reactor.move.snapshot import Snapshot


def holds(snapshot: Snapshot, pod: Pod) -> bool:
    return any(budget.holds(pod) for budget in snapshot.budgets)


def lets_go(snapshot: Snapshot, pod: Pod) -> bool:
    """The API server evicts no pod that two budgets select."""
    return len(snapshot.budgets) < 2 and not (pod.ready and holds(snapshot, pod))


def weaknesses(snapshot: Snapshot) -> Iterator[Note]:
    budgets = snapshot.budgets
    if len(budgets) > 1:
        names = " and ".join(budget.name for budget in budgets)
        yield Note(Reason.TWO_BUDGETS, f"The budgets {names} select its pod")
    elif webhook.is_in_force(snapshot):
        return
    elif not budgets:
        if not snapshot.policy.pdb or _would_be_a_second(snapshot):
            yield Note(Reason.NO_BUDGET, "Nothing holds its pod during a drain")
    elif snapshot.workload.replicas == 1 and budgets[0].opens_at(1):
        message = f"The budget {budgets[0].name} lets its only pod be evicted"
        yield Note(Reason.BUDGET_HOLDS_NOTHING, message)


def keep_managed_budget(snapshot: Snapshot, findings: tuple[Note, ...]) -> Decision | None:
    own, selector = snapshot.managed_budget, snapshot.selector
    unwanted = _why_no_budget(snapshot, findings)
    if own and (unwanted or own.selector != selector):
        why = unwanted or "the selector changed"
        note = Note(Reason.BUDGET_REMOVED, f"Removed the budget {own.name}: {why}")
        return Decision(status=note, write=DeleteBudget(own), news=(note,))
    if not own and not unwanted and snapshot.pods and selector and not _would_be_a_second(snapshot):
        note = Note(Reason.BUDGET_CREATED, "Created a budget of minAvailable: 1")
        return Decision(status=note, write=CreateBudget(snapshot.workload, selector), news=(note,))
    return None


def _why_no_budget(snapshot: Snapshot, findings: tuple[Note, ...]) -> str:
    if not (snapshot.policy.enabled and snapshot.policy.pdb):
        return "it is no longer asked for"
    if any(note.reason in LASTING_REFUSALS for note in findings):
        return "it would block drains that reactor cannot resolve"
    if any(last_moment.has_come(snapshot, pod) for pod in snapshot.pods):
        return "its node's time is nearly up, and no spare is on its way"
    own = snapshot.managed_budget
    for other in snapshot.budgets:
        # Of two managed budgets that overlap, the one with the first name stays.
        if own is None or not other.managed_for or other.name < own.name:
            return f"the budget {other.name} selects the same pods"
    return ""


def _would_be_a_second(snapshot: Snapshot) -> bool:
    """A loose selector takes in other workloads' pods, which must not get a second budget."""
    view, selector, namespace = snapshot.view, snapshot.selector, snapshot.workload.key.namespace
    return selector is not None and any(
        selector.matches(other.pod_labels) and view.budgets_for(namespace, other.pod_labels)
        for other in view.workloads_selected(namespace, selector)
    )
