"""What decoding gives, and the checks that every notice passes on its way there."""

import re
from dataclasses import dataclass, field
from typing import Any

from reactor.model.notices import Notice, Subject
from reactor.model.text import printable, quoted

_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?")
_UID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_MOST_EXPLANATIONS = 20


class UnreadableError(Exception):
    """A message, or a part of one, cannot be read. The text names the cause and the fix.

    `kind` is one of a few fixed words, such as "malformed" or "limit".
    """

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


@dataclass(slots=True)
class Decoded:
    """What was found in one message."""

    notices: list[Notice] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)  # why the other parts are not notices
    unreadable: UnreadableError | None = None  # the first part that could not be used

    def ignore(self, why: str) -> None:
        """Note why a part is not a notice. Only the first few such explanations are kept."""
        if len(self.ignored) < _MOST_EXPLANATIONS:
            self.ignored.append(why)


def text_of(value: Any, limit: int = 300) -> str:
    """Return the value cut short and safe to print, or an empty string if it is not a string."""
    return printable(value, limit) if isinstance(value, str) else ""


def subject_of(kind: str, name: Any, uid: Any = None, namespace: Any = None) -> Subject:
    """Return the subject of a notice, or raise `UnreadableError` if its name is not a valid one.

    A uid that does not look like one is dropped.
    """
    for part in (name, namespace) if kind == "Pod" else (name,):
        if not isinstance(part, str) or not _NAME.fullmatch(part):
            shown = quoted(part) if isinstance(part, str) else "nothing"
            raise UnreadableError("malformed", f"a notice has {shown} for the name of its {kind}")
    # The kubelet puts the node's name where the uid belongs.
    is_uid = isinstance(uid, str) and _UID.fullmatch(uid)
    return Subject(kind, name, uid if is_uid else "", namespace if kind == "Pod" else "")
