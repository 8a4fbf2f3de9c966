"""Notes the things that show only in a change, and can no longer be seen afterwards.

Every process does this, a standby too, so that a new leader knows what happened just before it took
over.
"""

from collections.abc import Callable

from reactor.model.objects import Key, Node, Object, Pod, ReplicaSet, Workload
from reactor.store.facts import Disruption, RecreatedNode
from reactor.store.workload_state import REPORTED_LATELY

_MOST_DELETED_NODES = 1000
_NEW_NODE_FOR = 24 * 3600.0


def disruption_key(namespace: str, pod_uid: str) -> Key:
    """Return the key of a pod's `Disruption`. It has the uid, since pod names are reused."""
    return Key("Disruption", namespace, pod_uid)


def disruption_in(
    before: Pod | None, pod: Pod, get: Callable[[Key], Object | None]
) -> Disruption | None:
    """Return the fact to keep about a pod that has just got the condition DisruptionTarget."""
    owner = get(pod.owner) if pod.owner else None
    if isinstance(owner, ReplicaSet):
        owner = get(owner.owner) if owner.owner else None
    if not isinstance(owner, Workload):
        return None
    return Disruption(
        key=disruption_key(pod.key.namespace, pod.uid),
        pod=pod,
        workload=owner,
        was_ready=before.ready if before else pod.ready_since is not None,
        expires=(pod.disrupted_at or 0.0) + REPORTED_LATELY,
    )


class NodeNames:
    """Remembers the names of the nodes that were deleted last, to tell when one is used again."""

    def __init__(self) -> None:
        self._deleted: dict[str, str] = {}  # the uid, by name, oldest first

    def note_deleted(self, node: Node) -> None:
        """Remember the node's name and uid, and forget the oldest entry if there are too many."""
        self._deleted[node.name] = node.uid
        if len(self._deleted) > _MOST_DELETED_NODES:
            del self._deleted[next(iter(self._deleted))]

    def is_deleted(self, name: str) -> bool:
        return name in self._deleted

    def note_seen(self, before: Node | None, node: Node) -> RecreatedNode | None:
        """Return a fact if this is the first sight of a node whose name another one has had."""
        earlier_uid = before.uid if before else self._deleted.pop(node.name, node.uid)
        if earlier_uid == node.uid:
            return None
        return RecreatedNode(key=node.key, node_uid=node.uid, expires=node.created + _NEW_NODE_FOR)
