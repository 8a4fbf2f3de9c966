"""The commands that look at a cluster, or clean it."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from reactor.cli.options import Command, output, with_settings
from reactor.config import (
    KafkaSettings,
    KubeSettings,
    LeaseSettings,
    NoticeSettings,
    PolicySettings,
    SettingError,
    WebhookSettings,
)
from reactor.model.durations import parse_duration
from reactor.model.objects import Key
from reactor.model.settings import Settings

if TYPE_CHECKING:
    from reactor.kube.client import Client

Result = dict[str, Any]

_KINDS = {
    "Node": ("node", "nodes", "no"),
    "Deployment": ("deployment", "deployments", "deploy"),
    "StatefulSet": ("statefulset", "statefulsets", "sts"),
    "Rollout": ("rollout", "rollouts", "ro"),
}
_UNUSED = (
    "watch_timeout",
    "kafka_group",
    "extra_event_reasons",
    "webhook_cert_file",
    "webhook_key_file",
)
_all_namespaces = click.option(
    "-A", "--all-namespaces", is_flag=True, help="Ignore the namespace that the context sets."
)


def _looking(*more: type) -> Callable[[Command], Command]:
    return with_settings(KubeSettings, PolicySettings, NoticeSettings, *more, omit=_UNUSED)


def _show(
    kube: KubeSettings, job: Callable[["Client"], Awaitable[Result]], output: str, table: str
) -> int:
    import asyncio

    from reactor.cli import tables
    from reactor.kube.client import connect
    from reactor.telemetry import logs

    async def call() -> Result:
        async with connect(kube) as client:
            return await job(client)

    logs.configure("error", "text")
    result = asyncio.run(call())
    tables.show(result, table if output == "table" else output)
    return 0 if result.get("ok", True) else 1


def _scoped(settings: Settings, client: "Client", all_namespaces: bool) -> Settings:
    if all_namespaces:
        return replace(settings, namespaces=frozenset())
    if settings.namespaces or not client.context_namespace:
        return settings
    return replace(settings, namespaces=frozenset([client.context_namespace]))


@click.command()
@_all_namespaces
@output
@_looking(KafkaSettings, LeaseSettings, WebhookSettings)
def check(
    kube: KubeSettings,
    policy: PolicySettings,
    notices: NoticeSettings,
    kafka: KafkaSettings,
    lease: LeaseSettings,
    webhook: WebhookSettings,
    all_namespaces: bool,
    output: str,
) -> int:
    """Test the set-up, and say which workloads are not protected. Exits 1 on a problem."""
    from reactor.operations.check import check

    async def job(client: "Client") -> Result:
        settings = _scoped(policy.for_the_rules(notices), client, all_namespaces)
        expected = replace(settings, has_webhook=webhook.webhook_address is not None)
        return await check(client, expected, kafka, lease)

    return _show(kube, job, output, "check")


@click.command()
@_all_namespaces
@output
@_looking()
def status(
    kube: KubeSettings,
    policy: PolicySettings,
    notices: NoticeSettings,
    all_namespaces: bool,
    output: str,
) -> int:
    """Show the surges under way and the nodes that are leaving."""
    from reactor.operations.look import look_at
    from reactor.operations.status import status

    async def job(client: "Client") -> Result:
        return status(
            await look_at(client, _scoped(policy.for_the_rules(notices), client, all_namespaces))
        )

    return _show(kube, job, output, "status")


@click.command()
@click.argument("target", nargs=-1, required=True, metavar="KIND/NAME")
@output
@_looking()
def explain(
    kube: KubeSettings,
    policy: PolicySettings,
    notices: NoticeSettings,
    target: tuple[str, ...],
    output: str,
) -> int:
    """Say why a node or a workload is, or is not, moving.

    KIND is node, deployment, statefulset or rollout.
    """
    word, _, name = "/".join(target).partition("/")
    kind = next((k for k, words in _KINDS.items() if word.lower().split(".")[0] in words), None)
    if kind is None or not name:
        raise SettingError("name a node/NAME, deployment/NAME, statefulset/NAME or rollout/NAME")
    from reactor.operations.explain import explain_node, explain_workload
    from reactor.operations.look import look_at

    async def job(client: "Client") -> Result:
        look = await look_at(client, replace(policy.for_the_rules(notices), namespaces=frozenset()))
        if kind == "Node":
            return await explain_node(client, look, name)
        namespace = next(iter(policy.namespace), client.namespace)
        return explain_workload(look, Key(kind, namespace, name))

    return _show(kube, job, output, "node" if kind == "Node" else "workload")


@click.command()
@click.option("--wait", default="2m", metavar="DURATION", help="When to give up.  [default: 2m]")
@click.option(
    "--hold",
    default="0s",
    metavar="DURATION",
    help="Keep a running service standing by for this long afterwards.",
)
@output
@_looking(LeaseSettings)
def release(
    kube: KubeSettings,
    policy: PolicySettings,
    notices: NoticeSettings,
    lease: LeaseSettings,
    wait: str,
    hold: str,
    output: str,
) -> int:
    """End every surge and remove every mark and managed budget, before an uninstall."""
    try:
        seconds = parse_duration(wait), parse_duration(hold)
    except ValueError as error:
        raise SettingError(f"--wait or --hold: {error}") from None
    from reactor.operations.release import release

    settings = policy.for_the_rules(notices)
    return _show(kube, lambda client: release(client, settings, lease, *seconds), output, "release")
