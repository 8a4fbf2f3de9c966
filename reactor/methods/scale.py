"""The method `scale`: raise the count, and lower it so that the old pod is the one to go."""

from collections.abc import Iterator
from functools import partial

from reactor.methods import bounds
from reactor.methods.costs import next_deletion_cost
from reactor.methods.method import (
    Method,
    Step,
    choosing,
    evict,
    handing_over,
    is_by_hand,
    is_newly_applied,
    may_evict,
    moved,
    overridden_count,
)
from reactor.model.names import ROLLOUT_HASH_LABEL
from reactor.model.objects import Pod
from reactor.model.reasons import Note, Reason
from reactor.model.records import BoundsRecord, MoveRecord
from reactor.model.writes import AmendMove, EndMove, Evict, Replicas, StartMove, Write
from reactor.retries.write_failures import is_write_failing
from reactor.store.facts import GiveWay
from reactor.workload.running_move import RunningMove
from reactor.workload.snapshot import Snapshot

_HPA_MANAGER = "kube-controller-manager"
# How long to wait for KEDA to raise its HPA. After that, a spare that the HPA may remove is better
# than none.
_PATIENCE_FOR_KEDA = 10.0


class Scale(Method):
    """Raises and lowers spec.replicas. A subclass sees to it that the right pod is removed."""

    def refusals(self, snapshot: Snapshot, pod: Pod) -> Iterator[Note]:
        for revision, why in snapshot.workload.no_spare_for:
            if revision in ("", pod.labels.get(ROLLOUT_HASH_LABEL)):
                yield Note(Reason.NO_SPARE_FROM_ARGO, f"It {why}", is_temporary=bool(revision))
        if owner := snapshot.workload.owner:
            yield Note(Reason.OWNER_NOT_SCALABLE, f"{owner} owns it and sets its replicas")
        for autoscaler in snapshot.adjustable_autoscalers:
            if autoscaler.paused:
                yield Note(Reason.AUTOSCALER_PAUSED, f"{autoscaler.key} is paused")

    def describe(self, record: MoveRecord) -> str:
        return f"scaling from {record.baseline} to {record.replicas}"

    def describe_intent(self, record: MoveRecord) -> str:
        return f"scale from {record.baseline} to {record.replicas}"

    def raises_count(self) -> bool:
        return True

    def start(self, snapshot: Snapshot, record: MoveRecord) -> Write | Note:
        """Raise the autoscalers' bounds, wait for KEDA to follow, and then raise the count."""
        record = record.with_fields(autoscaled=bool(snapshot.adjustable_autoscalers))
        if raising := bounds.raise_next(snapshot.adjustable_autoscalers, record):
            return raising
        raised = [
            one.record
            for one in snapshot.adjustable_autoscalers
            if isinstance(one.record, BoundsRecord)
        ]
        behind = [
            one
            for one in snapshot.autoscalers
            if one.is_owned_by_keda and not one.enforces_at_least(record.replicas)
        ]
        is_awaited = behind and raised and snapshot.workload.replicas == record.baseline
        if is_awaited and not snapshot.view.has_passed(raised[0].raised_at + _PATIENCE_FOR_KEDA):
            return Note(Reason.WAITING_FOR_HPA, f"Waiting for KEDA to raise {behind[0].key}")
        return StartMove(snapshot.workload, record, Replicas(record.replicas))

    def maintain(self, move: RunningMove) -> Write | None:
        """Return the write that raises an autoscaler's bounds again, if it has lost its record."""
        scalers = move.snapshot.adjustable_autoscalers if move.record.autoscaled else ()
        return bounds.raise_next(scalers, move.record)

    def most_spares(self, snapshot: Snapshot, has_deadline: bool) -> int:
        """Return what maxSurge allows, or under a deadline all replicas, if of one revision."""
        workload = snapshot.workload
        is_uniform = len({pod.owner_uid for pod in snapshot.pods}) == 1
        return workload.replicas if has_deadline and is_uniform else workload.most_spares

    def pods_expected(self, move: RunningMove) -> int:
        return move.record.replicas

    def has_finished(self, move: RunningMove) -> bool:
        return move.stored.outcome is not None and move.workload.replicas == move.stored.baseline

    def was_changed_by_others(self, move: RunningMove) -> bool:
        workload, wanted = move.workload, move.record.replicas
        is_wanted_by_owner = is_newly_applied(
            wanted, workload.applied_replicas, move.record.applied_replicas
        )
        if is_wanted_by_owner and workload.replicas == wanted:
            return True
        # An HPA may lower the count in a sync that began before its bounds were raised. That is
        # nobody's edit, and its next sync puts the count right.
        by_hpa = workload.replica_managers == (_HPA_MANAGER,)
        autoscalers = move.snapshot.autoscalers
        is_raised = autoscalers and all(one.enforces_at_least(wanted) for one in autoscalers)
        lagging = by_hpa and is_raised and workload.replicas < wanted
        return not (workload.replicas == wanted or lagging or self.has_finished(move))

    def outcome_of_others_change(self, snapshot: Snapshot, record: MoveRecord) -> Note:
        workload, managers = snapshot.workload, snapshot.workload.replica_managers
        if workload.replicas != record.baseline:
            return overridden_count(snapshot, managers)
        if any(
            not one.enforces_at_least(record.replicas) for one in snapshot.adjustable_autoscalers
        ):
            managers = _bound_managers(snapshot)
        if is_by_hand(managers):
            return overridden_count(snapshot, managers)
        who = " and ".join(managers) or "Another writer"
        return Note(Reason.REVERTED, f"{who} scaled it back to {record.baseline}")

    def _lower(self, move: RunningMove, outcome: Note, leavers: list[Pod]) -> Step:
        """Return the next step in lowering the count, which will remove `leavers`.

        The autoscalers are restored first. The outcome is stored even before that, since an
        autoscaler may then lower the count itself. If the old pod has yet to go, the record stays,
        so that the phase Verifying can check which pod was removed.
        """
        workload, record, snapshot = move.workload, move.record, move.snapshot
        step = partial(Step, removes=tuple(leavers))
        concluded = record.with_fields(outcome=outcome.reason, outcome_message=outcome.message)
        survivors = move.pods.available_without(*leavers)
        if restoring := bounds.restore_next(snapshot.autoscalers):
            if record.outcome is not outcome.reason:
                return step(outcome, AmendMove(workload, concluded))
            return step(outcome, restoring, survivors)
        if bounds.floor_of(snapshot.adjustable_autoscalers) >= record.replicas:
            return Step(overridden_count(snapshot, _bound_managers(snapshot)), EndMove(workload))
        if behind := next(
            (one for one in snapshot.autoscalers if one.enforces_at_least(record.replicas)), None
        ):
            return step(Note(Reason.WAITING_FOR_HPA, f"Waiting for KEDA to lower {behind.key}"))
        lowered = Replicas(record.baseline)
        if outcome.reason is Reason.MOVED and move.pods.old:
            status = handing_over("Scaling back")
            return step(status, AmendMove(workload, concluded, lowered), survivors)
        return step(outcome, EndMove(workload, lowered), survivors)


class ScaleByCost(Scale):
    """Scales a Deployment or a Rollout, and steers its ReplicaSet by deletion cost."""

    def hand_over(self, move: RunningMove) -> Step:
        """Give the old pod the lowest deletion cost, and then lower the count.

        The pod is evicted instead if a deletion cost has failed to remove it in an earlier move, or
        cannot be written while there is a deadline.
        """
        pods, leavers = move.pods, move.pods.pods_to_remove(keep_old=False)
        if not pods.enough_pods_without(*pods.old_pods, *leavers):
            return Step(handing_over(f"Too few pods would be left: {pods.why_no_spare()}"))
        setting_cost = next_deletion_cost(leavers, pods.counted_pods)
        cost_is_failing = setting_cost and is_write_failing(move.view, setting_cost)
        if cost_is_failing and not (pods.old_pods or pods.on_leaving_nodes):
            # Every pod is on a node that stays, so any of them may go.
            setting_cost = None
        # After an eviction the ReplicaSet starts a third pod, so it is the last resort.
        cannot_wait = setting_cost and cost_is_failing and move.record.deadline
        must_evict = (
            pods.old
            and move.record.by_eviction
            and not is_write_failing(move.view, Evict(pods.old))
        )
        if pods.old and (must_evict or cannot_wait) and may_evict(move, pods.old):
            return evict(move, pods.old)
        if _controller_lags(move):
            status = handing_over("Its status does not show the spare ready yet")
            return Step(status, must_not_write=True)
        if setting_cost:
            return choosing(setting_cost, leavers)
        successors = [pod for pod in pods.spares if pod not in leavers]
        return self._lower(move, moved(move, successors), leavers)

    def undo(self, move: RunningMove, outcome: Note) -> Step:
        """Choose the pod to remove by deletion cost, and then lower the count.

        The old pod is kept if it need not leave, asks not to be disrupted, or has opted out. It is
        also kept if another move needs the spare's room.
        """
        pods, protection = move.pods, move.pods.why_not_to_disrupt_old()
        # A node that is really going is still worth leaving, if the spare has come this far.
        opted_out = not move.policy.enabled and not move.view.settings.releasing
        gives_way = move.view.fact(GiveWay, move.workload.key) is not None
        leavers = pods.pods_to_remove(
            bool(protection) or pods.on_offer or pods.may_stay or opted_out or gives_way
        )
        if protection and any(pod in leavers for pod in pods.old_pods):
            return Step(Note(Reason.STUCK, f"{protection}, and scaling back would remove it"))
        setting_cost = next_deletion_cost(leavers, pods.counted_pods)
        if setting_cost and not is_write_failing(move.view, setting_cost):
            return choosing(setting_cost, leavers)
        return self._lower(move, outcome, leavers)


def _bound_managers(snapshot: Snapshot) -> tuple[str, ...]:
    """Return the field managers that own the bounds of the workload's autoscalers."""
    return tuple(
        name for autoscaler in snapshot.adjustable_autoscalers for name in autoscaler.bound_managers
    )


def _controller_lags(move: RunningMove) -> bool:
    """Say whether the workload's status shows fewer ready pods than reactor sees.

    The controller's cache is then behind, as after a restart of the API server. It would take the
    spare for unready, and remove that instead of the old pod.
    """
    seen = move.workload.ready_replicas
    ready = sum(pod.ready and not pod.isolation for pod in move.pods.counted_pods)
    return seen is not None and seen < ready
