"""The cause `maintenance`: the cloud has scheduled work on the node, perhaps weeks ahead."""

from collections.abc import Iterator

from reactor.causes.rules import CauseRules, Evidence
from reactor.model.objects import Node
from reactor.store.view import View


class Maintenance(CauseRules):
    """The signal counts from `--maintenance-lead` before the work starts."""

    conditions = ("VMEventScheduled", "MaintenancePlanned")
    can_wait = True
    has_start_time = True

    def shown_by_node(self, view: View, node: Node) -> Iterator[Evidence]:
        starts = node.maintenance_at
        if starts and not view.has_passed(starts + view.settings.max_notice_age):
            yield Evidence("scheduled-maintenance-time", starts=starts)
