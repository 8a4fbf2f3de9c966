"""What has to be remembered of a move once its record has gone."""

from reactor.causes.early_moves import SECONDS_BETWEEN_EARLY_MOVES
from reactor.model.objects import Key, Workload
from reactor.model.phases import Phase
from reactor.model.reasons import OUTCOMES, Reason
from reactor.model.records import MethodName
from reactor.store.facts import EarlyMove, Memory, Outliving, Revert
from reactor.store.view import View
from reactor.workload.decision import Decision


def revert_after(view: View, key: Key, decision: Decision) -> Revert | None:
    """It stands until the workload goes, or a move by `scale` shows that it has been put right."""
    workload, known = view.get(key, Workload), view.fact(Revert, key)
    if workload is None:
        return None
    was_scaled = decision.record is not None and decision.record.method is MethodName.SCALE
    outcome = next((note for note in decision.events if note.reason in OUTCOMES), None)
    if was_scaled and outcome and outcome.reason is Reason.REVERTED:
        return Revert(key=key, workload_uid=workload.uid, by=outcome.message)
    if was_scaled and outcome and outcome.reason is Reason.MOVED:
        return None
    return known if known and known.workload_uid == workload.uid else None


def early_move_in(key: Key, decision: Decision) -> EarlyMove | None:
    record = decision.record
    if record and record.early and decision.phase is not Phase.QUEUED:
        return EarlyMove(key=key, expires=record.started + SECONDS_BETWEEN_EARLY_MOVES)
    return None


def outliving_in(key: Key, memory: Memory | None) -> Outliving | None:
    """A detached pod takes the record with it, although the move may have to go on."""
    record = memory.running if memory else None
    if record and record.method is MethodName.DETACH and (record.hold_opened or record.down_since):
        return Outliving(key=key, record=record)
    return None
