"""The Lease as a noticeboard: the leader posts what it alone knows, and people a pause."""

import heapq
import math
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from itertools import islice
from typing import Any, TypeVar

import orjson

from reactor.causes import must_leave
from reactor.config import (
    KafkaSettings,
    LeaseSettings,
    NoticeSettings,
    PolicySettings,
    WebhookSettings,
)
from reactor.kinds.registry import LEASE
from reactor.kinds.resource import Json, annotations_of, moment
from reactor.kube.client import Client
from reactor.kube.errors import DeniedError, NotFoundError
from reactor.kube.lease import DURATION, RELEASE_ROLE, Lease
from reactor.model import names, records
from reactor.model.errors import ReactorError
from reactor.model.objects import Key, node_key
from reactor.model.records import (
    EarlyMoveRecord,
    LeaderRecord,
    NodeRecord,
    OutlivingRecord,
    ReusedNameRecord,
    RevertRecord,
    StartUpRecord,
    WaveRecord,
)
from reactor.model.text import printable, timestamp
from reactor.store.facts import (
    CLUSTER,
    EarlyMove,
    Fact,
    NodeNotices,
    NodeSignals,
    Outliving,
    Pause,
    PendingBackoff,
    ReusedName,
    Revert,
    StartUp,
    Wave,
    market_key,
)
from reactor.store.store import Store

Group = TypeVar("Group", PolicySettings, NoticeSettings, KafkaSettings)
Expiring = TypeVar("Expiring", Wave, EarlyMove)

_TOPICS = ("kafka_topic", "kafka_history_topic")
_CHART_LABEL = "app.kubernetes.io/name=reactor"
_MOST_NODES_POSTED = 50  # the Lease is written every two seconds, and must stay small
_MOST_NAMES_POSTED = 400
_MOST_REVERTS_POSTED = 200
_MOST_START_UPS_POSTED = 200  # the longest
_MOST_OF_WAVES = 200  # and of the early moves in them
_USUAL_NAMESPACE = "reactor"


@dataclass(frozen=True)
class Installation:
    """What a command can learn about the service."""

    state: str  # running, paused, dry, stopped or unknown
    namespace: str = ""
    name: str = ""
    pause: Pause | None = None
    posted: Json | None = None  # the settings of the leader, or those of the chart's dry run
    inboxes: tuple[NodeNotices, ...] = ()
    remembered: tuple[Fact, ...] = ()

    @property
    def has_webhook(self) -> bool:
        return bool(self.posted and self.posted.get("webhook"))

    @property
    def reads_kafka(self) -> bool:
        return bool(self.posted and self.posted.get("kafka"))

    def settings_for(self, given: Group, from_flags: frozenset[str]) -> Group:
        """The leader's own settings, less those that the command was given itself."""
        posted = {
            field.name: _as_setting(self.posted[field.name], field.metadata["arguments"])
            for field in fields(given)
            if self.posted and field.name in self.posted and field.name not in from_flags
            if field.name in _TOPICS or not isinstance(given, KafkaSettings)
        }
        return replace(given, **posted)


def announcing(
    policy: PolicySettings, notices: NoticeSettings, webhook: WebhookSettings, kafka: KafkaSettings
) -> dict[str, str]:
    uses = {"webhook": webhook.webhook_address is not None, "kafka": bool(kafka.kafka_brokers)}
    topics = {name: getattr(kafka, name) for name in _TOPICS}
    posted = vars(policy) | vars(notices) | uses | topics
    return {names.SERVICE_SETTINGS: orjson.dumps(posted).decode()}


def leaders_facts(store: Store, is_watching: bool) -> dict[str, str]:
    """What only the leader would know, and the commands or a standby's webhook need."""
    reused = tuple(
        ReusedNameRecord(
            namespace=one.key.namespace,
            name=one.key.name,
            pod_uid=one.pod_uid,
            node=one.node,
            node_uid=one.node_uid,
        )
        for one in list(store.table(ReusedName).values())[-_MOST_NAMES_POSTED:]
    )
    reverts = tuple(
        RevertRecord(**one.key._asdict(), workload_uid=one.workload_uid, by=one.by[:100])
        for one in list(store.table(Revert).values())[-_MOST_REVERTS_POSTED:]
    )
    hidden = [one for one in store.table(StartUp).values() if not one.derivable_from_pod]
    start_ups = tuple(
        StartUpRecord(
            **one.key._asdict(),
            workload_uid=one.workload_uid,
            pod_created=one.pod_created,
            seconds=one.seconds,
        )
        for one in heapq.nlargest(_MOST_START_UPS_POSTED, hidden, key=lambda one: one.seconds)
    )
    by_node = {
        name: records.encode(one) for name, one in islice(_unstored(store), _MOST_NODES_POSTED)
    }
    return {
        names.NODE_RECORD: orjson.dumps(by_node).decode(),
        names.LEADER_RECORD: records.encode(
            LeaderRecord(
                watching=is_watching,
                reused_names=reused,
                reverts=reverts,
                start_ups=start_ups,
                waves=tuple(
                    WaveRecord(
                        market=one.key.name, node=one.node, since=one.since, expires=one.expires
                    )
                    for one in _latest(store, Wave)
                ),
                outliving=tuple(
                    OutlivingRecord(namespace=one.key.namespace, move=one.record)
                    for one in islice(store.table(Outliving).values(), _MOST_NODES_POSTED)
                ),
                early_moves=tuple(
                    EarlyMoveRecord(**one.key._asdict(), expires=one.expires)
                    for one in _latest(store, EarlyMove)
                ),
            )
        ),
    }


def _latest(store: Store, kind: type[Expiring]) -> list[Expiring]:
    return heapq.nlargest(_MOST_OF_WAVES, store.table(kind).values(), key=lambda one: one.expires)


def _unstored(store: Store) -> Iterator[tuple[str, NodeRecord]]:
    """A node with no pod to move does not carry its notices, and a write to a node can fail."""
    for node_signals in store.table(NodeSignals).values():
        node, signals = (
            node_signals.node,
            () if node_signals.node.own_record.notices else node_signals.signals,
        )
        notices = tuple(one for one in signals if one.is_notice and must_leave(one))
        waits = tuple(one.backoff for one in store.find((PendingBackoff, "on", node.name)).values())
        if notices or waits:
            yield node.name, NodeRecord(node_uid=node.uid, notices=notices, backoffs=waits)


def leader_on(lease: Json | None) -> LeaderRecord:
    text = annotations_of(lease).get(names.LEADER_RECORD) if lease else None
    record = records.decode(LeaderRecord, text)
    return record if isinstance(record, LeaderRecord) else LeaderRecord()


def follow(store: Store, lease: Json | None) -> None:
    """Take the leader's facts into a standby's store."""
    store.replace_all(NodeNotices, _inboxes(annotations_of(lease)) if lease else ())
    reused = (
        ReusedName(
            key=Key("Pod", one.namespace, one.name),
            pod_uid=one.pod_uid,
            node=one.node,
            node_uid=one.node_uid,
        )
        for one in leader_on(lease).reused_names
    )
    store.replace_all(ReusedName, reused)
    store.replace_all(Revert, _reverts(lease))
    store.replace_all(StartUp, _start_ups(lease))
    store.replace_all(Wave, _waves(lease))
    store.replace_all(EarlyMove, _early_moves(lease))
    store.replace_all(Outliving, _outliving(lease))


def _outliving(lease: Json | None) -> Iterator[Outliving]:
    for one in leader_on(lease).outliving:
        yield Outliving(key=Key("Deployment", one.namespace, one.move.workload), record=one.move)


def _waves(lease: Json | None) -> Iterator[Wave]:
    for one in leader_on(lease).waves:
        key = market_key(printable(one.market))
        yield Wave(key=key, node=printable(one.node), since=one.since, expires=one.expires)


def _early_moves(lease: Json | None) -> Iterator[EarlyMove]:
    for one in leader_on(lease).early_moves:
        yield EarlyMove(key=Key(one.kind, one.namespace, one.name), expires=one.expires)


def _start_ups(lease: Json | None) -> tuple[StartUp, ...]:
    return tuple(
        StartUp(
            key=Key(one.kind, one.namespace, one.name),
            workload_uid=one.workload_uid,
            pod_created=one.pod_created,
            seconds=one.seconds,
            derivable_from_pod=False,
        )
        for one in leader_on(lease).start_ups
    )


def _reverts(lease: Json | None) -> tuple[Revert, ...]:
    return tuple(
        Revert(
            key=Key(one.kind, one.namespace, one.name),
            workload_uid=one.workload_uid,
            by=printable(one.by),
        )
        for one in leader_on(lease).reverts
    )


def _inboxes(annotations: dict[str, str]) -> tuple[NodeNotices, ...]:
    return tuple(
        NodeNotices(
            key=node_key(name),
            node_uid=one.node_uid,
            notices=one.notices,
            backoffs=one.backoffs,
            expires=math.inf,
        )
        for name, text in object_in(annotations, names.NODE_RECORD).items()
        if isinstance(one := records.decode(NodeRecord, text), NodeRecord)
    )


def pause_on(lease: Json | None) -> Pause | None:
    """Its value is `SINCE/UNTIL`. Whatever else somebody has written there pauses with no end."""
    text = annotations_of(lease).get(names.PAUSED) if lease else None
    if text is None or text.lower() == "false":
        return None
    since, _, until = text.partition("/")
    return Pause(key=CLUSTER, since=moment(since) or 0.0, until=moment(until) or math.inf)


async def post_pause(client: Client, found: Installation, pause: Pause | None) -> None:
    until = timestamp(pause.until) if pause and pause.until < math.inf else ""
    text = f"{timestamp(pause.since)}/{until}" if pause else None
    path = client.path(LEASE, found.namespace, found.name)
    lease = await client.get(path)
    annotations = {
        key: value for key, value in annotations_of(lease).items() if key != names.PAUSED
    }
    lease["metadata"]["annotations"] = annotations | ({names.PAUSED: text} if text else {})
    await client.call("PUT", path, lease)  # `update` is the right that reactor's own role has


async def find_installation(client: Client, settings: LeaseSettings) -> Installation:
    try:
        leases = await _leases(client, settings)
    except DeniedError:
        return Installation("unknown")
    found = [_installation(client, lease) for lease in leases]
    active = [one for one in found if one.state != "stopped"] or found[:1]
    if len(active) > 1:
        places = " and ".join(f"{one.namespace}/{one.name}" for one in active)
        raise ReactorError(f"reactor runs twice, as {places}; choose with --lease-namespace")
    return active[0] if active else Installation("stopped")


async def _leases(client: Client, settings: LeaseSettings) -> list[Json]:
    name, path = settings.lease_name, client.path(LEASE)
    if not settings.lease_namespace:
        with suppress(DeniedError):
            named = await client.get(path, fieldSelector=f"metadata.name={name}")
            labelled = await client.get(path, labelSelector=_CHART_LABEL)
            leases = (*named["items"], *labelled["items"])
            return list({lease["metadata"]["uid"]: lease for lease in leases}.values())
    try:
        namespace = settings.lease_namespace or _USUAL_NAMESPACE
        return [await client.get(client.path(LEASE, namespace, name))]
    except NotFoundError:
        return []


def _installation(client: Client, lease: Json) -> Installation:
    meta, spec, annotations = lease["metadata"], lease.get("spec") or {}, annotations_of(lease)
    pause = pause_on(lease)
    pause = pause if pause and time.time() < pause.until else None
    found = Installation(
        "stopped",
        meta["namespace"],
        meta["name"],
        pause,
        remembered=(
            *_reverts(lease),
            *_start_ups(lease),
            *_waves(lease),
            *_early_moves(lease),
            *_outliving(lease),
        ),
    )
    is_led = Lease(client, found.namespace, found.name).has_living_holder(spec, 2 * DURATION)
    if not is_led or spec["holderIdentity"].startswith(RELEASE_ROLE):
        if names.DRY_RUN not in annotations:
            return found
        posted = object_in(annotations, names.DRY_RUN_SETTINGS) or None
        return replace(found, state="dry", posted=posted)
    inboxes = _inboxes(annotations)
    posted = object_in(annotations, names.SERVICE_SETTINGS) or None
    return replace(found, state="paused" if pause else "running", posted=posted, inboxes=inboxes)


def object_in(annotations: dict[str, str], name: str) -> Json:
    with suppress(orjson.JSONDecodeError):
        value = orjson.loads(annotations.get(name, ""))
        return value if isinstance(value, dict) else {}
    return {}


def _as_setting(value: Any, arguments: Json) -> Any:
    """Words go through the flag's own parser, and so become causes and methods again."""

    def parsed(item: Any) -> Any:
        text = "=".join(item) if isinstance(item, list) else item
        return arguments["type"].parse(text) if isinstance(text, str) else item

    try:
        return tuple(map(parsed, value)) if arguments["multiple"] else parsed(value)
    except (ValueError, TypeError) as error:
        raise ReactorError(f"the service's settings are not for this version: {error}") from None
