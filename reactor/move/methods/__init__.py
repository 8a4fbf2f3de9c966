"""How a move gets its spare and lets the old pod go. The record fixes the method for the move."""

from reactor.model.objects import Workload
from reactor.model.records import MethodName
from reactor.move.methods.detach import DetachPod
from reactor.move.methods.method import Method
from reactor.move.methods.ordinal import ScaleByOrdinal
from reactor.move.methods.restart import Restart
from reactor.move.methods.scale import ScaleByCost


def method_for(name: MethodName, workload: Workload) -> Method:
    if name is MethodName.RESTART:
        return Restart()
    if name is MethodName.DETACH:
        return DetachPod()
    return ScaleByCost() if workload.first_ordinal is None else ScaleByOrdinal()
