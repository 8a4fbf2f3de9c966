"""The Lease as a noticeboard: the service posts its settings there, and people a pause.

The commands find the service by its Lease. `leader_state` is posted there as well.
"""

import math
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from typing import Any, TypeVar

import orjson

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
from reactor.kube.lease import RELEASE_ROLE, USUAL_DURATION, Lease, LeaseTimes, object_in
from reactor.model import names
from reactor.model.errors import ReactorError
from reactor.model.placeholders import PlaceholderSettings
from reactor.model.text import printable, timestamp
from reactor.store.facts import (
    CLUSTER,
    KafkaProblem,
    MayNotCreatePlaceholders,
    MayNotMarkUnready,
    MayNotTaintNodes,
    Pause,
)
from reactor.store.store import Store

Group = TypeVar("Group", PolicySettings, NoticeSettings, KafkaSettings)

_TOPICS = ("kafka_topic", "kafka_history_topic")
_CHART_LABEL = "app.kubernetes.io/name=reactor"
_USUAL_NAMESPACE = "reactor"


@dataclass(frozen=True)
class Installation:
    """What a command can learn about the service."""

    state: str  # running, paused, dry, stopped or unknown
    namespace: str = ""
    name: str = ""
    pause: Pause | None = None
    posted: Json | None = None  # the settings of the leader, or those of the chart's dry run
    annotations: Mapping[str, str] = field(default_factory=dict)  # they have the leader's state
    times: LeaseTimes = field(default_factory=LeaseTimes)

    @property
    def has_webhook(self) -> bool:
        return bool(self.posted and self.posted.get("webhook"))

    @property
    def reads_kafka(self) -> bool:
        return bool(self.posted and self.posted.get("kafka"))

    @property
    def kafka_problem(self) -> str | None:
        """Why the service cannot read Kafka: "" if it can, and None if it has not said."""
        problem = self.posted.get("kafkaProblem") if self.posted else None
        return None if problem is None else printable(str(problem), 500)

    @property
    def may_mark_unready(self) -> bool | None:
        """Whether the service may patch pods/status, or None if it has not said."""
        return self.posted.get("mayMarkUnready") if self.posted else None

    @property
    def may_create_placeholders(self) -> bool | None:
        """Whether the service may create placeholders, or None if it has not said."""
        return self.posted.get("mayCreatePlaceholders") if self.posted else None

    @property
    def why_no_taint(self) -> str:
        """The words with which the cluster has denied the service's taint, if it has."""
        return printable(str(self.posted.get("whyNoTaint", "")), 500) if self.posted else ""

    @property
    def placeholders(self) -> PlaceholderSettings:
        """Where the service keeps its placeholders, or would once it is installed."""
        return PlaceholderSettings(namespace=self.namespace or _USUAL_NAMESPACE)

    def settings_for(self, given: Group, from_flags: frozenset[str]) -> Group:
        """The leader's own settings, less those that the command was given itself."""
        posted = {
            setting.name: _as_setting(self.posted[setting.name], setting.metadata["arguments"])
            for setting in fields(given)
            if self.posted and setting.name in self.posted and setting.name not in from_flags
            if setting.name in _TOPICS or not isinstance(given, KafkaSettings)
        }
        return replace(given, **posted)


def announcing(
    policy: PolicySettings,
    notices: NoticeSettings,
    webhook: WebhookSettings,
    kafka: KafkaSettings,
    store: Store,
) -> dict[str, str]:
    """Return the annotation with the service's settings, and with the optional rights it has."""
    rights = {
        "mayMarkUnready": not store.table(MayNotMarkUnready),
        "mayCreatePlaceholders": not store.table(MayNotCreatePlaceholders),
        "whyNoTaint": next((one.why for one in store.table(MayNotTaintNodes).values()), ""),
    }
    uses = {"webhook": webhook.webhook_address is not None, "kafka": bool(kafka.kafka_brokers)}
    topics = {name: getattr(kafka, name) for name in _TOPICS}
    posted = vars(policy) | vars(notices) | uses | topics | rights
    posted["kafkaProblem"] = next((one.why for one in store.table(KafkaProblem).values()), "")
    return {names.SERVICE_SETTINGS: orjson.dumps(posted).decode()}


def pause_on(lease: Json | None) -> Pause | None:
    """Return the pause on the Lease, if there is one.

    Its value is `SINCE/UNTIL`, and ends in `/optional` for an optional pause. Whatever else
    somebody has written there pauses with no end.
    """
    annotations = annotations_of(lease) if lease else {}
    text = annotations.get(names.PAUSED)
    if text is None or text.lower() == "false":
        return None
    since, _, until = text.removesuffix("/optional").partition("/")
    return Pause(
        key=CLUSTER,
        since=moment(since) or 0.0,
        until=moment(until) or math.inf,
        is_optional=text.lower().endswith("optional"),
        reason=printable(annotations.get(names.PAUSE_REASON, "")),
    )


def _annotations_for(pause: Pause) -> dict[str, str]:
    until = timestamp(pause.until) if pause.until < math.inf else ""
    text = f"{timestamp(pause.since)}/{until}" + ("/optional" if pause.is_optional else "")
    return {names.PAUSED: text} | ({names.PAUSE_REASON: pause.reason} if pause.reason else {})


async def post_pause(client: Client, found: Installation, pause: Pause | None) -> None:
    path = client.path(LEASE, found.namespace, found.name)
    lease = await client.get(path)
    annotations = {
        key: value
        for key, value in annotations_of(lease).items()
        if key not in (names.PAUSED, names.PAUSE_REASON)
    }
    lease["metadata"]["annotations"] = annotations | (_annotations_for(pause) if pause else {})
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
        annotations=annotations,
        times=LeaseTimes.of(spec),
    )
    is_led = Lease(client, found.namespace, found.name).has_living_holder(spec, 2 * USUAL_DURATION)
    if not is_led or spec["holderIdentity"].startswith(RELEASE_ROLE):
        if names.DRY_RUN not in annotations:
            return found
        posted = object_in(annotations, names.DRY_RUN_SETTINGS) or None
        return replace(found, state="dry", posted=posted)
    posted = object_in(annotations, names.SERVICE_SETTINGS) or None
    return replace(
        found, state="paused" if pause and not pause.is_optional else "running", posted=posted
    )


def _as_setting(value: Any, arguments: Json) -> Any:
    """Words go through the flag's own parser, and so become causes and methods again."""

    def parsed(item: Any) -> Any:
        text = "=".join(item) if isinstance(item, list) else item
        return arguments["type"].parse(text) if isinstance(text, str) else item

    try:
        return tuple(map(parsed, value)) if arguments["multiple"] else parsed(value)
    except (ValueError, TypeError) as error:
        raise ReactorError(f"the service's settings are not for this version: {error}") from None
