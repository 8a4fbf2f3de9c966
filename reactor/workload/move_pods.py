"""Works out which role each pod has in a running move, and whether its node is still leaving."""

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
    """The workload's pods, sorted by their role in one move.

    The record names the old pods and those that were there already. Any other pod is a *new pod*,
    and a new pod is a *spare* once it could take over from an old one.

        node               the node that the move leaves, or None if it has gone
        signals            the evidence that this node is leaving, for the enabled causes
        old_pods           the pods that have to leave, without those terminating or gone
        old                the first of those, or None
        counted_pods       the pods that count towards `pods_needed`: those of the old pod's
                           revision if reactor scales that, and otherwise all
        pods_needed        how many of those must stay available
        new_pods           the counted pods that have appeared since the move started, with those
                           of the old pod's revision first
        on_leaving_nodes   the new pods that have landed on a node that is leaving too
        spares             the other new pods, if they can take over and are not outdated
        has_all_spares     whether there is a spare for each pod that the move is to replace
        rests_on_notice    whether the notice that started the move keeps it going, whatever the
                           node's own state shows
        is_triggered       whether the old pod has a refused eviction or a request to move
        node_is_leaving    whether the node exists, and the move has to end on another one
        on_offer           whether the spare only opens a budget, so that Karpenter may
                           consolidate the node, and nothing asks the old pod to leave yet
    """

    def __init__(self, snapshot: Snapshot, record: MoveRecord) -> None:
        self._snapshot, self._record = snapshot, record
        node = snapshot.nodes.get(record.node)
        # A new node may have taken the name, so the uid has to match too.
        self.node = node if node and node.uid == record.node_uid else None
        by_uid = {pod.uid: pod for pod in snapshot.pods}
        self.old_pods = [
            by_uid[uid] for uid in (record.pod_uid, *record.other_old_pods) if uid in by_uid
        ]
        self.old = next(iter(self.old_pods), None)
        self.signals = snapshot.signals_on(record.node) if self.node else []

        # Once a drain has shown in the node's state, the state alone says whether it goes on.
        firm_signals = [
            signal
            for signal in self.signals
            if must_leave(signal)
            and not (signal.is_notice and rules_for(signal.cause).yields_to_node_state)
        ]
        node_shows_it = any(not one.is_notice and not can_wait(one) for one in firm_signals)
        node_state_decides = node_shows_it and rules_for(record.cause).yields_to_node_state
        notice_can_lapse = node_state_decides or record.source in WITHDRAWABLE
        self.rests_on_notice = record.from_notice and not notice_can_lapse

        # Tell the new pods from those that were there before.
        same_revision = [pod for pod in snapshot.pods if pod.owner_uid == record.revision]
        is_scaled = bool(same_revision) and record.raises_count
        one_revision_counts = is_scaled and not self._is_overtaken_by_rollout()
        self.counted_pods = same_revision if one_revision_counts else list(snapshot.pods)
        replicas = min(record.baseline, snapshot.workload.replicas)
        self.pods_needed = record.pods_needed if one_revision_counts else replicas
        self.new_pods = [
            pod
            for pod in sorted(self.counted_pods, key=lambda one: one.owner_uid != record.revision)
            if pod not in self.old_pods and pod.uid not in record.other_pods
        ]

        # Work out whether the old pod still has to leave its node.
        triggers = {one.cause for one in snapshot.triggers_of(self.old)} if self.old else set()
        self.is_triggered = bool(triggers)
        # A move on request has to end on another node; one after an eviction need not.
        notice_says_so = self.rests_on_notice and not rules_for(record.cause).is_about_one_pod
        is_leaving = (
            notice_says_so
            or bool(firm_signals)
            or any(rules_for(one).is_requested_by_person for one in triggers)
            or self._must_finish_elsewhere()
        )
        self.node_is_leaving = self.node is not None and is_leaving
        is_only_offered = not triggers and all(not must_leave(one) for one in self.signals)
        self.on_offer = (
            not rules_for(record.cause).must_leave
            and bool(self.old and self.node)
            and is_only_offered
        )

        # Find the new pods that could stand in for an old one.
        self.on_leaving_nodes = [pod for pod in self.new_pods if self._is_on_leaving_node(pod)]
        usable = (
            pod for pod in self.new_pods if self.can_take_over(pod) and not self.is_outdated(pod)
        )
        self.spares = [pod for pod in usable if pod not in self.on_leaving_nodes]
        self.has_all_spares = len(self.spares) >= record.spares

    @property
    def may_stay(self) -> bool:
        """Whether nothing asks the old pod to leave any more.

        It is False if the node has gone, even if another node has taken its name.
        """
        return self.node is not None and not self.node_is_leaving and not self.is_triggered

    @property
    def old_is_lost(self) -> bool:
        """Whether the old pod has gone, or its node has gone or is not ready."""
        return self.old is None or self.node is None or not self.node.ready

    def is_serving(self, pod: Pod) -> bool:
        """Say whether the pod and its node are Ready. That includes a pod that is isolated."""
        return self._snapshot.is_serving(pod) and not self._has_lost_its_node(pod)

    def answers(self, pod: Pod) -> bool:
        """Say whether the pod serves, is not isolated, and has had its time to load."""
        return self._snapshot.answers(pod) and not self._has_lost_its_node(pod)

    def can_take_over(self, pod: Pod) -> bool:
        """Say whether another pod may be stopped because this one is there to replace it."""
        return self._snapshot.can_take_over(pod) and not self._has_lost_its_node(pod)

    def why_not_to_disrupt_old(self) -> str:
        """Say what asks for an old pod to stay. Return "" if nothing does, or the pod is lost."""
        if self.old is None or self.old_is_lost:
            return ""
        return next(
            filter(None, (why_not_to_disrupt(self._snapshot, pod) for pod in self.old_pods)), ""
        )

    def is_outdated(self, pod: Pod) -> bool:
        """Say whether the pod is about to be replaced by a StatefulSet's rolling update."""
        wanted = self._snapshot.workload.update_revision
        return wanted not in ("", "?", pod.labels.get(SET_REVISION_LABEL))

    def available_without(self, *leavers: Pod) -> tuple[Pod, ...]:
        """Return the counted pods that could take over if `leavers` went."""
        return tuple(
            pod for pod in self.counted_pods if pod not in leavers and self.can_take_over(pod)
        )

    def enough_pods_without(self, *leavers: Pod) -> bool:
        """Say whether `pods_needed` pods would still be available if `leavers` went.

        Once the old pod is lost too, an earlier pod whose node has died is not waited for.
        """
        earlier = (pod for pod in self.counted_pods if pod.uid in self._record.other_pods)
        is_dead = self._snapshot.view.is_dead
        dead = sum(is_dead(pod.node) for pod in earlier) if self.old_is_lost else 0
        return len(self.available_without(*leavers)) >= max(
            self.pods_needed - dead, min(self.pods_needed, 1)
        )

    def pods_to_remove(self, keep_old: bool, among: Sequence[Pod] = ()) -> list[Pod]:
        """Return the pods that their controller should remove to get back to `pods_needed`.

        They are chosen from `among`, or else from the counted pods. Pods that are not available go
        first. Of the rest, the old pods go first, then new pods on leaving nodes, and then other
        new pods. With `keep_old`, the old pods go after the new ones instead. Of equals, the newest
        goes.
        """
        among = among or self.counted_pods
        old_pods_go = not keep_old and self.enough_pods_without(*self.old_pods)

        def worth(pod: Pod) -> tuple[bool, bool, int, float]:
            if pod in self.old_pods:
                place = 3 if keep_old else 0
            else:
                place = 1 if pod in self.on_leaving_nodes else 2 if pod in self.new_pods else 4
            is_kept = not (old_pods_go and pod in self.old_pods)
            return (
                self.can_take_over(pod) and is_kept,
                self.is_serving(pod) and is_kept,
                place,
                -pod.created,
            )

        return sorted(among, key=worth)[: max(0, len(among) - self.pods_needed)]

    def node_goes_first(self, pod: Pod, other: Pod) -> bool:
        """Say whether the deadline of `pod`'s node is strictly before that of `other`'s."""
        return self.deadline_of(pod) < self.deadline_of(other)

    def why_no_spare(self) -> str:
        """Say why no spare is available, in the words of Kubernetes where it has given any."""
        troubles = (
            f"pod {pod.name}: {pod.why_not_running}" for pod in self.new_pods if pod.why_not_running
        )
        if words := self._snapshot.workload.replica_failure or next(troubles, ""):
            return words
        if self.on_leaving_nodes:
            misplaced = self.on_leaving_nodes[0]
            return f"pod {misplaced.name} is on the leaving node {misplaced.node}"
        pods = (*self.new_pods, *self.counted_pods)
        waiting = next((pod for pod in pods if not self.can_take_over(pod)), None)
        if waiting is None:
            return "no new pod has been made"
        node = self._snapshot.nodes.get(waiting.node)
        if waiting.node and not (node and node.ready):
            state = "is not ready" if node else "has gone"
            return f"pod {waiting.name} is on node {waiting.node}, which {state}"
        return f"pod {waiting.name} is not available"

    def _is_overtaken_by_rollout(self) -> bool:
        """Say whether enough pods of another revision are available, while no spare is.

        Those pods then count instead, since they may have taken the room that a spare needs.
        """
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

    def _must_finish_elsewhere(self) -> bool:
        """Say whether the move has to end on another node, even if its signal has gone."""
        record, snapshot = self._record, self._snapshot
        if self.old is None:
            # A request to move is an annotation on the old pod. It has gone with that pod, and a
            # StatefulSet has yet to create the successor.
            is_overdue = snapshot.view.has_passed(
                (record.ready_at or 0.0) + snapshot.policy.timeout
            )
            return rules_for(record.cause).is_requested_by_person and not is_overdue
        if rules_for(record.cause).is_failure and not self.is_serving(self.old):
            return True  # its node is back, but the pod may have to start all over again
        # A drainer that has given up will come back, so a spare that has a node is not wasted.
        is_placed = any(pod.node not in ("", record.node) for pod in self.new_pods)
        was_drained = (
            not rules_for(record.cause).evicts_pod or record.node in snapshot.uncordoned_at
        )
        return is_placed and was_drained and snapshot.eviction_refused_at(self.old) is not None

    def deadline_of(self, pod: Pod) -> float:
        """Return when the pod's node goes, or infinity if no time is known."""
        signal = most_pressing(self._snapshot.signals_on(pod.node), pod.termination_grace)
        own = self._record.deadline if self.node and pod.node == self.node.name else None
        return earliest(own, signal.deadline if signal else None) or math.inf

    def _is_on_leaving_node(self, pod: Pod) -> bool:
        if pod.node == self._record.node and self.node_is_leaving:
            return True
        if pod.node and self._snapshot.view.is_dead(pod.node):
            return True
        return any(not can_wait(signal) for signal in self._snapshot.signals_on(pod.node))
