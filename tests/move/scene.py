"""The simulation, set up from manifests, with pods that start by themselves and a story of each.

Its expectations are those that the lab's `world` has under the same names.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from reactor.eviction.rulings import Answer
from reactor.kinds.pod import slim_template
from reactor.kinds.registry import BY_KIND
from reactor.lab import manifests
from reactor.model.notices import Cause
from reactor.model.objects import Key, Node, Pod, Workload
from reactor.model.placement import Taint, is_own
from reactor.model.reasons import Reason
from reactor.model.settings import Settings
from reactor.model.text import timestamp
from reactor.report.reporter import protection_status
from tests.simulation.cluster import NAMESPACE, OWN_BUDGET
from tests.simulation.simulation import Simulation, fenced
from tests.simulation.webhook import ask_the_webhook

KARPENTER_TAINT = Taint("karpenter.sh/disrupted", "NoSchedule")
FULL = Taint("full", "NoSchedule")

_OF_THE_WORKLOAD = ("min_ready", "why_no_overlap", "why_no_restart", "most_spares", "selector")
_OF_THE_POD = (
    "placement",
    "affinities",
    "constraints",
    "host_ports",
    "pinned",
    "resources",
    "claims",
    "single_node_device",
    "has_device_claims",
    "priority",
    "priority_class",
    "containers",
    "has_readiness_gate",
    "deletion_cost",
    "do_not_disrupt_until",
    "do_not_disrupt_annotation",
)


@dataclass
class Story:
    """What has happened to one workload since its pods first served."""

    key: Key
    first: Pod | None
    counts: list[int]
    fewest_ready: int
    counted_at: float = 0.0  # when the count last changed
    new: set[str] = field(default_factory=set)

    @property
    def had_gap(self):
        return self.fewest_ready == 0

    @property
    def new_pods(self):
        return len(self.new)


class Scene(Simulation):
    def __init__(self, nodes="ab", **settings):
        self.stories, self.told = {}, defaultdict(list)
        self.kubelet_period = 10
        self.held = set()  # the nodes on which no pod gets ready
        super().__init__(Settings(**settings))
        for name in nodes:
            self.node(name)
        self.now += 10

    # Arranging

    def create(self, kind, name, metadata=None, **parts):
        """Adds the object that reactor reads from this manifest."""
        resource = BY_KIND[kind]
        meta = {"name": name, "uid": f"uid-{next(self._numbers)}", "resourceVersion": "1"}
        meta |= {"namespace": NAMESPACE} if resource.namespaced else {}
        item = resource.slim({"metadata": meta | (metadata or {}), **parts})
        item = self.put(item, created=self.now)
        self.sync([kind])
        return item

    def node(self, name, **options):
        raw = manifests.node(name, **options)
        self.create("Node", name, raw["metadata"], spec=raw["spec"], status=raw["status"])
        return name

    def claim(self, node, *conditions):
        since = timestamp(self.now)
        true = [{"type": one, "status": "True", "lastTransitionTime": since} for one in conditions]
        provider = f"aws:///us-east-1a/{manifests.instance_id(node)}"
        status = {"nodeName": node, "providerID": provider, "conditions": true}
        self.create("NodeClaim", f"claim-{node}", status=status)

    def hpa(self, name="api", **spec):
        target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "api"}
        usual = {"scaleTargetRef": target, "minReplicas": 1, "maxReplicas": 1}
        return self.create("HorizontalPodAutoscaler", name, spec=usual | spec)

    def service(self, name="api", selector=None, annotations=None, **spec):
        usual = {
            "selector": selector or {"app": "api"},
            "ports": [{"port": 80, "targetPort": 8080}],
        }
        return self.create("Service", name, {"annotations": annotations}, spec=usual | spec)

    def bare_pod(self, name, node, spec=None, **metadata):
        """A pod of no workload that reactor knows."""
        spec = manifests.pod_template(name)["spec"] | (spec or {}) | {"nodeName": node}
        status = {"conditions": [{"type": "Ready", "status": "True"}]}
        metadata["labels"] = {"app": name}
        return self.create("Pod", name, metadata, spec=spec, status=status)

    def serve(
        self,
        name="api",
        on="a",
        kind="Deployment",
        budget=OWN_BUDGET,
        labels=None,
        spec=None,
        pod=None,
        annotations=None,
    ):
        """`labels` are reactor's, without the prefix. `spec` and `pod` add to the two specs."""
        template = manifests.pod_template(name)
        template["spec"] |= pod or {}
        template["metadata"]["annotations"] |= annotations or {}
        raw = manifests.workload(kind, NAMESPACE, name, template, {})
        raw["spec"] |= spec or {}
        raw["metadata"] |= {"uid": "", "resourceVersion": "1"}
        read, read_pod, key = (
            BY_KIND[kind].slim(raw),
            slim_template(raw),
            Key(kind, NAMESPACE, name),
        )
        self.pod_fields[key] = {one: getattr(read_pod, one) for one in _OF_THE_POD}
        self.add_workload(name, kind, on=on, budget=budget, replicas=read.replicas)
        self.put(self.workload(key), **{one: getattr(read, one) for one in _OF_THE_WORKLOAD})
        self.label(key, labels or {})
        self.start_pods()
        self.now += read.min_ready + 1
        self.sync()
        first = next(iter(self.pods(key)), None)
        self.stories[name] = Story(key, first, [read.replicas], len(self.serving(key)))
        return self.stories[name]

    # Acting

    def label(self, key, labels):
        """Sets these labels of reactor's, and removes those that are None."""
        workload = self.workload(key)
        merged = dict(workload.policy_labels) | {f"reactor/{k}": v for k, v in labels.items()}
        self.put(workload, policy_labels=tuple(one for one in merged.items() if one[1] is not None))

    def scale(self, key, count, by="kubectl", **changes):
        self.declared[key] = count
        owned = {"replica_managers": (by,), "managed_field_entries": ()}
        self.put(self.workload(key), replicas=count, **owned | changes)

    def taint(self, node, *taints):
        """Replaces the node's taints, but for reactor's own."""
        current = self.truth.node(node)
        self.put(current, taints=(*filter(is_own, current.taints), *taints))

    def tell(self, node, cause, **times):
        self.sync()
        return self.notify(node, cause, **times)

    def interrupt(self, node):
        self.tell(node, Cause.INTERRUPTION)

    def time_out(self, story):
        self.label(story.key, {"timeout": "1s"})

    def run(self, seconds=1):
        """Each second, the pods that have a node get ready, unless that node is held."""
        for _ in range(seconds):
            if int(self.now) % self.kubelet_period == 0:
                self.sync_kubelets()
            for pod in self.truth.all(Pod):
                if pod.node and not pod.ready and pod.node not in self.held:
                    self.start(pod)
            self.settle()
            self.now += 1

    def until(self, condition, seconds=60):
        for _ in range(seconds):
            self.run()
            if found := condition():
                return found
        statuses = [decision.status for decision in self.decisions.values()]
        raise AssertionError(f"still not so after {seconds} s: {statuses}")

    def ask(self, pod):
        """The webhook's ruling on an eviction, which is then not carried out."""
        self.sync()
        return ask_the_webhook(self, self, self.store.get(pod.key))

    def refusal(self, pod):
        ruling = self.ask(pod)
        assert ruling.answer is Answer.HOLD
        return ruling.why

    def drain(self, node):
        """As kubectl does it, with a try every 5 s. It has to finish within a minute."""
        self.cordon(node)
        for _ in range(12):
            self.run_controllers()
            if all([self.evict_by_name(pod) for pod in self.truth.pods_on(node)]):  # noqa: C419
                return
            self.run(5)
        raise AssertionError(f"the drain of {node} hangs")

    # Observing

    def serves_on(self, story):
        return sorted(pod.node for pod in self.serving(story.key))

    def pods_on(self, node, story):
        return self.until(lambda: [pod for pod in self.pods(story.key) if pod.node == node])

    def written(self):
        return [(write.target.key.kind, write.target.name) for write in self.writes]

    def reasons(self, story):
        return [note.reason for note in self.told[story.key]]

    def event(self, story, reason):
        """Waits for this event of a move."""
        return self.until(lambda: next((n for n in self.told[story.key] if n.reason is reason), 0))

    def waits(self, story, reason):
        """Waits for this to be the workload's status, and returns its message."""
        self.until(lambda: self.status(story.key).reason is reason)
        return self.status(story.key).message

    def findings_of(self, story):
        self.run()
        return {note.reason: note.message for note in self.decisions[story.key].findings}

    def protection(self, story):
        self.run()
        return protection_status(self.decisions[story.key])

    def backoffs(self, story):
        return self.engine.view(self.now).state_of(self.workload(story.key)).backoffs

    def expect_quiet(self, seconds=10):
        before = len(self.writes)
        self.run(seconds)
        assert self.writes[before:] == []

    def expect_clean(self, nodes=True):
        def is_marked(item):
            if isinstance(item, Pod):  # its deletion cost may be its owner's
                return item.has_reactor_marks
            return nodes or not isinstance(item, Node)

        self.until(lambda: not any(map(is_marked, self.marks())))

    def expect_arrived(self, story, nodes):
        def has_arrived():
            at_one = len(self.pods(story.key)) == story.counts[-1] == 1
            return at_one and any(node in nodes for node in self.serves_on(story))

        self.until(has_arrived)
        assert not story.had_gap

    def expect_moved(self, story, to, counts=(1, 2, 1), new_pods=1):
        self.until(lambda: len(story.counts) >= len(counts))
        self.expect_arrived(story, [to])
        self.expect_clean()
        assert (story.counts, story.new_pods, story.had_gap) == (list(counts), new_pods, False)

    def expect_stayed(self, story, counts=(1, 2, 1)):
        self.until(lambda: story.counts == list(counts) and len(self.pods(story.key)) == 1)
        self.expect_clean(nodes=False)
        self.until(lambda: not fenced(self))
        assert [pod.uid for pod in self.pods(story.key)] == [story.first.uid]
        assert not story.had_gap

    # Keeping the stories

    def put(self, item, **changes):
        is_new = self.store.get(item.key) is None
        item = super().put(item, **changes)
        if isinstance(item, Workload) and (story := self.stories.get(item.name)):
            if story.counts[-1] != item.replicas:
                story.counts.append(item.replicas)
                story.counted_at = self.now
        elif story := self._see_pod(item):
            story.new |= {item.uid} if is_new else set()
        return item

    def delete(self, item):
        super().delete(item)
        self._see_pod(item)

    def _see_pod(self, item):
        story = isinstance(item, Pod) and self.stories.get(item.labels["app"])
        if story:
            pods = (pod for pod in self.truth.all(Pod) if pod.labels["app"] == story.key.name)
            story.fewest_ready = min(
                story.fewest_ready, sum(pod.ready and not pod.is_out_of_traffic for pod in pods)
            )
        return story

    def _carry_out(self, step, decision):
        before = len(self.news)
        super()._carry_out(step, decision)
        self.told[step] += self.news[before:]

    def _has_opted_in(self, workload):
        """One that has opted out in mid-move still gets the writes that end the move."""
        has_moved = any(note.reason is Reason.SURGE_STARTED for note in self.told[workload.key])
        return has_moved or self.truth.policy_of(workload).enabled


def surging(labels=None, budget=OWN_BUDGET, **settings):
    """A move off the cordoned node a, whose spare on node b is not ready yet."""
    scene = Scene(**settings)
    story = scene.serve(labels=labels, budget=budget)
    scene.held.add("b")
    scene.cordon("a")
    scene.pods_on("b", story)
    return scene, story
