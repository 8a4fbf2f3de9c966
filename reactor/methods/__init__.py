"""The ways in which a move can replace a pod.

A move runs a second pod, the *spare*, on another node, and then *hands over*: it removes the old
pod. The phases in `reactor.move` decide when each of those happens. The move's *method* decides
which writes make it happen. `method.Method` lists what a method has to answer.

    scale     raises spec.replicas, and lowers it again so that the old pod goes
    ordinal   does the same for a StatefulSet, whose old pod has to be evicted
    detach    takes the old pod out of its ReplicaSet, and leaves spec.replicas alone
    restart   annotates the pod template, as `kubectl rollout restart` does
    recreate  makes no spare, and only gets a node ready before somebody else's eviction passes

`bounds` raises and restores the bounds of an autoscaler. `costs` sets the deletion costs that tell
a ReplicaSet which pod to remove. `no_spare` lists what rules a spare out.

`choice.choose` picks the method before a move starts. Its name is stored in the move's record, and
`method_for` turns that into the same method at every later decision.
"""

from reactor.methods.detach import DetachPod
from reactor.methods.method import Method
from reactor.methods.ordinal import ScaleByOrdinal
from reactor.methods.recreate import Recreate
from reactor.methods.restart import Restart
from reactor.methods.scale import ScaleByCost
from reactor.model.objects import Workload
from reactor.model.records import MethodName


def method_for(name: MethodName, workload: Workload) -> Method:
    """Return the implementation of the named method that suits this kind of workload."""
    if name is MethodName.RESTART:
        return Restart()
    if name is MethodName.RECREATE:
        return Recreate()
    if name is MethodName.DETACH:
        return DetachPod()
    return ScaleByCost() if workload.first_ordinal is None else ScaleByOrdinal()
