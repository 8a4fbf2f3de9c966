"""What a drain does to each singleton today, and what reactor could do for it."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace

from reactor.controller.report import standing_of
from reactor.kinds.quantity import THOUSANDTHS
from reactor.kinds.resource import Json
from reactor.model.facts import Unreached
from reactor.model.objects import Node, Pod, Workload
from reactor.model.reasons import Reason
from reactor.model.view import View
from reactor.move.holds import budget
from reactor.move.snapshot import Snapshot, take_snapshot
from reactor.operations.advice import advise, shared_node
from reactor.operations.look import Look, describe_key, describe_timing

# How each cloud and autoscaler labels a node that it can take back.
_SPOT = {
    "karpenter.sh/capacity-type": "spot",
    "eks.amazonaws.com/capacityType": "spot",
    "node.kubernetes.io/lifecycle": "spot",
    "cloud.google.com/gke-spot": "true",
    "cloud.google.com/gke-preemptible": "true",
    "cloud.google.com/gke-provisioning": "spot",
    "kubernetes.azure.com/scalesetpriority": "spot",
    "kubernetes.azure.com/priority": "spot",
}
_MANAGED = ("cloud.google.com/gke-nodepool", "kubernetes.azure.com/cluster")  # these omit the label


def survey(look: Look) -> Json:
    view = look.view
    if look.question.installation.posted is None:  # judge it as the chart would install it
        view = View(look.caches.store, replace(view.settings, has_webhook=True), view.now)
        look.caches.store.forget([Unreached])
    afterwards = replace(look, view=view)
    snapshots = (take_snapshot(look.view, one) for one in look.workloads() if one.replicas)
    rows = [
        _row(afterwards, snapshot)
        for snapshot in snapshots
        if snapshot.workload.replicas == 1 or shared_node(snapshot)
    ]
    by_namespace = defaultdict(list)
    for row in rows:
        by_namespace[row["namespace"]].append(row)
    namespaces = [{"namespace": name, **_totals(own)} for name, own in by_namespace.items()]
    return {**look.preamble, "workloads": rows, "namespaces": namespaces, "totals": _totals(rows)}


def _row(look: Look, snapshot: Snapshot) -> Json:
    workload, pod = snapshot.workload, next(iter(snapshot.active_pods), None)
    advice, timing = advise(look, workload), describe_timing(snapshot)
    drain = _what_a_drain_does(look, snapshot, pod)
    reason = advice.obstacle.reason if advice.obstacle else Reason.NOT_OPTED_IN
    if not advice.obstacle and not advice.labels:
        reason = Reason.PROTECTED
    return {
        **describe_key(workload.key),
        "replicas": workload.replicas,
        "node": pod.node if pod else "",
        "capacity": _capacity_type(snapshot.nodes.get(pod.node) if pod else None),
        "drain": drain,
        "outageSeconds": timing["startUpSeconds"] if drain == "outage" else None,
        **timing,
        **_requests(workload, pod),
        "reason": reason.value,
        **advice.as_json(),
    }


def _what_a_drain_does(look: Look, snapshot: Snapshot, pod: Pod | None) -> str:
    if pod is None or not pod.node:
        return "nothing"
    is_running = look.question.installation.state in ("running", "unknown")
    is_covered = snapshot.workload.replicas <= snapshot.policy.up_to_replicas
    standing = standing_of(look.decisions[snapshot.workload.key])
    if is_running and is_covered and standing is Reason.PROTECTED:
        return "move"
    if len(snapshot.budgets_of(pod)) > 1 or budget.stays_closed(snapshot, pod, spares=0):
        return "hang"
    is_spaced = any(one.keeps(len(snapshot.pods)) for one in snapshot.budgets_of(pod))
    return "roll" if len(snapshot.pods) > 1 and is_spaced else "outage"


def _capacity_type(node: Node | None) -> str:
    labels = node.labels if node else {}
    if any(labels.get(key, "").lower() == value for key, value in _SPOT.items()):
        return "spot"
    return "on-demand" if any(key in labels for key in (*_SPOT, *_MANAGED)) else "unknown"


def _requests(workload: Workload, pod: Pod | None) -> Json:
    asked = pod.resources if pod else {}
    requests = {
        name: amount / THOUSANDTHS for name, amount in asked.items() if name.startswith("requests.")
    }
    gpus = sum(amount for name, amount in requests.items() if name.endswith("/gpu"))
    return {
        "cpu": round(requests.get("requests.cpu", 0.0) * workload.replicas, 3),
        "memoryGiB": round(requests.get("requests.memory", 0.0) * workload.replicas / 2**30, 3),
        "gpus": gpus * workload.replicas,
    }


def _totals(rows: Iterable[Json]) -> Json:
    rows = list(rows)
    drains = Counter(row["drain"] for row in rows)
    movable = [
        row
        for row in rows
        if row["canProtect"] and row["capacity"] == "on-demand" and (row["marginSeconds"] or 0) >= 0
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
