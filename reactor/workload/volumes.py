"""Works out whether a pod on a second node could use a claim while the first pod still does.

Access modes alone do not tell. A file share that attaches nothing can be mounted anywhere although
its claim says ReadWriteOnce, and a disk that lists ReadOnlyMany is exclusive once it is mounted for
writing.
"""

from enum import Enum, auto

from reactor.model.objects import Key, Pod
from reactor.model.storage import Claim, StorageDriver, Volume
from reactor.store.view import View

_READ_ONLY_MANY, _READ_WRITE_MANY = "ReadOnlyMany", "ReadWriteMany"


class Sharing(Enum):
    """Whether pods on two nodes can use a PersistentVolumeClaim at once."""

    DECLARED = auto()  # the claim is meant for several nodes, in the way that it is mounted
    POSSIBLE = auto()  # a second node could mount it, but the claim asks for one
    IMPOSSIBLE = auto()  # only one node can have it, or nothing shows that a second could


def sharing_of(view: View, pod: Pod, claim: Claim) -> Sharing:
    """Return whether a second node could mount the claim in the way that this pod does."""
    volume = view.volume_of(claim)
    if "ReadWriteOncePod" in claim.access_modes or (volume and volume.is_on_one_node):
        return Sharing.IMPOSSIBLE
    is_read_only = claim.name in pod.read_only_claims or bool(volume and volume.is_read_only)
    if _allows_several_nodes(claim.access_modes, is_read_only):
        return Sharing.DECLARED
    if volume is None:
        return Sharing.IMPOSSIBLE
    if _allows_several_nodes(volume.access_modes, is_read_only) or _attaches_nothing(view, volume):
        return Sharing.POSSIBLE
    return Sharing.IMPOSSIBLE


def is_written_to(pod: Pod, claim: Claim) -> bool:
    """Say whether the pod mounts the claim for writing."""
    return claim.name not in pod.read_only_claims and claim.access_modes != {_READ_ONLY_MANY}


def _allows_several_nodes(access_modes: frozenset[str], is_read_only: bool) -> bool:
    if _READ_WRITE_MANY in access_modes or access_modes == {_READ_ONLY_MANY}:
        return True
    return _READ_ONLY_MANY in access_modes and is_read_only


def _attaches_nothing(view: View, volume: Volume) -> bool:
    """Say whether the volume is a file system that is mounted without being attached to a node.

    Kubernetes assumes that a CSI driver with no CSIDriver object does attach its volumes.
    """
    if volume.is_block_device:
        return False
    driver = view.get(Key("CSIDriver", "", volume.driver), StorageDriver)
    return volume.is_file_share or (driver is not None and not driver.attaches)
