"""What would stop a move, and what would weaken one. Both are known before any node leaves."""

from collections.abc import Iterator

from reactor.core.snapshot import Snapshot
from reactor.model.durations import format_duration
from reactor.model.notices import SPOT_NOTICE_SECONDS
from reactor.model.objects import FENCE, Pod
from reactor.model.reasons import Note, Reason

# A Ready time later than this after a pod's creation is a probe that failed once, not a start-up.
_LONGEST_START = 3600.0
_GITOPS = ("argocd-controller", "kustomize-controller", "helm-controller")


def refusals(s: Snapshot, pod: Pod, now: float) -> Iterator[Note]:
    workload = s.workload
    restart = s.policy.method == "restart"
    if workload.owner and not restart:
        yield Note(Reason.OWNER_NOT_SCALABLE, f"{workload.owner} owns it and sets its count")
    for claim in s.claims:
        if claim.single_node and not claim.name.startswith(workload.own_claims):
            yield Note(Reason.READ_WRITE_ONCE, f"The claim {claim.name} attaches to one node only")
    if workload.no_overlap and not s.policy.allow_overlap:
        yield Note(Reason.OVERLAP_NOT_ALLOWED, f"It has {workload.no_overlap}")
    if workload.pinned or pod.pinned:
        yield Note(Reason.PINNED_TO_NODE, f"Pod {pod.name} is tied to its node by name")
    if pod.tolerates(FENCE):
        yield Note(Reason.TOLERATES_FENCE, f"Pod {pod.name} tolerates the taint {FENCE.key}")
    if restart and workload.no_restart:
        yield Note(Reason.CANNOT_RESTART, f"It {workload.no_restart}")
    if wish := wish_to_stay(s, pod, workload.replicas, now):
        yield Note(Reason.DO_NOT_DISRUPT, wish)
    if s.autoscaler and s.autoscaler.paused and not restart:
        yield Note(Reason.AUTOSCALER_PAUSED, f"{s.autoscaler.key} is paused")
    if pod.failing:
        yield Note(Reason.CRASH_LOOPING, f"Pod {pod.name} is failing: {pod.trouble}")
    if workload.surging:
        return
    if not workload.scales_mid_rollout and len({p.owner_uid for p in s.pods}) > 1:
        yield Note(Reason.ROLLOUT_IN_PROGRESS, "Pods of more than one revision are running")
    for quota in s.quotas:
        short = [name for name, room in quota.room.items() if pod.resources.get(name, 0) > room]
        if short:
            message = f"The quota {quota.name} has too little {', '.join(short)} for one more pod"
            yield Note(Reason.NO_QUOTA, message)


def wish_to_stay(s: Snapshot, pod: Pod, baseline: int, now: float) -> str:
    """How the pod asks not to be disrupted, if it does. Scaling down would bypass that wish."""
    if now < pod.keep_until:
        return f"Pod {pod.name} has the annotation {pod.keep_annotation}"
    shut = next((b for b in s.budgets if not b.opens_at(baseline + 1)), None)
    return f"The budget {shut.name} stays closed even with a spare" if shut else ""


def warnings(s: Snapshot, pod: Pod) -> Iterator[Note]:
    if len(s.budgets) > 1:
        names = " and ".join(budget.name for budget in s.budgets)
        yield Note(Reason.TWO_BUDGETS, f"The budgets {names} select its pod")
    elif not s.budgets:
        if not s.policy.pdb or s.selector_is_covered:
            yield Note(Reason.NO_BUDGET, "No budget holds its pod during a drain")
    elif s.workload.replicas == 1 and s.budgets[0].opens_at(1):
        message = f"The budget {s.budgets[0].name} lets its only pod be evicted"
        yield Note(Reason.BUDGET_HOLDS_NOTHING, message)
    managers = (
        *s.workload.replica_managers,
        *(s.autoscaler.bound_managers if s.autoscaler else ()),
    )
    tool = next((manager for manager in managers if manager in _GITOPS), None)
    if tool and s.policy.method == "scale":
        yield Note(Reason.COUNT_IN_GIT, f"{tool} declares its count")
    if pod.ready_since is not None and not pod.restarted:
        start = pod.ready_since + s.workload.min_ready - pod.created
        if SPOT_NOTICE_SECONDS < start < _LONGEST_START:
            yield Note(Reason.SLOW_START, f"Pod {pod.name} took {format_duration(start)} to start")
