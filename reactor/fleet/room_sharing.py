"""Shares the room on the nodes that stay between all moves.

A move is *required* if its pod is going whatever reactor does. Any other move is *optional*. The
moves are placed in one trial, in order: required ones before optional ones, and the nearest
deadline first. A move waits if the room that it would take is claimed by one before it.

A required move that fits nowhere goes ahead, since its Pending pod may get a node launched. An
optional one must not preempt a workload or take that node. So it waits, asks for a node with a
placeholder, or is called off if it is running already.

A drill acts as a required move, but comes after the real ones.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from reactor.causes import early_moves, rules_for
from reactor.fleet.next_drain import NextDrains
from reactor.model.node_groups import NodeSupply
from reactor.model.objects import Key, Pod
from reactor.model.phases import Phase
from reactor.model.reasons import Note, Reason
from reactor.protection.room import lack_of_room
from reactor.scheduling.open_nodes import any_node
from reactor.scheduling.room import room_in
from reactor.scheduling.trial import Preempts, Trial
from reactor.store.facts import GiveWay, MoveRequest, WantedPlaceholder, placeholder_task
from reactor.store.view import View

_CAN_GIVE_WAY = (Phase.STARTING, Phase.OVERLAPPING)
_CLAIMED = Note(Reason.WAITING_FOR_ROOM, "A move that comes before it needs the room")


@dataclass(slots=True)
class Shares:
    """What each move may do about room."""

    waiting: dict[Key, Note] = field(default_factory=dict)  # why it gets no permission
    asking: list[Key] = field(default_factory=list)  # while a placeholder asks for a node
    giving_way: list[GiveWay] = field(default_factory=list)
    placeholders: list[WantedPlaceholder] = field(default_factory=list)


def share_room(view: View, requests: Sequence[MoveRequest]) -> Shares:
    """Return the shares for these requests, none of which is waiting for anything else."""
    if _are_all_alike(requests):
        return Shares()
    drained = {one.node for one in requests if one.is_required and one.node_is_leaving}

    def is_required(request: MoveRequest) -> bool:
        return request.is_required or (request.node in drained and request.node_is_leaving)

    def order(request: MoveRequest) -> tuple[object, ...]:
        return (
            not request.demand.has_claimed_place,
            not is_required(request),
            request.is_only_a_drill,
            request.deadline or math.inf,
            request.phase is Phase.QUEUED,
            view.fact(GiveWay, request.key) is None,
            -len(request.demand.new_pods),  # a StatefulSet frees half of its room again
            request.key,
        )

    sharing = _Sharing(view, requests)
    for request in sorted(requests, key=order):
        if is_required(request) or not request.makes_spare:
            sharing.serve_required(request)
        elif request.phase is Phase.QUEUED:
            sharing.serve_optional_queued(request)
        else:
            sharing.serve_optional_running(request)
    for drill in (one for one in requests if one.is_only_a_drill and one.demand.place):
        sharing.call_off_if_in_the_way(drill)
    return sharing.shares


def why_no_room_is_coming(view: View, request: MoveRequest) -> Note | None:
    """Return a refusal if a paced move fits nowhere and would get no node, so needs no turn."""
    demand = request.demand
    if (
        demand.supply is NodeSupply.YES
        or _can_ask(request)
        or not rules_for(request.cause).must_leave
    ):
        return None
    return None if _claim(view, Trial(room_in(view)), request) else _no_room(request)


def _are_all_alike(requests: Sequence[MoveRequest]) -> bool:
    """Say whether no move has a better right to room than another, as in one drain or reclaim.

    That saves the trial when the most moves start at once.
    """

    def needs_only_a_spare(request: MoveRequest) -> bool:
        return request.is_required and request.makes_spare and request.key.kind != "StatefulSet"

    has_deadline = {request.deadline is not None for request in requests}
    return len(has_deadline) < 2 and all(map(needs_only_a_spare, requests))


class _Sharing:
    """Serves the requests one after another, and remembers what each has claimed."""

    def __init__(self, view: View, requests: Sequence[MoveRequest]) -> None:
        self._view, self._room, self.shares = view, room_in(view), Shares()
        # The room that really is free: that of the running moves' placeholders is not.
        self._before_claims = Trial(self._room)
        running = [one for one in requests if one.phase is not Phase.QUEUED]
        for placeholder in filter(None, map(self._placeholder_of, running)):
            self._before_claims.take(placeholder, placeholder.node)
        self._claimed = self._before_claims.copy()
        self._claimed_places = {one.demand.place for one in running if one.demand.has_claimed_place}
        self._without_room: list[MoveRequest] = []  # the required moves that fit nowhere
        self._next_drains = NextDrains(view, running)

    def serve_required(self, request: MoveRequest) -> None:
        demand, placeholder = request.demand, self._placeholder_of(request)
        is_running, must_wait = request.phase is not Phase.QUEUED, False
        if is_running and placeholder and placeholder.node:
            # It may have landed on room that an earlier placeholder has just freed for its pod.
            must_wait = not demand.has_claimed_place and self._claimed.is_overbooked(
                placeholder.node
            )
        elif demand.has_claimed_place:
            for pod in demand.new_pods:
                self._claimed.take(pod, demand.place)
        else:
            must_wait = self._claim_or_wait(request)
        if must_wait:
            self.shares.waiting[request.key] = _CLAIMED
        elif is_running:
            self._grant_placeholder(request, is_optional=False)

    def _claim_or_wait(self, request: MoveRequest) -> bool:
        """Claim what room there is for a required move. Return True if it has to wait instead."""
        after = self._claimed.copy()
        if not _claim(self._view, after, request, may_preempt=True):
            has_time = not request.deadline or request.is_only_a_drill
            is_queued_with_time = request.phase is Phase.QUEUED and has_time
            can_wait = is_queued_with_time or request.phase is Phase.FINDING_PLACE
            if can_wait and self._would_take_claimed_room(request):
                return True
            self._without_room.append(request)
        self._claimed = after
        return False

    def _would_take_claimed_room(self, request: MoveRequest) -> bool:
        """Say whether the scheduler would find room for a move that has none in the trial.

        A spare would also get a place that is ready, by preempting its placeholder. The pod that
        the place is for may already be down.
        """
        demand = request.demand
        if _claim(self._view, self._before_claims.copy(), request, may_preempt=True):
            return True
        if not (request.makes_spare and demand.new_pods and self._claimed_places):
            return False
        nodes = Trial(self._room).places_for(demand.new_pods[0], demand.replica_nodes)
        return any(node.name in self._claimed_places for node in nodes)

    def serve_optional_running(self, request: MoveRequest) -> None:
        if not self.call_off_if_in_the_way(request):
            _claim(self._view, self._claimed, request)
            self._grant_placeholder(request, is_optional=True)

    def call_off_if_in_the_way(self, request: MoveRequest) -> bool:
        """Have a running move give way if a required one needs its room. Say whether it does."""
        earlier = self._view.fact(GiveWay, request.key)
        may_give_way = earlier or request.phase in _CAN_GIVE_WAY or request.is_only_a_drill
        rival = self._give_room_to_rival(request) if may_give_way else None
        if to := (earlier.to if earlier else rival):  # once begun, it is not taken back
            self.shares.giving_way.append(GiveWay(key=request.key, to=to))
        return to is not None

    def serve_optional_queued(self, request: MoveRequest) -> None:
        after = self._claimed.copy()
        if _claim(self._view, after, request):
            refusal = self._why_not_take_room(request)
            # A placeholder that has found the room is deleted first; the claim stands meanwhile.
            if refusal is None or refusal.reason is Reason.SETTLING:
                self._claimed = after
                self._next_drains.note_move(request)
        else:
            refusal = self._wait_or_ask_for_node(request)
        if refusal:
            self.shares.waiting[request.key] = refusal

    def _why_not_take_room(self, request: MoveRequest) -> Note | None:
        if not _tries_without_room(request):
            next_drain = self._next_drains.after_fullest_other_node(request, self._claimed)
            if next_drain and not _claim(self._view, next_drain.trial, request):
                message = (
                    f"The room is kept for node {next_drain.node}, in case that is drained first"
                )
                return Note(Reason.WAITING_FOR_ROOM, message)
        if self._placeholder_of(request):
            return Note(Reason.SETTLING, "Deleting its placeholder")
        return None

    def _wait_or_ask_for_node(self, request: MoveRequest) -> Note | None:
        """Return why an optional move with no room waits, and have a placeholder ask for it."""
        view = self._view
        if any(_would_use_same_nodes(view, rival, request) for rival in self._without_room):
            return _CLAIMED
        if self._placeholder_of(request) is None and _claim(
            view, self._before_claims.copy(), request
        ):
            return _CLAIMED
        would_preempt = _claim(view, Trial(self._room), request, may_preempt=True)
        if _tries_without_room(request) and not (would_preempt or request.market):
            return None
        if not _can_ask(request):
            return _no_room(request)
        self.shares.asking.append(request.key)
        placeholder = self._placeholder_of(request)
        # One whose node has begun to leave is deleted, and the next one lands elsewhere.
        if not (placeholder and placeholder.node) or placeholder.node in self._room.open_nodes:
            self._grant_placeholder(request, is_optional=True)
        lacking = _no_room(request).message if request.market else "No other node has room"
        reason = (
            Reason.NO_OTHER_MARKET
            if request.is_early and request.market
            else Reason.WAITING_FOR_ROOM
        )
        return Note(reason, f"{lacking}, so a placeholder is asking for a node")

    def _give_room_to_rival(self, request: MoveRequest) -> Key | None:
        """Return a required move that is Pending, and would gain if this one were called off."""
        has_pending_spare = any(pod.unschedulable for pod in self._pods_of(request))
        placed = list(request.demand.placed_spares)
        if (placeholder := self._placeholder_of(request)) and placeholder.node:
            placed.append(placeholder)
        for rival in filter(self._cannot_wait_for_room, self._without_room):
            if rival.is_only_a_drill and request.is_only_a_drill:
                continue
            after = self._claimed.copy()
            for pod in placed:
                after.take(pod, pod.node, copies=-1)
            if placed and _claim(self._view, after, rival, may_preempt=True):
                self._claimed = after
                self._without_room.remove(rival)
                return rival.key
            if has_pending_spare and _would_use_same_nodes(self._view, rival, request):
                return rival.key
        return None

    def _cannot_wait_for_room(self, request: MoveRequest) -> bool:
        """Say whether the scheduler has found it no node, and no new one will come in time."""
        pods = (*self._pods_of(request), *filter(None, [self._placeholder_of(request)]))
        is_pending = any(pod.unschedulable and not pod.nominated_node for pod in pods)
        return is_pending and (
            bool(request.deadline) or request.demand.supply is not NodeSupply.YES
        )

    def _pods_of(self, request: MoveRequest) -> list[Pod]:
        return self._view.pods_of_same_owner(request.template_pod) if request.template_pod else []

    def _placeholder_of(self, request: MoveRequest) -> Pod | None:
        wish = request.demand.placeholder
        return self._view.placeholder(wish.name) if wish else None

    def _grant_placeholder(self, request: MoveRequest, is_optional: bool) -> None:
        if wish := request.demand.placeholder:
            key = placeholder_task(self._view.settings.placeholders.namespace, wish.name)
            self.shares.placeholders.append(
                WantedPlaceholder(key=key, workload=request.key, wish=wish, is_optional=is_optional)
            )


def _claim(view: View, trial: Trial, request: MoveRequest, may_preempt: bool = False) -> bool:
    """Place the request's new pods in the trial, and say whether all of them have fitted.

    An early move and a return to spot leave the reserve alone, which is kept for a real notice.
    """
    demand = request.demand
    preempts = Preempts.NOTHING if request.is_early or request.market else Preempts.RESERVE
    among = early_moves.in_safer_market(view, request.market) if request.market else any_node
    if may_preempt:
        preempts = Preempts.LOWER_PRIORITY
    fitting = trial.place_copies(demand.new_pods, demand.replica_nodes, preempts, among)
    return fitting == len(demand.new_pods)


def _tries_without_room(request: MoveRequest) -> bool:
    """Say whether an optional move has reason to go ahead where room is short."""
    demand, is_asked_for = request.demand, rules_for(request.cause).is_requested_by_person
    return demand.supply is NodeSupply.YES or demand.may_be_drained_unseen or is_asked_for


def _can_ask(request: MoveRequest) -> bool:
    return request.demand.placeholder is not None and request.demand.supply is not NodeSupply.NO


def _would_use_same_nodes(view: View, rival: MoveRequest, request: MoveRequest) -> bool:
    """Say whether the rival could use a node like the one that the request is leaving."""
    node = view.node(request.node)
    return node is not None and rival.placement.selects(node.labels)


def _no_room(request: MoveRequest) -> Note:
    if request.market:
        return early_moves.no_other_market(request.market)
    why = "A spare would fit on no other node, and nothing is evicting the pod yet"
    is_unknown = request.demand.supply is NodeSupply.UNKNOWN
    return lack_of_room(NodeSupply.UNKNOWN if is_unknown else NodeSupply.NO, why)
