"""PersistentVolumeClaims, PersistentVolumes and CSIDrivers."""

import sys
from functools import lru_cache

from reactor.kinds.resource import Json, identity, labels_of, selector_of
from reactor.model.placement import HOSTNAME, NODE_NAME, Selector
from reactor.model.storage import Claim, StorageDriver, Volume

_FILE_SHARES = ("nfs", "cephfs", "azureFile", "glusterfs")
_ZONE = "topology.kubernetes.io/zone"
_ZONE_LABELS = (_ZONE, "failure-domain.beta.kubernetes.io/zone")
# How drivers of local disks end the name of their own topology key: topology.topolvm.io/node.
_NODE_KEY_ENDINGS = ("/node", "/nodename", "/nodeid", "/hostname")


def slim_claim(raw: Json) -> Claim:
    return Claim(
        **identity("PersistentVolumeClaim", raw),
        access_modes=_access_modes(*raw["spec"].get("accessModes") or ()),
        volume=raw["spec"].get("volumeName", ""),
    )


def slim_volume(raw: Json) -> Volume:
    """Read a PersistentVolume, for which nodes can use it and whether two can at once."""
    spec, csi = raw["spec"], raw["spec"].get("csi") or {}
    alternatives = _reachable_from(raw)
    return Volume(
        **identity("PersistentVolume", raw),
        access_modes=_access_modes(*spec.get("accessModes") or ()),
        alternatives=alternatives,
        driver=sys.intern(csi.get("driver", "")),
        is_file_share=any(source in spec for source in _FILE_SHARES),
        is_host_path="hostPath" in spec,
        is_block_device=spec.get("volumeMode") == "Block",
        is_read_only=bool(csi.get("readOnly")),
        is_on_one_node=len(alternatives) == 1 and _names_one_node(alternatives[0]),
    )


def slim_storage_driver(raw: Json) -> StorageDriver:
    attaches = (raw.get("spec") or {}).get("attachRequired", True)
    return StorageDriver(**identity("CSIDriver", raw), attaches=attaches)


@lru_cache(maxsize=32)
def _access_modes(*modes: str) -> frozenset[str]:
    """Return the modes as a set, cached so that equal sets share memory."""
    return frozenset(modes)


def _reachable_from(raw: Json) -> tuple[Selector, ...]:
    """Return selectors for the nodes that can use a volume, or none if every node can.

    They come from its node affinity, or else from its zone label.
    """
    affinity = (raw["spec"].get("nodeAffinity") or {}).get("required") or {}
    if terms := affinity.get("nodeSelectorTerms"):
        return tuple(filter(None, map(selector_of, terms)))
    zones = next(filter(None, map(labels_of(raw).get, _ZONE_LABELS)), "")
    # The label of a regional disk lists its zones, with two underscores between them.
    return (Selector(expressions=((_ZONE, "In", tuple(zones.split("__"))),)),) if zones else ()


def _names_one_node(selector: Selector) -> bool:
    return any(
        operator == "In" and len(values) == 1
        for key, operator, values in selector.expressions
        if key in (HOSTNAME, NODE_NAME) or key.endswith(_NODE_KEY_ENDINGS)
    )
