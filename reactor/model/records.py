"""The records that reactor keeps in annotations on workloads, pods, autoscalers and nodes.

Each is written in the same request as the change that it describes. So whatever crashes, the
cluster itself says what reactor has changed and how to change it back.
"""

from enum import StrEnum

from msgspec import field

from reactor.model.notices import DRILL, Cause, Signal
from reactor.model.reasons import Reason
from reactor.model.record_base import Count, Record, Seconds, Time


class MethodName(StrEnum):
    """The ways to move a pod. `reactor.methods` implements them."""

    AUTO = "auto"  # only ever a setting; a record has the method that was chosen
    SCALE = "scale"
    RESTART = "restart"
    DETACH = "detach"
    RECREATE = "recreate"  # it makes no spare


USUAL_CHOICE = "nothing is known that would scale it back"  # why `auto` has chosen `scale`


class Stages(Record, frozen=True, kw_only=True):
    """When a new pod was asked for, got its node, and had all its containers running."""

    asked_at: Time | None = None
    scheduled_at: Time | None = None
    pulled_at: Time | None = None  # None too if the pod does not say
    is_pulling: bool = False


class MoveRecord(Record, frozen=True, kw_only=True):
    """All that is stored about a running move. It is on the workload, or on the old pod.

    The move's phase is not stored. It follows from this record and the pods.
    """

    # The workload before the move
    workload_uid: str
    baseline: Count  # its replicas
    revision: str  # uid of the old pod's owner; only another pod of that owner can be its spare
    pods_needed: Count = field(name="keep")  # of that revision, available without the old pod
    # The uids of the pods that were there already, and so are not spares.
    other_pods: tuple[str, ...] = field(default=(), name="siblings")

    # Its `applied_replicas`. If that changes to the raised count, the owner wants that count too.
    applied_replicas: Count | None = None

    # The old pod and its node
    pod: str
    pod_uid: str
    # The uids of further pods that leave in the same move.
    other_old_pods: tuple[str, ...] = field(default=(), name="fellows")
    node: str
    node_uid: str
    capacity_type: str = "unknown"  # kept here, since the node may be gone when the move ends

    # Why it moves
    cause: Cause
    source: str = ""  # of the signal
    noticed: Time
    started: Time
    deadline: Time | None = None
    # If set, the move goes on even while the node's own state shows nothing.
    from_notice: bool = field(default=False, name="heard")
    early: bool = False  # see `causes.early_moves`
    to_spot: bool = False  # its spare has to land on a spot node
    overtaken_by: Cause | None = None  # a spot notice that came later, or a drain during a return
    # For an offer: the node's pool, its size then, and how many offers had failed in a row.
    pool: str = ""
    pool_size: Count = 0
    offers_failed: Count = 0

    # How it moves
    method: MethodName = MethodName.SCALE
    autoscaled: bool = False  # scale: the bounds of an HPA or a ScaledObject are raised too
    by_eviction: bool = False  # scale: a deletion cost has failed to remove this pod before
    restarted_before: str | None = None  # restart: the template's earlier `restartedAt`
    is_mid_rollout: bool = False  # detach: a rollout was under way when the move began
    # Whose record this is, if it is stored on the old pod.
    workload: str = ""
    workload_kind: str = "Deployment"
    # For detach: the pod's ReplicaSet, and the value of the label that it had.
    replica_set: str = ""
    pod_hash: str = ""

    # How far it has come
    ready_at: Time | None = None  # when the spare became available
    # For recreate: the node that is ready for the next pod, and since when.
    place: str = ""
    place_ready_at: Time | None = None
    stages: Stages = Stages()  # how that spare got there, or how far it had come at the end
    old_stopped_at: Time | None = None  # when the old pod was told to stop, or lost its node
    reserve_taken_by: str = ""  # who had taken the reserve, while the spare had no node
    spare_uid: str = ""  # that spare
    spare_lost_at: Time | None = None  # when a spare first failed after being available
    # When each isolation of a pod began and ended, for the trace. The last may not have ended.
    isolations: tuple[tuple[Time, Time | None], ...] = ()
    down_since: Time | None = field(default=None, name="dark_since")  # while no pod is ready
    down_seconds: Seconds = field(default=0.0, name="down")  # the sum of the gaps that have ended
    deadline_missed: bool = field(default=False, name="missed")
    # No spare could be ready in time, so reactor has stopped holding the old pod.
    hold_opened: bool = field(default=False, name="let_go")
    # The outcome is stored before the count falls, since an autoscaler may be the one to lower it.
    outcome: Reason | None = None
    outcome_message: str = ""

    # W3C traceparents of the move's own span, and of the message that caused it
    trace: str = ""
    parent_trace: str = ""

    @property
    def spares(self) -> int:
        """How many spares the move needs: one for each old pod."""
        return 1 + len(self.other_old_pods)

    @property
    def is_drill(self) -> bool:
        return self.source == DRILL

    @property
    def raises_count(self) -> bool:
        """Whether the move gets its spare by raising spec.replicas."""
        return self.method is MethodName.SCALE

    @property
    def is_stored_on_old_pod(self) -> bool:
        """Whether this record is on the old pod, and so disappears when that pod does."""
        return self.method in (MethodName.DETACH, MethodName.RECREATE)

    @property
    def makes_spare(self) -> bool:
        """Whether a second pod runs before the old one stops."""
        return self.method is not MethodName.RECREATE

    @property
    def replicas(self) -> int:
        """What spec.replicas is while the move runs."""
        return self.baseline + (self.spares if self.raises_count else 0)


class BoundsRecord(Record, frozen=True, kw_only=True):
    """An autoscaler's bounds before reactor raised them. A bound of None was not set."""

    baseline: Count  # the workload's replicas
    minimum: Count | None
    maximum: Count | None
    workload_uid: str = ""  # an autoscaler can be pointed at another workload in the meantime
    spares: Count = 1
    raised_at: Time = 0.0
    applied_bounds: tuple[Count, Count] | None = None  # as `MoveRecord.applied_replicas`


class Backoff(Record, frozen=True, kw_only=True):
    """A move off one node that has failed, and how long the next one has to wait."""

    workload_uid: str
    node_uid: str = ""
    reason: Reason  # how the move failed
    message: str = ""  # set only if it failed because of a write
    at: Time
    until: Time | None  # None means for as long as the node is leaving
    count: Count  # of failures in a row

    # The move that failed
    cause: Cause
    move_started: Time = field(name="surge_started")
    had_deadline: bool
    evicting: bool = False  # it was for a real drain, so this back-off outlives an uncordon
    for_room: bool = False  # its spare fitted nowhere, so new room ends the wait
    after_spare: bool = False  # its spare came, but the old pod did not go
    # After an offer that was taken: the wait ends once this pool has fewer nodes than this.
    pool: str = ""
    pool_size: Count = 0


class NodeRecord(Record, frozen=True, kw_only=True):
    """The signals about a node that a new leader could not find again by itself."""

    node_uid: str
    notices: tuple[Signal, ...] = ()
    draining: bool = False  # the node's state has shown the drain that one of the notices tells of
    # Signals from the node's state whose deadline counts from when reactor first saw them.
    shown: tuple[Signal, ...] = ()
    # Releases up to 0.3.0 kept back-offs here. They are moved into the `WorkloadState`.
    backoffs: tuple[Backoff, ...] = ()
