"""What happened to one workload, from every change that the API server reported."""

import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

from reactor.lab.api import Json
from reactor.lab.kubelets import is_ready
from reactor.model.names import REMOVED_LABELS

Series = list[tuple[float, int]]


@dataclass
class Story:
    ready: Series = field(default_factory=list)  # ready pods, from the first one on
    replicas: Series = field(default_factory=list)
    pods: dict[str, Json] = field(default_factory=dict)  # those that exist, by uid
    born: dict[str, float] = field(default_factory=dict)
    ready_at: dict[str, float] = field(default_factory=dict)

    @property
    def counts(self) -> list[int]:
        return [count for _, count in self.replicas]

    @property
    def had_gap(self) -> bool:
        return any(count == 0 for _, count in self.ready)

    @property
    def new_pods(self) -> int:
        return len(self.born) - self.replicas[0][1]

    def serving(self) -> list[Json]:
        return [
            pod for pod in list(self.pods.values()) if is_ready(pod) and not _removed_labels(pod)
        ]

    def nodes(self) -> list[str]:
        return sorted(pod["spec"]["nodeName"] for pod in self.serving())

    def downtime(self) -> float:
        return _seconds_at(self.ready, 0)

    def seconds_at(self, replicas: int) -> float:
        return _seconds_at(self.replicas, replicas)


def _seconds_at(series: Series, wanted: int) -> float:
    steps = pairwise([*series, (time.time(), 0)])
    return sum(end - start for (start, value), (end, _) in steps if value == wanted)


def _extend(series: Series, value: int) -> None:
    if not series or series[-1][1] != value:
        series.append((time.time(), value))


def _count_serving(story: Story) -> None:
    if story.ready_at:
        _extend(story.ready, len(story.serving()))


def _removed_labels(pod: Json) -> dict[str, str]:
    """Return the labels that reactor has removed to take the pod out of its Services."""
    text = pod["metadata"].get("annotations", {}).get(REMOVED_LABELS, "")
    return dict(pair.split("=") for pair in text.split(",") if pair)


def _app_of(pod: Json) -> str:
    labels: dict[str, str] = _removed_labels(pod) | pod["metadata"].get("labels", {})
    return labels.get("app", "")


class History:
    """Pods are told apart by their `app` label, which the lab sets to the workload's name."""

    def __init__(self) -> None:
        self._stories: dict[tuple[str, str], Story] = defaultdict(Story)
        self._lock = threading.Lock()

    def of(self, namespace: str, name: str) -> Story:
        with self._lock:
            return self._stories[namespace, name]

    def see_workload(self, change: str, workload: Json) -> None:
        if change in ("ADDED", "MODIFIED"):
            meta = workload["metadata"]
            story = self.of(meta["namespace"], meta["name"])
            _extend(story.replicas, workload["spec"].get("replicas", 1))

    def see_pod(self, change: str, pod: Json) -> None:
        if change == "LISTED":
            self.see_all_pods(pod["items"])
            return
        if change == "DELETED":
            story = self._story_of(pod)
            story.pods.pop(pod["metadata"]["uid"], None)
        else:
            story = self._remember(pod)
        _count_serving(story)

    def see_all_pods(self, pods: list[Json]) -> None:
        """Take these as all the pods that exist, after a break in the watch.

        The serving pods are counted only once the whole list is in. A list is in the order of
        names, so an old pod that has stopped can come before the new one that was ready first.
        """
        for pod in pods:
            self._remember(pod)
        listed = {pod["metadata"]["uid"] for pod in pods}
        for story in list(self._stories.values()):
            for uid in story.pods.keys() - listed:
                del story.pods[uid]
            _count_serving(story)

    def _remember(self, pod: Json) -> Story:
        """Store the pod in the story of its workload, and return that story."""
        story, uid = self._story_of(pod), pod["metadata"]["uid"]
        story.born.setdefault(uid, time.time())
        story.pods[uid] = pod
        if is_ready(pod):
            story.ready_at.setdefault(uid, time.time())
        return story

    def _story_of(self, pod: Json) -> Story:
        return self.of(pod["metadata"]["namespace"], _app_of(pod))
