"""What a drain does to each singleton today, and what reactor could do for it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

from reactor.kinds.resource import Json
from reactor.model.names import RESERVE_LABEL
from reactor.model.objects import Pod, Workload
from reactor.model.reasons import Reason
from reactor.operations.advice import advise, shared_node
from reactor.operations.look import Look, Question, describe_key, describe_timing, look_at
from reactor.operations.reserve import describe_requests, smallest_reserve
from reactor.report.reporter import protection_status
from reactor.store.facts import WebhookUnreachable
from reactor.store.view import View
from reactor.workload import budgets
from reactor.workload.snapshot import Snapshot, take_snapshot


async def survey(question: Question, progress: Callable[[str], None]) -> Json:
    is_running = question.installation.state in ("running", "unknown")
    look = await look_at(question, progress, with_decisions=is_running)
    view = look.view
    if look.question.installation.posted is None:  # judge it as the chart would install it
        view = View(look.caches.store, replace(view.settings, has_webhook=True), view.now)
        look.caches.store.forget([WebhookUnreachable])
    afterwards = replace(look, view=view)
    rows, lacking_room = [], []
    for workload in look.workloads():
        if not _is_singleton(view, workload) or RESERVE_LABEL in workload.pod_labels:
            continue
        snapshot = take_snapshot(look.view, workload)
        rows.append(row := _row(afterwards, snapshot))
        if row["canProtect"] and row["launchSeconds"] and row["spotGapSeconds"]:
            lacking_room.append(snapshot)
    by_namespace = defaultdict(list)
    for row in rows:
        by_namespace[row["namespace"]].append(row)
    namespaces = [{"namespace": name, **_totals(own)} for name, own in by_namespace.items()]
    return {
        **look.preamble,
        "workloads": rows,
        "namespaces": namespaces,
        "totals": _totals(rows),
        "reserve": smallest_reserve(lacking_room),
    }


def _is_singleton(view: View, workload: Workload) -> bool:
    """Several replicas on one node go down together."""
    return workload.replicas == 1 or bool(workload.replicas and shared_node(view.pods_of(workload)))


def _row(look: Look, snapshot: Snapshot) -> Json:
    workload, pod = snapshot.workload, next(iter(snapshot.active_pods), None)
    advice, timing = advise(look, workload), describe_timing(snapshot)
    node = snapshot.nodes.get(pod.node) if pod else None
    drain = _what_a_drain_does(look, snapshot, pod)
    reason = advice.obstacle.reason if advice.obstacle else Reason.NOT_OPTED_IN
    if not advice.obstacle and not advice.labels:
        reason = Reason.PROTECTED if snapshot.pods else Reason.NO_PODS
    return {
        **describe_key(workload.key),
        "replicas": workload.replicas,
        "node": pod.node if pod else "",
        "capacity": node.capacity_type if node else "unknown",
        "drain": drain,
        "outageSeconds": (timing["leadSeconds"] or timing["startUpSeconds"])
        if drain == "outage" and reason is not Reason.GAP_AT_HAND_OVER
        else None,
        **timing,
        **describe_requests([pod] * workload.replicas if pod else []),
        "reason": reason.value,
        **advice.as_json(),
    }


def _what_a_drain_does(look: Look, snapshot: Snapshot, pod: Pod | None) -> str:
    if pod is None or not pod.node:
        return "nothing"
    is_covered = snapshot.workload.replicas <= snapshot.policy.up_to_replicas
    decision = look.decisions.get(snapshot.workload.key)
    if decision and is_covered and protection_status(decision) is Reason.PROTECTED:
        return "move"
    if len(snapshot.budgets_of(pod)) > 1 or budgets.blocking_despite_spares(
        snapshot, pod, spares=0
    ):
        return "hang"
    is_spaced = any(one.desired_healthy(len(snapshot.pods)) for one in snapshot.budgets_of(pod))
    return "roll" if len(snapshot.pods) > 1 and is_spaced else "outage"


def _totals(rows: Iterable[Json]) -> Json:
    rows = list(rows)
    drains = Counter(row["drain"] for row in rows)
    movable = [
        row
        for row in rows
        if row["canProtect"] and row["capacity"] == "on-demand" and row["spotGapSeconds"] == 0
    ]
    return {
        "workloads": len(rows),
        "atRisk": drains["outage"] + drains["hang"],
        "nodesHeld": len({row["node"] for row in rows if row["drain"] == "hang"}),
        "couldMoveToSpot": {
            name: round(sum(row[name] for row in movable), 3)
            for name in ("cpu", "memoryGiB", "gpus")
        },
    }
