"""The kinds that reactor reads."""

from functools import partial

from reactor.kinds import namespaced, storage
from reactor.kinds.autoscalers import HPA, SCALED_OBJECT
from reactor.kinds.cluster_autoscaler import slim_status
from reactor.kinds.deployment import DEPLOYMENT
from reactor.kinds.networking import (
    slim_ingress,
    slim_network_policy,
    slim_service,
    slim_target_group_binding,
)
from reactor.kinds.node import slim_node, slim_node_claim, slim_node_pool
from reactor.kinds.pod import slim_finished_pod, slim_pod
from reactor.kinds.pod_fields import PodFields
from reactor.kinds.resource import Resource
from reactor.kinds.rollout import ROLLOUT
from reactor.kinds.statefulset import STATEFUL_SET
from reactor.model.names import CLUSTER_AUTOSCALER_STATUS

_KARPENTER = ("v1", "v1beta1")

WORKLOADS = (DEPLOYMENT, STATEFUL_SET, ROLLOUT)
AUTOSCALERS = (HPA, SCALED_OBJECT)

NODE = Resource("Node", "", "nodes", slim_node, namespaced=False)
POD = Resource(
    "Pod",
    "",
    "pods",
    slim_pod,
    field_selector="status.phase!=Succeeded,status.phase!=Failed",
    fields=PodFields,
)
# Finished pods are watched only so that reactor can remove its annotations from them.
FINISHED_POD = Resource(
    "FinishedPod",
    "",
    "pods",
    slim_finished_pod,
    optional=True,
    metadata_only=True,
    field_selector="status.phase!=Pending,status.phase!=Running,status.phase!=Unknown",
)
REPLICA_SET = Resource(
    "ReplicaSet", "apps", "replicasets", namespaced.slim_replica_set, metadata_only=True
)
BUDGET = Resource("PodDisruptionBudget", "policy", "poddisruptionbudgets", namespaced.slim_budget)
NODE_CLAIM = Resource(
    "NodeClaim", "karpenter.sh", "nodeclaims", slim_node_claim, _KARPENTER, False, custom=True
)
NODE_POOL = Resource(
    "NodePool", "karpenter.sh", "nodepools", slim_node_pool, _KARPENTER, False, custom=True
)
NAMESPACE = Resource("Namespace", "", "namespaces", namespaced.slim_namespace, namespaced=False)
NETWORK_POLICY = Resource(
    "NetworkPolicy", "networking.k8s.io", "networkpolicies", slim_network_policy, optional=True
)


def _target_group_bindings(group: str, version: str) -> Resource:
    kind = f"TargetGroupBinding.{group}"
    slim = partial(slim_target_group_binding, kind)
    return Resource(
        kind, group, "targetgroupbindings", slim, (version,), custom=True, optional=True
    )


LOAD_BALANCER_ROUTES = (
    Resource("Ingress", "networking.k8s.io", "ingresses", slim_ingress, optional=True),
    _target_group_bindings("elbv2.k8s.aws", "v1beta1"),
    _target_group_bindings("eks.amazonaws.com", "v1"),  # of EKS Auto Mode
)
AUTOSCALER_STATUS = Resource(
    "ConfigMap",
    "",
    "configmaps",
    slim_status,
    optional=True,
    field_selector=f"metadata.name={CLUSTER_AUTOSCALER_STATUS}",
)
EVENT = Resource("Event", "", "events")
LEASE = Resource("Lease", "coordination.k8s.io", "leases")

WATCHED = (
    NAMESPACE,
    NODE,
    NODE_CLAIM,
    NODE_POOL,
    AUTOSCALER_STATUS,
    *WORKLOADS,
    *AUTOSCALERS,
    REPLICA_SET,
    BUDGET,
    Resource("PersistentVolumeClaim", "", "persistentvolumeclaims", storage.slim_claim),
    Resource(
        "PersistentVolume",
        "",
        "persistentvolumes",
        storage.slim_volume,
        namespaced=False,
        optional=True,
    ),
    Resource(
        "CSIDriver",
        "storage.k8s.io",
        "csidrivers",
        storage.slim_storage_driver,
        namespaced=False,
        optional=True,
    ),
    Resource("ResourceQuota", "", "resourcequotas", namespaced.slim_quota),
    Resource("Service", "", "services", slim_service, optional=True),
    NETWORK_POLICY,
    *LOAD_BALANCER_ROUTES,
    FINISHED_POD,
    POD,
)
BY_KIND = {resource.kind: resource for resource in WATCHED}
