"""Moves one workload on request. It marks the pods, and follows the service by its Events."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

from reactor.causes import can_wait
from reactor.kinds.registry import POD
from reactor.kinds.resource import Json
from reactor.kube.client import Client
from reactor.kube.errors import ApiError
from reactor.kube.events import own_events
from reactor.kube.writes import set_trigger
from reactor.methods.choice import choose, next_traffic_plan, why_no_return
from reactor.model import names
from reactor.model.errors import ReactorError
from reactor.model.markets import ON_DEMAND
from reactor.model.notices import Cause, Signal
from reactor.model.objects import Key, Pod
from reactor.model.reasons import OUTCOMES, UNPROTECTED, Reason
from reactor.operations.advice import advise
from reactor.operations.history import account_in
from reactor.operations.look import Look, describe_key
from reactor.protection.verdict import judge_move
from reactor.workload.observe import take_snapshot
from reactor.workload.snapshot import Snapshot
from reactor.workload.spot_returns import could_return

_POLL_EVERY = 0.3
_ANSWER_WITHIN = 40.0  # longer than it takes a standby to become the leader
_ONLY_WEAKEN = (
    Reason.NO_BUDGET,
    Reason.BUDGET_HOLDS_NOTHING,
    Reason.TWO_BUDGETS,
    Reason.NO_ROOM,
    Reason.ROOM_UNKNOWN,
    Reason.GAP_AT_HAND_OVER,
)
_STOPS = {*UNPROTECTED, Reason.STUCK, Reason.WRITE_DENIED} - set(_ONLY_WEAKEN)


async def move(
    look: Look, key: Key, to_spot: bool, waits: bool, show: Callable[[str], None]
) -> Json:
    client, snapshot = look.question.client, take_snapshot(look.view, look.workload(key))
    pods = _pods_to_move(look, snapshot)
    if to_spot:
        pods = _pods_to_move_to_spot(snapshot, pods)
    seen = {event["metadata"]["uid"] for event in await _events_about(client, key)}
    for pod in pods:
        await set_trigger(client, pod, Cause.REQUEST, time.time(), to_spot)
    show(f"Asked reactor at {client.host} to move {key}.")
    why_no_spare = {note.reason for note in choose(snapshot).why_no_spare}
    if why_no_spare:
        show("It can have no spare, so it will be down until its next pod has started.")
    result = {**describe_key(key), "cluster": client.host}
    if not waits:
        return result | {"ok": True, "reason": Reason.PENDING.value, "move": None}
    hand_over = snapshot.policy.timeout + next_traffic_plan(snapshot).longest_wait
    patience = 2 * hand_over + _ANSWER_WITHIN
    stops = (_STOPS - why_no_spare) | {Reason.NO_OTHER_MARKET, Reason.PAUSED_OPTIONAL}
    try:
        last = await _follow(client, key, pods, seen, patience, stops, show)
    except ReactorError:
        await _withdraw(client, pods)
        raise
    if last["reason"] != Reason.MOVED:
        await _withdraw(client, pods)
    outcome = {"reason": last["reason"], "message": last["message"], "move": account_in(last)}
    return result | {"ok": last["reason"] == Reason.MOVED, **outcome}


def _pods_to_move(look: Look, snapshot: Snapshot) -> list[Pod]:
    workload, service = snapshot.workload, look.preamble["service"]
    key, pods = workload.key, [pod for pod in snapshot.active_pods if pod.node]
    if not snapshot.policy.enabled or workload.replicas > snapshot.policy.up_to_replicas:
        advice = advise(look, workload).as_json()
        fix = f"{advice['caution']} {advice['fix']}".lstrip()
        raise ReactorError(f"{Reason.NOT_OPTED_IN}: reactor does not look after {key}. {fix}")
    if not pods:
        raise ReactorError(f"{Reason.NO_PODS}: {key} has no pod on a node")
    if look.view.is_moving(workload):
        raise ReactorError(f"{key} is being moved already; reactor explain shows how far that is")
    request = [Signal(Cause.REQUEST, "", look.view.now)]
    obstacles = (note for pod in pods for note in judge_move(snapshot, pod, request).obstacles)
    if obstacle := next(obstacles, None):
        raise ReactorError(f"{obstacle.reason}: {obstacle}")
    if service["state"] in ("stopped", "dry"):
        raise ReactorError(service["message"])
    return pods


def _pods_to_move_to_spot(snapshot: Snapshot, pods: list[Pod]) -> list[Pod]:
    """Return those of the pods that could go to a spot node. Raise an error if there is none."""
    key = snapshot.workload.key
    if why := why_no_return(snapshot):
        raise ReactorError(f"{Reason.CANNOT_RETURN}: {key} would have a gap, since {why}")
    if any(not can_wait(signal) for pod in pods for signal in snapshot.signals_on(pod.node)):
        raise ReactorError(f"the node of {key} is leaving, so any node will do; ask again later")
    placed = [(pod, snapshot.nodes[pod.node]) for pod in pods if pod.node in snapshot.nodes]
    if not any(node.is_in(ON_DEMAND) for _, node in placed):
        raise ReactorError(f"{key} is on a spot node already; leave out --to to move it anyway")
    if movable := [pod for pod, node in placed if could_return(pod, node)]:
        return movable
    raise ReactorError(f"the node selector or node affinity of {key} rules out spot nodes")


async def _follow(
    client: Client,
    key: Key,
    pods: list[Pod],
    seen: set[str],
    patience: float,
    stops: set[Reason],
    show: Callable[[str], None],
) -> Json:
    """Shows each new Event, and returns the one that ends the matter."""
    allowed, began = _ANSWER_WITHIN, time.monotonic()
    while time.monotonic() < began + allowed:
        for event in await _events_about(client, key):
            if event["metadata"]["uid"] in seen:
                continue
            seen.add(event["metadata"]["uid"])
            reason = event.get("reason", "")
            show(f"{time.monotonic() - began:5.1f}s  {reason}  {event.get('message', '')}")
            if reason == Reason.MOVED and await _any_is_left(client, pods):
                allowed += patience  # its replicas go a few at a time
            elif reason in OUTCOMES or reason in stops:
                return event
            elif reason == Reason.SURGE_STARTED:
                allowed = max(allowed, time.monotonic() - began + patience)
            elif reason == Reason.WAITING_FOR_ROOM:  # a node gets one timeout to come
                allowed = max(allowed, patience / 2)
        await asyncio.sleep(_POLL_EVERY)
    raise ReactorError(f"reactor has not moved {key}; reactor explain says what it waits for")


async def _any_is_left(client: Client, pods: list[Pod]) -> bool:
    for pod in pods:
        with suppress(ApiError):
            meta = (await client.get(client.path(POD, pod.key.namespace, pod.name)))["metadata"]
            if meta["uid"] == pod.uid and "deletionTimestamp" not in meta:
                return True
    return False


async def _withdraw(client: Client, pods: list[Pod]) -> None:
    """Or else a move could start long after the command has said that it failed."""
    for pod in pods:
        patch = {"metadata": {"uid": pod.uid, "annotations": {names.TRIGGERS[Cause.REQUEST]: None}}}
        with suppress(ApiError):
            await client.patch(client.path(POD, pod.key.namespace, pod.name), patch)


async def _events_about(client: Client, key: Key) -> list[Json]:
    return await own_events(client, key.namespace, (key.kind, key.name))
