"""What reactor can read about whether a cluster gets more nodes."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from reactor.model.objects import Object


class NodeSupply(StrEnum):
    """Whether a pod that fits on no node would get a new one."""

    YES = "yes"
    NO = "no"
    UNKNOWN = "unknown"


class NodeGroup(NamedTuple):
    """One of Cluster Autoscaler's node groups."""

    name: str  # of the cloud's group of machines, such as an Auto Scaling group
    is_full: bool  # it has reached its maximum size


@dataclass(frozen=True, slots=True, kw_only=True)
class ClusterAutoscalerStatus(Object):
    """The ConfigMap in which Cluster Autoscaler reports on itself, on GKE and AKS too."""

    groups: tuple[NodeGroup, ...] = ()
    is_adding_nodes: bool = False
