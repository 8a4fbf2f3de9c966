"""The commands that keep running."""

import click

from reactor.cli.options import (
    names_in,
    refuse_flags,
    refuse_kafka_flags_without_brokers,
    reject_mistyped_variables,
    with_settings,
)
from reactor.config import (
    GROUPS,
    ElectionSettings,
    KafkaSettings,
    KubeSettings,
    LeaseSettings,
    NoticeSettings,
    PlaceholderFlags,
    PolicySettings,
    ProcessSettings,
    WebhookSettings,
)
from reactor.config.options import SettingError

_BRIDGE = (KubeSettings, NoticeSettings, KafkaSettings, ProcessSettings)


@click.command()
@with_settings(*GROUPS)
@click.option("--dry-run", is_flag=True, envvar="REACTOR_DRY_RUN", help="Log, and write nothing.")
def run(
    kube: KubeSettings,
    policy: PolicySettings,
    notices: NoticeSettings,
    kafka: KafkaSettings,
    lease: LeaseSettings,
    election: ElectionSettings,
    process: ProcessSettings,
    webhook: WebhookSettings,
    placeholders: PlaceholderFlags,
    dry_run: bool,
) -> None:
    """Run the service.

    Each flag is also a variable: --kafka-brokers is REACTOR_KAFKA_BROKERS. Tracing takes the
    standard OTEL_* variables.
    """
    reject_mistyped_variables()
    refuse_kafka_flags_without_brokers(kafka)
    webhook.require_files(dry_run)
    if webhook.webhook_address is None:
        refuse_flags(
            names_in(WebhookSettings, but=["webhook_address"]), "without --webhook-address"
        )
    from reactor.app import Service

    Service(
        kube, policy, notices, kafka, lease, election, process, webhook, placeholders, dry_run
    ).run()


@click.command()
@with_settings(*_BRIDGE, only=names_in(*_BRIDGE, but=["kafka_group", "kafka_history_topic"]))
def bridge(
    kube: KubeSettings, notices: NoticeSettings, kafka: KafkaSettings, process: ProcessSettings
) -> None:
    """Publish the cluster's relevant Events to Kafka."""
    reject_mistyped_variables()
    if not kafka.kafka_brokers:
        raise SettingError("the bridge needs --kafka-brokers")
    from reactor.app import run_bridge

    run_bridge(kube, notices, kafka, process)
