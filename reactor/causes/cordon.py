"""The cause `cordon`: the node is marked unschedulable, which is how `kubectl drain` begins."""

from collections.abc import Iterator

from reactor.causes.rules import CauseRules, Evidence
from reactor.model.objects import Node
from reactor.store.view import View


class Cordon(CauseRules):
    """Evictions usually follow within seconds, so the move starts at once if there is room."""

    is_only_a_hint = True
    ends_with_uncordon = True

    def shown_by_node(self, view: View, node: Node) -> Iterator[Evidence]:
        if node.unschedulable:
            yield Evidence("spec.unschedulable")
