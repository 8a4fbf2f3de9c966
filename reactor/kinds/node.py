"""Nodes, and Karpenter's NodeClaims and NodePools in both v1beta1 and v1."""

import re
import sys
from functools import lru_cache

from reactor.kinds.quantity import quantity
from reactor.kinds.resource import Json, annotations_of, conditions_of, identity, labels_of, moment
from reactor.model import codec, names, records
from reactor.model.durations import parse_go_duration, parse_positive_duration
from reactor.model.karpenter import NodeClaim, NodePool, PoolBudget
from reactor.model.markets import market_name, spot_labels_for_cluster_of, spot_labels_in
from reactor.model.notices import SHUTTING_DOWN, SPOT_NOTICE_SECONDS
from reactor.model.objects import FAILURE_TAINTS, Generation, Node
from reactor.model.placement import NODE_NAME, Taint
from reactor.model.text import printable

_GKE_MAINTENANCE = "cloud.google.com/scheduled-maintenance-time"
_SPOT_NOTICES = {"gce": 30.0, "azure": 30.0}  # seconds, by the scheme of the provider id
_MANAGED_AUTOSCALER_CLOUDS = ("gce", "azure")  # it may run there even beside Karpenter
_NO_CLOUD = ("", "k3s", "kind")
# Providers that do not run an autoscaler of their own outside the cluster.
_NO_HIDDEN_AUTOSCALER = (*_NO_CLOUD, "aws")
# The labels that name a node group which Cluster Autoscaler may manage.
_NODE_GROUPS = (
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "kops.k8s.io/instancegroup",
    "worker.gardener.cloud/pool",
)
_GROUP_LABELS = (
    "karpenter.sh/nodepool",
    *_NODE_GROUPS,
    "cloud.google.com/gke-nodepool",
    "agentpool",
)
_IMAGE_LABELS = ("eks.amazonaws.com/nodegroup-image", "kubernetes.azure.com/node-image-version")
_TERMINATION_TIME = "karpenter.sh/nodeclaim-termination-timestamp"


def slim_node(raw: Json) -> Node:
    """Read a Node, and infer its cloud, its spot market and its autoscaler."""
    spec, status = raw.get("spec") or {}, raw.get("status") or {}
    labels, annotations, conditions = labels_of(raw), annotations_of(raw), conditions_of(raw)
    allocatable, system = status.get("allocatable") or {}, status.get("nodeInfo") or {}
    ready: Json = next(
        (one for one in status.get("conditions") or () if one["type"] == "Ready"), {}
    )
    is_lost = _is_lost(spec, ready)
    maintenance = labels.get(_GKE_MAINTENANCE, "")
    cloud = (spec.get("providerID") or "").partition(":")[0]
    marks = (*annotations, *(taint["key"] for taint in spec.get("taints") or ()))
    return Node(
        **identity("Node", raw),
        instance=_instance(spec.get("providerID")),
        spot_notice=_SPOT_NOTICES.get(cloud, SPOT_NOTICE_SECONDS),
        labelled_notice=_labelled_notice(labels.get(names.SPOT_NOTICE_LABEL)),
        capacity_type=_capacity_type(labels),
        market=_market(labels),
        generation=_generation(
            system.get("kubeletVersion", ""),
            next(filter(None, map(labels.get, _IMAGE_LABELS)), "")
            or f"{system.get('osImage', '')} {system.get('kernelVersion', '')}",
            labels.get(names.RETIRING_LABEL, "").lower() == "true",
            _family(labels, system, allocatable),
        ),
        group=sys.intern(next(filter(None, map(labels.get, _GROUP_LABELS)), "")),
        ready_since=moment(conditions.get("Ready", {}).get("lastTransitionTime")),
        pool=sys.intern(labels.get("karpenter.sh/nodepool", "")),
        is_in_a_cloud=cloud not in _NO_CLOUD or any(map(labels.get, _GROUP_LABELS)),
        is_autoscaled=any(map(_names_cluster_autoscaler, marks)),
        may_be_autoscaled=_may_have_hidden_autoscaler(cloud, labels),
        ready="Ready" in conditions or not ready,
        is_lost=is_lost,
        lost_at=moment(ready.get("lastTransitionTime")) if is_lost else None,
        shuts_down_on_notice=cloud == "gce",
        unschedulable=bool(spec.get("unschedulable")),
        taints=tuple(
            Taint(taint["key"], taint["effect"], taint.get("value"), taint.get("timeAdded"))
            for taint in spec.get("taints") or ()
        ),
        conditions=tuple(
            (name, printable(condition.get("message", "")))
            for name, condition in conditions.items()
            if name != "Ready"
        )
        + _shutdown_condition(status),
        maintenance_at=float(maintenance)
        if maintenance.isdigit() and len(maintenance) < 12
        else None,
        do_not_disrupt=annotations.get(names.DO_NOT_DISRUPT) == "true",
        labels={sys.intern(key): sys.intern(value) for key, value in labels.items()}
        | {NODE_NAME: raw["metadata"]["name"]},
        capacity=_capacity(tuple(allocatable.items())),
        record=codec.decode(records.NodeRecord, annotations.get(names.NODE_RECORD)),
    )


def slim_node_claim(raw: Json) -> NodeClaim:
    """Read a NodeClaim, with the deadline that its terminationGracePeriod sets on deletion."""
    status, conditions = raw.get("status") or {}, conditions_of(raw)
    grace = parse_go_duration((raw.get("spec") or {}).get("terminationGracePeriod") or "")
    deleted = moment(raw["metadata"].get("deletionTimestamp"))
    deadline = moment(annotations_of(raw).get(_TERMINATION_TIME))
    if deadline is None and deleted is not None and grace is not None:
        deadline = deleted + grace
    # Before v1 an expired node waited for its budgets, just as a drifted one does.
    drift = conditions.get("Drifted") or conditions.get("Expired")
    return NodeClaim(
        **identity("NodeClaim", raw),
        node=status.get("nodeName", ""),
        instance=_instance(status.get("providerID")),
        initialized_at=moment(conditions.get("Initialized", {}).get("lastTransitionTime")),
        drifted_since=(moment(drift.get("lastTransitionTime")) or 0.0) if drift else None,
        is_being_disrupted="DisruptionReason" in conditions,
        consolidatable="Consolidatable" in conditions,
        has_grace_period=grace is not None,
        deadline=deadline,
    )


def slim_node_pool(raw: Json) -> NodePool:
    """Read a NodePool's disruption settings, and what its limits leave."""
    spec = raw.get("spec") or {}
    disruption, used = (
        spec.get("disruption") or {},
        (raw.get("status") or {}).get("resources") or {},
    )
    never, wait = "", parse_go_duration(disruption.get("consolidateAfter") or "0")
    if disruption.get("consolidationPolicy") == "WhenEmpty":
        never = "consolidationPolicy: WhenEmpty"
    elif wait is None:
        never = f"consolidateAfter: {printable(disruption['consolidateAfter'], 40)}"
    elif spec.get("replicas") is not None:
        never = "a fixed number of replicas"
    return NodePool(
        **identity("NodePool", raw),
        setting_against_consolidation=never,
        consolidate_after=wait or 0.0,
        is_static=spec.get("replicas") is not None,
        headroom=tuple(
            (
                name if name in ("nodes", "pods") else f"requests.{name}",
                quantity(str(limit)) - quantity(str(used.get(name, 0))),
            )
            for name, limit in (spec.get("limits") or {}).items()
        ),
        budgets=tuple(
            PoolBudget(
                str(budget.get("nodes", "10%")),
                tuple(budget.get("reasons") or ()),
                budget.get("schedule", ""),
                parse_go_duration(budget.get("duration") or ""),
            )
            for budget in disruption.get("budgets") or ()
        ),
    )


def _may_have_hidden_autoscaler(cloud: str, labels: dict[str, str]) -> bool:
    """Say whether Cluster Autoscaler might manage the node from outside the cluster."""
    if "karpenter.sh/nodepool" in labels:
        return cloud in _MANAGED_AUTOSCALER_CLOUDS
    return cloud not in _NO_HIDDEN_AUTOSCALER or any(map(labels.get, _NODE_GROUPS))


def _labelled_notice(text: str | None) -> float | None:
    """Return the seconds that the label reactor/spot-notice gives, or None.

    A value that cannot be read is ignored here, and `reactor check` reports it.
    """
    try:
        return None if text is None else parse_positive_duration(text)
    except ValueError:
        return None


def _capacity_type(labels: dict[str, str]) -> str:
    if spot_labels_in(labels):
        return "spot"
    return "on-demand" if spot_labels_for_cluster_of(labels) else "unknown"


def _market(labels: dict[str, str]) -> str:
    """Return the name of a spot node's market, or else an empty string."""
    instance_type, zone = labels.get(names.INSTANCE_TYPE_LABEL), labels.get(names.ZONE_LABEL, "")
    if not instance_type or _capacity_type(labels) != "spot":
        return ""
    return sys.intern(market_name(instance_type, zone))


@lru_cache(maxsize=256)
def _generation(kubelet: str, image: str, is_retiring: bool, family: tuple[str, ...]) -> Generation:
    """Return the node's generation, with the kubelet's version parsed into numbers.

    The suffix of v1.33.4-gke.1134000 is a build number, and counts. That of v1.33.4-eks-99d6cc0 is
    a hash, which has no order.
    """
    found = re.match(r"v?(\d+)\.(\d+)\.(\d+)(?:-gke\.(\d+))?", kubelet)
    return Generation(
        tuple(map(int, found.groups("0"))) if found else (), image, is_retiring, family
    )


def _family(labels: dict[str, str], system: Json, allocatable: Json) -> tuple[str, ...]:
    """Return the traits in which a fleet's nodes differ for good, and which an upgrade keeps.

    The node group is not among them, since many upgrades replace one group by another.
    """
    return (
        system.get("architecture") or labels.get("kubernetes.io/arch", ""),
        system.get("osImage", "").partition(" ")[0],
        _capacity_type(labels),
        labels.get("karpenter.sh/nodepool", ""),
        *(label for label in _IMAGE_LABELS if label in labels),
        *sorted(name for name in allocatable if name.endswith("/gpu")),
    )


def _names_cluster_autoscaler(key: str) -> bool:
    """Say whether the key of an annotation or a taint shows that Cluster Autoscaler is at work.

    A status taint does not, since reactor's own fence can be one.
    """
    is_fence = key.startswith(names.STATUS_TAINT_PREFIX)
    return not is_fence and ("cluster-autoscaler" in key or "ClusterAutoscaler" in key)


def _is_lost(spec: Json, ready: Json) -> bool:
    """Say whether the node controller has found the node unreachable, or has given up on it.

    A node that only says that it is not ready counts once it has the NoExecute taint for that.
    """
    is_given_up = any(
        taint["key"] in FAILURE_TAINTS and taint["effect"] == "NoExecute"
        for taint in spec.get("taints") or ()
    )
    return ready.get("status") == "Unknown" or (is_given_up and ready.get("status") == "False")


def _shutdown_condition(status: Json) -> tuple[tuple[str, str], ...]:
    """Return the entry `SHUTTING_DOWN` for `Node.conditions`, if the kubelet reports a shutdown.

    On Google Cloud, the message of the Ready condition may be a spot node's only sign of going.
    """
    return tuple(
        (SHUTTING_DOWN, "")
        for condition in status.get("conditions") or ()
        if (condition["type"], condition.get("status")) == ("Ready", "False")
        and "node is shutting down" in condition.get("message", "")
    )


def _instance(provider_id: str | None) -> str:
    """Return the name of the node's machine, as the cloud's notices give it.

    For AWS and Google that is the last segment of the provider id. Any other id is kept whole,
    since Azure's last segment is only a number.
    """
    text = provider_id or ""
    return text.rpartition("/")[2] if text.startswith(("aws:", "gce:")) else text


@lru_cache(maxsize=256)
def _capacity(allocatable: tuple[tuple[str, str], ...]) -> tuple[tuple[str, float], ...]:
    """Return status.allocatable in thousandths, with the keys that `Pod.resources` has."""
    return tuple(
        (name if name == "pods" else f"requests.{name}", quantity(text))
        for name, text in allocatable
    )
