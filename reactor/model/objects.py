"""Slim forms of cluster objects, which `reactor.kinds` makes from the API's JSON.

They have only what reactor's rules read, so that a large cluster fits in memory. Times are seconds
since the epoch. Amounts of resources are in thousandths, and have the keys that a ResourceQuota
uses, such as `requests.cpu` and `pods`.

A *mark* is anything that reactor has written on an object, such as an annotation or a taint.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from reactor.model.codec import Damaged
from reactor.model.containers import Container
from reactor.model.isolation import Isolation
from reactor.model.markets import ON_DEMAND
from reactor.model.names import RESERVE_LABEL
from reactor.model.notices import SHUTTING_DOWN, SPOT_NOTICE_SECONDS, Cause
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

CORDON = Taint("node.kubernetes.io/unschedulable", "NoSchedule")
FAILURE_TAINTS = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")


class Key(NamedTuple):
    """Identifies an object in the store. The namespace is empty for a cluster-scoped one."""

    # Another project's kind that has the name of one that reactor knows gets its API group added,
    # as in StatefulSet.apps.kruise.io.
    kind: str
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
    """The metadata that every kind has."""

    key: Key
    uid: str
    version: int = field(default=0, compare=False)  # its resourceVersion
    created: float = 0.0
    deleting: bool = False  # it has a deletionTimestamp
    # The positions of reactor's entries in metadata.managedFields.
    managed_field_entries: tuple[int, ...] = ()

    @property
    def name(self) -> str:
        return self.key.name


@dataclass(frozen=True, slots=True, kw_only=True)
class Namespace(Object):
    policy_labels: Pairs = ()  # its `reactor/` labels and annotations, which workloads inherit


class Generation(NamedTuple):
    """What tells an upgrade's old nodes from its new ones."""

    kubelet: tuple[int, ...] = ()  # its version, as numbers
    image: str = ""  # the node image, or else the OS image and the kernel version
    is_retiring: bool = False  # it has the label reactor/retiring=true
    # What sets it apart for good, such as its architecture. Only nodes of one family are compared.
    family: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Node(Object):
    """A Node, with what its labels and its provider id say about its cloud and its autoscaler."""

    instance: str = ""  # the cloud's name for its machine, from spec.providerID
    spot_notice: float = SPOT_NOTICE_SECONDS  # how long its cloud warns of an interruption
    labelled_notice: float | None = None  # what the label reactor/spot-notice says instead
    capacity_type: str = "unknown"  # or spot, or on-demand
    market: str = ""  # its instance type and zone, if it is a spot node
    generation: Generation = field(default_factory=Generation)
    pool: str = ""  # its Karpenter NodePool
    group: str = ""  # its NodePool or node group, whose nodes launch alike
    ready_since: float | None = None
    is_in_a_cloud: bool = False  # by its provider id
    # Its annotations or taints show that Cluster Autoscaler manages it.
    is_autoscaled: bool = False
    may_be_autoscaled: bool = False  # it is in a node group, or on a cloud that can hide one
    ready: bool = True
    is_lost: bool = False  # it is unreachable, or the node controller is about to delete its pods
    lost_at: float | None = None  # when it stopped being Ready, if it is lost and says so
    shuts_down_on_notice: bool = False  # its kubelet stops all pods as soon as a spot notice comes
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()
    conditions: Pairs = ()  # the type and message of those that are True, apart from Ready
    maintenance_at: float | None = None  # when GKE has scheduled maintenance for it
    do_not_disrupt: bool = False  # it has karpenter.sh/do-not-disrupt=true
    labels: Labels = field(default_factory=dict)
    capacity: tuple[tuple[str, float], ...] = ()  # its status.allocatable
    record: NodeRecord | Damaged | None = None

    @property
    def fenced(self) -> bool:
        """Whether it has reactor's NoSchedule taint, which keeps spares off a leaving node."""
        return any(is_own(taint) and taint.effect != SHUNNING for taint in self.taints)

    @property
    def shunned(self) -> bool:
        """Whether it has reactor's PreferNoSchedule taint, because it is likely to leave next."""
        return any(is_own(taint) and taint.effect == SHUNNING for taint in self.taints)

    @property
    def is_shutting_down(self) -> bool:
        """Whether its kubelet reports a graceful shutdown, in which it stops all its pods."""
        return any(name == SHUTTING_DOWN for name, _ in self.conditions)

    @property
    def evicting_taints(self) -> list[Taint]:
        """Its NoExecute taints, apart from those with which Kubernetes marks a failed node."""
        return [
            one
            for one in self.taints
            if one.effect == "NoExecute" and one.key not in FAILURE_TAINTS
        ]

    @property
    def own_record(self) -> NodeRecord:
        """Its record, or an empty one if that is missing, unreadable or another node's copy."""
        if isinstance(self.record, NodeRecord) and self.record.node_uid == self.uid:
            return self.record
        return NodeRecord(node_uid=self.uid)

    def is_in(self, market: str) -> bool:
        """Say whether it is of this market. Every node but a spot node is of `ON_DEMAND`."""
        return self.capacity_type != "spot" if market == ON_DEMAND else self.market == market

    def repels(self, placement: Placement) -> bool:
        """Say whether a cordon, or a taint other than reactor's, keeps such a pod off."""
        taints = (*self.taints, CORDON) if self.unschedulable else self.taints
        return any(
            not is_own(taint)
            and taint.effect != "PreferNoSchedule"
            and not placement.tolerates(taint)
            for taint in taints
        )

    def admits(self, placement: Placement) -> bool:
        """Say whether the pod's selectors and tolerations allow this node, ignoring the fence."""
        return placement.selects(self.labels) and not self.repels(placement)


@dataclass(frozen=True, slots=True, kw_only=True)
class Pod(Object):
    """A Pod that has not finished, or the one that a workload's template describes.

    An isolated pod is described as it would be without reactor's write. It has all its labels, and
    counts as Ready if its kubelet last said so. Only `isolation` shows the difference.
    """

    node: str = ""
    owner: Key | None = None  # its controller, such as a ReplicaSet
    owner_uid: str = ""
    labels: Labels = field(default_factory=dict)
    labels_added_later: tuple[str, ...] = ()  # keys that somebody set after the pod was created
    # None if it has no node, or got one in the second of its creation.
    scheduled_at: float | None = None
    ready_since: float | None = None
    running_since: float | None = None  # when the last of its containers started, if all run
    is_pulling: bool = False  # its kubelet is creating its containers, or runs its init containers
    restarted: bool = False  # one of its containers has restarted
    started: bool = False  # all its containers run, and have passed their startup probes
    # The kubelet has every container's image, or has failed to pull it.
    has_tried_all_images: bool = False
    priority: int = 0
    priority_class: str = ""
    preempts: bool = True  # it can preempt a pod of the reserve; see `is_reserve`
    fails_to_run: bool = False  # a container keeps exiting, or cannot start at all
    unschedulable: bool = False
    why_not_running: str = ""  # the scheduler's or the kubelet's words on why it is not running
    nominated_node: str = ""
    disrupted_by: str = ""  # the reason of its condition DisruptionTarget
    disrupted_at: float | None = None
    deletion_cost: str | None = None
    # Its deletion cost before reactor set one, or "" if it had none. None while reactor has not.
    original_deletion_cost: str | None = None
    termination_grace: float = 30.0
    do_not_disrupt_until: float = 0.0  # it asks not to be disrupted until then
    do_not_disrupt_annotation: str = ""  # the key of the annotation that asks for that
    # When an eviction of it was refused, or a move of it was requested, each with its cause.
    move_triggers: tuple[tuple[Cause, float], ...] = ()
    is_asked_to_spot: bool = False  # the request was `reactor move --to spot`
    # When the webhook first refused its eviction in an earlier drain, which was given up. It is
    # kept for as long as what made that drain fail remains.
    held_since: float | None = None
    # The annotations for node autoscalers, such as do-not-disrupt, that reactor has set.
    own_autoscaler_hints: tuple[str, ...] = ()
    # Such annotations whose value is somebody else's.
    foreign_autoscaler_hints: tuple[str, ...] = ()
    pinned: bool = False  # its node selector or node affinity allows only one node
    constraints: tuple[str, ...] = ()  # its required affinity and spread rules, in words
    placement: Placement = Placement()
    affinities: tuple[AffinityTerm, ...] = ()
    host_ports: tuple[HostPort, ...] = ()
    resources: Mapping[str, float] = field(default_factory=dict)  # its total requests and limits
    claims: tuple[str, ...] = ()  # the names of its PersistentVolumeClaims
    read_only_claims: tuple[str, ...] = ()
    host_path: str = ""  # a folder of its node in which it may keep data
    single_node_device: str = ""  # a disk or a device in its spec that only one node can have
    has_device_claims: bool = False  # it gets devices by Dynamic Resource Allocation
    containers: tuple[Container, ...] = (Container(),)  # with native sidecars; the main one first
    has_readiness_gate: bool = False
    isolation: Isolation | None = None  # set while reactor has it out of its Services
    record: MoveRecord | Damaged | None = None  # of its move by `detach` or by `recreate`
    placeholder_for: Key | None = None  # if it is a placeholder, the workload that it is for

    @property
    def ready(self) -> bool:
        """Whether it is Ready and is not terminating."""
        return self.ready_since is not None and not self.deleting

    @property
    def is_out_of_traffic(self) -> bool:
        """Whether reactor has isolated it, and nothing has undone that."""
        return self.isolation is not None and self.isolation.is_in_effect

    @property
    def is_detached(self) -> bool:
        """Whether a move has taken it out of its ReplicaSet."""
        if isinstance(self.record, MoveRecord):
            return self.record.makes_spare
        return self.record is not None and (self.owner is None or self.owner.kind == "Deployment")

    @property
    def has_reactor_marks(self) -> bool:
        """Whether it carries anything of reactor's that has to be removed in the end."""
        marks = (
            self.own_autoscaler_hints,
            self.move_triggers,
            self.held_since,
            self.record,
            self.isolation,
            self.managed_field_entries,
        )
        return self.original_deletion_cost is not None or any(marks)

    @property
    def is_reserve(self) -> bool:
        """Whether it is a pod of the chart's reserve, which keeps room free for spares."""
        return RESERVE_LABEL in self.labels

    @property
    def only_holds_room(self) -> bool:
        """Whether it is a placeholder or a pod of the reserve, and so makes way for others."""
        return self.placeholder_for is not None or self.is_reserve

    def as_template(self, node: str, owner_uid: str) -> "Pod":
        """Return a pod on that node and of that owner, with only what decides where it can run."""
        return Pod(
            key=self.key,
            uid=self.uid,
            node=node,
            owner_uid=owner_uid,
            labels=self.labels,
            priority=self.priority,
            preempts=self.preempts,
            placement=self.placement,
            affinities=self.affinities,
            host_ports=self.host_ports,
            resources=self.resources,
            claims=self.claims,
        )

    @property
    def belongs_to_node(self) -> bool:
        """Whether it is a DaemonSet's pod or a static one.

        Such a pod goes with its node, and no drain waits for it.
        """
        return self.owner is not None and self.owner.kind in ("DaemonSet", "Node")


@dataclass(frozen=True, slots=True, kw_only=True)
class FinishedPod(Pod):
    """A pod that has failed or succeeded with a mark of reactor's on it.

    Only its metadata is known. It is kept so that the mark can be removed.
    """


@dataclass(frozen=True, slots=True, kw_only=True)
class ReplicaSet(Object):
    """A ReplicaSet's metadata, which links its pods to their Deployment or Rollout."""

    owner: Key | None = None
    owner_uid: str = ""
    revision: int = 0  # its Deployment rolls towards the highest
    record: MoveRecord | Damaged | None = None  # the Deployment controller copies annotations here


@dataclass(frozen=True, slots=True, kw_only=True)
class Workload(Object):
    """A Deployment, a StatefulSet or an Argo Rollout."""

    replicas: int = 1
    replica_managers: tuple[str, ...] = ()  # the other field managers that own spec.replicas
    applied_replicas: int = 0  # in the manifest that was last applied, or 0 if that has none
    gitops_tool: str = ""  # the GitOps tool that has its spec.replicas in Git
    ready_replicas: int | None = None  # ready pods as its controller sees them, where that is known
    min_ready: float = 0.0  # its minReadySeconds
    policy_labels: Pairs = ()  # its `reactor/` labels and annotations
    has_surging_label: bool = False  # reactor/surging, which says that a move is running
    record: MoveRecord | Damaged | None = None
    selector: Selector | None = None
    pod_labels: Labels = field(default_factory=dict)  # those of its pod template
    template_from: Key | None = None  # a Rollout's workloadRef
    owner: Key | None = None
    pinned: bool = False  # its pod template sets nodeName
    why_no_overlap: str = ""  # what in the spec suggests that two copies must not run
    why_no_restart: str = ""  # why a rolling restart would not move it safely
    restarted_at: str | None = None  # its pod template's annotation from `kubectl rollout restart`
    replica_failure: str = ""  # its controller's words on why it cannot make a pod
    # Set only for a StatefulSet, where scaling back always removes the highest ordinal.
    first_ordinal: int | None = None
    starts_pods_in_order: bool = False  # its podManagementPolicy is OrderedReady
    # The names of its volumeClaimTemplates. Each pod gets its own claim from each.
    claim_templates: tuple[str, ...] = ()
    template_pod: Pod | None = None  # what its template describes, for as long as it has no pod
    scales_mid_rollout: bool = False  # it can get a spare while pods of two revisions run
    most_spares: int = 1  # how many extra pods its maxSurge allows at once, and at least one
    template_policy: Pairs = ()  # the `reactor/` labels and annotations of its pod template
    # The revision to which a StatefulSet's controller is updating all its pods. It is empty if a
    # partition or OnDelete holds updates back, and "?" while the status is out of date.
    update_revision: str = ""
    current_revision: str = ""  # a StatefulSet makes pods below its partition from this one
    latest_revision: str = ""  # and all others from this one
    partition: int = 0
    active_revision: str = ""  # if set, only pods of this one get traffic
    # The revisions of a Rollout that a higher count adds no pod to, each with the reason. The
    # revision "" stands for all.
    no_spare_for: Pairs = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Autoscaler(Object):
    """A HorizontalPodAutoscaler, or a ScaledObject of KEDA's."""

    target: Key
    minimum: int | None = None
    maximum: int | None = None
    default_maximum: int = 100  # what KEDA uses if no maximum is set
    applied_bounds: tuple[int, int] = (0, 0)  # as `Workload.applied_replicas`
    # The other field managers that own a bound which a move would raise.
    bound_managers: tuple[str, ...] = ()
    declared_by: str = ""  # the GitOps tool or the owner that would put its bounds back
    paused: bool = False
    has_no_behavior: bool = False  # an HPA with no `behavior`, which can scale up to a past peak
    is_owned_by_keda: bool = False  # an HPA that KEDA owns and would rewrite
    record: BoundsRecord | Damaged | None = None

    def enforces_at_least(self, count: int) -> bool:
        """Say whether its bounds keep the workload at that count or above."""
        return min(self.minimum or 0, self.ceiling) >= count

    @property
    def ceiling(self) -> int:
        """The highest count that it may set."""
        return self.default_maximum if self.maximum is None else self.maximum
