"""How long a pod takes to start and a node to launch, and how long a cloud warns."""

from collections.abc import Container, Sequence
from functools import partial
from statistics import median_high

from reactor.model.objects import Node, Pod
from reactor.model.settings import Settings
from reactor.store.view import View
from reactor.store.workload_state import StartUp

# The longest start-up that reactor accepts without having watched it, on top of what the pod's
# probes allow. A longer one probably comes from a failed probe, which resets the pod's times.
_BELIEVED_UNSEEN = 300.0
# A pod that is unready within this time of its scheduling is taken never to have been Ready.
_JUST_SCHEDULED = 30.0
_LONGEST_LAUNCH = 900.0
_LAUNCHES_HEEDED = 5  # how many of a group's newest launches the estimate rests on


def configured_notice_seconds(settings: Settings, node: Node) -> float | None:
    """Return the seconds of the node's spot notice, if its label or --spot-notice sets them."""
    return node.labelled_notice or settings.spot_notice


def notice_seconds(settings: Settings, node: Node) -> float:
    """Return how many seconds before a spot interruption this node is warned."""
    return configured_notice_seconds(settings, node) or node.spot_notice


def last_start(
    known: StartUp | None, pods: Sequence[Pod], seen_starting: Container[str]
) -> StartUp | None:
    """Return the start-up of the newest pod that started cleanly, or else the one already known.

    What was first seen of a pod stands, since a restart or a failed probe overwrites its times.
    `seen_starting` has the uids from `never_ready_pods`.
    """
    starts = (_start_of(pod, pod.uid in seen_starting) for pod in pods)
    newest = max(filter(None, starts), key=lambda start: start.pod_created, default=None)
    if newest and (known is None or newest.pod_created > known.pod_created):
        return newest
    if known is None:
        return None
    is_derivable = newest is not None and newest.derivable_from_pod
    return known.with_fields(
        derivable_from_pod=is_derivable and newest == known.with_fields(derivable_from_pod=True)
    )


def never_ready_pods(earlier: Container[str], pods: Sequence[Pod], now: float) -> tuple[str, ...]:
    """Return the uids of the pods that are known never to have been Ready."""

    def has_just_begun(pod: Pod) -> bool:
        scheduled_at = pod.scheduled_at or pod.created
        return not pod.node or pod.is_pulling or now < scheduled_at + _JUST_SCHEDULED

    unready = (pod for pod in pods if not pod.ready)
    return tuple(pod.uid for pod in unready if pod.uid in earlier or has_just_begun(pod))


def _start_of(pod: Pod, was_seen_starting: bool) -> StartUp | None:
    """Return the time from scheduling to Ready, or None if the pod shows no clean start."""
    if pod.ready_since is None or pod.restarted:
        return None
    seconds = max(0.0, pod.ready_since - (pod.scheduled_at or pod.created))
    running = max(0.0, pod.ready_since - pod.running_since) if pod.running_since else None
    allowed = max(container.allowed_start for container in pod.containers)
    is_believed = (seconds if running is None else running) <= allowed + _BELIEVED_UNSEEN
    if not (is_believed or was_seen_starting):
        return None
    return StartUp(
        pod_created=pod.created,
        seconds=seconds,
        running_seconds=running,
        derivable_from_pod=is_believed,
    )


def learned_launch(view: View, node: Node) -> float | None:
    """Return the usual seconds from asking for a node like this one to its being ready.

    It is the median of the latest launches in the node's group, or None if none is known. A change
    of it causes no decision to run again.
    """
    return view.untracked().cached(("group", node.group), partial(_usual_launch, node.group))


def nodes_that_time_a_launch(view: View, group: str) -> list[Node]:
    """Return the group's newest nodes, from which `learned_launch` takes its estimate.

    There are more than it needs, since not every node shows how long its launch took.
    """
    newest = sorted(view.nodes_of_group(group), key=lambda node: -node.created)
    return newest[: 4 * _LAUNCHES_HEEDED]


def _usual_launch(group: str, view: View) -> float | None:
    launches = (_launch_of(view, node) for node in nodes_that_time_a_launch(view, group))
    known = [one for one in launches if one and 0 < one < _LONGEST_LAUNCH][:_LAUNCHES_HEEDED]
    return median_high(known) if known else None


def _launch_of(view: View, node: Node) -> float | None:
    """Return how many seconds this node took to launch, if anything shows that."""
    if claim := view.node_claim_of(node):
        ready_at = claim.initialized_at or node.ready_since
        return ready_at - claim.created if ready_at else None
    # A Node object is created only once its machine is up. The wait of a pod that is older than the
    # node covers the time before that too.
    waits = [
        pod.scheduled_at - pod.created
        for pod in view.pods_on(node.name)
        if pod.scheduled_at and pod.created < node.created and not pod.belongs_to_node
    ]
    own = node.ready_since - node.created if node.ready_since else None
    return max((one for one in (*waits, own) if one and one < _LONGEST_LAUNCH), default=None)
