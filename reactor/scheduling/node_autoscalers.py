"""What follows from a cluster's node autoscaler, which often cannot be seen."""

from reactor.model.names import STATUS_TAINT_PREFIX
from reactor.model.objects import Node
from reactor.model.placement import FENCE, Taint, fence_under
from reactor.store.view import View

STATUS_FENCE = fence_under(f"{STATUS_TAINT_PREFIX}reactor")


def can_add_nodes(view: View, node: Node) -> bool:
    return bool(node.pool or node.is_autoscaled or view.node_autoscalers())


def may_have_cluster_autoscaler(view: View, node: Node) -> bool:
    is_hidden = node.may_be_autoscaled and not node.pool
    return node.is_autoscaled or is_hidden or bool(view.node_autoscalers())


def fence_for(view: View, node: Node | None) -> Taint:
    """Under any other key, Cluster Autoscaler would take the fence for part of the node's group."""
    is_safe = node is None or not may_have_cluster_autoscaler(view, node)
    return view.settings.fence or (FENCE if is_safe else STATUS_FENCE)
