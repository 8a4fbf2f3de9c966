"""The commands that look at a cluster."""

import time
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from reactor.cli.asking import (
    KAFKA_CONNECTION,
    NEXT_STEPS,
    VERDICTS,
    Asker,
    Result,
    all_namespaces,
    asking,
    parse_target,
    progress_line,
    show,
)
from reactor.cli.options import (
    OwnFlagsFirst,
    output,
    output_or_csv,
    refuse_flags,
    refuse_kafka_flags_without_brokers,
)
from reactor.config import KafkaSettings, WebhookSettings
from reactor.config.options import Parsed
from reactor.model.durations import parse_age

if TYPE_CHECKING:
    from reactor.kube.client import Client


@click.command(cls=OwnFlagsFirst)
@all_namespaces
@output_or_csv
@asking(takes=VERDICTS | {"namespace"})
def survey(asker: Asker, all_namespaces: bool, output: str) -> int:
    """Show what a drain does to each singleton, and which labels would protect it.

    It only reads, and needs no installation.
    """
    from reactor.operations.survey import survey

    async def job(client: "Client") -> Result:
        with progress_line() as progress:
            return await survey(await asker.question(client, all_namespaces), progress)

    return asker.show(job, output, "survey")


@click.command(cls=OwnFlagsFirst)
@all_namespaces
@click.option(
    "--dry-run",
    is_flag=True,
    envvar="REACTOR_DRY_RUN",
    help="The service is a dry run: do not test the webhook, and judge as if it were live.",
)
@output
@asking(
    KafkaSettings,
    WebhookSettings,
    takes={*VERDICTS, *KAFKA_CONNECTION}
    | {"namespace", "scale_down_after", "timeout", "kafka_topic", "webhook_address"},
)
def check(
    asker: Asker,
    kafka: KafkaSettings,
    webhook: WebhookSettings,
    all_namespaces: bool,
    dry_run: bool,
    output: str,
) -> int:
    """Test the set-up, and say which workloads are not protected. Exits 1 on a problem."""
    refuse_kafka_flags_without_brokers(kafka)
    from reactor.operations.check import check

    async def job(client: "Client") -> Result:
        question = await asker.question(client, all_namespaces)
        settings = replace(
            question.settings,
            has_webhook=question.settings.has_webhook or webhook.webhook_address is not None,
            dry_run=question.settings.dry_run or dry_run,
        )
        return await check(replace(question, settings=settings), kafka, asker.lease)

    return asker.show(job, output, "check")


@click.command(cls=OwnFlagsFirst)
@all_namespaces
@output
@asking(takes=NEXT_STEPS | {"namespace"})
def status(asker: Asker, all_namespaces: bool, output: str) -> int:
    """Show the moves under way and the nodes that are leaving."""
    from reactor.operations.look import look_at
    from reactor.operations.status import status

    async def job(client: "Client") -> Result:
        return status(await look_at(await asker.question(client, all_namespaces)))

    return asker.show(job, output, "status")


@click.command(cls=OwnFlagsFirst)
@click.argument("target", nargs=-1, required=True, metavar="KIND/NAME")
@output
@asking(takes=NEXT_STEPS | {"namespace"})
def explain(asker: Asker, target: tuple[str, ...], output: str) -> int:
    """Say why a node or a workload is, or is not, moving.

    KIND is node, deployment, statefulset or rollout.
    """
    kind, name = parse_target(target, may_be_node=True)
    if kind == "Node":
        refuse_flags(["namespace"], "on a node")
    from reactor.operations.explain import explain_node, explain_workload
    from reactor.operations.look import look_at, look_closely

    async def job(client: "Client") -> Result:
        question = await asker.question(client, everywhere=True)
        if kind == "Node":
            return await explain_node(client, await look_at(question), name)
        key = asker.key(client, kind, name)
        look = await look_closely(replace(question, scope=(key.namespace,)), key)
        return await explain_workload(client, look, key)

    return asker.show(job, output, "node" if kind == "Node" else "workload")


@click.command(cls=OwnFlagsFirst)
@click.argument("target", nargs=-1, metavar="[KIND/NAME]")
@click.option(
    "--since",
    type=Parsed(parse_age, "DURATION"),
    default="7d",
    show_default=True,
    help="How far to look back, like 12h or 7d.",
)
@click.option(
    "--by",
    type=click.Choice(["namespace", "workload", "cause"]),
    help="Print totals, with what was avoided and what it cost.",
)
@all_namespaces
@output_or_csv
@asking(
    KafkaSettings, takes=KAFKA_CONNECTION | {"namespace", "cluster_name", "kafka_history_topic"}
)
def history(
    asker: Asker,
    kafka: KafkaSettings,
    target: tuple[str, ...],
    since: float,
    by: str | None,
    all_namespaces: bool,
    output: str,
) -> int:
    """List the moves that have ended, and the pods that went with no move.

    With --kafka-brokers they come from the service's history topic, if it has one. Otherwise they
    come from the cluster's Events.
    """
    named = parse_target(target) if target else None
    refuse_kafka_flags_without_brokers(kafka)
    import asyncio

    from reactor.kube.client import connect
    from reactor.operations.history import history_from_events, history_from_topic
    from reactor.operations.totals import grouped

    earliest, scope = time.time() - since, () if all_namespaces else asker.policy.namespace

    async def read() -> Result:
        source = kafka if kafka.kafka_history_topic else await asker.with_the_services_topics(kafka)
        if source.kafka_history_topic:
            cluster = asker.notices.cluster_name or ""
            return await history_from_topic(source, cluster, scope, named, earliest)
        refuse_flags(["cluster_name"], "without a history topic")
        async with connect(asker.kube) as client:
            own = client.namespace if named else client.context_namespace
            namespaces = () if all_namespaces else scope or tuple(filter(None, [own]))
            return await history_from_events(client, namespaces, named, earliest)

    def work() -> Result:
        found = asyncio.run(read())
        return found | grouped(found["moves"], by, time.time()) if by else found

    return show(work, output, "history")
