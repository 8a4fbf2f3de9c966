"""Looks for a *place* for the next pod of a workload that can have no spare.

A place is a node that stays, that has room for the next pod, and that has pulled its images. A
placeholder finds it. If reactor cannot create one, any room that it can see has to do.
"""

from collections.abc import Iterator
from typing import NamedTuple

from reactor.causes import can_wait, is_required
from reactor.leaving.node_signals import read_node_signals
from reactor.model.node_groups import NodeSupply
from reactor.model.notices import Signal
from reactor.model.objects import Node, Pod
from reactor.model.records import MoveRecord
from reactor.scheduling.filters import needs_its_own_node, volumes_of
from reactor.scheduling.node_autoscalers import is_removed_by_karpenter, node_supply
from reactor.scheduling.open_nodes import has_space
from reactor.scheduling.placeholders import placeholder_for, why_no_placeholder
from reactor.scheduling.room import room_in
from reactor.store.view import View
from reactor.workload.snapshot import Snapshot

# How long after a deadline the node may still go. If it is there later, the notice was false.
_DEADLINE_TOLERANCE = 60.0


class PlaceSearch(NamedTuple):
    """How far the search for a place has come."""

    node: str = ""  # set once the place is ready
    waiting_for: str = ""  # until then, in words
    is_hopeless: bool = False  # no node is coming, or none has come in good time


def search_place(snapshot: Snapshot, pod: Pod, record: MoveRecord) -> PlaceSearch:
    """Return what the placeholder for this pod's replacement shows."""
    view, node = snapshot.view, snapshot.nodes.get(pod.node)
    placeholder = placeholder_for(view, pod.name, pod.uid)
    if placeholder is None and (why := why_no_placeholder(view, pod)):
        if room := visible_room(snapshot, pod):
            return PlaceSearch(room.name)
        is_coming = node is not None and is_removed_by_karpenter(view, node)
        return PlaceSearch("", f"no other node has room, and {why}", is_hopeless=not is_coming)
    if placeholder and placeholder.node and is_usable(view, placeholder.node, pod):
        if placeholder.has_tried_all_images:
            return PlaceSearch(placeholder.node)
        return PlaceSearch("", f"node {placeholder.node} is pulling its images")
    if placeholder is None or not placeholder.unschedulable or placeholder.nominated_node:
        return PlaceSearch("", "a placeholder is asking for room")
    supply = node_supply(view, node) if node else NodeSupply.UNKNOWN
    is_hopeless = supply is NodeSupply.NO and not may_get_room(snapshot, pod)
    if supply is not NodeSupply.YES and not is_hopeless:
        is_hopeless = view.has_passed(record.started + 2 * snapshot.node_launch_time(pod))
    waiting_for = f"its placeholder has no node: {placeholder.why_not_running}"
    return PlaceSearch("", waiting_for, is_hopeless)


def may_get_room(snapshot: Snapshot, pod: Pod) -> bool:
    """Say whether a node has room for the next pod, or an optional move might give some up."""
    if visible_room(snapshot, pod):
        return True
    records = filter(None, map(snapshot.view.record_of, snapshot.view.moving_workloads()))
    signals = (
        Signal(one.cause, "", one.started, one.deadline) for one in records if one.makes_spare
    )
    return not all(map(is_required, signals))


def keeps_place(view: View, pod: Pod, place: str) -> bool:
    """Say whether a place that was ready still stays, and still has room for the next pod."""
    node = view.node(place)
    if node is None or not is_usable(view, place, pod):
        return False
    placeholder = placeholder_for(view, pod.name, pod.uid)
    return placeholder.node == place if placeholder else has_space(view, node, pod)


def is_usable(view: View, name: str, pod: Pod) -> bool:
    """Say whether the pod's replacement could be scheduled on this node, and stay there."""
    node, node_signals = view.node(name), read_node_signals(view, name)
    if node is None or not node.ready or node.fenced or node.repels(pod.placement):
        return False
    return node_signals is None or all(map(can_wait, node_signals.due))


def visible_room(snapshot: Snapshot, pod: Pod) -> Node | None:
    """Return a node that stays, and on which the next pod would fit once this one has gone."""
    return next(other_places(snapshot, pod), None)


def other_places(snapshot: Snapshot, pod: Pod) -> Iterator[Node]:
    """Yield the nodes that stay and have room for the next pod.

    The signals about each are read afresh, since a standby's `Room` does not know them.
    """
    view = snapshot.view
    for node in room_in(view).places_for(pod, [one for one in snapshot.pods if one is not pod]):
        node_signals = read_node_signals(view, node.name)
        if node_signals is None or not node_signals.is_leaving:
            yield node


def is_tied_to_its_node(snapshot: Snapshot, pod: Pod) -> bool:
    """Say whether the pod's replacement could run only on the same node."""
    view = snapshot.view
    is_pinned = snapshot.workload.pinned or pod.pinned or needs_its_own_node(view.untracked(), pod)
    return is_pinned or any(volume.is_on_one_node for volume in volumes_of(view, pod))


def has_outlived(view: View, deadline: float | None) -> bool:
    """Say whether a deadline is so long past that the node is evidently not going."""
    return deadline is not None and view.has_passed(deadline + _DEADLINE_TOLERANCE)
