"""The names that reactor leaves on a cluster. Users and older releases depend on them."""

PREFIX = "reactor/"
FIELD_MANAGER = "reactor"

FENCE_TAINT = "reactor/leaving"
# Cluster Autoscaler leaves a taint with this prefix out of its template of a node group.
STATUS_TAINT_PREFIX = "status-taint.cluster-autoscaler.kubernetes.io/"
FENCE_VALUE = "reactor-leaving"  # marks a fence under any other key, so that it is always lifted
SURGING_LABEL = "reactor/surging"
MANAGED_LABEL = "reactor/managed"
SPOT_NOTICE_LABEL = "reactor/spot-notice"
RETIRING_LABEL = "reactor/retiring"
RESERVE_LABEL = "reactor-reserve"  # on the chart's placeholder pods
SURGE_RECORD = "reactor/surge"
NODE_RECORD = "reactor/notices"
BOUNDS_RECORD = "reactor/bounds"
COST_RECORD = "reactor/deletion-cost-was"
DETACHED_RECORD = "reactor/detached"
# On a pod, by the cause of the move that each starts.
TRIGGERS = {"eviction": "reactor/eviction-refused", "request": "reactor/move-requested"}
HELD_SINCE = "reactor/held-since"

# On the Lease, where the commands and the standby read them.
SERVICE_SETTINGS = "reactor/settings"
LEADER_STATE = "reactor/state"
EARLIER_LEADER_RECORD = "reactor/leader"  # of releases up to 0.3.0
ALLOWED_EVICTIONS = "reactor/allowed-evictions"
PAUSED = "reactor/paused"
DRY_RUN = "reactor/dry-run"
DRY_RUN_SETTINGS = "reactor/dry-run-settings"
ACCOUNT = "reactor/account"  # on the last Event of a move

# On an Eviction. The webhook answers a probe, and lets a move's pass if reactor's account sent it.
EVICTION_SENDER = "reactor/sender"
OWN, PROBE = "move", "probe"
PROBE_ANSWER = "reactor's webhook is reached"

DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
SCALE_UP_DELAY = "cluster-autoscaler.kubernetes.io/pod-scale-up-delay"
# Beside each annotation that it sets for a node autoscaler, reactor keeps one with the same value.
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

CLUSTER_AUTOSCALER = "cluster-autoscaler"  # a part of its workload's name, however it is installed
