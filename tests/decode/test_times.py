"""The spellings of a time."""

import pytest

from reactor.decode.times import parse_time
from tests.decode.messages import EPOCH, WHEN


@pytest.mark.parametrize(
    "spelling",
    [
        WHEN,
        "2026-03-14T09:26:53.000000Z",
        "2026-03-14T09:26:53.000000123Z",
        "2026-03-14T10:26:53+01:00",
        "2026-03-14 09:26:53 +0000 UTC",
        "2026-03-14 04:26:53.000 -0500 EST m=+1.5",
        "Sat, 14 Mar 2026 09:26:53 GMT",
        EPOCH,
        float(EPOCH),
        str(EPOCH),
        EPOCH * 1000,
        f"{EPOCH}000",
        f"{EPOCH}000000000",
    ],
)
def test_every_spelling_of_a_time_is_the_same_time(spelling):
    assert parse_time(spelling) == pytest.approx(EPOCH, abs=0.001)


@pytest.mark.parametrize(
    "value",
    [
        None,
        "",
        "soon",
        "0001-01-01T00:00:00Z",
        0,
        -5,
        True,
        1e300,
        pytest.param(10**400, id="huge"),
        {},
    ],
)
def test_what_is_no_time_is_none(value):
    assert parse_time(value) is None
