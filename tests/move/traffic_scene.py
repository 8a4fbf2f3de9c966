"""A scene that notes when each pod got traffic, lost it, and was removed."""

from typing import NamedTuple

from reactor.model.objects import Pod
from tests.move.scene import Scene

ALB = {"alb.ingress.kubernetes.io/target-type": "ip"}


class Removal(NamedTuple):
    """The removal of a ready pod. Times are seconds before it."""

    pod: str
    other_ready_for: float  # since the newest other pod became Ready
    isolated_for: float  # without a break
    removed_labels: tuple[str, ...]


class TrafficScene(Scene):
    def __init__(self, nodes="ab", **settings):
        self.removals, self._isolated_at = [], {}
        super().__init__(nodes, **settings)

    def ingress(self, annotations=ALB, **spec):
        paths = [{"backend": {"service": {"name": "api"}}}]
        spec = spec or {"rules": [{"host": "other"}, {"http": {"paths": paths}}]}
        return self.create("Ingress", "front", {"annotations": annotations}, spec=spec)

    def move(self, story, counts=(1, 2, 1), new_pods=1):
        """Cordons node a, and returns the removals of the move that follows."""
        self.cordon("a")
        self.until(lambda: len(self.removals) == new_pods, 400)
        self.expect_moved(story, "b", counts, new_pods)
        return self.removals

    def isolated(self, story):
        return [pod for pod in self.pods(story.key) if pod.is_out_of_traffic]

    def put(self, item, **changes):
        item = super().put(item, **changes)
        if isinstance(item, Pod) and item.is_out_of_traffic:
            self._isolated_at.setdefault(item.uid, self.now)
        else:
            self._isolated_at.pop(item.uid, None)
        return item

    def delete(self, item):
        super().delete(item)
        if isinstance(item, Pod) and item.ready:
            others = max((pod.ready_since or 0 for pod in self.truth.all(Pod)), default=0)
            isolated = self.now - self._isolated_at.get(item.uid, self.now)
            labels = tuple(dict(item.isolation.removed_labels)) if item.isolation else ()
            self.removals.append(Removal(item.name, self.now - others, isolated, labels))


def served(labels=None, service=None, settings=None, **options):
    """One workload on node a, behind a Service."""
    scene = TrafficScene(**settings or {})
    story = scene.serve(labels=labels, **options)
    scene.service(**service or {})
    return scene, story
