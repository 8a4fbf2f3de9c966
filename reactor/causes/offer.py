"""The cause `blocked`: Karpenter cannot consider a node, because a closed budget holds its pod.

The node is not leaving. reactor adds a spare, which opens the budget, and so *offers* the node to
Karpenter. If Karpenter takes it, the move goes on as in any drain. If not, the spare is removed
again. An offer never adds a node, and one that was made in vain is not repeated for hours.
"""

import math

from reactor.causes.node_pools import allowed_disruptions, why_no_consolidation
from reactor.causes.rules import CauseRules
from reactor.model import delays
from reactor.model.delays import Delay
from reactor.model.notices import Cause
from reactor.model.objects import Node, Pod
from reactor.model.reasons import Note, Reason
from reactor.model.records import Backoff, MoveRecord
from reactor.scheduling.open_nodes import requested_on
from reactor.scheduling.room import room_in
from reactor.scheduling.trial import Preempts
from reactor.store.view import View

_SECONDS_TO_LAUNCH = 120.0  # by then a node that replaces the one taken has joined its pool
_LONGEST_SETTLING = 900.0  # an offer costs a second replica for as long as it is open
_FAILED = (Reason.OFFER_WITHDRAWN, Reason.TIMED_OUT)


class Offer(CauseRules):
    """Both pods run until Karpenter takes the node, or until `--offer-hold` has passed."""

    can_wait = True
    must_leave = False
    karpenter_reason = "Underutilized"

    def headline(self, pod: str, node: str) -> str:
        return f"Node {node} may be consolidated"

    def why_not_worth_moving(self, view: View, node: Node, workloads: int) -> str:
        """Say why Karpenter would not take the node even with its budgets open."""
        if workloads > view.settings.max_paced_surges:
            return f"its {workloads} singletons are more than --max-paced-surges"
        if pool := view.pool_of(node):
            if setting := why_no_consolidation(view, pool, node):
                return f"{pool.key} {setting}"
            if allowed_disruptions(view, pool, self.karpenter_reason) == 0:
                return f"{pool.key} allows no consolidation now"
        requested, capacity = requested_on(view, node), dict(node.capacity)
        for name in ("cpu", "memory"):
            if requested.get(f"requests.{name}", 0.0) > capacity.get(f"requests.{name}", 0.0) / 2:
                return f"more than half of its {name} is requested"
        pods = [pod for pod in view.pods_on(node.name) if not pod.belongs_to_node]
        # Preempting the reserve would only have a node launched for the reserve.
        without_room = room_in(view).first_without_room(
            pods, view.pods_of_same_owner, Preempts.NOTHING
        )
        return f"{without_room.key} fits on no other node that stays" if without_room else ""

    def complete_record(
        self, view: View, record: MoveRecord, node: Node, last_backoff: Backoff | None
    ) -> MoveRecord:
        """Note the size of the node's pool, to tell later whether the offer has saved a node."""
        pool = view.pool_of(node)
        if pool is None:
            return record
        failed = 0
        if last_backoff and _is_offer(last_backoff) and not _has_shrunk(view, last_backoff):
            failed = last_backoff.count
        return record.with_fields(
            offers_failed=failed, pool=pool.name, pool_size=view.pool_size(pool.name)
        )

    def extra_overlap_seconds(self, view: View, node: Node | None) -> float:
        """Return how long the offer stays open.

        Karpenter does not count on the room of the spare's node until the pool's
        `consolidateAfter` has passed, so that time is added.
        """
        pool = view.pool_of(node) if node else None
        settling = min(pool.consolidate_after if pool else 0, _LONGEST_SETTLING)
        return view.settings.offer_hold + settling

    def why_call_off(
        self, view: View, record: MoveRecord, node: Node, spares: list[Pod]
    ) -> Note | None:
        """Return the outcome if the offer has to be withdrawn, or Karpenter has let it pass.

        Karpenter needs every budget on the node to be open at once. So the offers of all the
        workloads on a node last until the latest has had its time, and fail together.
        """
        if homeless := next((pod for pod in spares if pod.unschedulable), None):
            message = f"Pod {homeless.name} fits on no node: {homeless.why_not_running}"
            return Note(Reason.OFFER_WITHDRAWN, message)
        others = [one for one in view.workloads_on(node.name) if one.uid != record.workload_uid]
        for backoff in (backoff for one in others for backoff in view.state_of(one).backoffs):
            is_same_offer = backoff.node_uid == node.uid and backoff.at >= record.started
            if is_same_offer and _is_offer(backoff) and backoff.reason in _FAILED:
                message = f"Another workload cannot leave node {node.name}"
                return Note(Reason.OFFER_WITHDRAWN, message)
        offers = [one for one in map(view.record_of, others) if one and _is_offer(one)]
        last_ready = max(one.ready_at or math.inf for one in (record, *offers))
        if view.has_passed(last_ready + self.extra_overlap_seconds(view, node)):
            return Note(Reason.OFFER_DECLINED, f"Karpenter did not take node {node.name}")
        return None

    def backoff_delay(self, usual: Delay) -> Delay:
        return delays.OFFER

    def backoff_covers(self, view: View, backoff: Backoff, new_cause: CauseRules) -> bool:
        """A failed offer holds back only further offers, and only until the pool has shrunk."""
        return new_cause is self and not _has_shrunk(view, backoff)

    def keeps_backoff(self, view: View, backoff: Backoff, node_is_leaving: bool) -> bool:
        """Keep it for a day after its end, so that the wait after the next failure is doubled."""
        if _has_shrunk(view, backoff) and view.has_passed(backoff.at + _SECONDS_TO_LAUNCH):
            return False
        return not view.has_passed((backoff.until or backoff.at) + delays.OFFER.longest)


def _is_offer(stored: MoveRecord | Backoff) -> bool:
    return stored.cause is Cause.BLOCKED


def _has_shrunk(view: View, backoff: Backoff) -> bool:
    """Say whether the pool has fewer nodes than when the offer behind this back-off was made."""
    return bool(backoff.pool) and view.pool_size(backoff.pool) < backoff.pool_size
