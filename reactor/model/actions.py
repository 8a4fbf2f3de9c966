"""The one thing that reactor does next about a workload or a node."""

from dataclasses import dataclass

from reactor.model.notices import Urgency
from reactor.model.objects import Pod
from reactor.model.reasons import Note
from reactor.model.record_base import Record, Time
from reactor.model.writes import Write


class Attempt(Record, frozen=True):
    """A new pod that reactor asked for, in order to get a pod off a node.

    `retries.loop_guard` counts these, to notice when new pods keep getting a workload nowhere.
    """

    pod_uid: str  # the pod that was to be replaced
    node_uid: str
    urgency: Urgency
    at: Time


@dataclass(frozen=True, slots=True)
class Action:
    """A write to carry out, or, with no write, a reason to do nothing for now."""

    status: Note  # what is happening, in the words that the user sees
    write: Write | None = None
    # The pods that make the write safe. They are read afresh first, and must be unchanged.
    relies_on: tuple[Pod, ...] = ()
    events: tuple[Note, ...] = ()  # to be reported once, when the write has succeeded
    attempt: Attempt | None = None  # to be counted then, if the write asks for a new pod
