"""The command for fire drills."""

import time
from contextlib import closing
from typing import TYPE_CHECKING

import click

from reactor.causes import NOTICE_CAUSES
from reactor.cli.asking import KAFKA_CONNECTION, NEXT_STEPS, Asker, Result, asking
from reactor.cli.options import OwnFlagsFirst, refuse_flags
from reactor.config import KafkaSettings
from reactor.config.options import SettingError
from reactor.model.errors import ReactorError
from reactor.model.notices import Cause
from reactor.model.text import printable

if TYPE_CHECKING:
    from reactor.kube.client import Client


@click.command(cls=OwnFlagsFirst)
@click.argument("node")
@click.option(
    "--cause",
    type=click.Choice([cause.value for cause in NOTICE_CAUSES]),
    default=Cause.INTERRUPTION.value,
    show_default=True,
    help="Why the node is said to be leaving.",
)
@click.option("--dry-run", is_flag=True, help="Show who would move, and publish nothing.")
@click.option("--cancel", is_flag=True, help="Withdraw the drills for this node.")
@asking(KafkaSettings, takes=NEXT_STEPS | KAFKA_CONNECTION | {"kafka_topic", "cluster_name"})
def notify(
    asker: Asker, kafka: KafkaSettings, node: str, cause: str, dry_run: bool, cancel: bool
) -> int:
    """Publish a notice about NODE, for a fire drill.

    Its opted-in pods really move. The name is checked first if the cluster can be asked.
    """
    node = node.removeprefix("node/")
    if dry_run and cancel:
        raise SettingError("give either --dry-run or --cancel")
    if dry_run:
        return asker.show(lambda client: _rehearse(asker, client, node, cause), "table", "drill")
    refuse_flags(NEXT_STEPS, "without --dry-run, since the service goes by its own settings")
    if cancel:
        refuse_flags(["cause"], "with --cancel, which withdraws every drill for the node")
    if not kafka.kafka_brokers:
        raise SettingError("notify needs --kafka-brokers; reactor move needs no Kafka")
    import asyncio

    from reactor.decode import UnreadableError, encode_notice
    from reactor.kafka.producer import open_producer
    from reactor.telemetry import logs
    from reactor.telemetry.span_context import trace_id
    from reactor.telemetry.traces import Tracer

    began = time.time()
    try:
        message = encode_notice(node, Cause(cause), began, asker.notices.cluster_name or "", cancel)
    except UnreadableError:
        raise SettingError(f"{node} is not a node's name; kubectl get nodes lists them") from None

    async def publish(span: str) -> None:
        await _check_name(asker, node)
        async with open_producer(kafka) as producer:
            await producer.publish(node, message, span)

    logs.configure("error", "text")
    kafka = asyncio.run(asker.with_the_services_topics(kafka))
    with closing(Tracer("reactor-notify")) as tracer:
        span = tracer.new_span()
        asyncio.run(publish(span))
        tracer.emit("notify", "", began, time.time(), {"k8s.node.name": node}, own=span)
    what = "the end of the drill" if cancel else cause
    click.echo(f"Published {what} for {node} to {kafka.kafka_topic[0]}; trace {trace_id(span)}")
    return 0


async def _rehearse(asker: Asker, client: "Client", node: str, cause: str) -> Result:
    from reactor.operations.drill import rehearse
    from reactor.operations.look import look_at

    return rehearse(await look_at(await asker.question(client, True)), node, Cause(cause))


async def _check_name(asker: Asker, node: str) -> None:
    """A cluster that was not named, and cannot be asked, does not stop a drill."""
    from reactor.kinds.registry import NODE
    from reactor.kube.client import connect
    from reactor.kube.errors import NotFoundError

    if not asker.has_a_cluster:
        return
    kube = asker.kube
    is_named = bool(kube.kubeconfig or kube.context)
    try:
        async with connect(kube) as client:
            try:
                await client.get(client.path(NODE, name=node))
            except NotFoundError as error:
                is_named = True
                raise ReactorError(f"{error} at {client.host}; choose with --context") from None
    except ReactorError as error:
        if is_named:
            raise
        click.echo(f"The node's name was not checked: {printable(str(error), 500)}", err=True)
