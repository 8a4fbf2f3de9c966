"""The next step for a workload: `at_rest` starts surges, and `surging` sees them through.

`decide` reads a snapshot and returns at most one write. The caller carries it out, guarded by the
object's resourceVersion, and asks again. No phase is stored: where a surge stands follows from its
record and the pods, so a crash between any two writes, a lost reply and a stale cache all lead to
the same next step.

    at rest --(a pod's node is leaving)--> fence, raise bounds, raise the count and store the record
            --> wait for a spare --> timer --> hand over --> lower the count and remove the record

Three facts about the controllers shape the rest. A ReplicaSet removes unready pods first, then the
lowest deletion cost, then the newest pod, whatever nodes and budgets say: so the pod that must go
gets a lower cost once the spare is available, and the count waits until the ReplicaSet has seen the
spare ready. A StatefulSet always removes its highest ordinal: so its old pod is evicted and must be
back first. An autoscaler undoes a count outside its bounds: so they are raised before the count and
restored before it, and bounds that are raised while there is no record can only mean a surge that
was starting.
"""

from reactor.core.at_rest import at_rest_step
from reactor.core.decision import Decision, EndSurge
from reactor.core.move import Move
from reactor.core.snapshot import Snapshot
from reactor.core.surging import surge_step
from reactor.core.upkeep import without_bounds
from reactor.model.reasons import Note, Reason
from reactor.model.records import Damaged, Surge


def decide(s: Snapshot, now: float) -> Decision:
    if s.workload.deleting:
        return without_bounds(s) or Decision(status=Note(Reason.NO_PODS, "It is being deleted"))
    if not s.workload.surging:
        return at_rest_step(s, now)
    surge = _record(s)
    if isinstance(surge, Surge):
        return surge_step(Move(s, surge, now))
    note = Note(Reason.RECORD_DAMAGED, f"Its surge record cannot be used: {surge.why}")
    if s.rules.releasing:
        ending = Decision(status=note, action=EndSurge(s.workload), news=(note,))
        return without_bounds(s) or ending
    return Decision(status=note, findings=(note,))


def _record(s: Snapshot) -> Surge | Damaged:
    if isinstance(s.workload.record, Damaged):
        return s.workload.record
    # `kubectl rollout undo` replaces the annotations; the ReplicaSet then still has its copy.
    copies = (holder.record for holder in s.record_holders)
    records = [record for record in copies if isinstance(record, Surge)]
    return max(records, key=lambda surge: surge.started) if records else Damaged("it is missing")
