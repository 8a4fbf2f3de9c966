"""Every wait after something has gone wrong, and the one function that works them out."""

from typing import NamedTuple

_HOUR = 3600.0


class Delay(NamedTuple):
    """A wait that doubles with each failure in a row."""

    first: float
    longest: float
    in_units_of_backoff: bool = False  # those two are multiples of --backoff, and not seconds
    free: int = 0  # so many failures may be chance, and get only the pause
    pause: float = 0.0
    tries: int | None = None  # after so many there is no further one
    shortened_by_deadline: bool = (
        False  # under a deadline it takes a tenth of the time left at most
    )


TIMED_OUT = Delay(1, 16, in_units_of_backoff=True)
NOT_MOVED = Delay(1, 16, in_units_of_backoff=True, free=1, pause=1.0)
REVERTED = Delay(0.1, 1, in_units_of_backoff=True, tries=3, shortened_by_deadline=True)
OVERRIDDEN = Delay(0, 0, tries=1)
CALLED_OFF = Delay(0, 0)
OFFER = Delay(_HOUR, 24 * _HOUR)
NEW_POD = Delay(1, 16, in_units_of_backoff=True, free=2)
WRITE = Delay(1, 30)
STARTING_WRITE = Delay(
    0.1, 16, in_units_of_backoff=True, shortened_by_deadline=True
)  # each try also fences nodes
UNDONE_WRITE = Delay(1, 16, in_units_of_backoff=True, free=2)
# Until the Deployment controller has seen a move end, it copies the record to the ReplicaSet again.
COPIED_RECORD = Delay(1, 16, free=2, tries=8)


def wait(
    delay: Delay, failures: int, backoff: float, time_left: float | None = None
) -> float | None:
    """The seconds until the next try, or None if there is to be none."""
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
