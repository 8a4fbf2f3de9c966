"""A running surge, read against a snapshot: which pod is old, which is a spare, which must go."""

import math
from dataclasses import replace

from reactor.core.decision import SetCost
from reactor.core.refusals import wish_to_stay
from reactor.core.snapshot import Snapshot
from reactor.core.upkeep import restore_cost
from reactor.leaving.signals import most_pressing
from reactor.model.durations import format_duration
from reactor.model.notices import Cause, earliest
from reactor.model.objects import FENCE, Node, Pod, Toleration
from reactor.model.reasons import Note, Reason
from reactor.model.records import Surge

_LOWEST_COST = -(2**31)


def needs_fence(node: Node, tolerations: tuple[Toleration, ...]) -> bool:
    return node.fenced or not node.repels(tolerations)


class Move:
    def __init__(self, s: Snapshot, surge: Surge, now: float) -> None:
        self.s, self.stored, self.now = s, surge, now
        node = s.nodes.get(surge.node)
        self.node = node if node and node.uid == surge.node_uid else None  # names are reused
        self.old = next((pod for pod in s.pods if pod.uid == surge.pod_uid), None)
        self.signals = s.signals_on(surge.node) if self.node else []

        # Once a drain has shown in the node's state, the state alone says whether it goes on.
        firm = [x for x in self.signals if not (x.heard and x.cause is Cause.DRAIN)]
        firm = [x for x in firm if x.cause is not Cause.BLOCKED]
        shown = any(not x.heard and not x.cause.paced for x in firm)
        self.heard = surge.heard and not (shown and surge.cause is Cause.DRAIN)
        self.leaving = self.node is not None and (self.heard or bool(firm))
        self.is_offer = (
            surge.cause is Cause.BLOCKED
            and self.old is not None
            and self.node is not None
            and all(x.cause is Cause.BLOCKED for x in self.signals)
        )

        same_revision = [pod for pod in s.pods if pod.owner_uid == surge.revision]
        judged_alone = bool(same_revision) and not surge.restart
        self.peers = same_revision if judged_alone else list(s.pods)
        self.keep = surge.keep if judged_alone else min(surge.baseline, s.workload.replicas)
        self.new = [p for p in self.peers if p is not self.old and p.uid not in surge.siblings]
        self.stranded = [pod for pod in self.new if self._on_leaving_node(pod)]
        self.spares = [p for p in self.new if self.available(p) and p not in self.stranded]
        self.surge, self.news = self._progress()

    def available(self, pod: Pod) -> bool:
        return self.s.available(pod, self.now)

    @property
    def called_off(self) -> bool:
        # If the node itself is gone, the pod's record in the API is all that is left of it.
        node_stays = not self.leaving and self.stored.node in self.s.nodes
        return self.old is not None and node_stays

    @property
    def give_up_at(self) -> float:
        surge, policy = self.surge, self.s.policy
        if surge.ready_at is None:
            return surge.started + policy.timeout
        hold = self.s.rules.offer_hold if surge.cause is Cause.BLOCKED else 0.0
        held_until = surge.ready_at + max(policy.scale_down_after, hold)
        if surge.deadline and self.old and self.asks_to_stay(self.old):
            held_until = max(held_until, surge.deadline)
        return held_until + policy.timeout

    @property
    def fences(self) -> frozenset[str]:
        names = [self.surge.node] if self.leaving else []
        nodes = (self.s.nodes.get(name) for name in (*names, *self.surge.also_leaving))
        return frozenset(
            node.name for node in nodes if node and needs_fence(node, self.tolerations)
        )

    @property
    def tolerations(self) -> tuple[Toleration, ...]:
        return self.s.pods[0].tolerations if self.s.pods else (Toleration(),)

    @property
    def placing(self) -> bool:
        scheduled = sum(1 for pod in self.s.pods if pod.node)
        if self.s.rules.releasing:
            return False
        if self.surge.restart:
            return scheduled < self.s.workload.replicas + (self.old is not None)
        return scheduled < self.surge.replicas

    @property
    def controller_lags(self) -> bool:
        """Its cache is behind, as after an API server's restart, and it would remove the spare."""
        seen = self.s.workload.seen_ready
        return seen is not None and seen < sum(pod.ready for pod in self.peers)

    def asks_to_stay(self, pod: Pod) -> str:
        node = self.s.nodes.get(pod.node)
        if node is None or not node.ready:
            return ""
        return wish_to_stay(self.s, pod, self.surge.baseline, self.now)

    def survivors(self, leaver: Pod | None) -> tuple[Pod, ...]:
        return tuple(pod for pod in self.peers if pod is not leaver and self.available(pod))

    def can_spare(self, leaver: Pod | None) -> bool:
        return len(self.survivors(leaver)) >= self.keep

    def may_evict(self, pod: Pod) -> bool:
        if pod.pinned or self.s.workload.pinned or pod.tolerates(FENCE):
            return False  # its successor would land on the same node, and so on for ever
        budgets = self.s.budgets
        return len(budgets) < 2 and not any(pod.ready and b.holds(pod) for b in budgets)

    def highest_ordinal(self) -> Pod | None:
        workload = self.s.workload
        name = f"{workload.name}-{(workload.first_ordinal or 0) + self.surge.baseline}"
        return next((pod for pod in self.peers if pod.name == name), None)

    def least_needed(self, keep_old: bool) -> Pod | None:
        """The pod that scaling back should remove, or None if it will remove none."""
        if len(self.peers) <= self.keep:
            return None

        def worth(pod: Pod) -> tuple[bool, bool, int, float]:
            if pod is self.old:
                place = 3 if keep_old else 0
            else:
                place = 1 if pod in self.stranded else 2 if pod in self.new else 4
            return self.available(pod), self.s.serving(pod), place, -pod.created

        if not keep_old and self.old and self.can_spare(self.old):
            return self.old
        return min(self.peers, key=worth)

    def steer_to(self, leaver: Pod | None) -> SetCost | None:
        """The next write that makes the ReplicaSet remove this pod, and not the newest one."""
        others = [pod for pod in self.peers if pod is not leaver]
        if marked := next((pod for pod in others if pod.cost_was is not None), None):
            return restore_cost(marked)
        if leaver is None or not leaver.ready or not others:
            return None  # a pod that is not ready goes first anyway
        lowest = min(_cost(pod) for pod in others)
        if _cost(leaver) < lowest or lowest == _LOWEST_COST:
            return None
        was = leaver.cost_was if leaver.cost_was is not None else leaver.cost or ""
        # Only just below: Karpenter counts a node as empty if its pods cost very little.
        return SetCost(leaver, str(lowest - 1), was)

    def goes_first(self, pod: Pod, other: Pod) -> bool:
        """Whether the first pod's node is known to go strictly before the other's."""
        return self._deadline(pod) < self._deadline(other)

    def why_no_spare(self) -> str:
        troubles = (f"pod {pod.name}: {pod.trouble}" for pod in self.new if pod.trouble)
        if words := self.s.workload.failure or next(troubles, ""):
            return words
        if self.stranded:
            return f"pod {self.stranded[0].name} is on the leaving node {self.stranded[0].node}"
        waiting = next((pod for pod in self.peers if not self.available(pod)), None)
        return f"pod {waiting.name} is not available" if waiting else "no new pod has been made"

    def next_change(self) -> float | None:
        """When time alone next changes the picture."""
        times = [self.give_up_at, self.surge.deadline, *(pod.keep_until for pod in self.peers)]
        if self.s.workload.min_ready:
            times += [self.s.available_at(pod) for pod in self.peers]
        return earliest(*(t for t in times if t is not None and self.now < t < math.inf))

    def _deadline(self, pod: Pod) -> float:
        signal = most_pressing(self.s.signals_on(pod.node), pod.grace)
        own = self.surge.deadline if self.node and pod.node == self.node.name else None
        return earliest(own, signal.deadline if signal else None) or math.inf

    def _on_leaving_node(self, pod: Pod) -> bool:
        if pod.node == self.stored.node and self.leaving:
            return True
        pressing = any(not x.cause.paced for x in self.s.signals_on(pod.node))
        return pressing or pod.node in self.stored.also_leaving

    def _progress(self) -> tuple[Surge, tuple[Note, ...]]:
        """The record brought up to date, and what is news in it."""
        surge, now, news = self.stored, self.now, []
        signal = most_pressing(self.signals, self.old.grace if self.old else 0.0)
        deadline = surge.deadline
        if signal and (self.old or deadline is None):
            deadline = earliest(deadline, signal.deadline)
        known = {*surge.also_leaving, *([surge.node] if self.leaving else [])}
        more = {pod.node for pod in self.stranded} - known

        ready_at = surge.ready_at
        if ready_at is None and self.spares:
            spare = self.spares[0]
            since = self.s.available_at(spare) if spare.ready_since else None
            ready_at = max(surge.started, min(now, since or now))
            message = f"Pod {spare.name} is available on node {spare.node}"
            news.append(Note(Reason.SPARE_READY, message, ready_at - surge.noticed))

        serving = [pod.ready_since or now for pod in self.s.pods if self.s.serving(pod)]
        dark_since = None if serving else surge.dark_since or now
        if serving and surge.dark_since is not None:
            news.append(downtime(surge.dark_since, min(now, min(serving) + 1)))

        old_is_lost = self.old is None or self.node is None or not self.node.ready
        too_late = deadline is not None and (
            (ready_at or now) >= deadline or (old_is_lost and not serving and ready_at is None)
        )
        if too_late and not surge.missed:
            message = f"The time of node {surge.node} was up before a spare was available"
            news.append(Note(Reason.DEADLINE_MISSED, message))
        surge = replace(
            surge,
            heard=self.heard,
            deadline=deadline,
            also_leaving=(*surge.also_leaving, *sorted(more)),
            ready_at=ready_at,
            dark_since=dark_since,
            missed=surge.missed or too_late,
        )
        return surge, tuple(news)


def downtime(start: float, end: float) -> Note:
    seconds = max(0.0, end - start)
    return Note(Reason.DOWNTIME, f"No pod was ready for {format_duration(seconds)}", seconds)


def _cost(pod: Pod) -> int:
    try:
        return int(pod.cost or 0)
    except ValueError:
        return 0
