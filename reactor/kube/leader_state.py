"""What the leader alone knows, as it is posted on the Lease for every other process.

A standby's webhook and the commands need it to answer as the leader would, and the next leader
starts from it. It shares the Lease with the election, so it must never be able to fail a renewal.
It is therefore compressed, and cut to a fixed size by leaving out what matters least.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from reactor.causes.wave import waves_in
from reactor.kube.earlier_leader_record import read_earlier_record
from reactor.leaving.node_signals import notices_to_pass_on
from reactor.model import codec, names
from reactor.model.codec import Damaged
from reactor.model.record_base import Record
from reactor.store.facts import Disruption, Fact, NodeNotices, RecreatedNode, UnsentAccount, Wave
from reactor.store.store import Store
from reactor.store.view import View
from reactor.store.workload_state import WorkloadState

MOST_BYTES = 128 * 1024  # of the 256 KiB that all the annotations of an object may have

NO_STATE: dict[str, str | None] = dict.fromkeys(
    (names.LEADER_STATE, names.EARLIER_LEADER_RECORD, names.NODE_RECORD)
)
"""The change to a Lease's annotations that removes the state of any release."""


class LeaderState(Record, frozen=True, kw_only=True):
    """The facts that a leader passes on."""

    watching: bool = True  # its caches are current, so it can act
    is_complete: bool = False  # nothing has been left out
    accounts: tuple[UnsentAccount, ...] = ()
    workloads: tuple[WorkloadState, ...] = ()
    waves: tuple[Wave, ...] = ()
    recreated_nodes: tuple[RecreatedNode, ...] = ()
    notices: tuple[NodeNotices, ...] = ()


def collect(view: View, is_watching: bool) -> LeaderState:
    """Return the state to post now."""
    now = view.now
    workloads = (state.for_other_processes(now) for state in view.facts(WorkloadState))
    recreated = (one for one in view.facts(RecreatedNode) if one.expires > now)
    return LeaderState(
        watching=is_watching,
        is_complete=True,
        accounts=tuple(view.facts(UnsentAccount)),
        workloads=tuple(filter(None, workloads)),
        waves=tuple(waves_in(view)),
        recreated_nodes=tuple(recreated),
        notices=tuple(notices_to_pass_on(view)),
    )


def annotations_for(state: LeaderState) -> dict[str, str | None]:
    """Return the change to the Lease's annotations that posts the state, within `MOST_BYTES`."""
    text = codec.pack(state)
    facts = _by_importance(state) if len(text) > MOST_BYTES else []
    while len(text) > MOST_BYTES:
        facts = facts[: int(len(facts) * 0.9 * MOST_BYTES / len(text))]
        text = codec.pack(_state_of(facts, state.watching))
    return NO_STATE | {names.LEADER_STATE: text}


def read(annotations: Mapping[str, str], store: Store) -> LeaderState:
    """Return the state on a Lease, whichever release has posted it. Without one, it is blank."""
    if names.EARLIER_LEADER_RECORD in annotations or names.NODE_RECORD in annotations:
        # This release removes those two, so if they are there, they are the newer.
        watching, facts = read_earlier_record(annotations, store)
        return _state_of(facts, watching)
    return _unpack(annotations.get(names.LEADER_STATE, ""))


def take_in(store: Store, state: LeaderState) -> None:
    """Make the leader's state that of this store, in a process that does not lead."""
    store.replace_all(UnsentAccount, state.accounts)
    store.replace_all(WorkloadState, state.workloads)
    store.replace_all(Wave, state.waves)
    store.replace_all(NodeNotices, state.notices)
    for recreated in state.recreated_nodes:  # a standby sees some of these for itself
        store.put(recreated)
    if not state.is_complete:
        # There is no telling which of these the leader has accounted for already.
        store.forget([Disruption])


def _by_importance(state: LeaderState) -> list[Fact]:
    """Return the state's facts, beginning with those whose loss would do the most harm."""

    def importance(workload: WorkloadState) -> int:
        if workload.move or workload.stopped_pods or workload.reused_names:
            return 2  # something is unfinished
        return 1 if workload.limits_next_move else 0

    workloads = sorted(state.workloads, key=importance, reverse=True)
    unfinished = sum(importance(one) == 2 for one in workloads)
    return [
        *workloads[:unfinished],
        *state.accounts,
        *state.waves,
        *state.notices,
        *workloads[unfinished:],
        *state.recreated_nodes,
    ]


def _state_of(facts: Sequence[Fact], watching: bool) -> LeaderState:
    """Return an incomplete state that has these facts."""
    return LeaderState(
        watching=watching,
        accounts=tuple(one for one in facts if isinstance(one, UnsentAccount)),
        workloads=tuple(one for one in facts if isinstance(one, WorkloadState)),
        waves=tuple(one for one in facts if isinstance(one, Wave)),
        recreated_nodes=tuple(one for one in facts if isinstance(one, RecreatedNode)),
        notices=tuple(one for one in facts if isinstance(one, NodeNotices)),
    )


@lru_cache(maxsize=1)  # a standby reads the same text twice a second
def _unpack(text: str) -> LeaderState:
    state = codec.unpack(LeaderState, text)
    return LeaderState() if isinstance(state, Damaged) else state
