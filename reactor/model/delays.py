"""Every wait after something has gone wrong, and the one function that works them out."""

from typing import NamedTuple

_HOUR = 3600.0
DRAINERS_RETRY = 12.0  # kubectl waits 5 s between two evictions of a pod, and others up to 10 s


class Delay(NamedTuple):
    """A wait that doubles with each failure in a row, from `first` up to `longest`."""

    first: float
    longest: float
    # `first` and `longest` are multiples of --backoff, not seconds.
    in_units_of_backoff: bool = False
    free: int = 0  # this many failures may be chance, and are followed only by `pause`
    pause: float = 0.0  # in seconds
    tries: int | None = None  # after this many failures there is no further try
    # If set, a wait under a deadline takes at most a tenth of the time that is left.
    shortened_by_deadline: bool = False


# After a move has failed. `retries.backoff` says which outcome gets which.
TIMED_OUT = Delay(1, 16, in_units_of_backoff=True)
NOT_MOVED = Delay(1, 16, in_units_of_backoff=True, free=1, pause=1.0)
REVERTED = Delay(0.1, 1, in_units_of_backoff=True, tries=3, shortened_by_deadline=True)
OVERRIDDEN = Delay(0, 0, tries=1)
OVERRIDDEN_IN_A_DRAIN = Delay(0.1, 1, in_units_of_backoff=True)  # if the evictions go on
NO_ROOM = Delay(0, 0)
OFFER = Delay(_HOUR, 24 * _HOUR)  # after offering a node to Karpenter in vain

# After new pods have not got a workload to a node that stays
NEW_POD = Delay(1, 16, in_units_of_backoff=True, free=2)

# After a write has failed, or has been undone by somebody else
WRITE = Delay(1, 30)
# The write that starts a move waits longer, because each try also taints the leaving nodes.
STARTING_WRITE = Delay(0.1, 16, in_units_of_backoff=True, shortened_by_deadline=True)
UNDONE_WRITE = Delay(1, 16, in_units_of_backoff=True, free=2)
# In a busy drain, the node's other pods can preempt a placeholder several times.
LOST_PLACEHOLDER = Delay(1, 60, free=3)
# After an optional move's placeholder has got no node
NO_NODE = Delay(1, 64, in_units_of_backoff=True)
# Until the Deployment controller has seen a move end, it copies the record to the ReplicaSet again.
COPIED_RECORD = Delay(1, 16, free=2, tries=8)


def wait(
    delay: Delay, failures: int, backoff: float, time_left: float | None = None
) -> float | None:
    """Return the seconds until the next try, or None if there is to be none.

    `failures` counts the failures in a row, and `backoff` is the value of --backoff. `time_left` is
    the time until the node's deadline, if it has one, and is negative once that has passed.
    """
    if delay.tries is not None and failures >= delay.tries:
        return None
    if failures <= delay.free:
        return delay.pause
    doubled = delay.first * 2.0 ** min(failures - delay.free - 1, 30)
    seconds = min(doubled, delay.longest) * (backoff if delay.in_units_of_backoff else 1.0)
    if delay.shortened_by_deadline and time_left is not None:
        # Once the deadline has passed, the tries grow rarer again.
        return min(seconds, max(abs(time_left) / 10, 1.0))
    return seconds
