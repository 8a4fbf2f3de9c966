"""The base class of everything that reactor stores on the cluster, and its field types."""

from typing import Annotated, Self

import msgspec

# Whoever may edit a workload can forge its record, so every number is checked when it is read.
# The upper limit keeps a time printable.
Seconds = Annotated[float, msgspec.Meta(ge=0, lt=1e11)]
Time = Annotated[float, msgspec.Meta(ge=0, lt=1e11)]  # seconds since the epoch
Count = Annotated[int, msgspec.Meta(ge=0, lt=100_000_000_000)]


class Record(msgspec.Struct, frozen=True, omit_defaults=True):
    """An immutable value that `codec` can write as JSON and read back.

    Every release must read what an earlier one has stored, so a new field needs a default, and a
    field that is renamed keeps its key with `msgspec.field(name=...)`.
    """

    def with_fields(self, **changes: object) -> Self:
        """Return a copy in which these fields have new values."""
        return msgspec.structs.replace(self, **changes)
