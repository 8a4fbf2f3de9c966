"""Why a node or a workload is, or is not, moving."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from reactor.controller.holders import Holder, holders, pool_holders
from reactor.controller.intake import accept
from reactor.decode import Decoder, UnreadableError
from reactor.decode.times import first_time
from reactor.kinds.registry import EVENT
from reactor.kinds.resource import Json
from reactor.kube.client import Client
from reactor.kube.errors import DeniedError
from reactor.model.durations import format_duration
from reactor.model.errors import ReactorError
from reactor.model.notices import Cause
from reactor.model.objects import Key, Node, Pod, Workload
from reactor.model.text import printable
from reactor.operations.status import describe_workload
from reactor.operations.view import View, describe_key, describe_note, describe_signal

_NOMINATION_SHOWS_FOR = 150.0  # Karpenter repeats the Event every two minutes while it holds


async def explain_node(client: Client, view: View, name: str) -> Json:
    planner, now = view.planner, view.now
    cluster = planner.cluster
    node = cluster.node(name)
    if node is None:
        raise ReactorError(f"there is no node {printable(name)}; kubectl get nodes lists them")
    events = await _events_about(client, node)
    for event in events:  # `blocked` is never stored, so it is read where it comes from
        with suppress(UnreadableError):
            for notice in Decoder().read([event]).notices:
                accept(planner, notice, now, "", now)
    view = replace(view, decisions=planner.survey(now))

    claim = cluster.claim_of(node)
    drifted = claim is not None and claim.drifted_since is not None
    cause = Cause.DRIFT if drifted else Cause.BLOCKED
    if name in planner.departures.going:
        cause = min((s.cause for s in planner.departures.due(node, now)), key=list(Cause).index)
    found = [
        *holders(cluster, node, lambda pod: planner.observer.why_not(pod, cause, now), now),
        *_nominations(view, node, events),
        *pool_holders(cluster, node, now),
    ]
    prospect = planner.observer.prospect(node, cause, now) if cause.paced else None
    return {
        "node": name,
        "nodePool": node.pool or None,
        "nodeClaim": claim.name if claim else None,
        "fenced": node.fenced,
        "signals": [describe_signal(signal) for signal in planner.departures.signals(node, now)],
        "holders": [_describe_holder(holder) for holder in found],
        "obstacle": describe_note(prospect.obstacle) if prospect and prospect.obstacle else None,
        "workloads": [describe_workload(view, w) for w, _ in planner.observer.opted_in_on(node)],
    }


def explain_workload(view: View, key: Key) -> Json:
    workload = view.planner.cluster.get(key, Workload)
    if workload is None:
        raise ReactorError(f"there is no {printable(str(key))}; name its namespace with -n")
    snapshot = view.planner.observer.snapshot(workload, view.now)
    policy = snapshot.policy
    return {
        **describe_workload(view, workload),
        "findings": [describe_note(note) for note in view.decisions[key].findings],
        "policy": {
            "enabled": policy.enabled,
            "scale-down-after": format_duration(policy.scale_down_after),
            "timeout": format_duration(policy.timeout),
            "causes": [cause.value for cause in Cause if cause in policy.causes],
            "method": policy.method,
            "up-to-replicas": policy.up_to_replicas,
        },
        "budgets": [budget.name for budget in snapshot.budgets],
        "autoscaler": describe_key(snapshot.autoscaler.key) if snapshot.autoscaler else None,
        "pods": [
            {
                "name": pod.name,
                "node": pod.node,
                "ready": pod.ready,
                "signals": [describe_signal(s) for s in snapshot.signals.get(pod.node, ())],
            }
            for pod in snapshot.pods
        ],
    }


async def _events_about(client: Client, node: Node) -> list[Json]:
    about = f"involvedObject.kind=Node,involvedObject.name={node.name}"
    with suppress(DeniedError):
        pages = client.pages(replace(EVENT, field_selector=about))
        return [event async for page in pages for event in page["items"]]
    return []


def _nominations(view: View, node: Node, events: list[Json]) -> Iterator[Holder]:
    for pod in view.planner.cluster.all(Pod):
        if pod.nominated_node == node.name and not pod.node:
            yield Holder("nomination", pod.key, "is pending, and is nominated to run here")
    for event in events:
        last = first_time(event.get("lastTimestamp"), event.get("eventTime")) or 0.0
        recent = view.now - last < _NOMINATION_SHOWS_FOR
        if recent and "nominated for a pending pod" in event.get("message", "").lower():
            yield Holder("nomination", node.key, "was just nominated for a pending pod; it passes")
            return


def _describe_holder(holder: Holder) -> Json:
    return {
        "holder": holder.kind,
        "subject": describe_key(holder.subject),
        "detail": holder.detail,
        "holdsNow": holder.holds_now,
        "reactorCanLift": holder.liftable,
    }
