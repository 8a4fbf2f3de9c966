"""Offers: moves that open a closed budget, so that Karpenter may consolidate the node.

An offer waits for Karpenter to take the node, never adds one, and is not soon repeated in vain.
"""

import math
from dataclasses import replace

from reactor.causes.node_pools import allowed_disruptions, why_no_consolidation
from reactor.model import delays
from reactor.model.notices import Cause
from reactor.model.objects import Node, Pod
from reactor.model.reasons import Note, Reason
from reactor.model.records import Backoff, MoveRecord
from reactor.scheduling.room import requested_on, room_in
from reactor.store.view import View

_A_LAUNCH = 120.0  # a node that replaces the one taken has joined its pool by then
_LONGEST_SETTLING = 900.0  # an offer costs a second replica for as long as it is open


def why_pointless(view: View, node: Node, singletons: int) -> str:
    if singletons > view.settings.max_paced_surges:
        return f"its {singletons} singletons are more than --max-paced-surges"
    if pool := view.pool_of(node):
        if policy := why_no_consolidation(view, pool, node):
            return f"{pool.key} {policy}"
        if allowed_disruptions(view, pool, Cause.BLOCKED) == 0:
            return f"{pool.key} allows no consolidation now"
    requested, capacity = requested_on(view, node), dict(node.capacity)
    for name in ("cpu", "memory"):
        if requested.get(f"requests.{name}", 0.0) > capacity.get(f"requests.{name}", 0.0) / 2:
            return f"more than half of its {name} is requested"
    pods = [pod for pod in view.pods_on(node.name) if not pod.belongs_to_node]
    # A reserve that lost its place would have a node launched.
    if without_room := room_in(view).first_without_room(
        pods, view.pods_of_same_owner, preempt=False
    ):
        return f"{without_room.key} fits on no other node that stays"
    return ""


def with_its_pool(view: View, record: MoveRecord, node: Node, last: Backoff | None) -> MoveRecord:
    pool = view.pool_of(node) if record.cause.is_offer else None
    if pool is None:
        return record
    failed = last.count if last and last.cause.is_offer and not has_shrunk(view, last) else 0
    return replace(
        record, offers_failed=failed, pool=pool.name, pool_size=view.pool_size(pool.name)
    )


def open_for(view: View, record: MoveRecord, node: Node | None) -> float:
    """Karpenter counts on no room on the spare's node until `consolidateAfter` has passed."""
    if not record.cause.is_offer:
        return 0.0
    pool = view.pool_of(node) if node else None
    return view.settings.offer_hold + min(pool.consolidate_after if pool else 0, _LONGEST_SETTLING)


def why_it_ends(view: View, record: MoveRecord, node: Node, spares: list[Pod]) -> Note | None:
    """The outcome, if an open offer has to be withdrawn or has been declined."""
    if unschedulable := next((pod for pod in spares if pod.unschedulable), None):
        message = f"Pod {unschedulable.name} fits on no node: {unschedulable.why_not_running}"
        return Note(Reason.OFFER_WITHDRAWN, message)
    # Karpenter needs every budget on the node open at the same time.
    for backoff in node.own_record.backoffs:
        is_same_offer = backoff.cause.is_offer and backoff.at >= record.started
        if is_same_offer and backoff.reason in (Reason.OFFER_WITHDRAWN, Reason.TIMED_OUT):
            return Note(Reason.OFFER_WITHDRAWN, f"Another workload cannot leave node {node.name}")
    others = (
        view.record_of(one)
        for one in view.workloads_on(node.name)
        if one.uid != record.workload_uid
    )
    offers = [one for one in others if one and one.cause.is_offer]
    last_ready = max(one.ready_at or math.inf for one in (record, *offers))
    if view.has_passed(last_ready + open_for(view, record, node)):
        return Note(Reason.OFFER_DECLINED, f"Karpenter did not take node {node.name}")
    return None


def has_shrunk(view: View, backoff: Backoff) -> bool:
    return bool(backoff.pool) and view.pool_size(backoff.pool) < backoff.pool_size


def is_forgotten(view: View, backoff: Backoff) -> bool:
    """An offer's back-off is kept after its end, for the next to double."""
    if has_shrunk(view, backoff) and view.has_passed(backoff.at + _A_LAUNCH):
        return True
    return view.has_passed((backoff.until or backoff.at) + delays.OFFER.longest)
