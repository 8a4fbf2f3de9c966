"""The same facts, as different programs spell and nest their keys."""

import re
from collections.abc import Mapping
from typing import Any

# The usual name, and then where else it is found. A dot descends, unless the key itself has it.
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
    """The value, with each of the table's facts under its usual name."""
    result = dict(value)
    for name, spellings in table.items():
        if not isinstance(value.get(name), str):
            result[name] = _first_of(value, spellings)
    return result


def read_logfmt(line: str) -> dict[str, str]:
    pairs = _PAIR.findall(line[:_LONGEST_LINE])
    return {key: quoted.replace('\\"', '"') or bare for key, quoted, bare in pairs}


def _first_of(value: Mapping[str, Any], spellings: tuple[str, ...]) -> Any:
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
