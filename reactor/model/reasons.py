"""The one vocabulary of Events, logs, metrics, traces and the command line."""

from dataclasses import dataclass
from enum import StrEnum


class Reason(StrEnum):
    """Why a workload or a node is in its state, or what has happened to it.

    Each reason has a `meaning`. Those that ask something of the user also have a `fix`, and are
    reported as Warnings.
    """

    meaning: str
    fix: str

    def __new__(cls, name: str, meaning: str = "", fix: str = "") -> "Reason":
        member = str.__new__(cls, name)
        member._value_, member.meaning, member.fix = name, meaning, fix
        return member

    # At rest
    PROTECTED = "Protected", "It opted in, and nothing is known that would stop a move."
    NOT_OPTED_IN = "NotOptedIn", "It has no reactor/enabled=true, or its namespace is not served."
    NO_PODS = "NoPods", "It has no pod to move."
    ENOUGH_REPLICAS = (
        "EnoughReplicas",
        "It has more replicas than reactor/up-to-replicas, or enough of them stay.",
    )
    SETTLING = "Settling", "Its controller is still removing a pod."
    PENDING = "Pending", "A command shows what reactor would do next, and has not done yet."
    CLEANED_UP = (
        "CleanedUp",
        "reactor removed a label or an annotation of its own that it no longer needs.",
    )
    BUDGET_CREATED = "BudgetCreated", "reactor made the budget that reactor/pdb asks for."
    BUDGET_REMOVED = "BudgetRemoved", "reactor removed its own budget."

    # A move, in order
    NODE_MARKED = "NodeMarked", "reactor stored a notice in an annotation on the node."
    FENCED = "Fenced", "The node has reactor's taint, so that no spare lands on it."
    SHUNNED = "Shunned", "The node is likely to go next, so a spare prefers others to it."
    FENCING = "Fencing", "The move starts as soon as the leaving nodes are tainted."
    WAITING_FOR_HPA = (
        "WaitingForHpa",
        "The replica count changes once KEDA has passed the new bounds on to its HPA.",
    )
    SURGE_STARTED = (
        "SurgeStarted",
        "A move began. reactor asked for a spare or, with recreate, for a node.",
    )
    WAITING_FOR_PLACE = "WaitingForPlace", "No node has both room and the images for its next pod."
    PLACE_READY = "PlaceReady", "A node is ready for its next pod, so the old one may be evicted."
    WAITING_FOR_SPARE = "WaitingForSpare", "The spare is not available yet."
    SPARE_READY = "SpareReady", "The spare is available on a node that stays."
    TIMER_RUNNING = "TimerRunning", "Both pods run until reactor/scale-down-after has passed."
    OFFER_OPEN = (
        "OfferOpen",
        "A second pod runs, so that the budget no longer keeps Karpenter from the node.",
    )
    ISOLATED = (
        "Isolated",
        "The old pod was taken out of its Services, and still answers open connections.",
    )
    BACK_IN_TRAFFIC = (
        "BackInTraffic",
        "The old pod has to stay after all, and is in its Services again.",
    )
    POD_EVICTED = "PodEvicted", "A pod on a leaving node was evicted while another one serves."
    HANDING_OVER = "HandingOver", "The old pod is being removed."

    # How a move ends
    MOVED = "Moved", "The old pod has gone, and the replica count is what it was before."
    CALLED_OFF = (
        "CalledOff",
        "The node stays, the workload opted out, or a more urgent move needed the room.",
    )
    OFFER_DECLINED = (
        "OfferDeclined",
        "Karpenter did not remove the node when it could, so the old pod stays.",
    )
    OFFER_WITHDRAWN = (
        "OfferWithdrawn",
        "reactor stopped freeing a node for Karpenter, since a spare fitted on no other.",
    )
    RELEASED = "Released", "reactor release ended the move."
    OVERRIDDEN = (
        "Overridden",
        "A person or an autoscaler changed the replica count, and reactor left it so.",
    )
    REVERTED = (
        "Reverted",
        "Another tool undid the new replica count. reactor tries another method, or again.",
        "Make that tool ignore spec.replicas. For a Deployment, reactor/method=auto is enough.",
    )
    TIMED_OUT = (
        "TimedOut",
        "The move did not finish within reactor/timeout.",
        "Make room for a second pod, or raise reactor/timeout.",
    )
    NOT_MOVED = (
        "NotMoved",
        "When reactor scaled back, Kubernetes removed the spare and kept the old pod.",
        "Check that the feature gate PodDeletionCost is on, and that nothing rewrites that cost.",
    )

    LET_GO = (
        "LetGo",
        "An opted-in pod was evicted, or its node died, with no move.",
        "reactor check says whether the workload is protected now.",
    )

    # Why a move has not started
    LOOPING = (
        "Looping",
        "Three new pods in a row have landed on nodes that are leaving, so reactor waits.",
        "Find out what keeps marking its nodes as leaving, or keeps its pods on such nodes.",
    )
    LAST_MOVE_FAILED = (
        "LastMoveFailed",
        "Its last move off this node failed, and a drain now would not get a new one in time.",
        "Fix the cause that the move's Event names. To try again at once, run reactor move.",
    )
    PAUSED = "Paused", "It, its namespace or the cluster is paused, so no move starts."
    PAUSED_OPTIONAL = (
        "PausedOptional",
        "Moves that can wait are paused. Drains, spot notices and lost nodes still move it.",
    )
    BACKING_OFF = "BackingOff", "An earlier move off this node failed; the next try waits."
    PACED = (
        "Paced",
        "It waits its turn under --max-paced-surges, or under its NodePool's disruption budget.",
    )
    WAITING_FOR_ROOM = (
        "WaitingForRoom",
        "A more urgent move needs the room, or a placeholder is asking for a node.",
    )
    ONE_AT_A_TIME = (
        "OneAtATime",
        "Another pod is being moved off its node first. It moves if it is evicted again.",
    )
    NO_OTHER_MARKET = "NoOtherMarket", "An early move or a return to spot has no node to go to."
    NODE_HELD = (
        "NodeHeld",
        "Something else keeps Karpenter from removing the node, so a move would not help.",
    )
    OFFER_POINTLESS = (
        "OfferPointless",
        "Karpenter would not consolidate the node now, or its pods fit on no other.",
    )
    MANY_NODES_LOST = (
        "ManyNodesLost",
        "Its node is unreachable, but so is most of the cluster, so no spare is started.",
        "Check the network between the nodes and the control plane.",
    )
    TOO_MANY_NOTICES = (
        "TooManyNotices",
        "Notices alone have had as many nodes tainted as --max-fenced-share allows.",
        "Check who writes to the topic. Raise --max-fenced-share only if the notices are real.",
    )

    # Refusals
    OWNER_NOT_SCALABLE = (
        "OwnerNotScalable",
        "Its replica count is set by an owner that reactor cannot scale.",
        "For a Deployment, leave reactor/method at auto. Other kinds with an owner cannot move.",
    )
    READ_WRITE_ONCE = (
        "ReadWriteOnceVolume",
        "It has a volume or a device that a pod on a second node cannot have.",
        "If a volume is only a cache, as for a model, make it an ephemeral volume, which starts "
        "empty in every pod. If it holds data, set reactor/method=recreate to accept a short gap.",
    )
    OVERLAP_NOT_ALLOWED = (
        "OverlapNotAllowed",
        "Kubernetes never runs two copies of it at once, and its owner has not allowed that.",
        "Set reactor/allow-overlap=true only if two copies can run at once without harm. A "
        "scheduler or a controller with no leader election would do its work twice.",
    )
    SPARE_WOULD_DIFFER = (
        "SpareWouldDiffer",
        "A spare would have another revision or other Services than its pod, or lack its claim.",
        "Opt the workload out if that is meant to stay so.",
    )
    PINNED_TO_NODE = (
        "PinnedToNode",
        "Its pod can run on one node only.",
        "If it needs no data or device of that node, remove the nodeName, the hostname constraint "
        "or its affinity to its own pods.",
    )
    TOLERATES_FENCE = (
        "ToleratesFence",
        "Its pod tolerates reactor's taint, so the spare could land on the leaving node.",
        "Replace its toleration of all taints with one for each taint that it has to tolerate.",
    )
    CANNOT_RESTART = (
        "CannotRestart",
        "reactor/method=restart would not move it without a gap.",
        "Set reactor/method=auto.",
    )
    CANNOT_DETACH = (
        "CannotDetach",
        "reactor/method=detach needs a Deployment whose pod nothing selects by pod-template-hash.",
        "Set reactor/method=auto, which then scales the workload.",
    )
    CANNOT_HAND_OVER = (
        "CannotHandOver",
        "reactor/ready=started needs the old pod to be evicted while its spare is not ready.",
        "Remove that label. It works only for a Deployment or a Rollout that has no budget, and "
        "not with the method restart.",
    )
    NO_SPARE_FROM_ARGO = (
        "NoSpareFromArgo",
        "Argo Rollouts would make no further pod of the revision that has to move.",
        "Put off drains until the owner of the rollout has finished or aborted it.",
    )
    KNATIVE_REVISION = (
        "KnativeRevision",
        "Knative scales a revision to zero if its pod is detached and the spare finds no node.",
        "Set reactor/method=recreate to accept a short gap. Set it to detach only if Knative has "
        "pod-is-always-schedulable on, and an extra pod always gets to run.",
    )
    NO_SPARE = (
        "NoSpare",
        "It has reactor/method=recreate, so it is down while one pod stops and the next starts.",
    )
    NO_ROOM = (
        "NoRoom",
        "Its next pod fits on no other node, and no node would be added for it.",
        "Add a node that meets the rules that are named.",
    )
    ROOM_UNKNOWN = (
        "RoomUnknown",
        "No other node is known to have room, and reactor cannot tell whether one would be added.",
        "If something adds nodes for pending pods, set --node-autoscaler yes. If not, add a node.",
    )
    DO_NOT_DISRUPT = (
        "DoNotDisrupt",
        "Its pod asks not to be disrupted, so it gets a spare only for a deadline or an eviction.",
        "Use the webhook. Remove the annotation or relax the budget only if the pod may be "
        "replaced in the middle of its work.",
    )
    AUTOSCALER_PAUSED = (
        "AutoscalerPaused",
        "Its ScaledObject is paused.",
        "Put off drains until whoever paused it has resumed it.",
    )
    NO_QUOTA = "NoQuota", "A ResourceQuota has no room for the spare.", "Raise it by one pod."
    CRASH_LOOPING = (
        "CrashLooping",
        "Its pod is failing, and a copy would fail too.",
        "Fix the pod. With unhealthyPodEvictionPolicy: AlwaysAllow, it blocks no drain.",
    )
    ROLLOUT_IN_PROGRESS = (
        "RolloutInProgress",
        "A rollout is under way. It will replace the pod soon, or else the pod cannot be detached.",
        "Put off drains until the owner of the rollout has finished or undone it.",
    )

    # Warnings
    NOT_SERVED = (
        "NotServed",
        "It opted in, but the service is limited to other namespaces.",
        "Ask whoever runs reactor to add the namespace.",
    )
    BAD_LABEL = (
        "BadLabel",
        "A reactor/ label or annotation is unknown or has a bad value; the default applies.",
        "Correct or remove it.",
    )
    NO_BUDGET = (
        "NoBudget",
        "Neither the webhook nor a budget holds its pod, so a drain does not wait for a spare.",
        "Have the API server reach reactor's webhook, or set reactor/pdb=true.",
    )
    BUDGET_HOLDS_NOTHING = (
        "BudgetHoldsNothing",
        "Its budget lets the last pod be evicted, perhaps because it counts other pods too.",
        "Use the webhook, or change that budget to minAvailable: 1 for this workload alone.",
    )
    TWO_BUDGETS = (
        "TwoBudgets",
        "Several budgets select its pod, and the API server refuses to evict such a pod.",
        "Narrow their selectors until each pod has one budget.",
    )
    SLOW_START = (
        "SlowStart",
        "A spare needs longer than a spot notice lasts, so a notice causes a gap.",
        "See docs/slow-starters.md.",
    )
    TIMEOUT_TOO_SHORT = (
        "TimeoutTooShort",
        "A spare needs longer than reactor/timeout, so the old pod would go too soon.",
        "Remove that label, or raise it to twice what a spare needs.",
    )
    GAP_AT_HAND_OVER = (
        "GapAtHandOver",
        "With reactor/ready=started, no pod is ready until the spare has taken the lock.",
        "Have the pod release its lock when it stops, which keeps that gap short.",
    )
    COUNT_IN_GIT = (
        "CountInGit",
        "It has to be scaled, and a tool such as Argo CD or Flux would undo that.",
        "First have the tool ignore the count, as docs/gitops.md shows. Then set "
        "reactor/method=scale.",
    )
    NO_METHOD_WORKS = (
        "NoMethodWorks",
        "Every method that could give it a spare has been denied or reverted.",
        "Allow the write that is named. After three tries in a drain, a singleton is recreated.",
    )
    CANNOT_TAINT = (
        "CannotTaint",
        "reactor may not taint nodes, so a spare can land on a leaving node that is not cordoned.",
        "Have nodes cordoned when their notice comes, as Karpenter and most notice handlers do.",
    )
    CANNOT_RETURN = (
        "CannotReturn",
        "It has reactor/return-to-spot, but a move would cause a gap, so it stays where it is.",
        "Remove that label, or set it to never.",
    )
    HPA_REMEMBERS = (
        "HpaRemembers",
        "Its HPA may keep the extra replica for five minutes after a move.",
        "Give the HPA any behavior; KEDA takes it in advanced.horizontalPodAutoscalerConfig.",
    )
    NO_READINESS_PROBE = (
        "NoReadinessProbe",
        "Its spare counts as ready as soon as it runs, and the old pod then goes.",
        "Add a readiness probe, or set reactor/start-up to the time that it needs to load.",
    )
    NO_READINESS_GATE = (
        "NoReadinessGate",
        "Nothing shows when a load balancer has registered the spare, so reactor waits a minute.",
        "Turn on the load balancer's readiness gate, or set reactor/scale-down-after.",
    )
    CANNOT_ISOLATE = (
        "CannotIsolate",
        "Its pod cannot be kept out of traffic for long enough, so some requests may fail.",
        "Fix the cause above, or give the container that serves a preStop sleep.",
    )
    SPARE_UNSCHEDULABLE = (
        "SpareUnschedulable",
        "The spare has had no node for 45 seconds.",
        "Make room for a second pod before reactor/timeout ends the move.",
    )
    DEADLINE_MISSED = (
        "DeadlineMissed",
        "No spare was available when the node's time was up.",
        "reactor explain says what the new pod was waiting for.",
    )
    HOLD_OPENED = (
        "HoldOpened",
        "The old pod cannot wait any longer, so it may be evicted before the move is ready.",
        "reactor explain says what the new pod was waiting for.",
    )
    DOWN = (
        "Down",
        "It has just lost its last ready pod in a disruption.",
        "reactor explain says what its next pod is waiting for.",
    )
    DOWNTIME = (
        "Downtime",
        "The workload had no ready pod during a move.",
        "reactor explain says where the time went.",
    )
    STUCK = (
        "Stuck",
        "The move is past its timeout, but scaling back would remove a pod that must stay.",
        "Find out why the other pod is not ready.",
    )
    RECORD_DAMAGED = (
        "RecordDamaged",
        "reactor cannot read its own annotation, so it leaves the replica count alone.",
        "Wait until all its pods are ready, set the replicas that you want, and remove the label "
        "reactor/surging.",
    )
    WRITE_DENIED = (
        "WriteDenied",
        "RBAC or an admission policy refused a write.",
        "Allow reactor's account that write; reactor check tests its rights.",
    )
    WRITE_FAILED = (
        "WriteFailed",
        "The API server keeps failing a write.",
        "Check the API server and its admission webhooks.",
    )
    WRITE_UNDONE = (
        "WriteUndone",
        "The same write was needed three times in a row, so reactor pauses it.",
        "Make the webhook or controller that undoes this write leave it alone.",
    )
    CANNOT_WATCH = (
        "CannotWatch",
        "A custom kind that the move depends on is installed, but cannot be listed.",
        "Fix that CRD or its conversion webhook; reactor's log quotes the error.",
    )

    @property
    def is_warning(self) -> bool:
        """Whether its Events have the type Warning, as they do if the user has something to fix."""
        return bool(self.fix)


# The ways in which a move can end.
OUTCOMES = (
    Reason.MOVED,
    Reason.CALLED_OFF,
    Reason.OFFER_DECLINED,
    Reason.OFFER_WITHDRAWN,
    Reason.RELEASED,
    Reason.OVERRIDDEN,
    Reason.REVERTED,
    Reason.TIMED_OUT,
    Reason.NOT_MOVED,
)
# Refusals that follow from the workload's spec, and do not pass by themselves.
LASTING_REFUSALS = (
    Reason.OWNER_NOT_SCALABLE,
    Reason.READ_WRITE_ONCE,
    Reason.OVERLAP_NOT_ALLOWED,
    Reason.SPARE_WOULD_DIFFER,
    Reason.PINNED_TO_NODE,
    Reason.TOLERATES_FENCE,
    Reason.CANNOT_RESTART,
    Reason.CANNOT_DETACH,
    Reason.CANNOT_HAND_OVER,
    Reason.NO_SPARE_FROM_ARGO,
    Reason.KNATIVE_REVISION,
    Reason.NO_SPARE,
)
# With these, waiting would not bring a spare.
CANNOT_MOVE = (*LASTING_REFUSALS, Reason.DO_NOT_DISRUPT, Reason.AUTOSCALER_PAUSED)
# With any of these, a workload does not count as protected.
UNPROTECTED = (
    *CANNOT_MOVE,
    Reason.LAST_MOVE_FAILED,
    Reason.COUNT_IN_GIT,
    Reason.NO_METHOD_WORKS,
    Reason.TIMEOUT_TOO_SHORT,
    Reason.NO_QUOTA,
    Reason.CRASH_LOOPING,
    Reason.ROLLOUT_IN_PROGRESS,
    Reason.NO_ROOM,
    Reason.ROOM_UNKNOWN,
    Reason.TWO_BUDGETS,
    Reason.NO_BUDGET,
    Reason.BUDGET_HOLDS_NOTHING,
    Reason.RECORD_DAMAGED,
    Reason.CANNOT_WATCH,
    Reason.NOT_SERVED,
    Reason.PAUSED,
    Reason.GAP_AT_HAND_OVER,
)
# Worth knowing, but the workload may well be safe, so `reactor check` does not fail on them.
ADVICE = (
    Reason.SLOW_START,
    Reason.HPA_REMEMBERS,
    Reason.NO_READINESS_PROBE,
    Reason.NO_READINESS_GATE,
    Reason.CANNOT_ISOLATE,
    Reason.CANNOT_TAINT,
    Reason.CANNOT_RETURN,
    Reason.PAUSED_OPTIONAL,
)


@dataclass(frozen=True, slots=True)
class Note:
    """A reason with the particulars of one case."""

    reason: Reason
    message: str
    seconds: float = 0.0  # how long it took or lasted, where that applies
    # This case will pass by itself, although refusals with this reason usually last.
    is_temporary: bool = False
    # It rules a spare out for good, although notes with this reason usually do not.
    is_lasting: bool = False
    # It may have been fixed in a way that reactor cannot see, so it is only advice.
    may_be_fixed_already: bool = False
    # Replaces the reason's usual fix, where that would not help or would do harm.
    specific_fix: str = ""

    @property
    def fix(self) -> str:
        """What the user should do about it, or an empty string."""
        return self.specific_fix or self.reason.fix

    @property
    def is_advice(self) -> bool:
        """Whether it is only worth knowing, as the workload may well be safe."""
        return self.may_be_fixed_already or self.reason in ADVICE

    @property
    def rules_out_a_spare(self) -> bool:
        """Whether it is an obstacle that waiting will not remove."""
        return self.is_lasting or (self.reason in CANNOT_MOVE and not self.is_temporary)

    @property
    def removes_protection(self) -> bool:
        """Whether it means that the workload does not count as protected."""
        return self.reason in UNPROTECTED and not self.is_advice

    def __str__(self) -> str:
        # A message can end in a quotation, such as the scheduler's, that has its own full stop.
        return f"{self.message.removesuffix('.')}. {self.fix}".rstrip()
