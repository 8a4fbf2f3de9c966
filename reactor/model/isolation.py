"""How a pod is *isolated*: taken out of its Services while it still answers.

There are two ways. Either reactor sets the pod's condition Ready to False, or it removes labels on
which the Services select. `move.isolation` has the rules.
"""

from typing import NamedTuple

from reactor.model.placement import Pairs
from reactor.model.record_base import Count, Record, Time


class IsolationRecord(Record, frozen=True, kw_only=True):
    """The annotation that is written on a pod in the same request that isolates it."""

    first_at: Time  # when reactor first isolated the pod
    last_at: Time  # when it last did; reactor repeats it whenever it is undone
    # How often in a row it was undone before the wait was over, or reactor was slow to repeat it.
    failed_tries: Count = 0
    # The kubelet had only just undone the write before, so its next sync is nearly 10 s away.
    follows_kubelet_sync: bool = False


class Isolation(NamedTuple):
    """What a pod shows of its isolation."""

    record: IsolationRecord | None  # None if the annotation is damaged
    removed_labels: Pairs = ()  # those that reactor has removed, and that are still missing
    is_marked_unready: bool = False  # its condition Ready is as reactor has set it

    @property
    def is_in_effect(self) -> bool:
        return self.is_marked_unready or bool(self.removed_labels)
