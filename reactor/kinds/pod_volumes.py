"""Reads what a pod's own list of volumes says about running it twice."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from reactor.kinds.resource import Json
from reactor.model.text import printable

# Inline volumes that attach to one node only. Several nodes can share the other disks if read-only.
_NEVER_SHARED = frozenset({"awsElasticBlockStore", "azureDisk", "cinder", "vsphereVolume"})
_DISKS = _NEVER_SHARED | {"gcePersistentDisk", "fc", "iscsi", "portworxVolume", "rbd", "scaleIO"}
# Pods mount these to reach the node's system, its agents or its logs. They keep no data there.
_SYSTEM_FOLDERS = (
    *("/dev", "/etc", "/lib", "/proc", "/run", "/sys", "/usr/lib", "/usr/share"),
    *("/var/lib/kubelet", "/var/log", "/var/run"),
)


def read_only_claims(sources: Sequence[Json]) -> tuple[str, ...]:
    """Return the names of the claims that are read-only in every volume that names them."""
    written = {source["claimName"] for source in sources if not source.get("readOnly")}
    return tuple(source["claimName"] for source in sources if source["claimName"] not in written)


def host_path_with_data(spec: Json) -> str:
    """Return the path of a hostPath volume in which the pod may keep data, or ""."""
    for volume in spec.get("volumes") or ():
        source = volume.get("hostPath")
        if not source or source.get("type") in ("Socket", "CharDevice"):
            continue
        if not any(map(PurePosixPath(source["path"]).is_relative_to, _SYSTEM_FOLDERS)):
            return printable(source["path"])
    return ""


def single_node_device(spec: Json) -> str:
    """Describe an inline disk or a device claim that only one node can have, or return ""."""
    for volume in spec.get("volumes") or ():
        for kind in _DISKS.intersection(volume):
            if kind in _NEVER_SHARED or not volume[kind].get("readOnly"):
                return f"The {kind} volume {printable(volume['name'])}"
    claims = (claim.get("resourceClaimName") for claim in spec.get("resourceClaims") or ())
    return next((f"The device claim {printable(name)}" for name in claims if name), "")
