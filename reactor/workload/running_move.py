"""A running move: its record brought up to date with the pods, and what is news in that."""

import math
from collections.abc import Iterator

from reactor.causes import can_wait, most_pressing, rules_for
from reactor.model.durations import format_duration
from reactor.model.names import DO_NOT_DISRUPT
from reactor.model.notices import DRILL, earliest
from reactor.model.reasons import Note, Reason
from reactor.model.records import MoveRecord
from reactor.workload import stop_time, webhook_hold
from reactor.workload.move_pods import MovePods
from reactor.workload.second_copy import objections_to_a_spare
from reactor.workload.snapshot import Snapshot

_SEEN_LATE = 1.5


class RunningMove:
    def __init__(self, snapshot: Snapshot, stored: MoveRecord) -> None:
        self.snapshot, self.stored = snapshot, stored
        self.view, self.workload, self.policy = snapshot.view, snapshot.workload, snapshot.policy
        self.pods = MovePods(snapshot, stored)
        # Each revision of a Rollout has traffic of its own, so another cannot stand in for it.
        self._judged = self.pods.counted_pods if self.workload.scales_mid_rollout else snapshot.pods
        record = stored.with_fields(
            from_notice=self.pods.rests_on_notice, deadline=self._deadline()
        )
        real = most_pressing(one for one in self.pods.signals if one.source != DRILL)
        if record.is_drill and real and not can_wait(real):
            record = record.with_fields(source=real.source)
        self.record = self._with_hold(self._with_miss(self._with_gap(self._with_spare(record))))
        self.events = tuple(self._events())

    @property
    def give_up_at(self) -> float:
        record, timeout = self.record, self.policy.timeout
        if record.ready_at is None:
            # A notice is a new try, since giving up now would leave no time for another.
            noticed = (one.time for one in self.pods.signals if rules_for(one.cause).reclaims_node)
            since = max([record.spare_lost_at or record.started, *noticed])
            return max([since + timeout, *self._spares_due()])
        extra = rules_for(record.cause).extra_overlap_seconds(self.view, self.pods.node)
        overlap_ends = record.ready_at + max(self.snapshot.overlap_seconds, extra)
        if record.deadline and self.pods.why_not_to_disrupt_old():
            overlap_ends = max(overlap_ends, record.deadline)
        return overlap_ends + timeout

    @property
    def objection(self) -> Note | None:
        """Why the spare must not stand in after all, as when the owner's consent has gone.

        Once the old pod has gone there is no way back, and the move is finished.
        """
        old, replicas = self.pods.old, self.stored.baseline
        return next(objections_to_a_spare(self.snapshot, old, replicas), None) if old else None

    @property
    def timer_ends(self) -> float | None:
        """A timer never runs into the old pod's stop time."""
        ready_at, deadline, old = self.record.ready_at, self.record.deadline, self.pods.old
        if ready_at is None:
            return None
        stops = deadline - self.snapshot.stop_time(old) if deadline and old else math.inf
        return max(ready_at, min(ready_at + self.snapshot.overlap_seconds, stops))

    def _spares_due(self) -> Iterator[float]:
        """Unless a label sets the timeout, a spare that got its node late may still start."""
        start_up = self.snapshot.start_up
        for pod in self.pods.new_pods if start_up and "timeout" not in self.policy.labelled else ():
            if pod.node and pod not in self.pods.on_leaving_nodes:
                yield (pod.scheduled_at or pod.created) + 2 * (start_up or 0.0)

    def _deadline(self) -> float | None:
        old, known = self.pods.old, self.stored.deadline
        signal = most_pressing(self.pods.signals, old.termination_grace if old else 0.0)
        return earliest(known, signal.deadline) if signal and (old or known is None) else known

    def _with_spare(self, record: MoveRecord) -> MoveRecord:
        """The timer is time beside the old pod, so each spare gets the whole of it."""
        spares, now = self.pods.spares, self.view.now
        same = [pod for pod in spares if record.spare_uid in ("", pod.uid)]
        has_failed = record.ready_at is not None and not same and self.pods.old is not None
        if has_failed and self.workload.replicas == record.replicas:
            lost_at = record.spare_lost_at or now
            record = record.with_fields(ready_at=None, spare_uid="", spare_lost_at=lost_at)
        is_held_up = any(autoscaler.record for autoscaler in self.snapshot.adjustable_autoscalers)
        if record.outcome is Reason.MOVED and record.ready_at is None and is_held_up:
            record = record.with_fields(outcome=None, outcome_message="")
        if record.ready_at is None and self.pods.has_all_spares:
            spare = max(spares, key=lambda pod: pod.ready_since or 0.0)
            since = self.snapshot.available_at(spare) if spare.ready_since else None
            ready_at = max(record.started, min(now, since or now))
            return record.with_fields(ready_at=ready_at, spare_uid=spare.uid)
        return record

    def _with_gap(self, record: MoveRecord) -> MoveRecord:
        now, serving = self.view.now, list(filter(self.pods.is_serving, self._judged))
        if not serving:
            return record.with_fields(down_since=record.down_since or now)
        if record.down_since is None:
            return record
        # A pod's own time has whole seconds, so it is used only if reactor saw the pod late.
        stamped = min(pod.ready_since or now for pod in serving)
        back = stamped if now - stamped > _SEEN_LATE else now
        down = record.down_seconds + max(0.0, back - record.down_since)
        return record.with_fields(down_since=None, down_seconds=down)

    def _with_miss(self, record: MoveRecord) -> MoveRecord:
        deadline = record.deadline
        if deadline is None or record.deadline_missed or (record.spare_lost_at or 0.0) > deadline:
            return record
        if record.ready_at is not None:
            missed = record.ready_at >= deadline
        else:
            is_lost = self.pods.node is None or not self.pods.node.ready
            missed = (is_lost and record.down_since is not None) or self.view.has_passed(deadline)
        return record.with_fields(deadline_missed=True) if missed else record

    def _with_hold(self, record: MoveRecord) -> MoveRecord:
        pods, snapshot = self.pods, self.snapshot
        if record.hold_opened or pods.old is None or pods.old_is_lost or pods.spares:
            return record
        is_held_by_reactor = (
            snapshot.managed_budget
            or DO_NOT_DISRUPT in pods.old.own_autoscaler_hints
            or webhook_hold.is_in_force(snapshot)
        )
        if not is_held_by_reactor or any(
            not one.managed_for and one.blocks_eviction_of(pods.old)
            for one in snapshot.budgets_of(pods.old)
        ):
            return record  # a budget that the user made is theirs
        starting_spares = [pod for pod in pods.new_pods if pod not in pods.on_leaving_nodes]
        return record.with_fields(
            hold_opened=stop_time.must_stop_now(snapshot, pods.old, starting_spares, record)
        )

    def _events(self) -> Iterator[Note]:
        before, record, pods = self.stored, self.record, self.pods
        if record.ready_at is not None and record.spare_uid != before.spare_uid:
            spare = next(pod for pod in pods.spares if pod.uid == record.spare_uid)
            message = f"Pod {spare.name} is available on node {spare.node}"
            yield Note(Reason.SPARE_READY, message, record.ready_at - record.noticed)
        if record.down_seconds > before.down_seconds:
            yield downtime(before.down_seconds, record.down_seconds)
        if record.hold_opened and not before.hold_opened:
            message = f"No spare is on course, so pod {record.pod} may stop while it has time to"
            yield Note(Reason.HOLD_OPENED, message)
        if record.deadline_missed and not before.deadline_missed:
            when = "was up" if self.view.has_passed(record.deadline or 0.0) else "ended early,"
            message = f"The time of node {record.node} {when} before a spare was available"
            yield Note(Reason.DEADLINE_MISSED, message)


def downtime(start: float, end: float) -> Note:
    seconds = max(0.0, end - start)
    return Note(Reason.DOWNTIME, f"No pod was ready for {format_duration(seconds)}", seconds)
