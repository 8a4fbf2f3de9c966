"""The method `scale` for a StatefulSet.

A StatefulSet that is scaled down always removes its highest ordinal, and that is the spare. So the
old pod is evicted instead, and the spare serves while the StatefulSet creates the *successor*,
which has the old pod's name. The count is lowered once the successor is available.
"""

from collections.abc import Iterator

from reactor.methods.method import Step, evict, handing_over, may_evict, moved
from reactor.methods.scale import Scale
from reactor.model import delays
from reactor.model.node_groups import NodeSupply
from reactor.model.objects import Pod
from reactor.model.reasons import Note, Reason
from reactor.scheduling.node_autoscalers import can_add_nodes, node_supply
from reactor.scheduling.placeholders import placeholder_for, why_no_placeholder
from reactor.scheduling.room import room_in
from reactor.scheduling.trial import Preempts
from reactor.workload import budgets
from reactor.workload.running_move import RunningMove
from reactor.workload.second_copy import spare_for
from reactor.workload.snapshot import Snapshot


class ScaleByOrdinal(Scale):
    """Moves a StatefulSet's pod with two new pods: a temporary spare, and then the successor."""

    def refusals(self, snapshot: Snapshot, pod: Pod) -> Iterator[Note]:
        yield from super().refusals(snapshot, pod)
        shut = budgets.blocking_despite_spares(snapshot, pod, spares=1)
        if shut and not shut.forbids_all_disruption:
            message = f"The budget {shut.name} stays closed even with a spare"
            yield Note(Reason.DO_NOT_DISRUPT, f"{message}, and this kind of pod has to be evicted")

    def new_pods(self, snapshot: Snapshot, pod: Pod) -> list[Pod]:
        return [spare_for(snapshot, pod, snapshot.workload.replicas), pod]

    def why_old_pod_must_stay(self, move: RunningMove) -> str:
        """Say why the old pod must stay, if its successor would find no node. Otherwise return "".

        The spare would then be left to serve for good. Under a deadline this does not apply, since
        the old pod is lost in any case.
        """
        old, node, view = move.pods.old, move.pods.node, move.view
        if old is None or node is None or not move.pods.node_is_leaving or move.record.deadline:
            return ""
        if can_add_nodes(view, node):
            return ""
        others = [pod for pod in move.snapshot.pods if pod.node and pod is not old]
        if room_in(view).first_without_room([old], lambda _: others, Preempts.LOWER_PRIORITY):
            return f"no other node has room for the next pod {old.name}"
        return ""

    def wants_placeholder(self, move: RunningMove) -> bool:
        """Say whether to ask for the successor's room, in case something would add a node."""
        old, node, view = move.pods.old, move.pods.node, move.view
        if old is None or node is None or not move.pods.has_all_spares:
            return False
        if placeholder_for(view, old.name, old.uid):
            return True
        can_ask = node_supply(view, node) is NodeSupply.UNKNOWN and not why_no_placeholder(
            view, old
        )
        return can_ask and bool(self.why_old_pod_must_stay(move))

    def spare_replaces_old_pod(self) -> bool:
        return False

    def has_spare(self, move: RunningMove) -> bool:
        return move.record.ready_at is not None

    def hand_over(self, move: RunningMove) -> Step:
        """Evict the old pod, wait until its successor gets traffic, and then lower the count."""
        pods, highest = move.pods, _highest_ordinals(move)
        leavers = pods.old_pods or highest
        is_updating = any(map(pods.is_outdated, (*highest, *pods.available_without(*leavers))))
        if move.workload.update_revision == "?" or (is_updating and move.record.baseline == 1):
            # The update replaces one pod at a time, and needs the other to serve meanwhile.
            return Step(handing_over("An update is replacing its pods"))
        if pods.old:
            if why := self.why_old_pod_must_stay(move):
                return Step(handing_over(f"The old pod stays, since {why}"))
            if not pods.enough_pods_without(pods.old) or not may_evict(move, pods.old):
                return Step(handing_over(f"Its budget does not let pod {pods.old.name} go yet"))
            if _is_left_to_drainer(move, pods.old):
                status = handing_over(f"The drain may evict pod {pods.old.name} now")
                return Step(status, removes=(pods.old,))
            return evict(move, pods.old)
        if not pods.enough_pods_without(*highest):
            return Step(handing_over(f"Too few pods would be left: {pods.why_no_spare()}"))
        successors = [pod for pod in pods.new_pods if pod not in highest]
        arrived = max((move.snapshot.available_at(pod) or 0.0 for pod in successors), default=0.0)
        overlap = move.traffic.registration
        if overlap and not move.view.has_passed(arrived + overlap):
            return Step(handing_over("The spare runs until the new pod gets its traffic"))
        return self._lower(move, moved(move, successors), highest)

    def undo(self, move: RunningMove, outcome: Note) -> Step:
        """Lower the count, unless that would remove a spare that serves and is needed."""
        highest = _highest_ordinals(move)
        serving = [pod for pod in highest if move.pods.is_serving(pod)]
        if serving and not move.pods.enough_pods_without(*highest):
            message = f"Scaling back would remove pod {serving[0].name}, which is needed"
            return Step(Note(Reason.STUCK, message))
        return self._lower(move, outcome, highest)


def _is_left_to_drainer(move: RunningMove, old: Pod) -> bool:
    """Say whether reactor should wait a little longer for the drainer to evict the old pod.

    kubectl retries an eviction by name. If reactor evicted the pod, the next try would hit the
    successor. Isolating the pod uses up this wait. That does no harm, since the drainer is then
    held by the webhook, which answers its next try with 404.
    """
    is_refused = move.snapshot.eviction_refused_at(old) is not None
    if not is_refused and not (move.pods.node and move.pods.node.unschedulable):
        return False
    until = (move.timer_ends or 0.0) + min(delays.DRAINERS_RETRY, move.policy.timeout / 2)
    deadline = move.record.deadline
    return not move.view.has_passed(
        until if deadline is None else min(until, deadline - move.snapshot.seconds_to_stop(old))
    )


def _highest_ordinals(move: RunningMove) -> list[Pod]:
    """Return the pods that raising the count has added, and that lowering it will remove."""
    first = (move.workload.first_ordinal or 0) + move.record.baseline
    names = {f"{move.workload.name}-{first + number}" for number in range(move.record.spares)}
    return [pod for pod in move.pods.counted_pods if pod.name in names]
