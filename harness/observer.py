"""What a test can see of its namespace and the nodes, and what it expects there. It only reads."""

import time

import orjson

from reactor.lab.processes import wait_for
from reactor.lab.programs import LabError

NAMESPACED = (
    "Rollout",
    "ScaledObject",
    "HorizontalPodAutoscaler",
    "Deployment",
    "StatefulSet",
    "ReplicaSet",
    "PodDisruptionBudget",
    "Pod",
)


def marks_of(item):
    meta = item["metadata"]
    keys = [*meta.get("labels", {}), *meta.get("annotations", {})]
    keys += [taint["key"] for taint in item.get("spec", {}).get("taints") or ()]
    own = ("surg", "notices", "bounds", "leaving", "managed", "deletion-cost", "do-not", "evict")
    own += ("move-", "detach", "held-", "safe-", "pod-scale-", "isolated", "removed-")
    own += ("recreating", "placeholder-")
    found = [key for key in keys if key.startswith(tuple(f"reactor/{word}" for word in own))]
    found += [
        "ownership" for entry in meta.get("managedFields", ()) if entry["manager"] == "reactor"
    ]
    return [f"{meta['name']}: {mark}" for mark in found]


class Observer:
    def __init__(self, lab, namespace):
        self.lab, self.api, self.namespace = lab, lab.api, namespace
        self._audit_from = lab.control_plane.audit_log.stat().st_size

    def story(self, name="api"):
        return self.lab.history.of(self.namespace, name)

    def get(self, kind="Deployment", name="api"):
        return self.api.get(kind, "" if kind.startswith("Node") else self.namespace, name)

    def until(self, condition, what="a condition", seconds=60):
        return wait_for(condition, what, seconds)

    def fenced(self):
        nodes = self.api.list("Node")
        return sorted(
            n["metadata"]["name"] for n in nodes if any("leaving" in m for m in marks_of(n))
        )

    def events(self, name="api"):
        found = (
            e
            for e in self.api.list("Event", self.namespace)
            if e["source"].get("component") == "reactor"
        )
        return [event for event in found if event["involvedObject"]["name"] == name]

    def reasons(self, name="api"):
        return [event["reason"] for event in self.events(name)]

    def event(self, reason, name="api"):
        return self.until(
            lambda: next((e for e in self.events(name) if e["reason"] == reason), None),
            f"the Event {reason}",
        )

    def audited(self):
        with self.lab.control_plane.audit_log.open("rb") as log:
            log.seek(self._audit_from)
            return [orjson.loads(line) for line in log if line.endswith(b"\n") and line[:1] == b"{"]

    def writes(self):
        """reactor's writes, from the API server's audit log, less its Lease and its Events."""
        quiet = ("leases", "events", "selfsubjectaccessreviews", "selfsubjectreviews")
        return [
            (entry["objectRef"]["resource"], entry["objectRef"].get("name", ""))
            for entry in self.audited()
            if entry["userAgent"].startswith("reactor/")
            and entry["objectRef"]["resource"] not in quiet
            and "dryRun" not in entry["requestURI"]
        ]

    def placeholders(self, namespace=""):
        """Those for the workloads of this test's namespace, or of another."""
        found = self.api.call("GET", "/api/v1/pods?labelSelector=reactor/placeholder")["items"]
        infix = f"/{namespace or self.namespace}/"
        return [one for one in found if infix in str(one["metadata"].get("annotations"))]

    def marks(self, nodes=True):
        items = [*self.placeholders(), *(self.api.list("Node") if nodes else ())]
        for kind in NAMESPACED:
            items += self.api.list(kind, self.namespace)
        return [mark for item in items for mark in marks_of(item)]

    def expect_quiet(self, seconds=1.0):
        """The cluster stays as it is: a whole period passes with no write."""
        for _ in range(2):  # the audit log can lag the write that finished the job
            before = self.writes()
            time.sleep(seconds)
            if (after := self.writes()) == before:
                return
        raise AssertionError(f"reactor keeps writing: {after[len(before) :]}")

    def expect_clean(self, nodes=True):
        try:
            self.until(lambda: not self.marks(nodes), "reactor's marks to go")
        except LabError:
            assert self.marks(nodes) == []

    def expect_moved(self, story, to, counts=(1, 2, 1), new_pods=1):
        def arrived():
            return (
                story.nodes() == [to] and len(story.pods) == 1 and len(story.counts) >= len(counts)
            )

        self.until(arrived, f"the pod to be on {to} alone")
        self.expect_clean()
        assert not story.had_gap
        assert story.counts == list(counts)
        assert story.new_pods == new_pods

    def expect_arrived(self, story, nodes):
        """On one of these nodes, at one replica and with no gap, however it got there."""

        def arrived():
            at_one = len(story.pods) == story.counts[-1] == 1
            return at_one and story.nodes() and story.nodes()[0] in nodes

        self.until(arrived, f"the pod to be on one of {nodes}")
        assert not story.had_gap

    def expect_stayed(self, story, counts=(1, 2, 1)):
        original = next(iter(story.born))
        self.until(
            lambda: story.counts == list(counts) and len(story.pods) == 1, "the count to be back"
        )
        self.expect_clean(nodes=False)
        self.until(lambda: not self.fenced(), "the fence to go")
        assert list(story.pods) == [original]
        assert not story.had_gap
