import base64
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.chart import SAMPLES
from reactor.decode import Decoder, UnreadableError, encode_notice
from reactor.decode.limits import DEEPEST, MOST_BYTES
from reactor.decode.repeats import Repeats
from reactor.decode.times import parse_time
from reactor.model.notices import Cause
from reactor.model.text import timestamp
from tests.fuzz import check_message

INDEX = json.loads((SAMPLES / "index.json").read_text())
UNUSABLE = {
    "otel-k8s-events--raw-message-only.json": "encoding: raw",
    "knative--binary-reference-mode.json": "mode: Resource",
}
WHEN = "2026-03-14T09:26:53Z"
EPOCH = 1773480413


def decode(value, **headers):
    data = value if isinstance(value, bytes) else json.dumps(value).encode()
    return Decoder().decode(data, headers)


def summary(decoded):
    return [
        {
            "cause": n.cause,
            "subject": {"kind": n.subject.kind, "name": n.subject.name},
            "time": timestamp(n.time),
        }
        for n in decoded.notices
    ]


def event(reason="FailedDraining", message="", name="n1", **more):
    about = {"kind": "Node", "name": name}
    return {
        "reason": reason,
        "message": message,
        "involvedObject": about,
        "lastTimestamp": WHEN,
        **more,
    }


@pytest.mark.parametrize("sample", INDEX, ids=lambda sample: sample["file"])
def test_every_sample_gives_its_notices(sample):
    data = (SAMPLES / sample["file"]).read_bytes()
    if sample["file"] in UNUSABLE:
        with pytest.raises(UnreadableError, match=UNUSABLE[sample["file"]]):
            decode(data, **sample["headers"])
        return
    decoded = decode(data, **sample["headers"])
    assert summary(decoded) == sample["notices"]
    assert decoded.notices or decoded.ignored


def otlp_value(value):
    if isinstance(value, dict):
        return {
            "kvlistValue": {
                "values": [{"key": k, "value": otlp_value(v)} for k, v in value.items()]
            }
        }
    if isinstance(value, list):
        return {"arrayValue": {"values": [otlp_value(item) for item in value]}}
    return {} if value is None else {"stringValue": str(value)}


ENVELOPES = {
    "sns": lambda inner: {"Type": "Notification", "Message": json.dumps(inner)},
    "lambda": lambda inner: {"Records": [{"body": json.dumps(inner, indent=1)}]},
    "connect": lambda inner: json.dumps(inner),
    "cloudevent": lambda inner: {
        "specversion": "1.0",
        "kind": "Event",
        "name": "e",
        "type": "x.add",
        "data": inner,
    },
    "base64": lambda inner: {"data_base64": base64.b64encode(json.dumps(inner).encode()).decode()},
    "router": lambda inner: {"verb": "UPDATED", "event": inner, "old_event": event(name="old")},
    "list": lambda inner: {"kind": "List", "items": [event("Pulled"), inner]},
    "otlp": lambda inner: {
        "resourceLogs": [{"scopeLogs": [{"logRecords": [{"body": otlp_value(inner)}]}]}]
    },
}


@pytest.mark.parametrize("outer", ENVELOPES)
@pytest.mark.parametrize("inner", ENVELOPES)
def test_any_envelope_may_hold_any_other_and_any_content(outer, inner):
    for file in (
        "k8s--events-v1-series-failed-draining.json",
        "eventbridge--health-scheduled-change.json",
    ):
        content = json.loads((SAMPLES / file).read_bytes())
        wrapped = ENVELOPES[outer](ENVELOPES[inner](content))
        assert decode(wrapped).notices == decode(content).notices != []


@pytest.mark.parametrize(
    ("text", "encoding", "count"),
    [
        (json.dumps(event()), "utf-8-sig", 1),
        (json.dumps(event()), "utf-16", 1),
        ("\n" + json.dumps(event(), indent=2).replace("\n", "\r\n") + "\r\n", "utf-8", 1),
        ("\r\n".join([json.dumps(event())] * 3) + "\r\n\r\n", "utf-8-sig", 3),
        (json.dumps(event(), indent=2) * 2, "utf-8", 2),
        (json.dumps(event(message="café"), ensure_ascii=False), "latin-1", 1),
    ],
)
def test_text_is_read_as_people_save_it(text, encoding, count):
    assert len(decode(text.encode(encoding)).notices) == count


def test_a_cut_line_of_json_lines_does_not_cost_the_others():
    line = json.dumps(event())
    decoded = decode(f"{line}\n{line[:30]}\n{line}\n".encode())
    assert (len(decoded.notices), decoded.unreadable.kind) == (2, "malformed")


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


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ('Cannot disrupt Node: PDB "shop/api" prevents pod evictions', Cause.BLOCKED),
        ('Cannot disrupt NodeClaim: pdb "shop/api" prevents pod evictions', Cause.BLOCKED),
        ('Pdb "shop/api" prevents pod evictions', Cause.BLOCKED),
        ("Pdb prevents pod evictions (PodDisruptionBudget=shop/api)", Cause.BLOCKED),
        (
            "(combined from similar events): "
            "Pdb prevents pod evictions (PodDisruptionBudget=[a/b])",
            Cause.BLOCKED,
        ),
        ("Cannot disrupt Node: Node in the process of deletion", Cause.DRAIN),
        ("Cannot disrupt Node: state node is marked for deletion", Cause.DRAIN),
        ("Node is deleting or marked for deletion", Cause.DRAIN),
        ("Cannot disrupt Node: Nominated for a pending pod", None),
        ('Pod has "karpenter.sh/do-not-disrupt" annotation (Pod=shop/pdb)', None),
        ("Eviction does not support multiple PDBs (PodDisruptionBudget(s)=[a/b a/c])", None),
        ("No allowed disruptions for disruption reason Drifted due to blocking budget", None),
        ("Node isn't initialized", None),
    ],
)
def test_disruption_blocked_means_what_its_wording_says(message, cause):
    assert [n.cause for n in decode(event("DisruptionBlocked", message)).notices] == [cause] * bool(
        cause
    )


@pytest.mark.parametrize(
    ("reason", "message", "cause", "seconds_left"),
    [
        ("SpotInterrupted", "", Cause.INTERRUPTION, 120),
        ("PreemptScheduled", "", Cause.INTERRUPTION, 30),
        (
            "SpotInterruption",
            "Instance will be interrupted at 2026-03-14T09:28:33Z \n",
            Cause.INTERRUPTION,
            100,
        ),
        (
            "SQSTermination",
            f"Spot Interruption notice for instance i-1 was sent at {WHEN}",
            Cause.INTERRUPTION,
            120,
        ),
        ("SQSTermination", "Rebalance recommendation event received.", Cause.REBALANCE, None),
        ("SQSTermination", "ASG Lifecycle Termination event received.", Cause.DRAIN, None),
        (
            "TerminationGracePeriodExpiring",
            "All pods will be deleted by 2026-03-14T10:26:53Z",
            Cause.DRAIN,
            3600,
        ),
        ("NodeFailedToDrain", "", Cause.DRAIN, None),
    ],
)
def test_deadlines_are_known(reason, message, cause, seconds_left):
    [notice] = decode(event(reason, message)).notices
    assert (notice.cause, notice.deadline) == (cause, seconds_left and EPOCH + seconds_left)


def test_the_termination_handlers_webhook_is_read_although_it_is_not_valid_json():
    text = (
        '{"text":"[NTH][Instance Interruption] EventID: e - Kind: SPOT_ITN - Instance: i-0abc - '
        'Node: n1 - Description: Spot ITN received \n - Start Time: 2026-03-14 09:26:53 +0000 UTC"}'
    )
    [notice] = decode(text.encode()).notices
    assert (notice.cause, notice.subject.name, notice.deadline) == (
        Cause.INTERRUPTION,
        "i-0abc",
        EPOCH,
    )


def test_reactors_own_messages_of_format_one_are_read():
    drill = (
        b'{"apiVersion":"reactor/v1","kind":"Notice","cause":"drain","subject":{"kind":"Node",'
        b'"name":"n1"},"time":"2026-03-14T09:26:53Z","clusterName":"prod"}'
    )
    [notice] = decode(drill).notices
    assert (notice.cause, notice.subject.name, notice.time, notice.cluster) == (
        Cause.DRAIN,
        "n1",
        EPOCH,
        "prod",
    )
    assert encode_notice("n1", Cause.DRAIN, EPOCH, "prod") == drill[:-1] + b',"drill":true}'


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


def test_tombstones_are_irrelevant():
    assert Decoder().decode(None).notices == Decoder().decode(b"").notices == []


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
