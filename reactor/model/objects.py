"""Slim forms of cluster objects: only what the rules read, so that a large cluster fits."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from reactor.model.codec import Damaged
from reactor.model.names import HASH_LABEL, RESERVE_LABEL
from reactor.model.notices import SPOT_NOTICE_SECONDS, Cause
from reactor.model.placement import (
    SHUNNING,
    AffinityTerm,
    HostPort,
    Labels,
    Pairs,
    Placement,
    Selector,
    Taint,
    is_own,
)
from reactor.model.records import BoundsRecord, MoveRecord, NodeRecord

_CORDON = Taint("node.kubernetes.io/unschedulable", "NoSchedule")


class Key(NamedTuple):
    kind: str  # with its API group, as in StatefulSet.apps.kruise.io, if it shares a name with ours
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}{'/' if self.namespace else ''}{self.name}"


def namespace_key(name: str) -> Key:
    return Key("Namespace", "", name)


def node_key(name: str) -> Key:
    return Key("Node", "", name)


@dataclass(frozen=True, slots=True, kw_only=True)
class Object:
    key: Key
    uid: str
    version: int = field(default=0, compare=False)
    created: float = 0.0
    deleting: bool = False
    managed_field_entries: tuple[
        int, ...
    ] = ()  # positions of reactor's entries in metadata.managedFields

    @property
    def name(self) -> str:
        return self.key.name


@dataclass(frozen=True, slots=True, kw_only=True)
class Namespace(Object):
    policy_labels: Pairs = ()


class Generation(NamedTuple):
    """What tells an upgrade's old nodes from its new ones."""

    kubelet: tuple[int, ...] = ()
    image: str = ""
    is_retiring: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Node(Object):
    instance: str = ""
    spot_notice: float = SPOT_NOTICE_SECONDS  # how long its cloud warns of an interruption
    labelled_notice: float | None = None  # what reactor/spot-notice says instead
    capacity_type: str = "unknown"  # or spot, or on-demand
    market: str = ""  # its instance type and zone, if it is a spot node
    generation: Generation = field(default_factory=Generation)
    pool: str = ""
    group: str = ""  # its NodePool or node group, whose nodes launch alike
    ready_since: float | None = None
    is_autoscaled: bool = False  # its cloud or its marks show that Cluster Autoscaler is at work
    may_be_autoscaled: bool = False  # it is in a node group, or on a cloud that can hide one
    ready: bool = True
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()
    conditions: Pairs = ()  # type and message of those that are True
    maintenance_at: float | None = None
    do_not_disrupt: bool = False
    labels: Labels = field(default_factory=dict)
    capacity: tuple[tuple[str, float], ...] = ()  # what pods may request, keyed as quotas are
    record: NodeRecord | Damaged | None = None

    @property
    def fenced(self) -> bool:
        return any(is_own(taint) and taint.effect != SHUNNING for taint in self.taints)

    @property
    def shunned(self) -> bool:
        return any(is_own(taint) and taint.effect == SHUNNING for taint in self.taints)

    @property
    def own_record(self) -> NodeRecord:
        """The record, or an empty one if it is unreadable or was copied from another node."""
        if isinstance(self.record, NodeRecord) and self.record.node_uid == self.uid:
            return self.record
        return NodeRecord(node_uid=self.uid)

    def repels(self, placement: Placement) -> bool:
        """Whether something other than the fence keeps such a pod off."""
        taints = (*self.taints, _CORDON) if self.unschedulable else self.taints
        return any(
            not is_own(taint)
            and taint.effect != "PreferNoSchedule"
            and not placement.tolerates(taint)
            for taint in taints
        )

    def admits(self, placement: Placement) -> bool:
        return placement.selects(self.labels) and not self.repels(placement)


@dataclass(frozen=True, slots=True, kw_only=True)
class Pod(Object):
    node: str = ""
    owner: Key | None = None
    owner_uid: str = ""
    labels: Labels = field(default_factory=dict)
    labels_added_later: tuple[str, ...] = ()  # keys that somebody set after the pod was created
    scheduled_at: float | None = None  # None too if that was in the second of its creation
    ready_since: float | None = None
    restarted: bool = False
    started: bool = False  # all its containers run, and have passed their startup probes
    preempts: bool = True  # it would take the place of a reserve's pod
    is_crash_looping: bool = False
    unschedulable: bool = False
    why_not_running: str = ""  # the scheduler's or the kubelet's words on why it is not running
    nominated_node: str = ""
    disrupted_by: str = ""  # the reason of its condition DisruptionTarget
    disrupted_at: float | None = None
    deletion_cost: str | None = None
    original_deletion_cost: str | None = (
        None  # set while the cost is reactor's; "" if there was none
    )
    termination_grace: float = 30.0
    do_not_disrupt_until: float = 0.0  # it asks not to be disrupted until then
    do_not_disrupt_annotation: str = ""
    move_triggers: tuple[
        tuple[Cause, float], ...
    ] = ()  # when an eviction was refused, or a move requested
    held_since: float | None = None  # the first refusal of an earlier drain, while that counts
    own_autoscaler_hints: tuple[
        str, ...
    ] = ()  # the annotations for node autoscalers that reactor has set
    foreign_autoscaler_hints: tuple[str, ...] = ()  # those that have a value of somebody else's
    pinned: bool = False
    constraints: tuple[str, ...] = ()
    placement: Placement = Placement()
    affinities: tuple[AffinityTerm, ...] = ()
    host_ports: tuple[HostPort, ...] = ()
    resources: Mapping[str, float] = field(default_factory=dict)  # keyed as quotas are
    claims: tuple[str, ...] = ()
    read_only_claims: tuple[str, ...] = ()
    single_node_device: str = ""  # a disk or a device in its spec that only one node can have
    has_readiness_probe: bool = True
    has_readiness_gate: bool = False
    has_pre_stop: bool = False
    record: MoveRecord | Damaged | None = None  # set while it is detached

    @property
    def ready(self) -> bool:
        return self.ready_since is not None and not self.deleting

    @property
    def has_reactor_marks(self) -> bool:
        marks = (
            self.own_autoscaler_hints,
            self.move_triggers,
            self.held_since,
            self.record,
            self.managed_field_entries,
        )
        return self.original_deletion_cost is not None or any(marks)

    @property
    def is_reserve(self) -> bool:
        return RESERVE_LABEL in self.labels

    def as_scheduled(self, node: str, owner_uid: str) -> "Pod":
        """Return a pod on that node and of that owner, with only what decides where it can run."""
        return Pod(
            key=self.key,
            uid=self.uid,
            node=node,
            owner_uid=owner_uid,
            labels=self.labels,
            preempts=self.preempts,
            placement=self.placement,
            affinities=self.affinities,
            host_ports=self.host_ports,
            resources=self.resources,
            claims=self.claims,
        )

    @property
    def belongs_to_node(self) -> bool:
        """DaemonSet and static pods go with their node, and no drain waits for them."""
        return self.owner is not None and self.owner.kind in ("DaemonSet", "Node")


@dataclass(frozen=True, slots=True, kw_only=True)
class FinishedPod(Pod):
    """One that has failed or succeeded with a mark of reactor's on it. Only its marks are known."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ReplicaSet(Object):
    owner: Key | None = None
    owner_uid: str = ""
    revision: int = 0  # its Deployment rolls towards the highest
    record: MoveRecord | Damaged | None = None  # the Deployment controller copies annotations here


@dataclass(frozen=True, slots=True, kw_only=True)
class Workload(Object):
    replicas: int = 1
    replica_managers: tuple[str, ...] = ()  # others who own spec.replicas
    gitops_tool: str = ""  # the GitOps tool that has its count in Git
    ready_replicas: int | None = None  # ready pods as its controller sees them, where that is known
    min_ready: float = 0.0
    policy_labels: Pairs = ()
    has_surging_label: bool = False
    record: MoveRecord | Damaged | None = None
    selector: Selector | None = None
    pod_labels: Labels = field(default_factory=dict)
    template_from: Key | None = None
    owner: Key | None = None
    pinned: bool = False
    why_no_overlap: str = ""  # what in the spec suggests that two copies must not run
    why_no_restart: str = ""  # why a rolling restart would not move it safely
    restarted_at: str | None = None
    replica_failure: str = ""  # its controller's words on why it cannot make a pod
    first_ordinal: int | None = None  # set where scaling back always removes the highest ordinal
    claim_templates: tuple[str, ...] = ()  # their names; each pod gets its own claim from each
    template_pod: Pod | None = None  # what its template describes, for as long as it has no pod
    scales_mid_rollout: bool = False
    most_spares: int = 1  # at once, by its maxSurge
    template_policy: Pairs = ()
    update_revision: str = ""  # its controller replaces pods of any other; "?" while it cannot tell
    current_revision: str = ""  # a StatefulSet makes pods below its partition from this one
    latest_revision: str = ""  # and all others from this one
    partition: int = 0
    active_revision: str = ""  # if set, only pods of this one get traffic
    no_spare_for: Pairs = ()  # revisions that a higher count adds no pod to, and why


@dataclass(frozen=True, slots=True, kw_only=True)
class Autoscaler(Object):
    target: Key
    minimum: int | None = None
    maximum: int | None = None
    default_maximum: int = 100
    bound_managers: tuple[str, ...] = ()
    declared_by: str = ""  # the GitOps tool or the owner that would put its bounds back
    paused: bool = False
    has_no_behavior: bool = False  # an HPA with no `behavior`, which can scale up to a past peak
    is_owned_by_keda: bool = False  # an HPA that KEDA owns and would rewrite
    record: BoundsRecord | Damaged | None = None

    def enforces_at_least(self, count: int) -> bool:
        """Whether its bounds keep the workload at that count or above."""
        ceiling = self.default_maximum if self.maximum is None else self.maximum
        return min(self.minimum or 0, ceiling) >= count


@dataclass(frozen=True, slots=True, kw_only=True)
class Budget(Object):
    selector: Selector | None = None
    min_available: int | str | None = None
    max_unavailable: int | str | None = None
    disruptions_allowed: int = 0
    current_healthy: int = 0
    always_allows_unhealthy: bool = False
    managed_for: str = ""  # uid of the workload, if reactor made this budget

    def desired_healthy(self, pods: int) -> int:
        """How many must stay ready when it counts that many."""
        if self.max_unavailable is not None:
            return max(0, pods - share_of(self.max_unavailable, pods))
        return share_of(self.min_available or 0, pods)

    def allows_eviction_with(self, pods: int) -> bool:
        """Whether one may be evicted when it counts that many and all are ready."""
        return self.desired_healthy(pods) < pods

    @property
    def forbids_all_disruption(self) -> bool:
        return self.max_unavailable in (0, "0%") or self.min_available == "100%"

    @property
    def selectors_on_hash(self) -> tuple[Selector, ...]:
        return _on_hash(self.selector)

    def blocks_eviction_of(self, pod: Pod) -> bool:
        return self.disruptions_allowed <= 0 and (pod.ready or not self.always_allows_unhealthy)


@dataclass(frozen=True, slots=True, kw_only=True)
class Service(Object):
    selector: Selector | None = None
    has_cloud_load_balancer: bool = False  # a cloud's load balancer sends traffic to its pods

    @property
    def selectors_on_hash(self) -> tuple[Selector, ...]:
        return _on_hash(self.selector)


@dataclass(frozen=True, slots=True, kw_only=True)
class NetworkPolicy(Object):
    selectors_on_hash: tuple[Selector, ...] = ()
    selects_other_namespaces: bool = False  # one of them is for pods of other namespaces


def _on_hash(selector: Selector | None) -> tuple[Selector, ...]:
    return (selector,) if selector and selector.mentions(HASH_LABEL) else ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Claim(Object):
    """A PersistentVolumeClaim."""

    access_modes: frozenset[str] = frozenset()
    volume: str = ""  # empty until it is bound


@dataclass(frozen=True, slots=True, kw_only=True)
class Volume(Object):
    """A PersistentVolume."""

    access_modes: frozenset[str] = frozenset()
    alternatives: tuple[Selector, ...] = ()  # a node must match one of them, if there are any
    driver: str = ""  # its CSI driver
    is_file_share: bool = False  # a built-in network file system, such as NFS
    is_block_device: bool = False
    is_read_only: bool = False
    is_on_one_node: bool = False  # its data is on a disk of that node


@dataclass(frozen=True, slots=True, kw_only=True)
class StorageDriver(Object):
    """A CSIDriver."""

    attaches: bool = True


@dataclass(frozen=True, slots=True, kw_only=True)
class Quota(Object):
    room: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, kw_only=True)
class NodeClaim(Object):
    node: str = ""
    instance: str = ""
    initialized_at: float | None = None
    drifted_since: float | None = None
    is_being_disrupted: bool = False
    consolidatable: bool = False
    has_grace_period: bool = False
    deadline: float | None = None


class PoolBudget(NamedTuple):
    nodes: str
    reasons: tuple[str, ...] = ()
    schedule: str = ""
    duration: float | None = None  # None: unreadable, so the budget counts as always active


@dataclass(frozen=True, slots=True, kw_only=True)
class NodePool(Object):
    never_consolidates: str = ""  # the setting that says so
    consolidate_after: float = 0.0
    budgets: tuple[PoolBudget, ...] = ()


def share_of(amount: int | str, total: int) -> int:
    """A count, or a percentage of the total rounded up, as Kubernetes and Karpenter read it."""
    if isinstance(amount, str) and amount.endswith("%"):
        return math.ceil(int(amount[:-1]) * total / 100)
    return int(amount)
