"""The commands that look at a cluster."""

import time
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from reactor.cli.asking import Asker, Result, all_namespaces, asking, parse_target, show
from reactor.cli.options import output
from reactor.config import KafkaSettings, Parsed, WebhookSettings
from reactor.model.durations import parse_age

if TYPE_CHECKING:
    from reactor.kube.client import Client


@click.command()
@all_namespaces
@click.option(
    "-o",
    "--output",
    type=click.Choice(["table", "json", "csv"]),
    default="table",
    help="How to print the result.",
)
@asking()
def survey(asker: Asker, all_namespaces: bool, output: str) -> int:
    """Show what a drain does to each singleton, and which labels would protect it.

    It only reads, and needs no installation.
    """
    from reactor.operations.look import look_at
    from reactor.operations.survey import survey

    def progress(kind: str) -> None:
        click.echo(f"Reading {kind} ...", err=True)

    async def job(client: "Client") -> Result:
        return survey(await look_at(await asker.question(client, all_namespaces), progress))

    return asker.show(job, output, "survey")


@click.command()
@all_namespaces
@output
@asking(KafkaSettings, WebhookSettings)
def check(
    asker: Asker, kafka: KafkaSettings, webhook: WebhookSettings, all_namespaces: bool, output: str
) -> int:
    """Test the set-up, and say which workloads are not protected. Exits 1 on a problem."""
    from reactor.operations.check import check

    async def job(client: "Client") -> Result:
        question = await asker.question(client, all_namespaces)
        if webhook.webhook_address:
            question = replace(question, settings=replace(question.settings, has_webhook=True))
        return await check(question, kafka, asker.lease)

    return asker.show(job, output, "check")


@click.command()
@all_namespaces
@output
@asking()
def status(asker: Asker, all_namespaces: bool, output: str) -> int:
    """Show the moves under way and the nodes that are leaving."""
    from reactor.operations.look import look_at
    from reactor.operations.status import status

    async def job(client: "Client") -> Result:
        return status(await look_at(await asker.question(client, all_namespaces)))

    return asker.show(job, output, "status")


@click.command()
@click.argument("target", nargs=-1, required=True, metavar="KIND/NAME")
@output
@asking()
def explain(asker: Asker, target: tuple[str, ...], output: str) -> int:
    """Say why a node or a workload is, or is not, moving.

    KIND is node, deployment, statefulset or rollout.
    """
    kind, name = parse_target(target, may_be_node=True)
    from reactor.operations.explain import explain_node, explain_workload
    from reactor.operations.look import look_at

    async def job(client: "Client") -> Result:
        look = await look_at(await asker.question(client, everywhere=kind == "Node"))
        if kind == "Node":
            return await explain_node(client, look, name)
        return await explain_workload(client, look, asker.key(client, kind, name))

    return asker.show(job, output, "node" if kind == "Node" else "workload")


@click.command()
@click.argument("target", nargs=-1, metavar="[KIND/NAME]")
@click.option(
    "--since",
    type=Parsed(parse_age, "DURATION"),
    default="7d",
    show_default=True,
    help="How far to look back, like 12h or 7d.",
)
@all_namespaces
@output
@asking(KafkaSettings)
def history(
    asker: Asker,
    kafka: KafkaSettings,
    target: tuple[str, ...],
    since: float,
    all_namespaces: bool,
    output: str,
) -> int:
    """List the moves that have ended.

    They come from --kafka-history-topic if that is set, and otherwise from the cluster's Events.
    """
    named = parse_target(target) if target else None
    import asyncio

    from reactor.operations.history import history_from_events, history_from_topic

    earliest, scope = time.time() - since, () if all_namespaces else asker.policy.namespace
    if kafka.kafka_history_topic:
        cluster = asker.notices.cluster_name or ""
        reading = history_from_topic(kafka, cluster, scope, named, earliest)
        return show(lambda: asyncio.run(reading), output, "history")

    async def job(client: "Client") -> Result:
        own = client.namespace if named else client.context_namespace
        namespaces = () if all_namespaces else scope or tuple(filter(None, [own]))
        return await history_from_events(client, namespaces, named, earliest)

    return asker.show(job, output, "history")
