"""A running move, read against a snapshot: which pod is old, which is a spare, which is needed."""

import math
from collections.abc import Sequence

from reactor.causes import can_wait, most_pressing, must_leave, rules_for
from reactor.model.names import SET_REVISION_LABEL
from reactor.model.notices import WITHDRAWABLE, earliest
from reactor.model.objects import Pod
from reactor.model.records import MoveRecord
from reactor.workload.do_not_disrupt import why_not_to_disrupt
from reactor.workload.snapshot import Snapshot


class MovePods:
    def __init__(self, snapshot: Snapshot, record: MoveRecord) -> None:
        self._snapshot, self._record = snapshot, record
        node = snapshot.nodes.get(record.node)
        self.node = node if node and node.uid == record.node_uid else None  # names are reused
        by_uid = {pod.uid: pod for pod in snapshot.pods}
        self.old_pods = [
            by_uid[uid] for uid in (record.pod_uid, *record.other_old_pods) if uid in by_uid
        ]
        self.old = next(iter(self.old_pods), None)
        self.signals = snapshot.signals_on(record.node) if self.node else []

        # Once a drain has shown in the node's state, the state alone says whether it goes on.
        firm = [
            signal
            for signal in self.signals
            if must_leave(signal)
            and not (signal.is_notice and rules_for(signal.cause).yields_to_node_state)
        ]
        shown = any(not signal.is_notice and not can_wait(signal) for signal in firm)
        can_lapse = (
            shown and rules_for(record.cause).yields_to_node_state
        ) or record.source in WITHDRAWABLE
        self.rests_on_notice = record.from_notice and not can_lapse
        same_revision = [pod for pod in snapshot.pods if pod.owner_uid == record.revision]
        is_scaled = bool(same_revision) and record.raises_count
        judged_alone = is_scaled and not self._is_overtaken()
        self.counted_pods = same_revision if judged_alone else list(snapshot.pods)
        self.pods_needed = (
            record.pods_needed if judged_alone else min(record.baseline, snapshot.workload.replicas)
        )
        self.new_pods = [
            pod
            for pod in self.counted_pods
            if pod not in self.old_pods and pod.uid not in record.other_pods
        ]
        triggers = {one.cause for one in snapshot.triggers_of(self.old)} if self.old else set()
        self.is_triggered = bool(triggers)
        # A move on request has to end on another node; one after an eviction need not.
        is_said_to = self.rests_on_notice and not rules_for(record.cause).is_about_one_pod
        is_leaving = (
            is_said_to
            or bool(firm)
            or any(rules_for(one).is_requested_by_person for one in triggers)
            or self._goes_on()
        )
        self.node_is_leaving = self.node is not None and is_leaving
        is_only_offered = not triggers and all(not must_leave(one) for one in self.signals)
        self.on_offer = (
            not rules_for(record.cause).must_leave
            and bool(self.old and self.node)
            and is_only_offered
        )
        self.on_leaving_nodes = [pod for pod in self.new_pods if self._is_on_leaving_node(pod)]
        usable = (
            pod for pod in self.new_pods if self.can_take_over(pod) and not self.is_outdated(pod)
        )
        self.spares = [pod for pod in usable if pod not in self.on_leaving_nodes]
        self.has_all_spares = len(self.spares) >= record.spares

    @property
    def may_stay(self) -> bool:
        """A node that has gone does not stay, even if another has taken its name."""
        return self.node is not None and not self.node_is_leaving and not self.is_triggered

    @property
    def old_is_lost(self) -> bool:
        return self.old is None or self.node is None or not self.node.ready

    def is_serving(self, pod: Pod) -> bool:
        return self._snapshot.is_serving(pod) and not self._has_lost_its_node(pod)

    def can_take_over(self, pod: Pod) -> bool:
        return self._snapshot.can_take_over(pod) and not self._has_lost_its_node(pod)

    def why_not_to_disrupt_old(self) -> str:
        if self.old is None or self.old_is_lost:
            return ""
        return next(
            filter(None, (why_not_to_disrupt(self._snapshot, pod) for pod in self.old_pods)), ""
        )

    def is_outdated(self, pod: Pod) -> bool:
        """Whether its controller is about to replace it, as a StatefulSet does in an update."""
        wanted = self._snapshot.workload.update_revision
        return wanted not in ("", "?", pod.labels.get(SET_REVISION_LABEL))

    def available_without(self, *leavers: Pod) -> tuple[Pod, ...]:
        return tuple(
            pod for pod in self.counted_pods if pod not in leavers and self.can_take_over(pod)
        )

    def enough_pods_without(self, *leavers: Pod) -> bool:
        return len(self.available_without(*leavers)) >= self.pods_needed

    def pods_to_remove(self, keep_old: bool, among: Sequence[Pod] = ()) -> list[Pod]:
        """The pods that their controller should remove to get back to its count."""
        among = among or self.counted_pods
        olds_go = not keep_old and self.enough_pods_without(*self.old_pods)

        def worth(pod: Pod) -> tuple[bool, bool, int, float]:
            if pod in self.old_pods:
                place = 3 if keep_old else 0
            else:
                place = 1 if pod in self.on_leaving_nodes else 2 if pod in self.new_pods else 4
            is_kept = not (olds_go and pod in self.old_pods)
            return (
                self.can_take_over(pod) and is_kept,
                self.is_serving(pod) and is_kept,
                place,
                -pod.created,
            )

        return sorted(among, key=worth)[: max(0, len(among) - self.pods_needed)]

    def node_goes_first(self, pod: Pod, other: Pod) -> bool:
        """Whether the first pod's node is known to go strictly before the other's."""
        return self._deadline(pod) < self._deadline(other)

    def why_no_spare(self) -> str:
        troubles = (
            f"pod {pod.name}: {pod.why_not_running}" for pod in self.new_pods if pod.why_not_running
        )
        if words := self._snapshot.workload.replica_failure or next(troubles, ""):
            return words
        if self.on_leaving_nodes:
            misplaced = self.on_leaving_nodes[0]
            return f"pod {misplaced.name} is on the leaving node {misplaced.node}"
        waiting = next((pod for pod in self.counted_pods if not self.can_take_over(pod)), None)
        if waiting is None:
            return "no new pod has been made"
        node = self._snapshot.nodes.get(waiting.node)
        if waiting.node and not (node and node.ready):
            state = "is not ready" if node else "has gone"
            return f"pod {waiting.name} is on node {waiting.node}, which {state}"
        return f"pod {waiting.name} is not available"

    def _is_overtaken(self) -> bool:
        """Whether a deploy's pods are ready before any spare, which may then never get room."""
        snapshot, record = self._snapshot, self._record
        made = (pod for pod in snapshot.pods if pod.uid not in record.other_pods)
        usable = [
            pod
            for pod in made
            if self.can_take_over(pod) and pod not in self.old_pods and pod.node != record.node
        ]
        return (
            not snapshot.workload.scales_mid_rollout
            and len(usable) >= record.baseline
            and all(pod.owner_uid != record.revision for pod in usable)
        )

    def _has_lost_its_node(self, pod: Pod) -> bool:
        return self.node is None and pod.node == self._record.node and pod in self.old_pods

    def _goes_on(self) -> bool:
        """Whether the move is to end on another node, although its signal may have gone."""
        record, snapshot = self._record, self._snapshot
        if self.old is None:  # a trigger goes with its pod, before a StatefulSet makes the next
            is_overdue = snapshot.view.has_passed(
                (record.ready_at or 0.0) + snapshot.policy.timeout
            )
            return rules_for(record.cause).is_requested_by_person and not is_overdue
        # A drainer that has given up will come back, so a spare that has a node is not wasted.
        is_placed = any(pod.node not in ("", record.node) for pod in self.new_pods)
        was_drained = (
            not rules_for(record.cause).evicts_pod or record.node in snapshot.uncordoned_at
        )
        return is_placed and was_drained and snapshot.eviction_refused_at(self.old) is not None

    def _deadline(self, pod: Pod) -> float:
        signal = most_pressing(self._snapshot.signals_on(pod.node), pod.termination_grace)
        own = self._record.deadline if self.node and pod.node == self.node.name else None
        return earliest(own, signal.deadline if signal else None) or math.inf

    def _is_on_leaving_node(self, pod: Pod) -> bool:
        if pod.node == self._record.node and self.node_is_leaving:
            return True
        return any(not can_wait(signal) for signal in self._snapshot.signals_on(pod.node))
