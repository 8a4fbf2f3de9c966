"""What each of reactor's writes does to the modelled cluster."""

from reactor.model import writes
from reactor.model.isolation import Isolation
from reactor.model.names import HASH_LABEL
from reactor.model.objects import Pod
from reactor.model.placement import is_own


def apply_write(cluster, write, target, strip):
    match write:
        case writes.StartMove(target=Pod()) | writes.AmendMove(target=Pod()):
            cluster.put(target, record=write.record, **_new_owner(write))
        case writes.EndMove(target=Pod()):
            cluster.put(target, record=None, **_new_owner(write))
        case writes.DropTrigger():
            kept = tuple(one for one in target.move_triggers if one[0] is not write.cause)
            cluster.put(target, move_triggers=kept, held_since=write.held_since)
        case writes.StartMove(record=record) | writes.AmendMove(record=record):
            if isinstance(write, writes.StartMove):
                assert record.baseline == cluster.declared[target.key], "a wrong baseline"
            cluster.put(target, has_surging_label=True, record=record, **_new_spec(cluster, write))
        case writes.EndMove():
            cluster.put(target, has_surging_label=False, record=None, **_new_spec(cluster, write))
        case writes.SetBounds():
            bounds = {"minimum": write.minimum, "maximum": write.maximum}
            cluster.put(target, record=write.record, managed_field_entries=(0,), **bounds)
        case writes.SetCost():
            cluster.put(
                target,
                deletion_cost=None if strip else write.cost,
                original_deletion_cost=write.was,
            )
        case writes.Isolate(record=record, labels=labels):
            assert target.record or not labels, "its ReplicaSet would replace it"
            assert not labels or target.isolation.is_marked_unready, "its budget would stay open"
            cluster.put(target, isolation=Isolation(record, labels, True))
        case writes.EndIsolation():
            is_left_unready = target.isolation.is_marked_unready and not write.marks_ready
            cluster.put(target, isolation=None, **{"ready_since": None} if is_left_unready else {})
        case writes.Evict():
            cluster.evict(target)
        case writes.MarkNode():
            others = [taint for taint in target.taints if not is_own(taint)]
            taints = others if strip else others + write.taints
            cluster.put(target, record=write.record, taints=tuple(taints))
        case writes.SetHints():
            cluster.put(target, own_autoscaler_hints=tuple(name for name, _ in write.values))
        case writes.CreateBudget():
            labels = dict(write.selector.labels)
            cluster.add_budget(target.name, labels, min_available=1, managed_for=target.uid)
        case writes.CreatePlaceholder():
            cluster.add_placeholder(write.spec, target)
        case writes.DeleteBudget() | writes.DeletePlaceholder():
            cluster.delete(target)
        case writes.DropRecord():
            cluster.put(target, record=None)
        case writes.Disown():
            cluster.put(target, managed_field_entries=())
        case _:
            raise AssertionError(f"unexpected: {write}")


def _new_owner(write):
    if write.change is None:
        return {}
    labels = {key: value for key, value in write.target.labels.items() if key != HASH_LABEL}
    if isinstance(write.change, writes.Attach):
        assert not write.target.isolation, "its ReplicaSet would disown it"
        labels[HASH_LABEL] = write.change.pod_hash
    return {"owner": write.change.owner, "owner_uid": write.change.owner_uid, "labels": labels}


def _new_spec(cluster, write):
    if write.change is None:
        return {}
    if not isinstance(write, writes.StartMove):
        declared = cluster.declared[write.target.key]
        assert write.change.count == declared, "overwrote somebody's count"
    return {
        "replicas": write.change.count,
        "replica_managers": (),
        "managed_field_entries": (0,),
    }
