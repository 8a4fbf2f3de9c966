"""Infers whether a node autoscaler is at work, since it often runs where reactor cannot see it."""

from reactor.model.names import STATUS_TAINT_PREFIX
from reactor.model.objects import Node
from reactor.model.placement import FENCE, Taint, fence_under
from reactor.store.view import View

STATUS_FENCE = fence_under(f"{STATUS_TAINT_PREFIX}reactor")


def can_add_nodes(view: View, node: Node) -> bool:
    """Say whether Karpenter or Cluster Autoscaler is known to be there to replace this node."""
    return bool(node.pool or node.is_autoscaled or view.node_autoscalers())


def may_have_cluster_autoscaler(view: View, node: Node) -> bool:
    """Say whether Cluster Autoscaler manages this node, or might do so unseen."""
    is_hidden = node.may_be_autoscaled and not node.pool
    return node.is_autoscaled or is_hidden or bool(view.node_autoscalers())


def fence_for(view: View, node: Node | None) -> Taint:
    """Return the fence for this node: the taint that keeps new pods off it while it leaves.

    Where Cluster Autoscaler may be at work, the key has its prefix for status taints. With any
    other key, it would assume that new nodes of the same group get the taint too. --fence-taint
    overrides the choice.
    """
    is_safe = node is None or not may_have_cluster_autoscaler(view, node)
    return view.settings.fence or (FENCE if is_safe else STATUS_FENCE)
