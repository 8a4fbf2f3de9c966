"""Checks whether a second copy of a pod, the spare, may run beside it and stand in for it.

Two copies run only with consent: the workload's own rolling update does the same, or its owner has
set a label. The spare must also be a true copy. It has the old pod's revision, the same Services
select it, and it can reach the same data.

These rules are asked before a move starts, and again at each step until the old pod has gone.
"""

from collections.abc import Iterator
from dataclasses import replace

from reactor.model.names import POD_INDEX_LABEL, POD_NAME_LABEL, SET_REVISION_LABEL
from reactor.model.objects import Pod, Workload
from reactor.model.reasons import Note, Reason
from reactor.model.storage import Claim
from reactor.workload.snapshot import Snapshot
from reactor.workload.volumes import Sharing, is_written_to, sharing_of

_ONLY_FOR_CACHES = (
    "Never allow that for a database or a queue: clients would find it empty, and what they wrote "
    "during a move would be lost. If the volumes are only caches, set "
    "reactor/disposable-volumes=true."
)
_ONLY_WITHOUT_DATA = (
    "If that is only a cache, or every node has the same files there, set "
    "reactor/disposable-volumes=true. If it holds data, move that to a claim: a pod on another "
    "node will not find it."
)
_ONLY_FOR_SHARED_FILES = (
    "Set reactor/allow-overlap=true only if two processes can use those files at once. A database, "
    "SQLite included, or a server such as Jenkins would corrupt them."
)


def objections_to_a_spare(snapshot: Snapshot, pod: Pod, replicas: int) -> Iterator[Note]:
    """Yield each reason why no spare may be made for this pod.

    `replicas` is the count that the workload's owner has set, without any spares.
    """
    yield from _exclusive_volumes(snapshot, pod)
    yield from _claims_being_deleted(snapshot, pod)
    if note := _files_on_the_node(snapshot, pod) or _missing_consent(snapshot, pod):
        yield note
    if note := _held_back_revision(snapshot.workload, pod, replicas):
        yield note
    yield from _other_services(snapshot, pod, replicas)


def spare_for(snapshot: Snapshot, pod: Pod, replicas: int) -> Pod:
    """Return the pod as its spare would be, which differs at most in its labels and claims.

    A StatefulSet's spare has the next ordinal after `replicas`, and so claims of its own.
    """
    workload = snapshot.workload
    if workload.first_ordinal is None and not pod.labels_added_later:
        return pod
    roles = _role_labels(snapshot, pod)
    labels = {key: value for key, value in pod.labels.items() if key not in roles}
    labels |= {key: value for key, value in workload.pod_labels.items() if key in roles}
    if workload.first_ordinal is None:
        return replace(pod, labels=labels)
    ordinal = workload.first_ordinal + replicas
    name = f"{workload.name}-{ordinal}"
    renamed = {f"{one}-{pod.name}": f"{one}-{name}" for one in workload.claim_templates}
    return replace(
        pod,
        labels=labels | {POD_NAME_LABEL: name, POD_INDEX_LABEL: str(ordinal)},
        claims=tuple(renamed.get(claim, claim) for claim in pod.claims),
    )


def _role_labels(snapshot: Snapshot, pod: Pod) -> tuple[str, ...]:
    """Return the keys of the labels that the pod got while it ran, and that a spare would lack.

    There are none in two cases. Argo Rollouts relabels a whole revision, its future pods included.
    And with `reactor/ready=started`, the owner has said that the spare takes over the old pod's
    role only once that has stopped.
    """
    is_passed_on = snapshot.workload.key.kind == "Rollout" or snapshot.policy.waits_for_lock
    return () if is_passed_on else pod.labels_added_later


def _claims(snapshot: Snapshot, pod: Pod) -> Iterator[tuple[Claim, bool]]:
    """Yield each claim of the pod, and whether the spare would mount that very claim too."""
    own = {f"{template}-{pod.name}" for template in snapshot.workload.claim_templates}
    for name in pod.claims:
        if claim := snapshot.view.volume_claim(pod, name):
            yield claim, name not in own


def _exclusive_volumes(snapshot: Snapshot, pod: Pod) -> Iterator[Note]:
    """Yield an objection for each claim or device that a pod on another node could not use."""
    view = snapshot.view
    for claim, is_shared in _claims(snapshot, pod):
        volume = view.volume_of(claim)
        if is_shared and sharing_of(view, pod, claim) is Sharing.IMPOSSIBLE:
            yield Note(Reason.READ_WRITE_ONCE, f"The claim {claim.name} attaches to one node only")
        elif volume and volume.is_on_one_node:
            message = f"The claim {claim.name} is on a disk of its node, which the pod cannot leave"
            yield Note(Reason.READ_WRITE_ONCE, message)
    if pod.single_node_device:
        yield Note(Reason.READ_WRITE_ONCE, f"{pod.single_node_device} attaches to one node only")


def _claims_being_deleted(snapshot: Snapshot, pod: Pod) -> Iterator[Note]:
    """Yield an objection for each claim that the scheduler would give to no further pod."""
    for claim, is_shared in _claims(snapshot, pod):
        if is_shared and claim.deleting:
            yield Note(
                Reason.SPARE_WOULD_DIFFER,
                f"The claim {claim.name} is being deleted, so no new pod can mount it",
                specific_fix="Save its data while the pod runs, and give the workload a new claim.",
            )


def _files_on_the_node(snapshot: Snapshot, pod: Pod) -> Note | None:
    """Return an objection if the pod may keep data in a hostPath, which a spare would not see."""
    view = snapshot.view
    folders = [f"the hostPath {pod.host_path}"] if pod.host_path else []
    for claim, _ in _claims(snapshot, pod):
        volume = view.volume_of(claim)
        is_exclusive = sharing_of(view, pod, claim) is Sharing.IMPOSSIBLE  # objected to already
        if volume and volume.is_host_path and not is_exclusive:
            folders.append(f"the claim {claim.name}, which is a hostPath")
    if not folders or snapshot.policy.disposable_volumes:
        return None
    message = f"It mounts {folders[0]}, so a spare on another node would have other files"
    return Note(Reason.OVERLAP_NOT_ALLOWED, message, specific_fix=_ONLY_WITHOUT_DATA)


def _missing_consent(snapshot: Snapshot, pod: Pod) -> Note | None:
    """Return an objection if two copies may run only with a label that the owner has not set."""
    workload, policy = snapshot.workload, snapshot.policy
    if workload.claim_templates and not policy.disposable_volumes:
        message = "It has volume claim templates, so a spare would serve from an empty volume"
        return Note(Reason.OVERLAP_NOT_ALLOWED, message, specific_fix=_ONLY_FOR_CACHES)
    if policy.allow_overlap:
        return None

    shared = [claim for claim, is_shared in _claims(snapshot, pod) if is_shared]
    sharing = {claim.name: sharing_of(snapshot.view, pod, claim) for claim in shared}
    if Sharing.IMPOSSIBLE in sharing.values():
        return None  # consent would not help, so no label is suggested
    undeclared = [name for name, found in sharing.items() if found is Sharing.POSSIBLE]
    is_opted_in_itself = policy.enabled_on_workload or bool(workload.claim_templates)
    if undeclared:
        message = f"Its claim {undeclared[0]} is for one node, although a second could mount it"
    elif workload.why_no_overlap:
        message = f"It has {workload.why_no_overlap}"
    elif workload.first_ordinal is not None and not is_opted_in_itself:
        message = "It is a StatefulSet, and only its namespace has opted in"
    else:
        return None
    if written := [claim.name for claim in shared if is_written_to(pod, claim)]:
        message += f". Both copies would write to the claim {written[0]}"
    return Note(
        Reason.OVERLAP_NOT_ALLOWED, message, specific_fix=_ONLY_FOR_SHARED_FILES * bool(written)
    )


def _held_back_revision(workload: Workload, pod: Pod, replicas: int) -> Note | None:
    """Return an objection if a StatefulSet's spare would run another revision than the pod.

    A partition, or the strategy OnDelete, can keep a pod on an older revision than a new pod gets.
    A move adds at most as many spares as there are replicas, so the highest such ordinal decides.
    """
    revision = pod.labels.get(SET_REVISION_LABEL)
    if workload.update_revision or revision is None or not workload.latest_revision:
        return None
    is_below_partition = 2 * replicas <= workload.partition
    spares_revision = workload.current_revision if is_below_partition else workload.latest_revision
    if spares_revision == revision:
        return None
    holder = f"partition: {workload.partition}" if workload.partition else "the OnDelete strategy"
    return Note(
        Reason.SPARE_WOULD_DIFFER,
        f"A spare would run revision {spares_revision}, which {holder} keeps from pod {pod.name}",
        specific_fix="Put off drains until the owner of the update has finished or undone it.",
    )


def _other_services(snapshot: Snapshot, pod: Pod, replicas: int) -> Iterator[Note]:
    """Yield an objection for each Service that would select only one of the pod and its spare."""
    spare = spare_for(snapshot, pod, replicas)
    if spare is pod or not pod.uid:
        return
    own, spares = ({one.key for one in snapshot.view.services_for(each)} for each in (pod, spare))
    for service in sorted(own - spares):
        message = f"{service} selects pod {pod.name}, and would not select a spare"
        yield Note(Reason.SPARE_WOULD_DIFFER, message)
    for service in sorted(spares - own):
        message = f"{service} would select a spare, and does not select pod {pod.name}"
        yield Note(Reason.SPARE_WOULD_DIFFER, message)
