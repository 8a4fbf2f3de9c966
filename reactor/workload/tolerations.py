"""Turns a NoExecute taint that a pod tolerates only for a while into a signal with a deadline.

Kubernetes deletes the pod when its tolerationSeconds have run out. That is no eviction, so neither
the webhook nor a budget can hold it.
"""

import math
from collections.abc import Iterator

from reactor.model.notices import Cause, Signal
from reactor.model.objects import Pod
from reactor.store.facts import NodeSignals

_SOURCE = "tolerationSeconds of the taint"


def toleration_signals(node_signals: NodeSignals, pod: Pod) -> Iterator[Signal]:
    """Yield a signal for each taint that will have this pod deleted.

    A taint that was there before the pod does not count, since its spare may meet the same one.
    """
    for taint, since in node_signals.evicting_taints:
        seconds = pod.placement.seconds_tolerated(taint)
        came_later = since >= (pod.scheduled_at or pod.created)
        if came_later and 0 < seconds < math.inf:
            yield Signal(Cause.DRAIN, f"{_SOURCE} {taint.key}", since, since + seconds)


def is_from_toleration(source: str) -> bool:
    """Say whether a signal's deadline only begins the pod's shutdown, since the node stays."""
    return source.startswith(_SOURCE)
