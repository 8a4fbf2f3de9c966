"""The service's settings, as far as the rules depend on them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from reactor.model.node_groups import NodeSupply
from reactor.model.notices import Cause
from reactor.model.placeholders import PlaceholderSettings
from reactor.model.placement import Taint
from reactor.model.policy import Policy


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    """The settings that decisions depend on. docs/settings.md describes the flags behind them."""

    defaults: Policy = field(default_factory=Policy)  # the policy of a workload with no labels
    namespaces: frozenset[str] = frozenset()  # empty: all
    cluster_name: str = ""
    max_notice_age: float = 600.0
    maintenance_lead: float = 1800.0
    spot_notice: float | None = None  # None: as long as each node's cloud usually warns
    node_launch: float = 60.0
    node_autoscaler: NodeSupply | None = None  # None: it goes by evidence
    placeholders: PlaceholderSettings = field(default_factory=PlaceholderSettings)
    offer_hold: float = 360.0
    backoff: float = 300.0
    max_paced_surges: int = 5
    max_fenced_share: float = 0.25
    # More taints that show a cause, by key.
    extra_taints: Mapping[str, Cause] = field(default_factory=dict)
    # The same for node conditions, by type.
    extra_conditions: Mapping[str, Cause] = field(default_factory=dict)
    # The taint for leaving nodes. If it is None, `fence_for` picks one for each node.
    fence: Taint | None = None
    webhook_excludes: frozenset[str] = frozenset()  # namespaces whose evictions bypass the webhook
    has_webhook: bool = False
    is_read_only_command: bool = False  # set by the commands, whose decisions nobody carries out
    dry_run: bool = False  # the service writes nothing, but judges workloads as if it did
    releasing: bool = False  # set by `reactor release`: nothing counts as opted in

    def serves(self, namespace: str) -> bool:
        """Say whether this service looks after the workloads of that namespace."""
        return not self.namespaces or namespace in self.namespaces
