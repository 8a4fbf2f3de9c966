"""Infers whether a node autoscaler is at work, since it often runs where reactor cannot see it."""

import re

from reactor.model.karpenter import NodePool
from reactor.model.names import STATUS_TAINT_PREFIX
from reactor.model.node_groups import ClusterAutoscalerStatus, NodeGroup, NodeSupply
from reactor.model.objects import Node
from reactor.model.placement import FENCE, Taint, fence_under
from reactor.scheduling.resources import THOUSANDTHS
from reactor.store.view import View

STATUS_FENCE = fence_under(f"{STATUS_TAINT_PREFIX}reactor")


def node_supply(view: View, node: Node) -> NodeSupply:
    """Say whether a pod of this node would get a new node, if it fitted on no other.

    --node-autoscaler decides if it is set. Otherwise the answer goes by evidence. That a node is in
    a cloud proves nothing: its pool may have a fixed size, or an autoscaler that reactor does not
    know may manage it.
    """
    if view.settings.node_autoscaler:
        return view.settings.node_autoscaler
    if node.pool:
        return _supply_from_karpenter(view, node)
    status = view.cluster_autoscaler_status()
    if status and status.groups:
        return _supply_from_groups(status, node)
    if node.is_autoscaled or view.node_autoscalers():
        return NodeSupply.YES
    return NodeSupply.UNKNOWN if node.is_in_a_cloud else NodeSupply.NO


def can_add_nodes(view: View, node: Node) -> bool:
    """Say whether a pod of this node is known to get a new node if it needs one."""
    return node_supply(view, node) is NodeSupply.YES


def is_removed_by_karpenter(view: View, node: Node) -> bool:
    """Say whether Karpenter is removing the node, and so makes room for the pods on it."""
    claim = view.node_claim_of(node)
    is_tainted = any(taint.key.startswith("karpenter.sh/disrupt") for taint in node.taints)
    return claim is not None and (
        claim.deleting or claim.is_being_disrupted or is_tainted or node.deleting
    )


def _supply_from_karpenter(view: View, node: Node) -> NodeSupply:
    """Go by the node's own NodePool. If that cannot grow, another one might take the pod."""
    pool = view.pool_of(node)
    if pool is None:
        return NodeSupply.UNKNOWN
    # A node that Karpenter is removing no longer counts towards its pool's size or limits.
    if _can_grow(pool, node) or is_removed_by_karpenter(view, node):
        return NodeSupply.YES
    return NodeSupply.NO if all(map(_is_used_up, view.node_pools())) else NodeSupply.UNKNOWN


def _is_used_up(pool: NodePool) -> bool:
    return pool.is_static or any(left <= 0 for _, left in pool.headroom)


def _can_grow(pool: NodePool, node: Node) -> bool:
    """Say whether the pool's limits leave room for one more node like this one."""
    size = dict(node.capacity) | {"nodes": THOUSANDTHS}
    return not pool.is_static and all(left >= size.get(name, 0) for name, left in pool.headroom)


def _supply_from_groups(status: ClusterAutoscalerStatus, node: Node) -> NodeSupply:
    """Go by Cluster Autoscaler's report. If the node's group cannot grow, another might."""
    if any(not group.is_full and _is_member(node, group) for group in status.groups):
        return NodeSupply.YES
    if all(group.is_full for group in status.groups) and not status.is_adding_nodes:
        return NodeSupply.NO
    return NodeSupply.UNKNOWN


def _is_member(node: Node, group: NodeGroup) -> bool:
    """Say whether the names show that the node is of this group.

    GKE and AKS name a node after its group of machines, which on GKE is a URL that ends in `-grp`.
    On EKS, the group's name includes that of the node group, which the node has as a label.
    """
    machines = group.name.rpartition("/")[2].removesuffix("-grp")
    is_named_after_it = re.fullmatch(rf"{re.escape(machines)}(-\w+|(?<=vmss)\w{{6}})", node.name)
    return bool(is_named_after_it or (node.group and f"-{node.group}-" in f"-{machines}-"))


def may_have_cluster_autoscaler(view: View, node: Node) -> bool:
    """Say whether Cluster Autoscaler manages this node, or might do so unseen."""
    is_seen = view.node_autoscalers() or view.cluster_autoscaler_status()
    return node.is_autoscaled or node.may_be_autoscaled or bool(is_seen)


def fence_for(view: View, node: Node | None) -> Taint:
    """Return the fence for this node: the taint that keeps new pods off it while it leaves.

    Where Cluster Autoscaler may be at work, the key has its prefix for status taints. With any
    other key, it would assume that new nodes of the same group get the taint too. --fence-taint
    overrides the choice.
    """
    is_safe = node is None or not may_have_cluster_autoscaler(view, node)
    return view.settings.fence or (FENCE if is_safe else STATUS_FENCE)
