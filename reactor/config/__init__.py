"""Every setting, once. Flags, REACTOR_* variables and the reference in the docs come from here."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from reactor.causes import NOTICE_CAUSES, rules_for
from reactor.config.options import Parser, SettingError, setting, variable_of
from reactor.model.durations import parse_duration, parse_positive_duration
from reactor.model.node_groups import NodeSupply
from reactor.model.notices import Cause
from reactor.model.placeholders import PlaceholderSettings
from reactor.model.placement import fence_under
from reactor.model.policy import Policy, parse_method, parse_timer
from reactor.model.records import MethodName
from reactor.model.settings import Settings
from reactor.model.text import quoted


def _one_of(*choices: str) -> Parser:
    def parse(text: str) -> str:
        found = next((c for c in choices if c.lower() == text.strip().lower()), None)
        if found is None:
            raise ValueError(f"{quoted(text)} is not one of {', '.join(choices)}")
        return found

    return parse


def _matching(pattern: str, what: str) -> Parser:
    def parse(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"{quoted(text)} is not {what}")
        return text

    return parse


def parse_cause(text: str) -> Cause:
    return Cause(_one_of(*NOTICE_CAUSES)(text))


def _name_with_cause(text: str) -> tuple[str, Cause]:
    name, _, cause = text.partition("=")
    return name, parse_cause(cause or Cause.DRAIN)


def parse_address(text: str) -> tuple[str, int]:
    host, colon, port = text.rpartition(":")
    if not colon or "/" in host or not port.isdecimal() or int(port) > 65535:
        raise ValueError(f"{quoted(text)} is not HOST:PORT, like 127.0.0.1:9092")
    return host.strip("[]"), int(port)


def _broker(text: str) -> str:
    address = text if ":" in text else f"{text}:9092"
    parse_address(address)
    return address


def _node_supply(text: str) -> NodeSupply | None:
    """Parse --node-autoscaler. In a YAML file, `yes` and `no` may have become booleans."""
    word = text.strip().lower()
    word = _one_of("auto", "yes", "no")({"true": "yes", "false": "no"}.get(word, text))
    return None if word == "auto" else NodeSupply(word)


def _count(text: str) -> int:
    return int(_matching(r"0*[1-9][0-9]{0,5}", "a whole number above zero")(text))


def _share(text: str) -> float:
    _matching(r"[0-9]{1,3}(\.[0-9]+)?%?", "a share, like 25% or 0.25")(text)
    share = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    if share > 1:
        raise ValueError(f"{quoted(text)} is more than the whole; write it like 25% or 0.25")
    return share


def _file(text: str) -> Path:
    try:
        Path(text).open("rb").close()
    except OSError as error:
        raise ValueError(f"cannot read {quoted(text)}: {error.strerror}") from None
    return Path(text)


def _duration(default: str, help: str, parse: Parser = parse_positive_duration) -> Any:
    return setting(default, help, parse, "DURATION")


def _path(help: str) -> Any:
    return setting("", help, _file, "FILE")


def _extras(what: str) -> Any:
    help = f"More {what} that mean a node is leaving. The cause defaults to drain."
    return setting("", help, _name_with_cause, "NAME[=CAUSE]", many=True)


_dns_name = _matching(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?", "a Kubernetes name")
_namespace = _matching(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", "a namespace; list each in full")
_taint_key = _matching(
    r"([a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?/)?[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?", "a taint key"
)
_topic = _matching(r"[-._A-Za-z0-9]{1,249}", "a topic name")


@dataclass(frozen=True)
class KubeSettings:
    kubeconfig: str | None = setting(
        "", "The kubeconfig. Default: $KUBECONFIG, ~/.kube/config, the pod's account.", str, "FILE"
    )
    context: str | None = setting("", "The kubeconfig's context to use.", metavar="NAME")
    impersonate: str | None = setting("", "Act as this user.", metavar="USER", flags=("--as",))
    watch_timeout: float = _duration("30s", "How soon a watch that has gone silent is replaced.")


@dataclass(frozen=True)
class KafkaSettings:
    kafka_brokers: tuple[str, ...] = setting(
        "", "Bootstrap brokers. With none, run watches Events.", _broker, "HOST:PORT", many=True
    )
    kafka_topic: tuple[str, ...] = setting(
        "reactor-notices", "Topics to read; publishing uses the first.", _topic, "NAME", many=True
    )
    kafka_history_topic: str | None = setting(
        "", "Where finished moves are published, and where history reads them.", _topic, "NAME"
    )
    kafka_group: str | None = setting(
        "", "The group that holds the offsets. Default: reactor-<cluster id>.", metavar="NAME"
    )
    kafka_security_protocol: str = setting(
        "PLAINTEXT",
        "PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL.",
        _one_of("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"),
        "NAME",
    )
    kafka_ca_file: Path | None = _path("The brokers' CA. Default: the system's.")
    kafka_cert_file: Path | None = _path("The client certificate, for mutual TLS.")
    kafka_key_file: Path | None = _path("The client certificate's key.")
    kafka_sasl_mechanism: str = setting(
        "PLAIN",
        "PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER.",
        _one_of("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"),
        "NAME",
    )
    kafka_username: str | None = setting("", "The SASL user.", metavar="NAME")
    kafka_password: str | None = field(  # no flag, which would show in the process list
        default_factory=lambda: os.environ.get(variable_of("kafka_password")), repr=False
    )
    kafka_password_file: Path | None = _path("The SASL password, read on every reconnect.")
    kafka_token_file: Path | None = _path("The OAUTHBEARER token, read for each connection.")
    kafka_aws_region: str | None = setting(
        "", "Sign OAUTHBEARER tokens for MSK IAM. Needs the msk extra.", metavar="REGION"
    )

    def __post_init__(self) -> None:
        protocol, oauth = self.kafka_security_protocol, self.kafka_sasl_mechanism == "OAUTHBEARER"
        password = self.kafka_password or self.kafka_password_file
        token = self.kafka_token_file or self.kafka_aws_region
        sasl, tls = protocol.startswith("SASL"), protocol.endswith("SSL")
        if not self.kafka_topic:
            raise SettingError("--kafka-topic is empty; name at least one topic")
        if self.kafka_history_topic and not self.kafka_brokers:
            raise SettingError("--kafka-history-topic needs --kafka-brokers")
        if not sasl and (self.kafka_username or password or token):
            raise SettingError("Kafka credentials need --kafka-security-protocol SASL_SSL")
        if not tls and (self.kafka_ca_file or self.kafka_cert_file):
            raise SettingError("Kafka certificates need --kafka-security-protocol SSL or SASL_SSL")
        if self.kafka_key_file and not self.kafka_cert_file:
            raise SettingError("--kafka-key-file needs --kafka-cert-file")
        if sasl and oauth and not token:
            raise SettingError("OAUTHBEARER needs --kafka-token-file or --kafka-aws-region")
        if sasl and not oauth and not (self.kafka_username and password):
            raise SettingError(
                f"SASL {self.kafka_sasl_mechanism} needs --kafka-username, and "
                "--kafka-password-file or REACTOR_KAFKA_PASSWORD"
            )


@dataclass(frozen=True)
class NoticeSettings:
    cluster_name: str | None = setting(
        "", "Stamped on what is published; notices with another are ignored.", metavar="NAME"
    )
    max_notice_age: float = _duration("10m", "Older notices are dropped.")
    extra_event_reasons: tuple[tuple[str, Cause], ...] = _extras("Event reasons")


@dataclass(frozen=True)
class PolicySettings:
    namespace: tuple[str, ...] = setting(
        "", "Only these namespaces' workloads.", _namespace, "NAME", ("--namespace", "-n"), True
    )
    scale_down_after: float | None = _duration(
        "auto", "Default of reactor/scale-down-after.", parse_timer
    )
    isolate_for: float | None = _duration("auto", "Default of reactor/isolate-for.", parse_timer)
    timeout: float = _duration(
        "10m", "Default of reactor/timeout. A slow pod gets twice the time that its spare needs."
    )
    spot_notice: float | None = _duration("", "The length of a spot notice. Default: the cloud's.")
    node_launch: float = _duration(
        "1m", "How long a node takes to launch, where reactor cannot tell."
    )
    node_autoscaler: NodeSupply | None = setting(
        "auto",
        "Whether a pod that fits nowhere gets a new node: yes, no, or auto to go by evidence.",
        _node_supply,
        "WORD",
    )
    method: MethodName = setting("auto", "Default of reactor/method.", parse_method, "NAME")
    causes: tuple[Cause, ...] = setting(
        ",".join(cause for cause in NOTICE_CAUSES if rules_for(cause).is_on_by_default),
        "The causes that are on unless a label says otherwise.",
        parse_cause,
        "CAUSE",
        many=True,
    )
    extra_taints: tuple[tuple[str, Cause], ...] = _extras("taint keys")
    extra_conditions: tuple[tuple[str, Cause], ...] = _extras("node conditions")
    maintenance_lead: float = _duration("30m", "How long before maintenance its node is left.")
    offer_hold: float = _duration(
        "6m", "How long Karpenter gets to remove a freed node, on top of consolidateAfter."
    )
    backoff: float = _duration("5m", "The wait after a move times out. It doubles four times.")
    max_paced_surges: int = setting(
        "5",
        "Concurrent moves for drift, blocked, maintenance, rebalance, wave and return.",
        _count,
        "N",
    )
    max_fenced_share: float = setting(
        "25%",
        "The share of nodes that notices alone may have tainted. Three always may.",
        _share,
        "SHARE",
    )
    fence_taint: str = setting(
        "auto",
        "The key of the taint for leaving nodes. auto also suits Cluster Autoscaler.",
        _taint_key,
        "KEY",
    )
    webhook_exclude_namespaces: tuple[str, ...] = setting(
        "", "Namespaces that the webhook's configuration leaves out.", _namespace, "NAME", many=True
    )

    def for_the_rules(self, notices: NoticeSettings) -> Settings:
        return Settings(
            defaults=Policy(
                scale_down_after=self.scale_down_after,
                isolate_for=self.isolate_for,
                timeout=self.timeout,
                method=self.method,
                default_causes=frozenset(self.causes),
            ),
            namespaces=frozenset(self.namespace),
            cluster_name=notices.cluster_name or "",
            max_notice_age=notices.max_notice_age,
            maintenance_lead=self.maintenance_lead,
            spot_notice=self.spot_notice,
            node_launch=self.node_launch,
            node_autoscaler=self.node_autoscaler,
            offer_hold=self.offer_hold,
            backoff=self.backoff,
            max_paced_surges=self.max_paced_surges,
            max_fenced_share=self.max_fenced_share,
            fence=None if self.fence_taint.lower() == "auto" else fence_under(self.fence_taint),
            webhook_excludes=frozenset(self.webhook_exclude_namespaces),
            extra_taints=dict(self.extra_taints),
            extra_conditions=dict(self.extra_conditions),
        )


@dataclass(frozen=True)
class LeaseSettings:
    lease_name: str = setting("reactor", "The Lease that elects the leader.", _dns_name, "NAME")
    lease_namespace: str | None = setting(
        "",
        "Its namespace. The service defaults to its pod's or its context's. Other commands search.",
        _dns_name,
        "NAME",
    )


@dataclass(frozen=True)
class PlaceholderFlags:
    placeholder_priority_class: str | None = setting(
        "", "The PriorityClass of placeholders.", _dns_name, "NAME"
    )
    optional_placeholder_priority_class: str | None = setting(
        "", "The same, for moves that can wait. It should never preempt.", _dns_name, "NAME"
    )
    placeholder_pull_secrets: tuple[str, ...] = setting(
        "", "Secrets beside the Lease, with which placeholders pull.", _dns_name, "NAME", many=True
    )

    def for_the_rules(self, lease: LeaseSettings) -> PlaceholderSettings:
        return PlaceholderSettings(
            namespace=lease.lease_namespace or "",
            lease_name=lease.lease_name,
            priority_class=self.placeholder_priority_class or "",
            optional_priority_class=self.optional_placeholder_priority_class or "",
            pull_secrets=self.placeholder_pull_secrets,
        )


def _lease_duration(text: str) -> float:
    seconds = parse_duration(text)
    if not (3 <= seconds <= 300 and seconds.is_integer()):
        raise ValueError(f"{quoted(text)} is not a whole number of seconds from 3s to 5m")
    return seconds


@dataclass(frozen=True)
class ElectionSettings:
    lease_duration: float = _duration(
        "15s", "How long a standby waits for a leader that has gone silent.", _lease_duration
    )


@dataclass(frozen=True)
class ProcessSettings:
    http_address: tuple[str, int] = setting(
        "127.0.0.1:8080", "Serves /healthz, /readyz and /metrics.", parse_address, "HOST:PORT"
    )
    log_level: str = setting(
        "info", "debug, info, warning or error.", _one_of("debug", "info", "warning", "error")
    )
    log_format: str = setting("json", "json or text.", _one_of("json", "text"))


@dataclass(frozen=True)
class WebhookSettings:
    webhook_address: tuple[str, int] | None = setting(
        "", "Serves POST /evictions over TLS. Off unless set.", parse_address, "HOST:PORT"
    )
    webhook_cert_file: Path | None = _path("The webhook's certificate, read again on a change.")
    webhook_key_file: Path | None = _path("That certificate's key.")
    webhook_token_file: Path | None = _path(
        "A token. Only a call to /evictions/TOKEN can then start a move."
    )

    def require_files(self, dry_run: bool) -> None:
        """A dry run needs no certificate. It then serves nothing, but judges as if it did."""
        certificate = (self.webhook_cert_file, self.webhook_key_file)
        if self.webhook_address and not all(certificate) and (any(certificate) or not dry_run):
            raise SettingError("--webhook-address needs --webhook-cert-file and --webhook-key-file")


GROUPS = (
    KubeSettings,
    PolicySettings,
    NoticeSettings,
    KafkaSettings,
    LeaseSettings,
    ElectionSettings,
    ProcessSettings,
    WebhookSettings,
    PlaceholderFlags,
)
