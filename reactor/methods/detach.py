"""The method `detach`: take the old pod out of its ReplicaSet, which then makes the spare.

One patch removes the pod's hash label, makes the Deployment its owner, and stores the record on the
pod. The Deployment is never written to, and whatever happens the pod says where it belongs.
"""

from collections.abc import Iterator

from reactor.methods.costs import next_deletion_cost
from reactor.methods.method import (
    Method,
    Step,
    choosing,
    handing_over,
    may_evict,
    moved,
    overridden_count,
)
from reactor.model.names import HASH_LABEL
from reactor.model.objects import Key, Pod
from reactor.model.placement import Selector
from reactor.model.reasons import Note, Reason
from reactor.model.records import MoveRecord
from reactor.model.writes import (
    AmendMove,
    Attach,
    Detach,
    EndIsolation,
    EndMove,
    Evict,
    StartMove,
    Write,
)
from reactor.retries.write_failures import is_write_failing
from reactor.store.facts import UnwatchedKind, kind_key
from reactor.store.view import View
from reactor.workload import budgets
from reactor.workload.rollout import is_mid_rollout
from reactor.workload.running_move import RunningMove
from reactor.workload.serving import cloud_load_balancer_of
from reactor.workload.snapshot import Snapshot
from reactor.workload.traffic import end_isolation

_TIME_TO_CREATE_A_POD = 5.0


class DetachPod(Method):
    """Moves a Deployment's pod without changing spec.replicas, which something else may manage."""

    def refusals(self, snapshot: Snapshot, pod: Pod) -> Iterator[Note]:
        workload, view = snapshot.workload, snapshot.view
        if workload.key.kind != "Deployment" or HASH_LABEL not in pod.labels:
            yield Note(Reason.CANNOT_DETACH, f"It is a {workload.key.kind}, not a Deployment")
            return
        for kind in ("Service", "NetworkPolicy"):
            if view.fact(UnwatchedKind, kind_key(kind)):
                yield Note(
                    Reason.CANNOT_DETACH, f"reactor cannot list the kind {kind}", is_temporary=True
                )
        # Detaching leaves spec.replicas as it is, and a percentage is taken of that. So only an
        # integer minAvailable can block the eviction.
        closed = budgets.blocking_despite_spares(snapshot, pod, spares=1)
        if closed and isinstance(closed.min_available, int):
            message = f"The budget {closed.name} would keep the pod even beside a spare"
            yield Note(Reason.CANNOT_DETACH, message)
        detached = {key: value for key, value in pod.labels.items() if key != HASH_LABEL}
        for key, selector in _selectors_on_hash(view, pod.key.namespace):
            if selector.matches(pod.labels) != selector.matches(detached):
                yield Note(Reason.CANNOT_DETACH, f"{key} selects on the label {HASH_LABEL}")

    def describe(self, record: MoveRecord) -> str:
        return f"detaching pod {record.pod}"

    def describe_intent(self, record: MoveRecord) -> str:
        return f"detach pod {record.pod}"

    def start(self, snapshot: Snapshot, record: MoveRecord) -> StartMove:
        pod = next(pod for pod in snapshot.pods if pod.uid == record.pod_uid)
        record = record.with_fields(
            workload=snapshot.workload.name,
            replica_set=pod.owner.name if pod.owner else "",
            pod_hash=pod.labels[HASH_LABEL],
            is_mid_rollout=is_mid_rollout(snapshot, pod),
        )
        return StartMove(pod, record, Detach(snapshot.workload.key, snapshot.workload.uid))

    def amend(self, move: RunningMove) -> Write | None:
        return AmendMove(move.pods.old, move.record) if move.pods.old else None

    def detaches_old_pod(self) -> bool:
        return True

    def eviction_creates_pod(self, move: RunningMove, pod: Pod) -> bool:
        """Say whether the pod is any but the detached one, which no ReplicaSet would replace."""
        return pod is not move.pods.old

    def has_spare(self, move: RunningMove) -> bool:
        pods = move.pods
        return bool(pods.spares) or (
            pods.old is None and any(map(pods.can_take_over, pods.new_pods))
        )

    def pods_expected(self, move: RunningMove) -> int:
        """Return the replicas, plus the detached pod, plus a rollout's new pod if there is one."""
        old, record = move.pods.old, move.record
        has_rollout_pod = record.is_mid_rollout and any(
            pod is not old and pod.owner_uid != record.revision for pod in move.snapshot.pods
        )
        return move.workload.replicas + (old is not None) + has_rollout_pod

    def was_changed_by_others(self, move: RunningMove) -> bool:
        """Say whether the count has been lowered. A higher one does not disturb the move."""
        return move.workload.replicas < move.record.baseline

    def outcome_of_others_change(self, snapshot: Snapshot, record: MoveRecord) -> Note:
        if snapshot.workload.replicas == record.baseline:
            return Note(Reason.REVERTED, f"Another writer put pod {record.pod} back")
        return overridden_count(snapshot, snapshot.workload.replica_managers)

    def give_way(self, move: RunningMove, outcome: Note) -> Step:
        """Return the next step of `undo`, since the pod must be put back even when overruled."""
        return self.undo(move, outcome)

    def why_old_pod_is_irreplaceable(self, move: RunningMove) -> str:
        """Say so if a rollout has scaled the old pod's ReplicaSet to zero, and nothing else serves.

        The Deployment controller does that at a second deploy, while the spare is not ready yet.
        """
        pods, old = move.pods, move.pods.old
        others = [pod for pod in pods.counted_pods if pod is not old]
        if (
            old is None
            or not others
            or any(pod.owner_uid == move.record.revision for pod in others)
        ):
            return ""
        is_emptied = not move.workload.replica_failure and move.view.has_passed(
            move.record.started + _TIME_TO_CREATE_A_POD
        )
        if is_emptied and pods.is_serving(old) and not pods.enough_pods_without(old):
            return f"A rollout has emptied the ReplicaSet of pod {old.name}, which alone serves"
        return ""

    def hand_over(self, move: RunningMove) -> Step:
        """Evict the detached pod once enough others are available and its budget allows it."""
        pods = move.pods
        if pods.old is None:
            return Step(moved(move, pods.new_pods), ends=True)
        if not pods.enough_pods_without(pods.old):
            return Step(handing_over(f"Too few pods would be left: {pods.why_no_spare()}"))
        if not may_evict(move, pods.old):
            return Step(handing_over(f"Its budget does not let pod {pods.old.name} go yet"))
        status = handing_over(f"Evicting pod {pods.old.name}")
        return Step(status, Evict(pods.old), pods.available_without(pods.old), removes=(pods.old,))

    def undo(self, move: RunningMove, outcome: Note) -> Step:
        """Put the old pod back into its ReplicaSet, which then has one pod too many.

        Deletion costs are set first, so that the ReplicaSet removes the right one.
        """
        pods, old = move.pods, move.pods.old
        if old is None:
            return Step(outcome, ends=True)
        own_revision = [pod for pod in pods.counted_pods if pod.owner_uid == move.record.revision]
        is_superseded = not own_revision and len(pods.counted_pods) > 1
        if is_superseded and pods.is_serving(old) and not pods.enough_pods_without(old):
            message = f"A rollout has emptied the ReplicaSet of pod {old.name}, which alone serves"
            return Step(Note(Reason.STUCK, message))
        keep_old = not _is_dropped_by_load_balancer(move, old) or move.objection is not None
        surplus = max(0, 1 + len(own_revision) - move.workload.replicas)  # the count may have risen
        leavers = pods.pods_to_remove(keep_old, among=[old, *own_revision])[:surplus]
        spares = tuple(pod for pod in leavers if pod is not old)
        setting_cost = next_deletion_cost(leavers, [old, *own_revision])
        if (
            setting_cost
            and move.workload.replicas
            and not is_write_failing(move.view, setting_cost)
        ):
            return choosing(setting_cost, spares)
        return Step(outcome, reattach(move.view, old), removes=spares)


def _is_dropped_by_load_balancer(move: RunningMove, old: Pod) -> bool:
    """Say whether a cloud's load balancer has dropped the old pod since it got the spare.

    It needs a minute to take the pod back. So if the move is undone, the spare has to be kept.
    """
    isolations, ready_at = move.record.isolations, move.record.ready_at
    is_spare_isolated = any(pod.isolation for pod in move.pods.new_pods)
    if not isolations or ready_at is None or is_spare_isolated:
        return False
    _, ended = isolations[-1]
    is_since_spare = ended is None or ended > ready_at
    balancer = cloud_load_balancer_of(move.view, move.view.services_for(old))
    return is_since_spare and balancer is not None


def reattach(view: View, pod: Pod) -> EndMove | EndIsolation | None:
    """Return the write that puts a detached pod back, or None if its ReplicaSet is not known.

    If that ReplicaSet has been deleted, the garbage collector then removes the pod, as it would
    have done had the pod never been detached. An isolated pod first gets its labels back, without
    which the ReplicaSet would disown it.
    """
    if pod.isolation:
        return end_isolation(view, pod)
    if not pod.is_detached:
        return EndMove(pod)  # it has only a record to lose
    if isinstance(record := pod.record, MoveRecord):
        owner = Key("ReplicaSet", pod.key.namespace, record.replica_set)
        return EndMove(pod, Attach(owner, record.revision, record.pod_hash))
    # With its record damaged, the pod's name still begins with that of its ReplicaSet.
    workload = view.workload_of(pod)
    for replica_set in view.replica_sets_of(workload) if workload else ():
        if pod.name[:-5] == f"{replica_set.name}-"[: len(pod.name) - 5]:
            pod_hash = replica_set.name.rpartition("-")[2]
            return EndMove(pod, Attach(replica_set.key, replica_set.uid, pod_hash))
    return None


def _selectors_on_hash(view: View, namespace: str) -> Iterator[tuple[Key, Selector]]:
    """Yield each selector that mentions pod-template-hash, with the key of its object."""
    for item in view.selecting_on_template_hash(namespace):
        yield from ((item.key, selector) for selector in item.selectors_on_hash)
    for policy in view.network_policies_for(namespace):
        on_hash = (one for one in policy.selectors_for(namespace) if one.mentions(HASH_LABEL))
        yield from ((policy.key, selector) for selector in on_hash)
