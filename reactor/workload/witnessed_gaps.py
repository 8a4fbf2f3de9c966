"""Keeps a move's account true when its gap falls into a change of leader.

Only the leader writes a gap into the move's record. The cluster does not say afterwards when a node
died, so a standby notes the gaps that it sees, and adds them if it takes over.
"""

from collections.abc import Iterator

from reactor.model.objects import Key, Workload
from reactor.model.records import MoveRecord
from reactor.store.facts import WitnessedGap
from reactor.store.view import View
from reactor.store.workload_state import REPORTED_LATELY, WorkloadState


def gaps_seen_now(view: View) -> Iterator[WitnessedGap]:
    """Yield what a standby has to remember about the moves that are running."""
    states = (state for state in view.facts(WorkloadState) if state.move and not state.ending)
    posted = filter(None, (view.get(state.key, Workload) for state in states))
    for workload in {one.key: one for one in (*view.moving_workloads(), *posted)}.values():
        record = view.record_of(workload) or view.state_of(workload).move
        if record is None:
            continue
        known = _uncounted_gap(view, workload.key, record)
        seconds, since = (known.seconds, known.since) if known else (0.0, None)
        if _has_serving_pod(view, workload):
            seconds, since = seconds + view.now - (since or view.now), None
        else:
            since = since or view.now
        if seconds or since:
            expires = view.now + REPORTED_LATELY
            yield WitnessedGap(
                key=workload.key, record=record, seconds=seconds, since=since, expires=expires
            )


def with_witnessed_gap(view: View, key: Key, record: MoveRecord) -> MoveRecord:
    """Return the stored record with the gaps that no leader has counted in it."""
    gap = _uncounted_gap(view, key, record)
    if gap is None or record.down_since is not None:
        return record
    return record.with_fields(down_seconds=record.down_seconds + gap.seconds, down_since=gap.since)


def _uncounted_gap(view: View, key: Key, record: MoveRecord) -> WitnessedGap | None:
    """Return what was witnessed of this move, unless a leader has recorded a gap since."""
    gap = view.fact(WitnessedGap, key)
    return gap if gap and _gaps_in(gap.record) == _gaps_in(record) else None


def _gaps_in(record: MoveRecord) -> tuple[float, float | None, float]:
    return record.started, record.down_since, record.down_seconds


def _has_serving_pod(view: View, workload: Workload) -> bool:
    in_traffic = (pod for pod in view.pods_of(workload) if pod.ready and not pod.is_out_of_traffic)
    nodes = (view.node(pod.node) for pod in in_traffic)
    return any(node and node.ready for node in nodes)
