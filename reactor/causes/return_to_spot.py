"""The cause `return`: the pod has been on an on-demand node for as long as its owner wants.

Nothing is wrong with its node. Like an early move, a return starts only once a spot node has room,
and a placeholder asks for one until then. So if none comes, no pod is restarted.
`workload.spot_returns` says when a return is due.
"""

from reactor.causes.rules import CauseRules


class ReturnToSpot(CauseRules):
    """The spare has to land on a spot node, outside the markets that are in a wave."""

    comes_by_notice = False
    can_wait = True
    goes_to_spot = True

    def headline(self, pod: str, node: str) -> str:
        return f"Pod {pod} is due to leave the on-demand node {node}"
