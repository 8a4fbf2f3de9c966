"""Why a node or a workload is, or is not, moving."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from reactor.causes import INFERRED_CAUSES, NOTICE_CAUSES, can_wait, moves_on_eviction, rules_for
from reactor.causes.wave import wave_of
from reactor.decode import Decoder, UnreadableError
from reactor.decode.times import first_time
from reactor.fleet.assessments import judge
from reactor.fleet.blockers import Obstacle, obstacles_on, pool_obstacles
from reactor.kinds.registry import EVENT
from reactor.kinds.resource import Json
from reactor.kube.client import Client
from reactor.kube.errors import DeniedError
from reactor.leaving.accept import Acceptor
from reactor.methods.choice import next_traffic_plan, why_no_return
from reactor.model.durations import format_duration
from reactor.model.notices import Cause, earliest
from reactor.model.objects import Key, Node, Pod
from reactor.model.reasons import Reason
from reactor.model.text import timestamp
from reactor.operations.history import last_move
from reactor.operations.last_move import story_of
from reactor.operations.look import (
    Look,
    describe_gaps,
    describe_key,
    describe_method,
    describe_note,
    describe_signal,
    describe_timing,
)
from reactor.operations.status import describe_workload
from reactor.report.reporter import protection_status
from reactor.store.facts import NodeNotices
from reactor.store.view import View
from reactor.workload.observe import take_snapshot
from reactor.workload.snapshot import Snapshot
from reactor.workload.spot_returns import could_return, due_at

_NOMINATION_SHOWS_FOR = 150.0  # Karpenter repeats the Event every two minutes while it holds


async def explain_node(client: Client, look: Look, name: str) -> Json:
    view, node = look.view, look.node(name)
    events, inboxes = await _events_about(client, node), dict[Key, NodeNotices]()
    acceptor = Acceptor(view, inboxes)
    for event in events:  # `blocked` is never stored, so it is read where it comes from
        with suppress(UnreadableError):
            for notice in Decoder().read([event]).notices:
                acceptor.accept(notice, view.now, "")
    look = look.with_notices(inboxes.values())

    claim, signals = view.node_claim_of(node), look.signals_of(node)
    causes = (
        one.cause
        for one in signals
        if not can_wait(one) or rules_for(one.cause).karpenter_replaces_node
    )
    cause = min(causes, key=lambda one: one.rank, default=Cause.BLOCKED)
    found = [
        *obstacles_on(view, node, cause),
        *_nominations(view, node, events),
        *pool_obstacles(view, node),
    ]
    obstacle = judge(view, node, cause).obstacle if rules_for(cause).can_wait else None
    return {
        **look.preamble,
        "node": name,
        "nodePool": node.pool or None,
        "nodeClaim": claim.name if claim else None,
        "fenced": node.fenced,
        "wave": _describe_wave(view, node),
        "signals": [describe_signal(signal) for signal in signals],
        "holders": [_describe_obstacle(one) for one in found],
        "obstacle": describe_note(obstacle) if obstacle else None,
        "workloads": [describe_workload(look, one) for one, _ in view.opted_in_on(name)],
    }


async def explain_workload(client: Client, look: Look, key: Key) -> Json:
    workload = look.workload(key)
    snapshot = take_snapshot(look.view, workload)
    account = await last_move(client, key)
    policy, traffic = snapshot.policy, next_traffic_plan(snapshot)
    return {
        **look.preamble,
        **describe_workload(look, workload),
        **describe_timing(snapshot),
        **describe_gaps(snapshot, protection_status(look.decisions[key]) is Reason.PROTECTED),
        **describe_method(snapshot),
        "lastMove": account,
        "lastMoveStory": story_of(account) if account else [],
        "findings": [describe_note(note) for note in look.decisions[key].findings],
        "policy": {
            "enabled": policy.enabled,
            "paused": snapshot.pause is not None,
            "scale-down-after": format_duration(traffic.timer),
            "isolate-for": format_duration(traffic.isolation),
            "timeout": format_duration(policy.timeout),
            "stop-time": next(
                (format_duration(snapshot.seconds_to_stop(pod)) for pod in snapshot.pods), None
            ),
            "ready": policy.ready,
            "causes": [
                cause.value
                for cause in (*NOTICE_CAUSES, *INFERRED_CAUSES)
                if cause in snapshot.causes
            ],
            "early": policy.early,
            "return-to-spot": policy.return_to_spot and format_duration(policy.return_to_spot),
            "on-eviction": moves_on_eviction(policy),
            "method": policy.method,
            "up-to-replicas": policy.up_to_replicas,
        },
        "nextReturn": _next_return(snapshot),
        "budgets": [budget.name for budget in snapshot.budgets],
        "autoscaler": describe_key(snapshot.adjustable_autoscalers[-1].key)
        if snapshot.adjustable_autoscalers
        else None,
        "pods": [
            {
                "name": pod.name,
                "node": pod.node,
                "ready": pod.ready,
                "wave": _describe_wave(look.view, snapshot.nodes.get(pod.node)),
                "signals": [describe_signal(one) for one in snapshot.signals.get(pod.node, ())],
            }
            for pod in snapshot.pods
        ],
    }


def _next_return(snapshot: Snapshot) -> str | None:
    """Return when the workload is due to return to spot, or None if it is not waiting to."""
    wait, nodes = snapshot.policy.return_to_spot, snapshot.nodes
    if wait is None or why_no_return(snapshot):
        return None
    waiting = (
        pod for pod in snapshot.pods if pod.node in nodes and could_return(pod, nodes[pod.node])
    )
    due = earliest(*(due_at(wait, snapshot.state, pod) for pod in waiting))
    return None if due is None else timestamp(due)


def _describe_wave(view: View, node: Node | None) -> Json | None:
    wave = wave_of(view, node) if node else None
    if wave is None:
        return None
    times = {"started": timestamp(wave.since), "ends": timestamp(wave.expires)}
    return {"market": wave.key.name, "lostNode": wave.node, **times}


async def _events_about(client: Client, node: Node) -> list[Json]:
    about = f"involvedObject.kind=Node,involvedObject.name={node.name}"
    with suppress(DeniedError):
        pages = client.pages(replace(EVENT, field_selector=about))
        return [event async for page in pages for event in page["items"]]
    return []


def _nominations(view: View, node: Node, events: list[Json]) -> Iterator[Obstacle]:
    for pod in view.all(Pod):
        if pod.nominated_node == node.name and not pod.node:
            yield Obstacle("nomination", pod.key, "is pending, and is nominated to run here")
    for event in events:
        last = first_time(event.get("lastTimestamp"), event.get("eventTime")) or 0.0
        recent = view.now - last < _NOMINATION_SHOWS_FOR
        if recent and "nominated for a pending pod" in event.get("message", "").lower():
            yield Obstacle(
                "nomination", node.key, "was just nominated for a pending pod; it passes"
            )
            return


def _describe_obstacle(obstacle: Obstacle) -> Json:
    return {
        "holder": obstacle.kind,
        "subject": describe_key(obstacle.subject),
        "detail": obstacle.detail,
        "holdsNow": obstacle.holds_now,
        "reactorCanLift": obstacle.liftable,
    }
