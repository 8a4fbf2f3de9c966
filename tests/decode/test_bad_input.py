"""Bad names, input past the limits, and arbitrary bytes."""

import base64
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.chart import SAMPLES
from reactor.decode import UnreadableError
from reactor.decode.limits import DEEPEST, MOST_BYTES
from tests.decode.messages import WHEN, decode, event
from tests.fuzz import check_message


@pytest.mark.parametrize(
    "name", ["../../secrets", "a/b", "a?watch=1", "a\n", "\x1b[2J", "", "a" * 300, 7, None]
)
def test_a_name_that_kubernetes_would_not_allow_never_becomes_a_subject(name):
    with pytest.raises(UnreadableError) as refusal:
        decode(event(name=name))
    assert str(refusal.value).isprintable()
    assert len(decode([event(name=name), event()]).notices) == 1


@pytest.mark.parametrize(
    ("data", "kind"),
    [
        (b" " * (MOST_BYTES + 1), "limit"),
        (b"[" * (DEEPEST + 2) + b"]" * (DEEPEST + 2), "limit"),
        (b"[" * 100_000, "limit"),
        (b"[" + b"0," * 300_000 + b"0]", "limit"),
        (b"1 " * 300_000, "limit"),
        (b"\x0a\x00" * 400_000, "limit"),
        (json.dumps([event("DisruptionBlocked")] * 20_000).encode(), "limit"),
        (json.dumps([base64.b64encode(b"[{}," + b"{}," * 90_000).decode()] * 4).encode(), "limit"),
        (b"\x00\x00\x00\x00\x07\x06abc", "avro"),
        (b'{"reason": ', "malformed"),
        (b"\x0a\xff\xff", "malformed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused_by_kind(data, kind):
    with pytest.raises(UnreadableError) as refusal:
        decode(data)
    assert refusal.value.kind == kind


def test_a_batch_of_a_thousand_events_is_within_the_limits():
    sample = json.loads(
        (SAMPLES / "otel-k8sobjects--watch-otlp-json-failed-draining.json").read_bytes()
    )
    sample["resourceLogs"] *= 1000
    assert len(decode(json.dumps(sample, separators=(",", ":")).encode()).notices) == 1000


KEYS = st.sampled_from(
    [
        "reason",
        "involvedObject",
        "regarding",
        "kind",
        "name",
        "uid",
        "message",
        "series",
        "metadata",
        "lastTimestamp",
        "detail",
        "detail-type",
        "instance-id",
        "state",
        "affectedEntities",
        "entityValue",
        "service",
        "eventTypeCategory",
        "time",
        "type",
        "resourceLogs",
        "scopeLogs",
        "logRecords",
        "body",
        "attributes",
        "key",
        "value",
        "kvlistValue",
        "values",
        "cause",
        "subject",
        "apiVersion",
        "LifecycleTransition",
        "clusterName",
        "namespace",
    ]
)
WORDS = st.sampled_from(
    [
        *[
            "Node",
            "Notice",
            "reactor/v1",
            "drain",
            "FailedDraining",
            "DisruptionBlocked",
            "SpotInterrupted",
            "n1",
            "EC2",
        ],
        *("AWS Health Event", "EC2 Instance State-change Notification", "k8s.event.reason", WHEN),
    ]
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=6),
    max_leaves=25,
)


@settings(derandomize=True, database=None, deadline=None, max_examples=500)
@given(st.binary(max_size=50) | JSON.map(lambda value: json.dumps(value).encode()))
def test_any_bytes_give_notices_or_nothing_or_the_one_error(data):
    check_message(data)
