"""The cause `eviction`: reactor's webhook has refused to let this pod be evicted.

The webhook notes its refusal in an annotation on the pod, which the leader reads as a signal.
"""

from reactor.causes.rules import CauseRules


class Eviction(CauseRules):
    """Somebody wants this one pod gone, and will try again until it is."""

    comes_by_notice = False
    pod_trigger_source = "a refused eviction"
    evicts_pod = True
    ends_with_uncordon = True
    # The annotation outlasts the hold, so that the drainer's next try passes and starts no new one.
    lingers_for = 60.0
