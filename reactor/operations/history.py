"""The moves that have ended, from the history topic or else from the Events."""

from collections import Counter
from contextlib import suppress
from typing import Any

import orjson

from reactor.config import KafkaSettings
from reactor.kafka.history import read_since
from reactor.kinds.resource import Json, annotations_of, moment
from reactor.kube.client import Client
from reactor.kube.errors import DeniedError
from reactor.kube.events import own_events
from reactor.model import names
from reactor.model.account import Account, read_account
from reactor.model.objects import Key
from reactor.model.reasons import Reason

Named = tuple[str, str]  # a workload's kind and name


async def history_from_topic(
    kafka: KafkaSettings, cluster: str, scope: tuple[str, ...], about: Named | None, since: float
) -> Json:
    values = [one for one in await read_since(kafka, since) if isinstance(one, dict)]
    ours = [one for one in values if not cluster or one.get("clusterName") in (cluster, "", None)]
    where = f"From the topic {kafka.kafka_history_topic}."
    return {"source": "topic", "message": where, "unseen": [], **_sum_up(ours, scope, about, since)}


async def history_from_events(
    client: Client, scope: tuple[str, ...], about: Named | None, since: float
) -> Json:
    unseen = []
    try:
        events = [one for name in scope or ("",) for one in await own_events(client, name, about)]
    except DeniedError:
        if scope:
            raise
        events, unseen = await own_events(client, client.namespace), ["other namespaces"]
    where = "From the Events that still exist; a cluster usually keeps them for one hour."
    found = _sum_up([account_in(event) for event in events], scope, about, since)
    return {"source": "events", "message": where, "unseen": unseen, **found}


async def last_move(client: Client, key: Key) -> Account | None:
    with suppress(DeniedError):
        moves = (await history_from_events(client, (key.namespace,), (key.kind, key.name), 0.0))[
            "moves"
        ]
        return moves[-1] if moves else None
    return None


def account_in(event: Json) -> Account | None:
    with suppress(orjson.JSONDecodeError):
        return read_account(orjson.loads(annotations_of(event).get(names.ACCOUNT, "")))
    return None


def _sum_up(values: list[Any], scope: tuple[str, ...], about: Named | None, since: float) -> Json:
    # A publication whose reply was lost is repeated, so the same account can come twice.
    distinct = {
        (Key(one["kind"], one["namespace"], one["name"]), one["pod"], one["started"]): one
        for one in filter(None, map(read_account, values))
    }
    moves = [
        account
        for (key, *_), account in distinct.items()
        if (not scope or key.namespace in scope)
        and about in (None, (key.kind, key.name))
        and (moment(account["ended"]) or 0.0) >= since - 1
    ]
    moves.sort(key=lambda account: account["ended"])
    totals = {
        "moves": sum(account["outcome"] != Reason.LET_GO for account in moves),
        "outcomes": dict(Counter(account["outcome"] for account in moves)),
        "downSeconds": round(sum(account["downSeconds"] for account in moves), 1),
        "overlapSeconds": round(sum(account["overlapSeconds"] for account in moves), 1),
    }
    return {"moves": moves, "totals": totals}
