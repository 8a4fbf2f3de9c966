"""What the commands that talk to a cluster share: finding the service, and showing the answer."""

import gc
import os
import sys
from collections.abc import Awaitable, Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from reactor.cli.options import Command, names_in, refuse_flags, with_settings
from reactor.config import (
    KafkaSettings,
    KubeSettings,
    LeaseSettings,
    NoticeSettings,
    PolicySettings,
)
from reactor.config.options import SettingError
from reactor.model.errors import ReactorError
from reactor.model.objects import Key

if TYPE_CHECKING:
    from reactor.kube.client import Client
    from reactor.operations.look import Question

Result = dict[str, Any]

_KINDS = {
    "Node": ("node", "nodes", "no"),
    "Deployment": ("deployment", "deployments", "deploy"),
    "StatefulSet": ("statefulset", "statefulsets", "sts"),
    "Rollout": ("rollout", "rollouts", "ro"),
}
# Which settings affect which command. No command has a flag for any other.
CONNECTION = names_in(KubeSettings, LeaseSettings, but=["watch_timeout"])
KAFKA_CONNECTION = names_in(
    KafkaSettings, but=["kafka_topic", "kafka_history_topic", "kafka_group"]
)
LEAVING_NODES = frozenset(
    {"extra_taints", "extra_conditions", "maintenance_lead", "max_notice_age"}
)
VERDICTS = LEAVING_NODES | {
    "method",
    "spot_notice",
    "node_launch",
    "node_autoscaler",
    "fence_taint",
    "isolate_for",
    "webhook_exclude_namespaces",
}
NEXT_STEPS = VERDICTS | {
    "causes",
    "timeout",
    "scale_down_after",
    "offer_hold",
    "max_paced_surges",
    "max_fenced_share",
}
all_namespaces = click.option(
    "-A", "--all-namespaces", is_flag=True, help="Ignore the namespace that the context sets."
)


@dataclass(frozen=True)
class Asker:
    kube: KubeSettings
    policy: PolicySettings
    notices: NoticeSettings
    lease: LeaseSettings
    from_flags: frozenset[str]

    async def question(self, client: "Client", everywhere: bool = False) -> "Question":
        """Here --namespace says what to look at, and not what the service serves."""
        from reactor.kube.noticeboard import find_installation
        from reactor.operations.look import Question

        found = await find_installation(client, self.lease)
        policy = found.settings_for(
            replace(self.policy, namespace=()), self.from_flags - {"namespace"}
        )
        settings = policy.for_the_rules(found.settings_for(self.notices, self.from_flags))
        scope = self.policy.namespace or tuple(filter(None, [client.context_namespace]))
        settings = replace(settings, has_webhook=found.has_webhook, dry_run=found.state == "dry")
        return Question(client, settings, found, () if everywhere else scope)

    @property
    def has_a_cluster(self) -> bool:
        is_given = self.kube.kubeconfig or self.kube.context or "KUBECONFIG" in os.environ
        return bool(is_given or (Path.home() / ".kube/config").exists())

    async def with_the_services_topics(self, kafka: KafkaSettings) -> KafkaSettings:
        """Unless flags name them. The brokers and the credentials are never taken from there."""
        from reactor.kube.client import connect
        from reactor.kube.noticeboard import find_installation

        with suppress(ReactorError):
            if kafka.kafka_brokers and self.has_a_cluster:
                async with connect(self.kube) as client:
                    found = await find_installation(client, self.lease)
                return found.settings_for(kafka, self.from_flags)
        return kafka

    def key(self, client: "Client", kind: str, name: str) -> Key:
        if len(self.policy.namespace) > 1:
            refuse_flags(["namespace"], "a second time, since a workload is in one namespace")
        return Key(kind, next(iter(self.policy.namespace), client.namespace), name)

    def show(self, job: Callable[["Client"], Awaitable[Result]], output: str, table: str) -> int:
        import asyncio

        from reactor.kube.client import connect

        async def call() -> Result:
            async with connect(self.kube) as client:
                return await job(client)

        return show(lambda: asyncio.run(call()), output, table)


def show(work: Callable[[], Result], output: str, table: str) -> int:
    from reactor.cli import tables
    from reactor.telemetry import logs

    logs.configure("error", "text")
    gc.set_threshold(500_000)  # by default, collecting takes a quarter of a large cluster's survey
    result = work()
    tables.show(result, output, table)
    return 0 if result.get("ok", True) else 1


@contextmanager
def progress_line() -> Iterator[Callable[[str], None]]:
    """One line that is rewritten on a terminal, and nothing elsewhere."""

    def rewrite(text: str) -> None:
        if sys.stderr.isatty():
            click.echo(f"\r\x1b[K{text}", err=True, nl=False)

    try:
        yield lambda kind: rewrite(f"Reading {kind} ...")
    finally:
        rewrite("")


def asking(*more: type, takes: Collection[str] = ()) -> Callable[[Command], Command]:
    """The command gets an `Asker`, and then one instance of each further group of settings.

    `takes` names the settings that affect it, beside those for reaching the cluster.
    """

    def decorate(command: Command) -> Command:
        @wraps(command)
        def call(*groups: Any, **given: Any) -> Any:
            context = click.get_current_context()
            from_flags = frozenset(
                name
                for name in context.params
                if context.get_parameter_source(name) is not ParameterSource.DEFAULT
            )
            if given.get("all_namespaces"):
                refuse_flags(["namespace"], "with --all-namespaces")
            kube, policy, notices, lease, *further = groups
            return command(Asker(kube, policy, notices, lease, from_flags), *further, **given)

        groups = (KubeSettings, PolicySettings, NoticeSettings, LeaseSettings, *more)
        return with_settings(*groups, only=CONNECTION.union(takes))(call)

    return decorate


def parse_target(words: tuple[str, ...], may_be_node: bool = False) -> tuple[str, str]:
    word, _, name = "/".join(words).partition("/")
    spelling = word.lower().split(".")[0]
    kind = next((kind for kind, spellings in _KINDS.items() if spelling in spellings), None)
    if kind is None or not name or (kind == "Node" and not may_be_node):
        first = "node/NAME, " * may_be_node
        raise SettingError(f"name a {first}deployment/NAME, statefulset/NAME or rollout/NAME")
    return kind, name
