"""Events that say the same are merged, and no others."""

import json

import pytest

from reactor.decode import Decoder
from reactor.decode.repeats import Repeats
from reactor.model.text import timestamp
from tests.decode.messages import WHEN, decode, event

LATER = WHEN.replace("Z", ".5Z")


@pytest.mark.parametrize(
    "change",
    [
        {"involvedObject": {"kind": "Node", "name": "n2"}},
        {"lastTimestamp": "2030-01-01T00:00:00Z"},
        {"message": "will be deleted by 2030-01-01T00:00:00Z"},
        {"clusterName": "other"},
        {"series": {"lastObservedTime": "2030-01-01T00:00:00Z"}},
    ],
    ids=lambda change: next(iter(change)),
)
def test_repeats_are_merged_and_an_event_that_says_more_is_no_repeat(change):
    batch = [event(count=1), event(count=2, lastTimestamp=LATER), event() | change]

    first, repeat, other = Decoder().decode(json.dumps(batch).encode(), None, Repeats()).notices

    assert repeat is first
    assert [other] == decode(batch[-1]).notices != [first]


def test_events_that_take_their_time_from_their_metadata_are_not_merged():
    times = (WHEN, "2030-01-01T00:00:00Z")
    batch = [event(lastTimestamp=None, metadata={"creationTimestamp": time}) for time in times]

    notices = Decoder().decode(json.dumps(batch).encode(), None, Repeats()).notices

    assert tuple(timestamp(notice.time) for notice in notices) == times
