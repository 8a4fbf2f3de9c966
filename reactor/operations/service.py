"""Whether the service is running, and pausing it."""

import asyncio
import math
from dataclasses import replace

from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt

from reactor.kinds.resource import Json
from reactor.kube.client import Client
from reactor.kube.errors import ConflictError
from reactor.kube.noticeboard import Installation, post_pause
from reactor.model.errors import ReactorError
from reactor.model.text import timestamp
from reactor.store.facts import Pause

_STATES = {
    "running": "reactor is running.",
    "paused": "reactor is running.",
    "dry": "reactor is installed as a dry run, so it holds and moves nothing. "
    "The verdicts are those of a live run.",
    "stopped": "No reactor service is running, so nothing is moved until one does.",
    "unknown": "This account may not read reactor's Lease, so it cannot tell whether reactor runs.",
}


def describe_service(found: Installation) -> Json:
    pause, message = found.pause, _STATES[found.state]
    until = timestamp(pause.until) if pause and pause.until < math.inf else None
    if pause:
        stopped = "no optional move" if pause.is_optional else "no move"
        message += f" It is paused until {until or 'reactor resume'}, and starts {stopped}."
        message += f" The reason: {pause.reason}" if pause.reason else ""
    return {
        "state": found.state,
        "paused": pause is not None and not pause.is_optional,
        "pausedOptional": pause is not None and pause.is_optional,
        "pausedUntil": until,
        "pauseReason": pause.reason if pause else "",
        "lease": f"{found.namespace}/{found.name}" if found.name else None,
        "settingsKnown": found.posted is not None,
        "message": message,
    }


async def set_pause(client: Client, found: Installation, pause: Pause | None) -> Json:
    """Store the pause, or resume if it is None. Return once the leader has noticed."""
    if not found.name:
        raise ReactorError(
            "cannot find reactor's Lease, on which a pause is kept; install reactor, or name "
            "the Lease with --lease-namespace and --lease-name"
        )
    if pause and found.pause:
        pause = pause.with_fields(since=found.pause.since)
    await AsyncRetrying(
        retry=retry_if_exception_type(ConflictError), stop=stop_after_attempt(8), reraise=True
    )(post_pause, client, found, pause)
    if found.state in ("running", "paused"):
        await asyncio.sleep(found.times.noticed_within)
        found = replace(found, state="paused" if pause and not pause.is_optional else "running")
    return {"cluster": client.host, "service": describe_service(replace(found, pause=pause))}
