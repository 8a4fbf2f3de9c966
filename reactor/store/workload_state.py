"""Everything that reactor remembers about one workload, beside what is stored on the cluster.

`move.state` works out the next state after each decision. The leader posts a part of each state
on its Lease, for a standby's webhook, the commands and the next leader.
"""

from collections.abc import Mapping

from reactor.model.actions import Attempt
from reactor.model.reasons import Note
from reactor.model.record_base import Count, Record, Seconds, Time
from reactor.model.records import Backoff, MethodName, MoveRecord
from reactor.store.facts import Fact

# The seconds for which a reported move or pod stays on the Lease, so that a new leader does not
# report it again.
REPORTED_LATELY = 600.0


class StartUp(Record, frozen=True, kw_only=True):
    """How long the workload's last clean start took, from getting a node to being Ready."""

    pod_created: Time
    seconds: Seconds
    # The part of that in which its containers ran, without the pull. None if the pod did not say.
    running_seconds: Seconds | None = None
    derivable_from_pod: bool = True  # the pod's own times still show the same


class ReusedName(Record, frozen=True, kw_only=True):
    """A StatefulSet's pod that is being moved off a leaving node. Its successor gets its name."""

    name: str
    pod_uid: str
    node: str
    node_uid: str


class FailedMethod(Record, frozen=True, kw_only=True):
    """A method whose first write was denied, or whose raised count was put back."""

    method: MethodName
    why: Note  # WriteDenied or Reverted
    count: Count  # of failed tries since its last successful move; a dry run is no try
    until: Time  # it is forgotten then


class TrackedPod(Record, frozen=True, kw_only=True):
    """A pod as it was when it last served, and what has become of it since."""

    name: str
    uid: str
    node: str
    capacity_type: str
    resources: Mapping[str, float]
    status: Note  # of its workload, which says why the pod was not moved
    is_moving: bool = False  # a move runs, whose own account will have the time down
    stopped_at: Time | None = None
    gone_at: Time | None = None
    cause: str = ""  # empty while nothing shows that it was disrupted
    node_leaving_cause: str = ""  # the cause of the most pressing signal that its node had by then


class WorkloadState(Fact, frozen=True, kw_only=True):
    """One workload's state. It is ignored once another workload has taken the name."""

    workload_uid: str = ""  # empty if it comes from a release that did not store the uid

    # What limits its next move
    backoffs: tuple[Backoff, ...] = ()  # at most one for each node
    attempts: tuple[Attempt, ...] = ()  # the new pods that have not got it anywhere yet
    next_early_move: Time | None = None  # it makes no early move before this
    # When each of its returns to spot began, since it last stayed on a spot node for long.
    spot_returns: tuple[Time, ...] = ()
    reverted_by: str = ""  # what put its count back during a move, in the words of that outcome
    failed_methods: tuple[FailedMethod, ...] = ()

    # Its current move, which may have to be finished or reported after its record has gone
    move: MoveRecord | None = None
    ending: Note | None = None  # the outcome, once reactor has decided to remove the record
    # If its old pod is detached: that pod's resourceVersion when it was first seen to be.
    detached_version: Count = 0
    reported_move: tuple[Time, Time] | None = None  # the last one's start, and when it was reported
    reused_names: tuple[ReusedName, ...] = ()

    # Its pods, so that none can be lost without an account
    tracked_pods: tuple[TrackedPod, ...] = ()
    # The pods that have stopped and need no further account: the uid of each, and since when.
    settled_pods: tuple[tuple[str, Time], ...] = ()
    is_down: bool = False  # it has had no ready pod since the Event Down was written
    last_start: StartUp | None = None
    never_ready_pods: tuple[str, ...] = ()  # the uids of those that have not been Ready yet

    @property
    def stopped_pods(self) -> tuple[TrackedPod, ...]:
        """The tracked pods that no longer serve, and have not been accounted for."""
        return tuple(pod for pod in self.tracked_pods if pod.stopped_at)

    @property
    def needs_attention(self) -> bool:
        """Whether something in it has to be followed up, even if the workload has opted out."""
        waits = self.backoffs or self.attempts
        return bool(waits or self.move or self.reused_names or self.stopped_pods or self.is_down)

    @property
    def limits_next_move(self) -> bool:
        """Whether it says anything about when or how the workload moves next."""
        waits = self.backoffs or self.next_early_move or self.spot_returns
        return bool(waits or self.reverted_by or self.failed_methods)

    def for_other_processes(self, now: float) -> "WorkloadState | None":
        """Return the part that another process cannot work out from the cluster, if any."""
        move, reported, start = self.move, self.reported_move, self.last_start
        is_derivable = start is None or start.derivable_from_pod
        has_past = reported or self.settled_pods or self.limits_next_move
        if is_derivable and not has_past and not self.needs_attention:
            return None  # as nearly every workload of a large cluster
        lately = now - REPORTED_LATELY
        shared = self.with_fields(
            next_early_move=self.next_early_move if (self.next_early_move or 0.0) > now else None,
            move=move if move and (self.ending or move.is_stored_on_old_pod) else None,
            reported_move=reported if reported and reported[1] > lately else None,
            tracked_pods=self.stopped_pods,
            settled_pods=tuple(entry for entry in self.settled_pods if entry[1] > lately),
            last_start=None if is_derivable else start,
            never_ready_pods=(),
        )
        return None if shared.is_blank else shared

    @property
    def is_blank(self) -> bool:
        """Whether it has nothing to remember."""
        return self == WorkloadState(key=self.key, workload_uid=self.workload_uid)


def must_be_posted_soon(before: WorkloadState | None, after: WorkloadState | None) -> bool:
    """Say whether the state has changed in a way that should not wait for the usual renewal."""

    def urgent_part(state: WorkloadState | None) -> tuple[object, ...]:
        if state is None:
            return ()
        move = state.move if state.move and state.move.is_stored_on_old_pod else None
        lost = tuple(pod.uid for pod in state.stopped_pods if pod.cause and not pod.is_moving)
        parts = (
            state.backoffs,
            state.next_early_move,
            state.reused_names,
            state.ending,
            move,
            lost,
            state.failed_methods,
            state.is_down,
        )
        return parts if any(parts) else ()

    return before is not after and urgent_part(before) != urgent_part(after)
