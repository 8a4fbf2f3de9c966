"""Describes a write that has not been made yet."""

from typing import assert_never

from reactor.model.writes import (
    AmendMove,
    Attach,
    CreateBudget,
    CreatePlaceholder,
    DeleteBudget,
    DeletePlaceholder,
    Disown,
    DropRecord,
    DropTrigger,
    EndIsolation,
    EndMove,
    Evict,
    Isolate,
    MarkNode,
    Replicas,
    SetBounds,
    SetCost,
    SetHints,
    StartMove,
    Write,
)


def describe_write(write: Write) -> str:
    """Say what the write does, in words that can follow "reactor would"."""
    target = write.target.key
    match write:
        case StartMove():
            return f"start a move of {target}"
        case AmendMove(change=Replicas(count=count)) | EndMove(change=Replicas(count=count)):
            return f"scale {target} back to {count}"
        case AmendMove():
            return f"update the record on {target}"
        case EndMove(change=Attach()):
            return f"put pod {target.name} back into its ReplicaSet"
        case EndMove() | DropRecord():
            return f"remove the record from {target}"
        case SetBounds(record=original):
            return f"{'raise' if original else 'restore'} the bounds of {target}"
        case SetCost(was=original):
            verb = "restore" if original is None else "lower"
            return f"{verb} the deletion cost of pod {target.name}"
        case SetHints(values=values) if values:
            return f"annotate pod {target.name} for the node autoscaler"
        case SetHints() | DropTrigger() | Disown():
            return f"remove its annotation from {target}"
        case Isolate():
            return f"take pod {target.name} out of its Services"
        case EndIsolation():
            return f"put pod {target.name} back into its Services"
        case Evict():
            return f"evict pod {target.name}"
        case MarkNode():
            return f"update its taints and annotations on node {target.name}"
        case CreateBudget():
            return "create a budget of minAvailable: 1"
        case DeleteBudget():
            return f"remove the budget {target.name}"
        case CreatePlaceholder():
            return f"ask for room for the pod that replaces {target.name}"
        case DeletePlaceholder():
            return f"delete the placeholder {target.name}"
    assert_never(write)
