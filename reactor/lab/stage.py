"""One NodePool with a singleton on each of its nodes, and what a change to it costs."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from reactor.lab import manifests
from reactor.lab.api import Json
from reactor.lab.history import Story
from reactor.lab.karpenter import FOUR_CPUS, LAUNCH, POOL, Karpenter
from reactor.lab.lab import Lab
from reactor.lab.processes import wait_for

STARTUP = 5.0
SMALL, BIG, FULL = "500m", "2500m", "3700m"

_NEARLY_ALL = "3600m"  # of four CPUs
_FROZEN = {"budgets": [{"nodes": "0"}]}


@dataclass(frozen=True)
class Cost:
    seconds: float
    down: float  # of the workload that was down longest
    new_pods: list[int]
    launched: int


class Stage:
    """The pool, its namespace and its workloads share one name. Karpenter waits until `begin`."""

    def __init__(
        self,
        lab: Lab,
        karpenter: Karpenter,
        name: str,
        types: tuple[str, ...] = (FOUR_CPUS,),
        template: Json | None = None,
        capacity_type: str = "on-demand",
    ) -> None:
        self._lab, self._karpenter, self.name = lab, karpenter, name
        self.stories: list[Story] = []
        self._began = 0.0
        self.first_nodes: list[str] = []
        lab.api.create({"kind": "Namespace", "metadata": {"name": name}})
        karpenter.add_pool(name, types, template, capacity_type, **_FROZEN)

    def deploy(
        self,
        count: int,
        cpu: str = SMALL,
        labels: Mapping[str, str] | None = None,
        budget: bool = False,
        kind: str = "Deployment",
        pod: Json | None = None,
        startup: float = STARTUP,
        spec: Json | None = None,
    ) -> list[Story]:
        """Each on a new node of its own, which a filler pod has Karpenter launch."""
        api, total = self._lab.api, len(self.stories) + count
        names = [f"{self.name}-{number}" for number in range(len(self.stories), total)]
        for name in names:
            filler = self._template("filler", _NEARLY_ALL, 0)
            filler["metadata"] |= {"name": name, "namespace": self.name}
            filler["spec"]["containers"][0]["ports"] = [{"containerPort": 1, "hostPort": 1}]
            api.create({"kind": "Pod", **filler})
        fillers = self._lab.history.of(self.name, "filler")
        wait_for(lambda: len(fillers.serving()) == count, "the pool's nodes", 180)
        for name in names:
            api.delete("Pod", self.name, name, gracePeriodSeconds=0)
        wait_for(lambda: not fillers.pods, "the fillers to go")
        for name in names:  # one by one, so that the scheduler gives each the emptiest node
            template, story = (
                self._template(name, cpu, startup),
                self._lab.history.of(self.name, name),
            )
            template["spec"] |= pod or {}
            workload = manifests.workload(kind, self.name, name, template, labels or {})
            workload["spec"] |= spec or {}
            api.create(workload)
            if budget:
                api.create(manifests.budget(self.name, name))
            wait_for(partial(_is_placed, story), f"a node for {name}")
            self.stories.append(story)
        wait_for(
            lambda: all(story.serving() for story in self.stories),
            "the pods to start",
            startup + 60,
        )
        return self.stories[-count:]

    def begin(self, budget: str = "10%", launch: float = LAUNCH, **disruption: object) -> None:
        """Let Karpenter at the pool, and start the clock and the count of launches."""
        self._karpenter.slow_down(self.name, launch)
        self._karpenter.change(self.name, disruption={"budgets": [{"nodes": budget}], **disruption})
        self._began, self.first_nodes = time.time(), self.nodes()

    def drift(self, budget: str = "10%") -> None:
        self.begin(budget, consolidateAfter="Never")
        self._karpenter.drift(self.name)

    def delete_claim(self, launch: float = LAUNCH) -> None:
        self.begin(launch=launch, consolidateAfter="Never")
        [claim] = self._karpenter.claims(self.name)
        self._lab.api.delete("NodeClaim", "", claim["metadata"]["name"])

    def freeze(self) -> None:
        self._karpenter.change(self.name, disruption=_FROZEN)

    def nodes(self) -> list[str]:
        return self._karpenter.nodes(self.name)

    def is_replaced(self) -> bool:
        return set(self.first_nodes).isdisjoint(self.nodes())

    def has_shrunk(self) -> bool:
        return len(self.nodes()) < len(self.first_nodes)

    def finish(self, is_done: Callable[[], bool], seconds: float = 420.0) -> Cost:
        """Wait until the nodes are as they should be, and each workload runs one ready pod."""

        def is_over() -> bool:
            time.sleep(0.2)
            settled = (len(story.pods) == len(story.serving()) == 1 for story in self.stories)
            return all(settled) and is_done()

        wait_for(is_over, f"the pool {self.name} to settle", seconds)
        return self.cost()

    def cost(self) -> Cost:
        return Cost(
            seconds=time.time() - self._began,
            down=max(story.downtime() for story in self.stories),
            new_pods=sorted(story.new_pods for story in self.stories),
            launched=self._karpenter.launched[self.name],
        )

    def _template(self, name: str, cpu: str, startup: float) -> Json:
        template = manifests.pod_template(name, startup=startup)
        template["spec"]["containers"][0]["resources"]["requests"]["cpu"] = cpu
        template["spec"]["nodeSelector"] = {POOL: self.name}
        return template


def _is_placed(story: Story) -> bool:
    return any(pod["spec"].get("nodeName") for pod in list(story.pods.values()))
