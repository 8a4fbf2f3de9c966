"""Reads the ConfigMap in which Cluster Autoscaler reports on its node groups."""

import re

from reactor.kinds.resource import Json, identity
from reactor.model.node_groups import ClusterAutoscalerStatus, NodeGroup

# The report has been YAML since 1.30, and was a table before. Both have these words in this order.
_GROUP = re.compile(
    r"\b[Nn]ame:\s+(\S+).*?cloudProviderTarget[:=] ?(\d+).*?maxSize[:=] ?(\d+)", re.DOTALL
)
_SCALING_UP = re.compile(r"[Ss]caleUp:\s+(status: )?InProgress")


def slim_status(raw: Json) -> ClusterAutoscalerStatus:
    report = (raw.get("data") or {}).get("status", "")
    return ClusterAutoscalerStatus(
        **identity("ConfigMap", raw),
        groups=tuple(
            NodeGroup(name, is_full=int(size) >= int(maximum))
            for name, size, maximum in _GROUP.findall(report)
        ),
        is_adding_nodes=bool(_SCALING_UP.search(report)),
    )
