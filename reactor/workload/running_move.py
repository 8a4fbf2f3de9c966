"""Brings a running move's record up to date with its pods, and finds what is new in it."""

import math
from collections.abc import Iterator

from reactor.causes import can_wait, most_pressing, rules_for
from reactor.model.durations import format_duration
from reactor.model.names import DO_NOT_DISRUPT
from reactor.model.notices import DRILL, earliest
from reactor.model.objects import Pod
from reactor.model.reasons import Note, Reason
from reactor.model.records import MoveRecord
from reactor.scheduling.placeholders import placeholder_for
from reactor.workload import stop_time, webhook_hold
from reactor.workload.move_pods import MovePods
from reactor.workload.place import keeps_place, search_place
from reactor.workload.second_copy import objections_to_a_spare
from reactor.workload.snapshot import Snapshot
from reactor.workload.stages import advice_on_late_pod, furthest, stages_of, taker_of_reserve
from reactor.workload.traffic import TrafficPlan, plan_traffic
from reactor.workload.witnessed_gaps import with_witnessed_gap

# A pod that has been Ready for more than this many seconds was not seen as it became so.
_SEEN_LATE = 1.5
_MOST_ISOLATIONS = 4  # that a record keeps, should a spare fail again and again


class RunningMove:
    """A move that has started, as one snapshot shows it.

    Its attributes are worked out once, and nothing is written.

        snapshot   the workload and all that surrounds it
        view       the snapshot's view of the store, which has the clock
        workload   the snapshot's workload
        policy     what the workload's labels ask for
        pods       which pods are old, and which are spares
        traffic    how traffic is shifted away from the old pod, or from another once that has gone
        stored     the record as it was last stored
        record     the same with what has happened since; it is to be stored if it differs
        events     the differences between those two that are worth an Event
    """

    def __init__(self, snapshot: Snapshot, stored: MoveRecord) -> None:
        self.snapshot, self.stored = snapshot, stored
        self.view, self.workload, self.policy = snapshot.view, snapshot.workload, snapshot.policy
        self.pods = MovePods(snapshot, stored)
        self.traffic = self._plan_traffic(self.pods.old or next(iter(snapshot.pods), None))
        # Each revision of a Rollout has traffic of its own, so another cannot stand in for it.
        self._pods_for_traffic = (
            self.pods.counted_pods if self.workload.scales_mid_rollout else snapshot.pods
        )
        record = with_witnessed_gap(self.view, self.workload.key, stored).with_fields(
            from_notice=self.pods.rests_on_notice, deadline=self._deadline()
        )
        # A drill becomes a real move if a real signal that cannot wait arrives during it.
        real = most_pressing(one for one in self.pods.signals if one.source != DRILL)
        if record.is_drill and real and not can_wait(real):
            record = record.with_fields(source=real.source)
        if real and self.pods.old and real.cause is not record.cause:
            is_overtaken = rules_for(real.cause).reclaims_node or (
                record.to_spot and not can_wait(real)
            )
            record = record.with_fields(overtaken_by=real.cause) if is_overtaken else record
        if record.old_stopped_at is None and self.pods.old_is_lost:
            record = record.with_fields(old_stopped_at=record.down_since or self.view.now)
        old = self.pods.old
        if old and record.place and not keeps_place(self.view, old, record.place):
            record = record.with_fields(place="", place_ready_at=None)
        record = self._with_isolations(self._with_gap(self._with_spare(record)))
        self.record = self._with_hold_opened(self._with_missed_deadline(record))
        self.events = tuple(self._events())

    @property
    def give_up_at(self) -> float:
        """The time at which the move is overdue.

        The move has `reactor/timeout` to get a spare. Once it has one, it has the same again to
        hand over, counted from the end of the time for which both pods have to run.
        """
        record, timeout = self.record, self.policy.timeout
        if record.ready_at is None:
            # A notice that the cloud will take the node restarts the timeout, since giving up now
            # would leave no time for another move.
            noticed = (one.time for one in self.pods.signals if rules_for(one.cause).reclaims_node)
            since = max([record.spare_lost_at or record.started, *noticed])
            if not record.makes_spare:  # its next pod is created only once the old one has gone
                since = max(since, record.down_since or 0.0)
            if record.is_mid_rollout:  # the rollout may have removed its first spare
                own = (pod for pod in self.pods.new_pods if pod.owner_uid == record.revision)
                since = max([since, *(pod.created for pod in own)])
            return max([since + timeout, *self._spares_due()])
        extra = rules_for(record.cause).extra_overlap_seconds(self.view, self.pods.node)
        overlap_ends = record.ready_at + max(self.traffic.longest_wait, extra)
        if record.deadline and self.pods.why_not_to_disrupt_old():
            overlap_ends = max(overlap_ends, record.deadline)
        return overlap_ends + timeout

    @property
    def objection(self) -> Note | None:
        """Why the spare must not stand in after all, as when the owner's consent has gone.

        It is None once the old pod has gone: there is no way back then, so the move has to finish.
        """
        old, replicas = self.pods.old, self.stored.baseline
        if old is None or not self.stored.makes_spare:
            return None
        return next(objections_to_a_spare(self.snapshot, old, replicas), None)

    @property
    def timer_ends(self) -> float | None:
        """The time until which both pods run, or None while there is no spare.

        The *timer* starts when the spare is available. It is cut short where the old pod needs the
        time before a deadline: to shut down, and to be isolated once the spare gets traffic.
        """
        ready_at, deadline, old = self.record.ready_at, self.record.deadline, self.pods.old
        if ready_at is None:
            return None
        stops = deadline - self.snapshot.seconds_to_stop(old) if deadline and old else math.inf
        traffic = self.traffic
        leaves_time_to_isolate = max(
            ready_at + traffic.registration, stops - traffic.longest_isolation
        )
        return max(ready_at, min(ready_at + traffic.timer, leaves_time_to_isolate, stops))

    @property
    def final_record(self) -> MoveRecord:
        """The record for the account. If no spare was ready, it has how far one had come."""
        if self.record.ready_at is not None:
            return self.record
        return self.record.with_fields(stages=stages_of(furthest(self.pods.new_pods), self.record))

    def traffic_of(self, pod: Pod) -> TrafficPlan:
        """Return how traffic is shifted away from this pod, which may be the old one or a spare."""
        return self.traffic if pod is self.pods.old else self._plan_traffic(pod)

    def _plan_traffic(self, pod: Pod | None) -> TrafficPlan:
        return plan_traffic(self.snapshot, pod, is_detached=bool(pod and pod.is_detached))

    def _spares_due(self) -> Iterator[float]:
        """Yield, for each new pod on a node that stays, the time by which it should have started.

        A pod gets twice the usual start-up from when it was scheduled, so one that got its node
        late still has a chance. Nothing is yielded if a label sets the timeout.
        """
        start_up = self.snapshot.start_up
        for pod in self.pods.new_pods if start_up and "timeout" not in self.policy.labelled else ():
            if pod.node and pod not in self.pods.on_leaving_nodes:
                yield (pod.scheduled_at or pod.created) + 2 * (start_up or 0.0)

    def _deadline(self) -> float | None:
        """Return the earlier of the stored deadline and that of the node's signals.

        A stored deadline no longer changes once the old pod has gone.
        """
        old, known = self.pods.old, self.stored.deadline
        signal = most_pressing(self.pods.signals, old.termination_grace if old else 0.0)
        return earliest(known, signal.deadline) if signal and (old or known is None) else known

    def _with_spare(self, record: MoveRecord) -> MoveRecord:
        """Return the record, updated with which spare is available and since when.

        If that spare fails while the old pod is still there, it is forgotten. The next spare then
        gets the whole timer beside the old pod.
        """
        spares, now = self.pods.spares, self.view.now
        same = [pod for pod in spares if record.spare_uid in ("", pod.uid)]
        has_failed = record.ready_at is not None and not same and self.pods.old is not None
        if has_failed and self.workload.replicas == record.replicas:
            lost_at = record.spare_lost_at or now
            record = record.with_fields(ready_at=None, spare_uid="", spare_lost_at=lost_at)
        # While an autoscaler's bounds are still raised, the outcome Moved can be taken back.
        bounds_are_raised = any(
            autoscaler.record for autoscaler in self.snapshot.adjustable_autoscalers
        )
        if record.outcome is Reason.MOVED and record.ready_at is None and bounds_are_raised:
            record = record.with_fields(outcome=None, outcome_message="")
        if record.ready_at is None and self.pods.has_all_spares:
            spare = max(spares, key=lambda pod: pod.ready_since or 0.0)
            since = self.snapshot.available_at(spare) if spare.ready_since else None
            ready_at = max(record.started, min(now, since or now))
            stages = stages_of(spare, record)
            return record.with_fields(ready_at=ready_at, spare_uid=spare.uid, stages=stages)
        pending = (
            pod for pod in self.pods.new_pods if pod.unschedulable and not pod.nominated_node
        )
        if not record.reserve_taken_by and (homeless := next(pending, None)):
            return record.with_fields(reserve_taken_by=taker_of_reserve(self.view, homeless))
        return record

    def _with_gap(self, record: MoveRecord) -> MoveRecord:
        """Return the record, updated with the start or the end of a time in which no pod serves."""

        def is_up(pod: Pod) -> bool:
            if pod in self.pods.new_pods:
                return self.pods.answers(pod)
            # If an earlier pod is still loading, that is no gap of this move's.
            return self.pods.is_serving(pod) and not pod.is_out_of_traffic

        now, serving = self.view.now, list(filter(is_up, self._pods_for_traffic))
        if not serving:
            return record.with_fields(down_since=record.down_since or now)
        if record.down_since is None:
            return record
        stamped = min(self.snapshot.answers_at(pod) or now for pod in serving)
        # A pod that was isolated is back, and its times do not show since when.
        back = now if stamped < record.started else when_it_happened(now, stamped)
        down = record.down_seconds + max(0.0, back - record.down_since)
        return record.with_fields(down_since=None, down_seconds=down)

    def _with_isolations(self, record: MoveRecord) -> MoveRecord:
        """Return the record, updated with the start or the end of a pod's isolation."""
        marks = (pod.isolation.record for pod in self.snapshot.pods if pod.isolation)
        began = min((mark.first_at for mark in marks if mark), default=None)
        known = record.isolations
        is_open = bool(known) and known[-1][1] is None
        if began is None and is_open:
            return record.with_fields(isolations=(*known[:-1], (known[-1][0], self.view.now)))
        if began is not None and not is_open:
            return record.with_fields(isolations=(*known, (began, None))[-_MOST_ISOLATIONS:])
        return record

    def _with_missed_deadline(self, record: MoveRecord) -> MoveRecord:
        """Return the record, marked if the node's time ran out before a spare was available."""
        deadline = record.deadline
        if not record.makes_spare:
            return record  # it has a gap in any case, and reports `HoldOpened` if its place is late
        if deadline is None or record.deadline_missed or (record.spare_lost_at or 0.0) > deadline:
            return record
        if record.ready_at is not None:
            missed = record.ready_at >= deadline
        else:
            is_lost = self.pods.node is None or not self.pods.node.ready
            missed = (is_lost and record.down_since is not None) or self.view.has_passed(deadline)
        return record.with_fields(deadline_missed=True) if missed else record

    def _with_hold_opened(self, record: MoveRecord) -> MoveRecord:
        """Return the record, marked if reactor has to stop holding the old pod.

        reactor *holds* the pod, so that it cannot be evicted, by its webhook, its managed budget or
        its annotation for Karpenter. The hold opens when the pod has to start shutting down and no
        spare will be in time; see `stop_time`. With no spare, it also opens if no place is coming.
        """
        pods, snapshot = self.pods, self.snapshot
        if record.hold_opened or pods.old is None or pods.old_is_lost or pods.spares:
            return record
        if not record.makes_spare:
            is_hopeless = not record.place and search_place(snapshot, pods.old, record).is_hopeless
            must_stop = stop_time.must_stop_now(snapshot, pods.old, (), record)
            return record.with_fields(hold_opened=is_hopeless or must_stop)
        is_held_by_reactor = (
            snapshot.managed_budget
            or DO_NOT_DISRUPT in pods.old.own_autoscaler_hints
            or webhook_hold.is_in_force(snapshot)
        )
        if not is_held_by_reactor or any(
            not one.managed_for and one.blocks_eviction_of(pods.old)
            for one in snapshot.budgets_of(pods.old)
        ):
            return record  # reactor has no hold to open, or the user's own budget holds the pod too
        starting_spares = [pod for pod in pods.new_pods if pod not in pods.on_leaving_nodes]
        return record.with_fields(
            hold_opened=stop_time.must_stop_now(snapshot, pods.old, starting_spares, record)
        )

    def _events(self) -> Iterator[Note]:
        """Yield a note for each thing that `record` shows and `stored` does not."""
        before, record, pods = self.stored, self.record, self.pods
        if record.makes_spare and record.ready_at and record.spare_uid != before.spare_uid:
            spare = next(pod for pod in pods.spares if pod.uid == record.spare_uid)
            message = f"Pod {spare.name} is available on node {spare.node}"
            yield Note(Reason.SPARE_READY, message, record.ready_at - record.noticed)
        if record.down_seconds > before.down_seconds:
            yield downtime(before.down_seconds, record.down_seconds)
        if record.hold_opened and not before.hold_opened and not record.place:
            message = f"No spare is on course, so pod {record.pod} may stop while it has time to"
            if not record.makes_spare:
                message = f"No node is ready, and pod {record.pod} cannot wait for one any longer"
            yield Note(Reason.HOLD_OPENED, message, specific_fix=self._advice())
        if record.deadline_missed and not before.deadline_missed:
            when = "was up" if self.view.has_passed(record.deadline or 0.0) else "ended early,"
            message = f"The time of node {record.node} {when} before a spare was available"
            yield Note(Reason.DEADLINE_MISSED, message, specific_fix=self._advice())

    def _advice(self) -> str:
        record = self.record
        placeholder = placeholder_for(self.view, record.pod, record.pod_uid)
        return advice_on_late_pod(self.view, furthest(self.pods.new_pods) or placeholder, record)


def downtime(start: float, end: float) -> Note:
    """Return the note that reports a gap from `start` to `end`, in which no pod was ready."""
    seconds = max(0.0, end - start)
    return Note(Reason.DOWNTIME, f"No pod was ready for {format_duration(seconds)}", seconds)


def when_it_happened(now: float, stamped: float | None) -> float:
    """Return the time that the API gives if reactor has seen the change late, and else now.

    The API's times have whole seconds, so for a change that is seen promptly, now is more exact.
    """
    return stamped if stamped and now - stamped > _SEEN_LATE else now
