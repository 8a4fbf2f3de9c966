"""The waits that the manual states."""

import pytest

from reactor.model import delays


@pytest.mark.parametrize(
    ("delay", "time_left", "waits"),
    [
        (delays.TIMED_OUT, 50, [300, 600, 1200, 2400, 4800, 4800]),
        (delays.NOT_MOVED, None, [1, 300, 600]),
        (delays.REVERTED, None, [30, 60, None]),
        (delays.REVERTED, 120, [12, 12, None]),
        (delays.OVERRIDDEN, None, [None]),
        (delays.OFFER, None, [3600, 7200, 14400, 28800, 57600, 86400, 86400]),
        (delays.NEW_POD, None, [0, 0, 300, 600]),
        (delays.WRITE, 5, [1, 2, 4, 8, 16, 30, 30]),
        (delays.STARTING_WRITE, None, [30, 60, 120]),
        (delays.STARTING_WRITE, 3, [1, 1, 1]),
    ],
)
def test_each_failure_in_a_row_gets_its_wait(delay, time_left, waits):
    assert [delays.wait(delay, n + 1, 300, time_left) for n in range(len(waits))] == waits
