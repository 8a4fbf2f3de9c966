"""Which labels would protect a workload, judged by the very rules that apply once they are set."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from reactor.kinds.resource import Json
from reactor.model.names import PREFIX
from reactor.model.objects import Pod, Workload
from reactor.model.policy import MOST_REPLICAS, resolve
from reactor.model.reasons import Note, Reason
from reactor.operations.look import Look
from reactor.protection.findings import check_protection
from reactor.store.view import View
from reactor.workload.observe import take_snapshot
from reactor.workload.snapshot import Snapshot

# What a label cures without asking anything of the workload's owner.
_CURES = {
    Reason.OWNER_NOT_SCALABLE: ("method", "detach"),
    Reason.COUNT_IN_GIT: ("method", "detach"),
    Reason.NO_BUDGET: ("pdb", "true"),
}


@dataclass(frozen=True)
class Advice:
    workload: Workload
    labels: dict[str, str]
    obstacle: Note | None  # what stands in the way even so
    has_pods: bool  # with none, only its template could be judged
    labelled: Snapshot  # the workload as it would be with the labels

    @property
    def command(self) -> str:
        key, pairs = self.workload.key, (f"{name}={value}" for name, value in self.labels.items())
        overwrite = any(name in self.labels for name, _ in self.workload.policy_labels)
        words = ["kubectl -n", key.namespace, "label", key.kind.lower(), key.name, *pairs]
        return " ".join(words + ["--overwrite"] * overwrite) if self.labels else ""

    @property
    def caution(self) -> str:
        """What the owner agrees to by running the command."""
        if not self.labels or self.workload.first_ordinal is None:
            return ""
        return (
            "A move runs one more pod than this StatefulSet has replicas, which Kubernetes itself "
            "never does. Label it only if that does no harm."
        )

    def as_json(self) -> Json:
        """`canProtect` is None where that is not known yet."""
        can_protect = False if self.obstacle else self.has_pods or None
        fix = str(self.obstacle) if self.obstacle else self.command
        return {
            "canProtect": can_protect,
            "labels": self.labels,
            "fix": fix,
            "caution": self.caution,
        }


def advise(look: Look, workload: Workload) -> Advice:
    # The service is to act on the labels, so what it would make does not have to exist yet.
    settings = replace(look.view.settings, is_read_only_command=False)
    snapshot = take_snapshot(View(look.caches.store, settings, look.view.now), workload)
    labels = {} if snapshot.policy.enabled else {f"{PREFIX}enabled": "true"}
    if workload.replicas > snapshot.policy.up_to_replicas:
        labels[f"{PREFIX}up-to-replicas"] = str(min(workload.replicas, MOST_REPLICAS))
    findings = _findings_with(snapshot, labels)
    for reason, (name, value) in _CURES.items():
        if any(note.reason is reason for note in findings):
            cured = _findings_with(snapshot, labels | {PREFIX + name: value})
            if _reasons(cured) < _reasons(findings):
                labels, findings = labels | {PREFIX + name: value}, cured
    obstacle = next((note for note in findings if note.removes_protection), None)
    if not look.view.settings.serves(workload.key.namespace):
        obstacle = Note(Reason.NOT_SERVED, f"The service leaves out {workload.key.namespace}")
    return Advice(
        workload,
        labels if obstacle is None else {},
        obstacle,
        bool(snapshot.pods),
        _labelled(snapshot, labels),
    )


def shared_node(pods: Sequence[Pod]) -> str:
    """The node of them all, if there are several and they share one."""
    nodes = {pod.node for pod in pods}
    return nodes.pop() if len(pods) > 1 and len(nodes) == 1 else ""


def _findings_with(snapshot: Snapshot, labels: dict[str, str]) -> tuple[Note, ...]:
    return check_protection(_labelled(snapshot, labels))


def _labelled(snapshot: Snapshot, labels: dict[str, str]) -> Snapshot:
    return replace(snapshot, policy=resolve(snapshot.policy, (), tuple(labels.items())))


def _reasons(findings: tuple[Note, ...]) -> set[Reason]:
    return {note.reason for note in findings}
