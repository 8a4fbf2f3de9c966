"""Slim forms of the objects behind a pod's volumes."""

from dataclasses import dataclass

from reactor.model.objects import Object
from reactor.model.placement import Selector


@dataclass(frozen=True, slots=True, kw_only=True)
class Claim(Object):
    """A PersistentVolumeClaim."""

    access_modes: frozenset[str] = frozenset()
    volume: str = ""  # empty until it is bound


@dataclass(frozen=True, slots=True, kw_only=True)
class Volume(Object):
    """A PersistentVolume."""

    access_modes: frozenset[str] = frozenset()
    alternatives: tuple[Selector, ...] = ()  # a node must match one of them, if there are any
    driver: str = ""  # its CSI driver
    is_file_share: bool = False  # a built-in network file system, such as NFS
    is_host_path: bool = False  # each node has other files under it, unless they were shared
    is_block_device: bool = False
    is_read_only: bool = False
    is_on_one_node: bool = False  # its data is on a disk of that node


@dataclass(frozen=True, slots=True, kw_only=True)
class StorageDriver(Object):
    """A CSIDriver."""

    attaches: bool = True  # its attachRequired
