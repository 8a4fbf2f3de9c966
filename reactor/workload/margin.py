"""What a spare needs, what that leaves of a spot notice, and the gap if it leaves nothing."""

from dataclasses import dataclass

from reactor.model.durations import format_duration
from reactor.model.objects import Pod
from reactor.scheduling.room import room_in
from reactor.scheduling.timing import learned_launch, notice_of
from reactor.workload.snapshot import Snapshot


@dataclass(frozen=True, slots=True)
class Timing:
    start_up: float
    launch: float  # zero where a node has room
    is_launch_assumed: bool
    notice: float
    stop_time: float
    is_early: bool

    @property
    def lead(self) -> float:
        return self.launch + self.start_up

    @property
    def margin(self) -> float:
        return self.notice - self.lead

    @property
    def gap(self) -> float:
        """The old pod serves to its stop time, and longer for a spare that will make it."""
        return self.stop_time - self.margin if self.margin < 0 else 0.0

    def __str__(self) -> str:
        needs = f"{format_duration(self.start_up)} to start"
        if self.launch:
            assumed = ", which is assumed" * self.is_launch_assumed
            needs += f" and {format_duration(self.launch)} for a node{assumed}"
        return f"A spare needs {needs}"

    @property
    def cure(self) -> str:
        """What would close the gap."""
        if self.margin >= 0:
            return ""
        if self.start_up <= self.notice:
            return f"a reserve would close it{self._bet}"
        shorter = f"a start-up of {format_duration(self.notice)} or less"
        shorter += " and a reserve" * bool(self.launch)
        return f"{shorter} would close it{self._bet}"

    @property
    def _bet(self) -> str:
        return "" if self.is_early else ", and reactor/early=true often does"


def timing_of(snapshot: Snapshot, pod: Pod) -> Timing | None:
    """None while its start-up is not known. A change of the room wakes nobody for this."""
    start_up, node = snapshot.start_up, snapshot.nodes.get(pod.node)
    if start_up is None or node is None:
        return None
    launch = 0.0 if _all_have_room(snapshot, pod) else snapshot.node_launch_time(pod)
    is_assumed = bool(launch) and learned_launch(snapshot.view, node) is None
    notice, stop_time = notice_of(snapshot.settings, node), snapshot.stop_time(pod)
    return Timing(start_up, launch, is_assumed, notice, stop_time, snapshot.policy.early)


def may_need_over(snapshot: Snapshot, pod: Pod, seconds: float) -> Timing | None:
    """Its timing, if its lead is above that. For most pods this needs no look at the room."""
    if (snapshot.start_up or 0.0) + snapshot.node_launch_time(pod) <= seconds:
        return None
    timing = timing_of(snapshot, pod)
    return timing if timing and timing.lead > seconds else None


def _all_have_room(snapshot: Snapshot, pod: Pod) -> bool:
    """A notice is for the whole node, and it is chance whose spare is placed first."""
    view, scratch, key = (
        snapshot.view.untracked(),
        snapshot.view.scratch,
        ("room for all on", pod.node),
    )
    if key not in scratch:
        opted_in = (workload for workload, _ in view.opted_in_on(pod.node))
        pods = [
            one for workload in opted_in for one in view.pods_of(workload) if one.node == pod.node
        ]
        scratch[key] = pods, room_in(view).first_without_room(pods, view.pods_of_same_owner) is None
    pods, all_fit = scratch[key]
    if pod in pods or not all_fit:
        return bool(all_fit)
    return room_in(view).first_without_room([pod, *pods], view.pods_of_same_owner) is None
