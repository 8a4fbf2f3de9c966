"""Answers questions about a workload's PodDisruptionBudgets, and manages reactor's own.

A budget *holds* a pod if the API server would refuse to evict the pod because of it. With the label
`reactor/pdb`, reactor creates a budget of `minAvailable: 1` itself. That is the *managed* budget.
"""

from collections.abc import Iterator

from reactor.model.actions import Action
from reactor.model.limits import Budget
from reactor.model.objects import Pod, Workload
from reactor.model.placement import Selector
from reactor.model.reasons import LASTING_REFUSALS, Note, Reason
from reactor.model.writes import CreateBudget, DeleteBudget
from reactor.workload import stop_time, webhook_hold
from reactor.workload.snapshot import Snapshot


def holds(snapshot: Snapshot, pod: Pod) -> bool:
    """Say whether a budget blocks the pod's eviction now."""
    return any(budget.blocks_eviction_of(pod) for budget in snapshot.budgets_of(pod))


def allow_eviction_of(snapshot: Snapshot, pod: Pod) -> bool:
    """Say whether the budgets would let the API server evict the pod now.

    It never evicts a pod that two budgets select. A pod that is not ready uses none of a budget,
    and nor does an isolated one.
    """
    is_counted = pod.ready and not pod.isolation
    return len(snapshot.budgets_of(pod)) < 2 and not (is_counted and holds(snapshot, pod))


def blocking_despite_spares(snapshot: Snapshot, pod: Pod, spares: int) -> Budget | None:
    """Return a budget that would refuse the pod's eviction even with that many extra pods ready."""
    for budget in snapshot.budgets_of(pod):
        others = sum(one.replicas for one in _other_workloads(snapshot, budget.selector))
        if not budget.allows_eviction_with(snapshot.workload.replicas + others + spares):
            return budget
    return None


def makes_a_drain_hang(snapshot: Snapshot, pod: Pod) -> bool:
    """Say whether the pod's budgets refuse every eviction for as long as it has no spare."""
    has_two = len(snapshot.budgets_of(pod)) > 1
    return has_two or blocking_despite_spares(snapshot, pod, spares=0) is not None


def weaknesses(snapshot: Snapshot, pod: Pod) -> Iterator[Note]:
    """Yield a note if the pod's budgets would not protect it properly during a drain.

    Two budgets are always a problem, since the pod can then never be evicted. A missing or loose
    budget matters only where the webhook does not hold the pod.
    """
    budgets = snapshot.budgets_of(pod)
    if len(budgets) > 1:
        names = " and ".join(budget.name for budget in budgets)
        yield Note(Reason.TWO_BUDGETS, f"The budgets {names} select its pod")
    elif webhook_hold.is_in_force(snapshot):
        return
    elif budgets:
        if hole := _hole_in(snapshot, budgets[0], pod):
            yield Note(Reason.BUDGET_HOLDS_NOTHING, f"The budget {budgets[0].name} {hole}")
    elif not snapshot.policy.pdb or snapshot.policy.waits_for_lock:
        yield Note(Reason.NO_BUDGET, "Nothing holds its pod during a drain")
    elif why := _why_selector_is_shared(snapshot):
        yield Note(Reason.NO_BUDGET, f"reactor/pdb makes no budget, since {why}")
    elif snapshot.settings.is_read_only_command and not snapshot.settings.dry_run:
        # Only a command reports this. The service would be creating the budget at this moment.
        yield Note(Reason.NO_BUDGET, "The budget that reactor/pdb asks for does not exist yet")


def _hole_in(snapshot: Snapshot, budget: Budget, pod: Pod) -> str:
    """Say how the budget would let the last pod of this pod's revision be evicted.

    Return "" if it would not. The other pods that the budget counts may be enough to satisfy it.
    """
    own, workloads = (
        snapshot.pods_of_same_revision(pod),
        _other_workloads(snapshot, budget.selector),
    )
    counted = sum(budget in snapshot.budgets_of(one) for one in snapshot.pods)
    known = counted - len(own) + sum(one.replicas for one in workloads)
    # Some pods, such as a Job's, show only in the budget's status.
    others = max(known, budget.current_healthy - len(own))
    # Another workload's spare would open the budget for this pod too.
    movable = [one for one in workloads if snapshot.view.policy_of(one).enabled]
    spares = sum(one.replicas for one in movable)
    totals = (others, others + spares)
    if budget.forbids_all_disruption or all(
        budget.desired_healthy(len(own) + total) > total for total in totals
    ):
        return ""
    if workloads:
        return f"also counts the pods of {workloads[0].key}, and so lets its last pod be evicted"
    if others:
        return "also counts other pods, and so lets its last pod be evicted"
    return f"lets its {'only' if len(own) == 1 else 'last'} pod be evicted"


def _other_workloads(snapshot: Snapshot, selector: Selector | None) -> list[Workload]:
    """Return the other workloads whose pods the selector matches, if they have any replicas."""
    own = snapshot.workload
    found = snapshot.view.candidates_for_selector(own.key.namespace, selector) if selector else []
    return [
        one
        for one in found
        if selector and one.replicas and one.key != own.key and selector.matches(one.pod_labels)
    ]


def keep_managed_budget(snapshot: Snapshot, findings: tuple[Note, ...]) -> Action | None:
    """Return the action that creates or deletes the managed budget, if either is due.

    A budget whose selector is out of date is deleted, and the next decision creates it again.
    """
    own, selector = snapshot.managed_budget, snapshot.selector
    unwanted = _why_no_budget(snapshot, findings)
    if own and (unwanted or own.selector != selector):
        why = unwanted or "the selector changed"
        note = Note(Reason.BUDGET_REMOVED, f"Removed the budget {own.name}: {why}")
        return Action(note, DeleteBudget(own), events=(note,))
    if not own and not unwanted and snapshot.pods and selector:
        note = Note(Reason.BUDGET_CREATED, "Created a budget of minAvailable: 1")
        return Action(note, CreateBudget(snapshot.workload, selector), events=(note,))
    return None


def _why_no_budget(snapshot: Snapshot, findings: tuple[Note, ...]) -> str:
    """Say why the workload should have no managed budget now. Return "" if it should have one."""
    if not (snapshot.policy.enabled and snapshot.policy.pdb):
        return "it is no longer asked for"
    if snapshot.policy.waits_for_lock:
        return "it would keep the old pod, and with it the lock"
    lasting = (note for note in findings if note.rules_out_a_spare)
    if any(note.is_lasting or note.reason in LASTING_REFUSALS for note in lasting):
        return "it would block drains that reactor cannot resolve"
    must_stop = any(stop_time.must_stop_now(snapshot, pod, None) for pod in snapshot.pods)
    if must_stop and not snapshot.pause:
        return "its node's time is nearly up, and no spare is on its way"
    own = snapshot.managed_budget
    for other in snapshot.budgets:
        # Of two managed budgets that overlap, the one with the first name stays.
        if own is None or not other.managed_for or other.name < own.name:
            return f"the budget {other.name} selects the same pods"
    return _why_selector_is_shared(snapshot)


def _why_selector_is_shared(snapshot: Snapshot) -> str:
    """Say which other workload's pods the workload's selector also matches. Return "" if none.

    A budget with that selector would delay the eviction of those pods, and would not hold this one.
    """
    workloads = _other_workloads(snapshot, snapshot.selector)
    return f"its selector takes in the pods of {workloads[0].key}" if workloads else ""
