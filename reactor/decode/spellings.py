"""The same facts, as different programs spell and nest their keys."""

import re
from collections.abc import Mapping
from typing import Any

# Each table maps a field's usual name to all the keys under which it may be found. In a key with a
# dot, the dot leads into a nested object, unless the key is there as it stands.
EVENT = {
    "reason": ("reason", "Reason"),
    "message": ("message", "note", "msg", "Messages", "messages"),
    "lastTimestamp": ("lastTimestamp", "timestamp.last_occurrence", "TimeStamp"),
    "firstTimestamp": ("firstTimestamp", "timestamp.first_occurrence"),
}
SUBJECT = {
    "kind": ("kind", "Kind"),
    "name": ("name", "Name"),
    "namespace": ("namespace", "Namespace"),
}
KARPENTER_LOG = {
    "message": ("message", "msg"),
    "Node": ("Node.name", "Node_name", "node"),
    "NodeClaim": ("NodeClaim.name", "NodeClaim_name", "nodeclaim", "machine"),
}
_PAIR = re.compile(r'(?:^| )([A-Za-z]{1,40})=(?:"((?:[^"\\]|\\.)*+)"|([^ "]*+))')
_LONGEST_LINE = 4000


def respelled(value: Mapping[str, Any], table: Mapping[str, tuple[str, ...]]) -> dict[str, Any]:
    """Return a copy of the value in which each field of the table has its usual name."""
    result = dict(value)
    for name, spellings in table.items():
        if not isinstance(value.get(name), str):
            result[name] = _first_of(value, spellings)
    return result


def read_logfmt(line: str) -> dict[str, str]:
    """Return the pairs in a line of `key=value` or `key="quoted value"`."""
    pairs = _PAIR.findall(line[:_LONGEST_LINE])
    return {key: quoted.replace('\\"', '"') or bare for key, quoted, bare in pairs}


def _first_of(value: Mapping[str, Any], spellings: tuple[str, ...]) -> Any:
    """Return the first value under these keys that is not empty. Of a list, take its first item."""
    for spelling in spellings:
        found = value.get(spelling)
        if found is None and "." in spelling:
            outer, _, inner = spelling.partition(".")
            found = value[outer].get(inner) if isinstance(value.get(outer), dict) else None
        if found and isinstance(found, list):
            found = found[0]
        if found:
            return found
    return None
