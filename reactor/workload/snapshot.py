"""Holds everything that a decision about one workload may depend on.

A *signal* is one piece of evidence that a pod has to leave its node. Most are about the node, such
as a taint or a spot notice. A *trigger* is a signal about one pod, kept in an annotation on it: its
eviction was refused, or a person has asked for it to be moved.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from reactor.causes import can_wait, must_leave, rules_for
from reactor.model.limits import Budget
from reactor.model.markets import ON_DEMAND
from reactor.model.names import ROLLOUT_HASH_LABEL
from reactor.model.notices import DRILL, SPOT_NOTICE_SECONDS, Cause, Signal
from reactor.model.objects import Autoscaler, Node, Object, Pod, ReplicaSet, Workload
from reactor.model.placement import ANYWHERE, Placement, Selector
from reactor.model.policy import Policy
from reactor.model.reasons import Note
from reactor.model.records import MoveRecord
from reactor.model.settings import Settings
from reactor.scheduling.timing import learned_launch, notice_seconds
from reactor.store.facts import (
    RefusedEviction,
    UnwatchedKind,
    kind_key,
)
from reactor.store.view import View
from reactor.store.workload_state import StartUp, WorkloadState
from reactor.workload.pauses import pause_for
from reactor.workload.serving import container_without_probe
from reactor.workload.tolerations import is_from_toleration

# A trigger whose time is further in the future than this does not count yet.
_CLOCK_SKEW = 300.0
_TIME_TO_REMOVE = 2.0  # the seconds in which reactor hands over, before Kubernetes deletes the pod


@dataclass(frozen=True, slots=True, kw_only=True)
class Snapshot:
    """One workload and all that surrounds it, at one moment. `observe` makes it."""

    view: View  # for the clock, and for what only a few rules need
    workload: Workload
    policy: Policy  # what its labels ask for
    causes: frozenset[Cause]  # those that the policy has turned on
    pods: tuple[Pod, ...]  # without those that are terminating
    nodes: Mapping[str, Node]  # by name: those of its pods, and the one that a move is leaving
    signals: Mapping[str, tuple[Signal, ...]]  # by node, without maintenance that is still far off
    uncordoned_at: Mapping[str, float]  # when a node was last uncordoned
    replica_sets: tuple[ReplicaSet, ...]
    autoscalers: tuple[Autoscaler, ...]
    budgets: tuple[Budget, ...]  # all that select its pods
    selector: Selector | None
    state: WorkloadState  # what reactor remembers about it
    last_start: StartUp | None  # how long its latest clean start took

    @property
    def settings(self) -> Settings:
        return self.view.settings

    @property
    def record_holders(self) -> tuple[Workload | ReplicaSet, ...]:
        """The workload and its ReplicaSets, to which a move's record is copied as an annotation."""
        return (self.workload, *self.replica_sets)

    @property
    def adjustable_autoscalers(self) -> list[Autoscaler]:
        """The autoscalers whose bounds reactor may raise. KEDA would rewrite an HPA of its own."""
        return [autoscaler for autoscaler in self.autoscalers if not autoscaler.is_owned_by_keda]

    @property
    def placement(self) -> Placement:
        """The rules on where the workload's next pod may run, taken from its newest pod."""
        return max(self.pods, key=lambda pod: pod.created).placement if self.pods else ANYWHERE

    @property
    def start_up(self) -> float | None:
        """The seconds from a pod's being scheduled to its being available, or None if unknown.

        The label `reactor/start-up` takes precedence over what has been observed.
        """
        if self.policy.start_up is not None or self.last_start is None:
            return self.policy.start_up
        return self.last_start.seconds + self.workload.min_ready

    @property
    def start_up_after_pull(self) -> float | None:
        """The part of `start_up` in which the containers run, or all of it if that is unknown."""
        running = self.last_start.running_seconds if self.last_start else None
        if running is None or self.policy.start_up is not None:
            return self.start_up
        return running + self.workload.min_ready

    @property
    def managed_budget(self) -> Budget | None:
        """The PodDisruptionBudget that reactor has created for the workload, if any."""
        marked: list[Object] = self.view.marked_objects_of(self.workload)
        return next((item for item in marked if isinstance(item, Budget)), None)

    @property
    def unwatched_kind(self) -> str:
        """A custom kind that is needed to judge the workload but cannot be listed, or else ""."""
        kinds = [self.workload.key.kind]
        if any(autoscaler.is_owned_by_keda for autoscaler in self.autoscalers):
            kinds.append("ScaledObject")
        return next((kind for kind in kinds if self.view.fact(UnwatchedKind, kind_key(kind))), "")

    @property
    def pause(self) -> Note | None:
        """A note that says how reactor is paused for this workload, or None if it is not."""
        return pause_for(self.view, self.policy)

    @property
    def on_spot_since(self) -> float | None:
        """Since when it has had a pod on one spot node, or None if it has none there."""
        nodes = ((pod, self.nodes.get(pod.node)) for pod in self.pods)
        on_spot = (pod for pod, node in nodes if node and not node.is_in(ON_DEMAND))
        return min((pod.scheduled_at or pod.created for pod in on_spot), default=None)

    @property
    def active_pods(self) -> list[Pod]:
        """The pods that are meant to get traffic: all but the preview of a blue-green Rollout."""
        active = self.workload.active_revision
        return [pod for pod in self.pods if active in ("", pod.labels.get(ROLLOUT_HASH_LABEL))]

    @property
    def revisions(self) -> set[str]:
        """The uids of its pods' owners, and of the newest ReplicaSet, which may have no pod yet."""
        newest = self.newest_replica_set
        return {pod.owner_uid for pod in self.pods} | ({newest.uid} if newest else set())

    @property
    def newest_replica_set(self) -> ReplicaSet | None:
        """The ReplicaSet that a Deployment is rolling towards, or has arrived at."""
        numbered = (one for one in self.replica_sets if one.revision)
        return max(numbered, key=lambda one: one.revision, default=None)

    def budgets_of(self, pod: Pod) -> list[Budget]:
        """Return the PodDisruptionBudgets that select the pod."""
        return [one for one in self.budgets if one.selector and one.selector.matches(pod.labels)]

    def pods_of_same_revision(self, pod: Pod) -> list[Pod]:
        """Return the pods that have the same owner as this one, itself included."""
        return [one for one in self.pods if one.owner_uid == pod.owner_uid]

    def signals_on(self, node: str) -> list[Signal]:
        """Return the signals about the node, without the causes that this workload has off."""
        signals = self.signals.get(node, ())
        return [signal for signal in signals if signal.cause in self.causes]

    def is_leaving(self, node: str) -> bool:
        """Say whether this workload's pods have to leave the node, sooner or later."""
        return any(must_leave(signal) for signal in self.signals_on(node))

    def is_being_drained(self, pod: Pod) -> bool:
        """Say whether the pod's eviction was refused on a node that something is removing."""
        is_pressed = any(not can_wait(signal) for signal in self.signals.get(pod.node, ()))
        return is_pressed and self.eviction_refused_at(pod) is not None

    def signals_for(self, pod: Pod) -> list[Signal]:
        """Return the signals about the pod's node, and the pod's triggers that have not lapsed.

        During a real drain, those that cannot wait are marked `evicting`, which makes them more
        urgent.
        """
        live = (one for one in self.triggers_of(pod) if not self.has_lapsed(one.cause, one.time))
        signals = [*self.signals_on(pod.node), *live]
        if any(rules_for(one.cause).evicts_pod for one in signals) and self.is_being_drained(pod):
            return [one if can_wait(one) else one.with_fields(evicting=True) for one in signals]
        return signals

    def has_lapsed(self, cause: Cause, time: float) -> bool:
        """Say whether a trigger that was set at `time` is too old to start a move."""
        linger = rules_for(cause).lingers_for
        return self.view.has_passed(time + self.policy.timeout + linger)

    def eviction_refused_at(self, pod: Pod) -> float | None:
        """Return when the webhook refused the pod's eviction, or None if there is no such note.

        The refusal is returned even if that drain has been given up since.
        """
        unstored = self.view.fact(RefusedEviction, pod.key)
        if unstored and unstored.pod_uid == pod.uid:
            return unstored.at
        return dict(pod.move_triggers).get(Cause.EVICTION)

    def triggers_of(self, pod: Pod) -> list[Signal]:
        """Return the pod's refused eviction and request to move as signals, even if they lapsed.

        An uncordon withdraws the evictions of the drain that it ends.
        """
        withdrawn = self.uncordoned_at.get(pod.node, 0.0)
        times = {**dict(pod.move_triggers), Cause.EVICTION: self.eviction_refused_at(pod)}
        return [
            Signal(cause, rules_for(cause).pod_trigger_source, time, received_at=time)
            for cause, time in times.items()
            if time is not None
            and cause in self.causes
            and pod.node in self.nodes
            and (time > withdrawn or not rules_for(cause).ends_with_uncordon)
            and self.view.has_passed(time - _CLOCK_SKEW)
        ]

    def market_to_leave(self, record: MoveRecord) -> str:
        """Return the market that the move's spare has to stay out of, or else "".

        A *market* is a spot instance type in one zone. An *early* move leaves the market of a node
        that is only likely to go, and a return to spot leaves `ON_DEMAND`. Once the old pod has to
        go in any case, any node is better than none.
        """
        node = self.nodes.get(record.node)
        if not (record.early or record.to_spot) or record.deadline or not (node and node.ready):
            return ""
        old = next((pod for pod in self.pods if pod.uid == record.pod_uid), None)
        if old is None and any(pod.unschedulable for pod in self.pods):
            return ""
        signals = self.signals_for(old) if old else self.signals_on(node.name)
        if not all(can_wait(one) or rules_for(one.cause).is_requested_by_person for one in signals):
            return ""
        return ON_DEMAND if record.to_spot else node.market

    def seconds_to_stop(self, pod: Pod) -> float:
        """Return the seconds that the pod is given to shut down in, before its node's deadline.

        Unless `reactor/stop-time` sets it, that is the pod's termination grace period, but at most
        a quarter of the spot notice. A pod whose toleration runs out needs no such time.
        """
        timed = [one for one in self.signals.get(pod.node, ()) if one.deadline is not None]
        if timed and all(is_from_toleration(one.source) for one in timed):
            return _TIME_TO_REMOVE
        node = self.nodes.get(pod.node)
        notice = notice_seconds(self.settings, node) if node else SPOT_NOTICE_SECONDS
        stated = self.policy.stop_time
        return min(pod.termination_grace, notice / 4) if stated is None else stated

    def node_launch_time(self, pod: Pod) -> float:
        """Return the seconds to launch a node like the pod's, as observed or else as configured."""
        node = self.nodes.get(pod.node)
        return (learned_launch(self.view, node) if node else None) or self.settings.node_launch

    def is_serving(self, pod: Pod) -> bool:
        """Say whether the pod and its node are both Ready.

        The pod's own condition is not enough, as it stays Ready for a while after its node has
        died.
        """
        return pod.ready and self.is_on_ready_node(pod)

    def is_on_ready_node(self, pod: Pod) -> bool:
        node = self.nodes.get(pod.node)
        return node is not None and node.ready

    def is_being_shut_down(self, pod: Pod) -> bool:
        """Say whether the pod's kubelet is stopping it for a shutdown, or is just about to."""
        node = self.nodes.get(pod.node)
        if node is None:
            return False
        real = (one for one in self.signals.get(node.name, ()) if one.source != DRILL)
        has_notice = any(rules_for(one.cause).reclaims_node for one in real)
        return node.is_shutting_down or (node.shuts_down_on_notice and has_notice)

    def answers_at(self, pod: Pod) -> float | None:
        """Return from when the pod can answer requests, or None if it does not serve.

        That is when it became Ready. But a pod with no readiness probe is Ready as soon as it runs,
        so it is taken to need the whole of `reactor/start-up` from then.
        """
        if pod.ready_since is None or not self.is_serving(pod):
            return None
        declared = self.policy.start_up
        is_loading = declared and container_without_probe(self.view, pod)
        return pod.ready_since + (declared if declared and is_loading else 0.0)

    def answers(self, pod: Pod) -> bool:
        """Say whether the pod is in its Services, and can answer the requests that it gets."""
        at = self.answers_at(pod)
        if at is None or pod.is_out_of_traffic:
            return False
        return at == pod.ready_since or self.view.has_passed(at)

    def available_at(self, pod: Pod) -> float | None:
        """Return when the pod answers and has been Ready for minReadySeconds, if it serves.

        A second is added, since the API rounds times down.
        """
        answers_at = self.answers_at(pod)
        if pod.ready_since is None or answers_at is None:
            return None
        return max(answers_at, pod.ready_since + self.workload.min_ready) + 1

    def can_take_over(self, pod: Pod) -> bool:
        """Say whether another pod may be stopped because this one is there to replace it.

        It has to be available. With `reactor/ready=started` it only has to have started, since it
        cannot get ready until the other pod releases a lock.
        """
        if self.policy.waits_for_lock:
            return pod.started and not pod.deleting and self.is_on_ready_node(pod)
        at = self.available_at(pod)
        if at is None:
            return False
        has_to_wait = self.workload.min_ready or self.answers_at(pod) != pod.ready_since
        return not has_to_wait or self.view.has_passed(at)

    @property
    def has_surplus_pod(self) -> bool:
        """Whether the count has been lowered, and the controller has yet to remove a pod."""
        per_owner = Counter(pod.owner_uid for pod in self.pods).values()
        return any(count > self.workload.replicas for count in per_owner)
