"""A spot *market* is one instance type in one zone. Its name is as in "m5.large in eu-west-1a"."""

from collections.abc import Iterable

from reactor.model.names import INSTANCE_TYPE_LABEL, ZONE_LABEL
from reactor.model.placement import Labels, Selector

# Stands for all the nodes that are not spot nodes, as the "market" that a return to spot leaves.
ON_DEMAND = "on-demand nodes"

# How each cloud and autoscaler labels a spot node. Karpenter's comes first, since Karpenter tries
# the terms of a node affinity in their order.
SPOT_LABELS = {
    "karpenter.sh/capacity-type": "spot",
    "eks.amazonaws.com/capacityType": "SPOT",
    "node.kubernetes.io/lifecycle": "spot",
    "cloud.google.com/gke-spot": "true",
    "cloud.google.com/gke-preemptible": "true",
    "cloud.google.com/gke-provisioning": "spot",
    "kubernetes.azure.com/scalesetpriority": "spot",
    "kubernetes.azure.com/priority": "spot",
    "cluster.x-k8s.io/interruptible": "",
}
# Maps a label that every GKE or AKS node has to that cloud's spot label. An on-demand node there
# has none of the labels above.
SPOT_LABEL_BY_CLOUD = {
    "cloud.google.com/gke-nodepool": "cloud.google.com/gke-spot",
    "kubernetes.azure.com/cluster": "kubernetes.azure.com/scalesetpriority",
}
_SEPARATOR = " in "  # no label value has a space


def market_name(instance_type: str, zone: str) -> str:
    """Return the market's name. A region that has no zones counts as one zone."""
    return f"{instance_type}{_SEPARATOR}{zone}" if zone else instance_type


def outside_markets(markets: Iterable[str]) -> tuple[Selector, ...]:
    """Return two node selectors, either of which keeps a pod out of all these markets.

    One asks for another instance type, and the other for another zone.
    """
    parts = [market.partition(_SEPARATOR) for market in markets]
    types, zones = (tuple(sorted({part[side] for part in parts})) for side in (0, 2))
    other_type = Selector(expressions=((INSTANCE_TYPE_LABEL, "NotIn", types),))
    other_zone = Selector(expressions=((ZONE_LABEL, "NotIn", zones),))
    return (other_type, other_zone) if all(zones) else (other_type,)


def spot_labels_in(labels: Labels) -> dict[str, str]:
    """Return those of a node's labels that show it to be a spot node."""
    found = {key: labels[key] for key in SPOT_LABELS if key in labels}
    return {key: text for key, text in found.items() if text.lower() == SPOT_LABELS[key].lower()}


def spot_labels_for_cluster_of(labels: Labels) -> dict[str, str]:
    """Return the labels that a spot node would have, in a cluster that has a node with these."""
    by_cloud = {spot for usual, spot in SPOT_LABEL_BY_CLOUD.items() if usual in labels}
    usual = {key: text for key, text in SPOT_LABELS.items() if key in labels or key in by_cloud}
    return usual | spot_labels_in(labels)
