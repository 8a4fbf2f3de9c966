"""Reads what releases up to 0.3.0 have left on the Lease, as the facts of today.

They had one list for each kind of thing to remember in `reactor/leader`, and the records of nodes,
with their back-offs, in `reactor/notices`.
"""

from collections.abc import Iterable, Mapping

from reactor.kube.lease import object_in
from reactor.model import codec, names
from reactor.model.objects import Key, node_key
from reactor.model.record_base import Record, Seconds, Time
from reactor.model.records import MoveRecord, NodeRecord
from reactor.model.settings import Settings
from reactor.store.facts import Fact, NodeNotices, Wave, market_key
from reactor.store.store import Store
from reactor.store.view import View
from reactor.store.workload_state import ReusedName, StartUp, WorkloadState

_NEVER = 1e10  # each notice is checked for its own age


class _AboutWorkload(Record, frozen=True, kw_only=True):
    kind: str
    namespace: str
    name: str
    workload_uid: str = ""

    @property
    def key(self) -> Key:
        return Key(self.kind, self.namespace, self.name)


class _Revert(_AboutWorkload, frozen=True, kw_only=True):
    by: str


class _StartUp(_AboutWorkload, frozen=True, kw_only=True):
    pod_created: Time
    seconds: Seconds


class _EarlyMove(_AboutWorkload, frozen=True, kw_only=True):
    expires: Time


class _ReusedName(ReusedName, frozen=True, kw_only=True):
    namespace: str


class _Wave(Record, frozen=True, kw_only=True):
    market: str
    node: str
    since: Time
    expires: Time


class _MoveWithoutItsPod(Record, frozen=True, kw_only=True):
    namespace: str
    move: MoveRecord


class _LeaderRecord(Record, frozen=True, kw_only=True):
    watching: bool = True
    reused_names: tuple[_ReusedName, ...] = ()
    reverts: tuple[_Revert, ...] = ()
    start_ups: tuple[_StartUp, ...] = ()
    waves: tuple[_Wave, ...] = ()
    early_moves: tuple[_EarlyMove, ...] = ()
    outliving: tuple[_MoveWithoutItsPod, ...] = ()


def read_earlier_record(annotations: Mapping[str, str], store: Store) -> tuple[bool, list[Fact]]:
    """Return whether that leader was watching, and all that it knew."""
    found = codec.decode(_LeaderRecord, annotations.get(names.EARLIER_LEADER_RECORD))
    record = found if isinstance(found, _LeaderRecord) else _LeaderRecord()
    by_node = {
        name: node_record
        for name, text in object_in(annotations, names.NODE_RECORD).items()
        if isinstance(node_record := codec.decode(NodeRecord, text), NodeRecord)
    }
    waves = (
        Wave(key=market_key(one.market), node=one.node, since=one.since, expires=one.expires)
        for one in record.waves
    )
    notices = (
        NodeNotices(key=node_key(name), node_uid=one.node_uid, notices=one.notices, expires=_NEVER)
        for name, one in by_node.items()
    )
    return record.watching, [*_workload_states(record, by_node, store), *waves, *notices]


def _workload_states(
    record: _LeaderRecord, by_node: Mapping[str, NodeRecord], store: Store
) -> Iterable[WorkloadState]:
    states: dict[Key, WorkloadState] = {}

    def state_of(key: Key) -> WorkloadState:
        return states.get(key) or WorkloadState(key=key)

    def update(key: Key, **fields: object) -> None:
        states[key] = state_of(key).with_fields(**fields)

    for revert in record.reverts:
        update(revert.key, workload_uid=revert.workload_uid, reverted_by=revert.by)
    for start in record.start_ups:
        known = StartUp(
            pod_created=start.pod_created, seconds=start.seconds, derivable_from_pod=False
        )
        update(start.key, workload_uid=start.workload_uid, last_start=known)
    for early_move in record.early_moves:
        update(early_move.key, next_early_move=early_move.expires)
    for running in record.outliving:
        key = Key("Deployment", running.namespace, running.move.workload)
        update(key, workload_uid=running.move.workload_uid, move=running.move)
    for old in record.reused_names:
        key = Key("StatefulSet", old.namespace, old.name.rpartition("-")[0])
        reused = ReusedName(
            name=old.name, pod_uid=old.pod_uid, node=old.node, node_uid=old.node_uid
        )
        update(key, reused_names=(*state_of(key).reused_names, reused))

    view = View(store, Settings(), 0.0)
    for name, node_record in by_node.items():
        keys = {workload.uid: workload.key for workload in view.workloads_on(name)}
        for wait in (one for one in node_record.backoffs if one.workload_uid in keys):
            key, on_node = keys[wait.workload_uid], wait.with_fields(node_uid=node_record.node_uid)
            update(key, workload_uid=wait.workload_uid, backoffs=(*state_of(key).backoffs, on_node))
    return states.values()
