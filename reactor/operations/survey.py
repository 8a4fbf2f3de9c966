"""What a drain does to each singleton today, and what reactor could do for it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

from reactor.kinds.resource import Json
from reactor.methods.choice import choose, why_no_return
from reactor.model.names import RESERVE_LABEL
from reactor.model.objects import FinishedPod, Key, Node, Pod, Workload
from reactor.model.reasons import Reason
from reactor.operations.advice import Advice, advise, shared_node
from reactor.operations.look import (
    Look,
    Question,
    describe_gaps,
    describe_key,
    describe_timing,
    look_at,
)
from reactor.operations.reserve import describe_requests, smallest_reserve
from reactor.report.reporter import protection_status
from reactor.store.facts import WebhookUnreachable
from reactor.store.view import View
from reactor.workload import budgets
from reactor.workload.observe import take_snapshot
from reactor.workload.snapshot import Snapshot
from reactor.workload.spot_returns import could_return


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
        if _would_gain_from_a_reserve(row):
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
        "uncovered": _uncovered(look),
    }


def _would_gain_from_a_reserve(row: Json) -> bool:
    """Say whether the wait for a node makes its gap on a spot notice longer than in a drain."""
    in_a_drain, on_a_notice = row["drainGapSeconds"], row["spotGapSeconds"]
    is_known = in_a_drain is not None and on_a_notice is not None
    return bool(is_known and row["launchSeconds"] and on_a_notice > in_a_drain)


def _uncovered(look: Look) -> list[Json]:
    """Count the pods that reactor cannot move, such as a Job's, by their owner."""
    view, owners = look.view, Counter[Key]()
    for pod in view.all(Pod):
        is_running = pod.node and not pod.deleting and not isinstance(pod, FinishedPod)
        is_drained = is_running and not (pod.belongs_to_node or pod.only_holds_room)
        if is_drained and look.covers(pod.key.namespace) and not view.workload_of(pod):
            owners[pod.owner or pod.key] += 1
    return [describe_key(owner) | {"pods": count} for owner, count in sorted(owners.items())]


def _is_singleton(view: View, workload: Workload) -> bool:
    """Several replicas on one node go down together."""
    return workload.replicas == 1 or bool(workload.replicas and shared_node(view.pods_of(workload)))


def _row(look: Look, snapshot: Snapshot) -> Json:
    workload, pod = snapshot.workload, next(iter(snapshot.active_pods), None)
    advice, timing = advise(look, workload), describe_timing(snapshot)
    timing |= describe_gaps(advice.labelled, is_protected=advice.obstacle is None)
    node = snapshot.nodes.get(pod.node) if pod else None
    drain = _what_a_drain_does(look, snapshot, pod)
    reason = advice.obstacle.reason if advice.obstacle else Reason.NOT_OPTED_IN
    if not advice.obstacle and not advice.labels:
        reason = Reason.PROTECTED if snapshot.pods else Reason.NO_PODS
    outage = timing["leadSeconds"] or timing["startUpSeconds"]
    if snapshot.policy.enabled and timing["drainGapSeconds"]:
        outage = timing["drainGapSeconds"]
    return {
        **describe_key(workload.key),
        "replicas": workload.replicas,
        "node": pod.node if pod else "",
        "capacity": node.capacity_type if node else "unknown",
        "drain": drain,
        "outageSeconds": outage
        if drain == "outage" and reason is not Reason.GAP_AT_HAND_OVER
        else None,
        "method": choose(advice.labelled).name.value,
        **timing,
        **describe_requests([pod] * workload.replicas if pod else []),
        "reason": reason.value,
        "returnToSpot": _how_to_return(advice, pod, node),
        **advice.as_json(),
    }


def _how_to_return(advice: Advice, pod: Pod | None, node: Node | None) -> str:
    """Return the command that has the workload leave its on-demand node, or "" if it should not."""
    labelled = advice.labelled
    if pod is None or node is None or node.capacity_type != "on-demand" or advice.obstacle:
        return ""
    is_decided = "return-to-spot" in labelled.policy.labelled
    if is_decided or why_no_return(labelled) or not could_return(pod, node):
        return ""
    return replace(advice, labels=advice.labels | {"reactor/return-to-spot": "30m"}).command


def _what_a_drain_does(look: Look, snapshot: Snapshot, pod: Pod | None) -> str:
    if pod is None or not pod.node:
        return "nothing"
    is_covered = snapshot.workload.replicas <= snapshot.policy.up_to_replicas
    decision = look.decisions.get(snapshot.workload.key)
    if decision and is_covered and protection_status(decision) is Reason.PROTECTED:
        return "move"
    if budgets.makes_a_drain_hang(snapshot, pod):
        return "hang"
    is_spaced = any(one.desired_healthy(len(snapshot.pods)) for one in snapshot.budgets_of(pod))
    return "roll" if len(snapshot.pods) > 1 and is_spaced else "outage"


def _has_gap_on_a_notice(row: Json) -> bool:
    """Say whether it may be on a spot node, and a notice there is not known to pass with no gap."""
    is_exposed = row["capacity"] != "on-demand" and row["drain"] != "nothing"
    return bool(is_exposed and (row["drain"] != "move" or row["spotGapSeconds"] != 0))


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
        "atRiskOnSpot": sum(map(_has_gap_on_a_notice, rows)),
        "nodesHeld": len({row["node"] for row in rows if row["drain"] == "hang"}),
        "couldMoveToSpot": {
            name: round(sum(row[name] for row in movable), 3)
            for name in ("cpu", "memoryGiB", "gpus")
        },
    }
