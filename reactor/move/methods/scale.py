"""The method `scale`: raise the count, and lower it so that the old pod is the one to go."""

from collections.abc import Iterator
from dataclasses import replace

from reactor.model.failures import is_failing
from reactor.model.names import ROLLOUT_HASH_LABEL
from reactor.model.objects import Pod
from reactor.model.reasons import Note, Reason
from reactor.model.records import BoundsRecord, MoveRecord
from reactor.model.writes import AmendMove, EndMove, Evict, Replicas, StartMove, Write
from reactor.move.methods import bounds
from reactor.move.methods.costs import steer_to
from reactor.move.methods.method import (
    Method,
    Step,
    count_overruled,
    evict,
    handing_over,
    is_by_hand,
    may_evict,
    moved,
)
from reactor.move.progress import Move
from reactor.move.snapshot import Snapshot

_HPA_MANAGER = "kube-controller-manager"
_PATIENCE_FOR_KEDA = 10.0  # after that, a spare that its HPA may remove is better than none


class Scale(Method):
    """What does not depend on how the controller chooses the pod to remove."""

    def refusals(self, snapshot: Snapshot, pod: Pod) -> Iterator[Note]:
        for revision, why in snapshot.workload.no_spare_for:
            if revision in ("", pod.labels.get(ROLLOUT_HASH_LABEL)):
                yield Note(Reason.NO_SPARE_FROM_ARGO, f"It {why}", passes=bool(revision))
        if owner := snapshot.workload.owner:
            yield Note(Reason.OWNER_NOT_SCALABLE, f"{owner} owns it and sets its count")
        for autoscaler in snapshot.scalers:
            if autoscaler.paused:
                yield Note(Reason.AUTOSCALER_PAUSED, f"{autoscaler.key} is paused")

    def describe(self, record: MoveRecord) -> str:
        return f"scaling from {record.baseline} to {record.replicas}"

    def start(self, snapshot: Snapshot, record: MoveRecord) -> Write | Note:
        record = replace(record, autoscaled=bool(snapshot.scalers))
        if raising := bounds.raise_next(snapshot.scalers, record):
            return raising
        raised = [one.record for one in snapshot.scalers if isinstance(one.record, BoundsRecord)]
        behind = [
            one
            for one in snapshot.autoscalers
            if one.derived and not one.insists_on(record.replicas)
        ]
        is_awaited = behind and raised and snapshot.workload.replicas == record.baseline
        if is_awaited and not snapshot.view.passed(raised[0].raised_at + _PATIENCE_FOR_KEDA):
            return Note(Reason.WAITING_FOR_HPA, f"Waiting for KEDA to raise {behind[0].key}")
        return StartMove(snapshot.workload, record, Replicas(record.replicas))

    def maintain(self, move: Move) -> Write | None:
        scalers = move.snapshot.scalers if move.record.autoscaled else ()
        return bounds.raise_next(scalers, move.record)

    def most_spares(self, snapshot: Snapshot, has_deadline: bool) -> int:
        workload = snapshot.workload
        is_uniform = len({pod.owner_uid for pod in snapshot.pods}) == 1
        return workload.replicas if has_deadline and is_uniform else workload.most_spares

    def pods_expected(self, move: Move) -> int:
        return move.record.replicas

    def has_finished(self, move: Move) -> bool:
        return move.stored.outcome is not None and move.workload.replicas == move.stored.baseline

    def is_overruled(self, move: Move) -> bool:
        workload, wanted = move.workload, move.record.replicas
        # An HPA's pass that began before its bounds were raised is put right by its next.
        by_hpa = workload.replica_managers == (_HPA_MANAGER,)
        autoscalers = move.snapshot.autoscalers
        is_raised = autoscalers and all(one.insists_on(wanted) for one in autoscalers)
        lagging = by_hpa and is_raised and workload.replicas < wanted
        return not (workload.replicas == wanted or lagging or self.has_finished(move))

    def who_overruled(self, snapshot: Snapshot, record: MoveRecord) -> Note:
        workload, managers = snapshot.workload, snapshot.workload.replica_managers
        if workload.replicas != record.baseline:
            return count_overruled(snapshot, managers)
        if any(not one.insists_on(record.replicas) for one in snapshot.scalers):
            managers = _bound_managers(snapshot)
        if is_by_hand(managers):
            return count_overruled(snapshot, managers)
        who = " and ".join(managers) or "Another writer"
        return Note(Reason.REVERTED, f"{who} put the count back to {record.baseline}")

    def _lower(self, move: Move, outcome: Note, leavers: list[Pod]) -> Step:
        workload, record, snapshot = move.workload, move.record, move.snapshot
        concluded = replace(record, outcome=outcome.reason, outcome_message=outcome.message)
        survivors = move.pods.survivors(*leavers)
        if restoring := bounds.restore_next(snapshot.autoscalers):
            if record.outcome is not outcome.reason:
                return Step(outcome, AmendMove(workload, concluded))
            return Step(outcome, restoring, survivors)
        if bounds.floor_of(snapshot.scalers) >= record.replicas:
            return Step(count_overruled(snapshot, _bound_managers(snapshot)), EndMove(workload))
        if behind := next(
            (one for one in snapshot.autoscalers if one.insists_on(record.replicas)), None
        ):
            return Step(Note(Reason.WAITING_FOR_HPA, f"Waiting for KEDA to lower {behind.key}"))
        lowered = Replicas(record.baseline)
        if outcome.reason is Reason.MOVED and move.pods.old:
            status = handing_over("Lowering the count")
            return Step(status, AmendMove(workload, concluded, lowered), survivors)
        return Step(outcome, EndMove(workload, lowered), survivors)


class ScaleByCost(Scale):
    """Deployments and Rollouts, whose ReplicaSets are steered by deletion cost."""

    def hand_over(self, move: Move) -> Step:
        pods, leavers = move.pods, move.pods.least_needed(keep_old=False)
        if not pods.can_do_without(*pods.olds, *leavers):
            return Step(handing_over(f"Too few pods would be left: {pods.why_no_spare()}"))
        steering = steer_to(leavers, pods.counted)
        if steering and is_failing(move.view, steering) and not (pods.olds or pods.stranded):
            steering = None  # every pod is on a node that stays, so any of them may go
        # An eviction costs a third pod, so it is the last resort.
        cannot_wait = steering and is_failing(move.view, steering) and move.record.deadline
        is_due = pods.old and move.record.by_eviction and not is_failing(move.view, Evict(pods.old))
        if pods.old and (is_due or cannot_wait) and may_evict(move, pods.old):
            return evict(move, pods.old)
        if steering:
            return Step(handing_over("Choosing the pod to remove"), steering)
        if _controller_lags(move):
            status = handing_over("Its status does not show the spare ready yet")
            return Step(status, momentary=True)
        successors = [pod for pod in pods.spares if pod not in leavers]
        return self._lower(move, moved(move, successors), leavers)

    def undo(self, move: Move, outcome: Note) -> Step:
        pods, protection = move.pods, move.pods.protection_of_old()
        # A node that is really going is still worth leaving, if the spare has come this far.
        opted_out = not move.policy.enabled and not move.view.settings.releasing
        leavers = pods.least_needed(bool(protection) or pods.on_offer or pods.may_stay or opted_out)
        if protection and any(pod in leavers for pod in pods.olds):
            return Step(Note(Reason.STUCK, f"{protection}, and scaling back would remove it"))
        steering = steer_to(leavers, pods.counted)
        if steering and not is_failing(move.view, steering):
            return Step(handing_over("Choosing the pod to remove"), steering)
        return self._lower(move, outcome, leavers)


def _bound_managers(snapshot: Snapshot) -> tuple[str, ...]:
    return tuple(name for autoscaler in snapshot.scalers for name in autoscaler.bound_managers)


def _controller_lags(move: Move) -> bool:
    """Its cache is behind, as after an API server's restart, and it would remove the spare."""
    seen = move.workload.seen_ready
    return seen is not None and seen < sum(pod.ready for pod in move.pods.counted)
