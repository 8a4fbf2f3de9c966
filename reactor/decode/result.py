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
    """`kind` is one of a few fixed words; the text names the cause and the fix."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


@dataclass(slots=True)
class Decoded:
    notices: list[Notice] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)  # why the other parts are no notices
    unreadable: UnreadableError | None = None  # the first part that could not be used

    def ignore(self, why: str) -> None:
        if len(self.ignored) < _MOST_EXPLANATIONS:
            self.ignored.append(why)


def text_of(value: Any, limit: int = 300) -> str:
    return printable(value, limit) if isinstance(value, str) else ""


def subject_of(kind: str, name: Any, uid: Any = None, namespace: Any = None) -> Subject:
    for part in (name, namespace) if kind == "Pod" else (name,):
        if not isinstance(part, str) or not _NAME.fullmatch(part):
            shown = quoted(part) if isinstance(part, str) else "nothing"
            raise UnreadableError("malformed", f"a notice has {shown} for the name of its {kind}")
    # The kubelet puts the node's name where the uid belongs.
    is_uid = isinstance(uid, str) and _UID.fullmatch(uid)
    return Subject(kind, name, uid if is_uid else "", namespace if kind == "Pod" else "")
