"""Estimates how long a spare needs to become available, and compares that with a spot notice.

A spot notice is the warning that a cloud gives before it takes a node back. If the spare needs
longer than that, there is a *gap*, in which no pod serves.
"""

from dataclasses import dataclass

from reactor.model.durations import format_duration
from reactor.model.objects import Pod
from reactor.scheduling.room import room_in
from reactor.scheduling.timing import learned_launch, notice_seconds
from reactor.scheduling.trial import Preempts
from reactor.workload.snapshot import Snapshot


@dataclass(frozen=True, slots=True)
class Timing:
    """The durations, in seconds, that decide whether a spot notice would cause a gap."""

    start_up: float  # from the spare's being scheduled to its being available
    launch: float  # to launch a node for the spare; zero if an existing node has room
    is_launch_assumed: bool  # `launch` comes from the settings, since none has been observed
    notice: float  # how long the cloud warns before it takes the node
    stop_time: float  # what the old pod is given to shut down in, at the end of the notice
    is_early: bool  # the workload already has reactor/early=true

    @property
    def lead(self) -> float:
        """The time from asking for a spare to its being available."""
        return self.launch + self.start_up

    @property
    def margin(self) -> float:
        """What is left of the notice when the spare is available. Negative if the spare is late."""
        return self.notice - self.lead

    @property
    def gap(self) -> float:
        """The time for which no pod would serve.

        It is zero if the spare is in time, since the old pod is then kept until the spare serves.
        Otherwise the old pod stops `stop_time` before the end of the notice.
        """
        return self.stop_time - self.margin if self.margin < 0 else 0.0

    def __str__(self) -> str:
        needs = f"{format_duration(self.start_up)} to start"
        if self.launch:
            assumed = ", which is assumed" * self.is_launch_assumed
            needs += f" and {format_duration(self.launch)} for a node{assumed}"
        return f"A spare needs {needs}"

    @property
    def cure(self) -> str:
        """Advice on how to close the gap, or "" if there is none to close.

        A *reserve* is a set of idle pods that keep room free, so that no node is launched.
        """
        if self.margin >= 0:
            return ""
        if self.start_up <= self.notice:
            return f"a reserve would close it{self._advice_to_move_early}"
        shorter = f"a start-up of {format_duration(self.notice)} or less"
        shorter += " and a reserve" * bool(self.launch)
        return f"{shorter} would close it{self._advice_to_move_early}"

    @property
    def _advice_to_move_early(self) -> str:
        return "" if self.is_early else ", and reactor/early=true often does"


def timing_of(snapshot: Snapshot, pod: Pod) -> Timing | None:
    """Return the timing of a spare for this pod, or None if its start-up or its node is unknown.

    The free room on other nodes is read untracked, so a change to it does not wake the caller.
    """
    start_up, node = snapshot.start_up, snapshot.nodes.get(pod.node)
    if start_up is None or node is None:
        return None
    launch = 0.0 if _all_have_room(snapshot, pod) else snapshot.node_launch_time(pod)
    is_assumed = bool(launch) and learned_launch(snapshot.view, node) is None
    notice, stop_time = notice_seconds(snapshot.settings, node), snapshot.seconds_to_stop(pod)
    return Timing(start_up, launch, is_assumed, notice, stop_time, snapshot.policy.early)


def may_need_over(
    snapshot: Snapshot, pod: Pod, seconds: float, follows_room: bool = False
) -> Timing | None:
    """Return the pod's timing if a spare would need more than `seconds`, and otherwise None.

    Most pods are quick enough even with a node launch, which saves the costly check for room. With
    `follows_room`, the caller of any other pod is woken when the free room changes.
    """
    if (snapshot.start_up or 0.0) + snapshot.node_launch_time(pod) <= seconds:
        return None
    if follows_room:
        room_in(snapshot.view)
    timing = timing_of(snapshot, pod)
    return timing if timing and timing.lead > seconds else None


def _all_have_room(snapshot: Snapshot, pod: Pod) -> bool:
    """Say whether this pod and all the opted-in pods on its node would fit on other nodes.

    A notice is for the whole node, and it is chance whose spare is scheduled first. The answer is
    cached on the view, since it is the same for every workload on the node.
    """
    view, scratch = snapshot.view.untracked(), snapshot.view.scratch
    key = ("room for all on", pod.node)

    def all_fit_with(pods: list[Pod]) -> bool:
        room = room_in(view)
        return not room.first_without_room(pods, view.pods_of_same_owner, Preempts.LOWER_PRIORITY)

    if key not in scratch:
        opted_in = (workload for workload, _ in view.opted_in_on(pod.node))
        pods = [
            one for workload in opted_in for one in view.pods_of(workload) if one.node == pod.node
        ]
        scratch[key] = pods, all_fit_with(pods)
    pods, all_fit = scratch[key]
    if pod in pods or not all_fit:
        return bool(all_fit)
    return all_fit_with([pod, *pods])
