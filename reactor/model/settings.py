"""The service's settings, as far as the rules depend on them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from reactor.model.notices import Cause
from reactor.model.placement import Taint
from reactor.model.policy import Policy


@dataclass(frozen=True, slots=True, kw_only=True)
class Settings:
    defaults: Policy = field(default_factory=Policy)
    namespaces: frozenset[str] = frozenset()  # empty: all
    cluster_name: str = ""
    max_notice_age: float = 600.0
    maintenance_lead: float = 1800.0
    spot_notice: float | None = None  # None: the cloud's
    node_launch: float = 60.0
    offer_hold: float = 360.0
    backoff: float = 300.0
    max_paced_surges: int = 5
    max_fenced_share: float = 0.25
    extra_taints: Mapping[str, Cause] = field(default_factory=dict)
    extra_conditions: Mapping[str, Cause] = field(default_factory=dict)
    fence: Taint | None = None  # None: it depends on the node
    webhook_excludes: frozenset[str] = frozenset()
    has_webhook: bool = False
    is_read_only_command: bool = False  # set by the commands, whose decisions nobody carries out
    dry_run: bool = False  # the service writes nothing, and the verdicts are those if it did
    releasing: bool = False  # set by `reactor release`: nothing counts as opted in

    def serves(self, namespace: str) -> bool:
        return not self.namespaces or namespace in self.namespaces
