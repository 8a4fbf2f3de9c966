"""The names that reactor leaves on a cluster. Users and older releases depend on them."""

PREFIX = "reactor/"
FIELD_MANAGER = "reactor"

# The fence is the NoSchedule taint that keeps new pods off a leaving node.
FENCE_TAINT = "reactor/leaving"
# Cluster Autoscaler leaves a taint with this prefix out of its template of a node group.
STATUS_TAINT_PREFIX = "status-taint.cluster-autoscaler.kubernetes.io/"
# Marks a fence that has any other key as reactor's, so that it is always removed.
FENCE_VALUE = "reactor-leaving"

# Labels
SURGING_LABEL = "reactor/surging"  # on a workload that holds the record of a running move
MANAGED_LABEL = "reactor/managed"  # on a PodDisruptionBudget that reactor has created
SPOT_NOTICE_LABEL = "reactor/spot-notice"  # set by users on a node: how long its spot notice lasts
RETIRING_LABEL = "reactor/retiring"  # set by users on a node that spares should avoid
RESERVE_LABEL = "reactor-reserve"  # on the pods of the chart's reserve
PLACEHOLDER_LABEL = "reactor/placeholder"  # on a pod that reactor has created to ask for room

# Annotations
SURGE_RECORD = "reactor/surge"  # a `MoveRecord`, on the workload
NODE_RECORD = "reactor/notices"  # a `NodeRecord`, on the node
BOUNDS_RECORD = "reactor/bounds"  # a `BoundsRecord`, on the HPA or ScaledObject
COST_RECORD = "reactor/deletion-cost-was"  # a pod's deletion cost before reactor changed it
DETACHED_RECORD = "reactor/detached"  # a `MoveRecord`, on a pod that was taken from its ReplicaSet
RECREATING_RECORD = "reactor/recreating"  # a `MoveRecord`, on a pod that moves by `recreate`
PLACEHOLDER_NAME_LABEL = "reactor/placeholder-name"  # by which other placeholders keep away
PLACEHOLDER_FOR = (
    "reactor/placeholder-for"  # on a placeholder: its workload, as KIND/NAMESPACE/NAME
)
# The annotations on a pod that start its move, by the cause that each stands for.
TRIGGERS = {"eviction": "reactor/eviction-refused", "request": "reactor/move-requested"}
TO_SPOT = "/spot"  # follows the time in the request of `reactor move --to spot`
ISOLATION_RECORD = "reactor/isolated"  # an `IsolationRecord`, on a pod that is out of its Services
# The labels that isolating a pod has removed, as "key=value,key=value". They are not in the record,
# so that the chart's admission policy can read them.
REMOVED_LABELS = "reactor/removed-labels"
ISOLATED_REASON = "IsolatedByReactor"  # of a pod's condition Ready, while reactor has it False
HELD_SINCE = "reactor/held-since"  # on a pod; see `Pod.held_since`

# On the Lease, where the commands and the standby read them.
SERVICE_SETTINGS = "reactor/settings"
LEADER_STATE = "reactor/state"
EARLIER_LEADER_RECORD = "reactor/leader"  # of releases up to 0.3.0
ALLOWED_EVICTIONS = "reactor/allowed-evictions"
PAUSED = "reactor/paused"
PAUSE_REASON = "reactor/pause-reason"
DRY_RUN = "reactor/dry-run"
DRY_RUN_SETTINGS = "reactor/dry-run-settings"
ACCOUNT = "reactor/account"  # on the last Event of a move

# On an Eviction that reactor sends. The webhook answers a probe with PROBE_ANSWER. It allows the
# eviction that is part of a move, if it comes from reactor's own service account.
EVICTION_SENDER = "reactor/sender"
SENT_BY_MOVE, PROBE = "move", "probe"
PROBE_ANSWER = "reactor's webhook is reached"

# For Kubernetes and for other programs, which define these names
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
SCALE_UP_DELAY = "cluster-autoscaler.kubernetes.io/pod-scale-up-delay"
# Beside each annotation that it sets for a node autoscaler (a "hint"), reactor keeps one of its own
# with the same value. That tells its hints from those that somebody else has set.
HINT_RECORDS = {
    DO_NOT_DISRUPT: "reactor/do-not-disrupt",
    SAFE_TO_EVICT: "reactor/safe-to-evict",
    SCALE_UP_DELAY: "reactor/pod-scale-up-delay",
}
SCALE_DOWN_TAINT = "ToBeDeletedByClusterAutoscaler"
HASH_LABEL = "pod-template-hash"
ROLLOUT_HASH_LABEL = "rollouts-pod-template-hash"
SET_REVISION_LABEL = "controller-revision-hash"
POD_NAME_LABEL = "statefulset.kubernetes.io/pod-name"
POD_INDEX_LABEL = "apps.kubernetes.io/pod-index"
DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"
RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"

# Part of the name of Cluster Autoscaler's workload, however it is installed.
CLUSTER_AUTOSCALER = "cluster-autoscaler"
CLUSTER_AUTOSCALER_STATUS = "cluster-autoscaler-status"  # the ConfigMap that lists its node groups
INSTANCE_TYPE_LABEL, ZONE_LABEL = "node.kubernetes.io/instance-type", "topology.kubernetes.io/zone"
