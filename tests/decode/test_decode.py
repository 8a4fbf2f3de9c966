"""The formats, envelopes and encodings that a notice comes in."""

import json

import pytest

from harness.chart import SAMPLES
from reactor.decode import Decoder, UnreadableError, encode_notice
from reactor.model.notices import Cause
from reactor.model.text import timestamp
from tests.decode.messages import ENVELOPES, EPOCH, decode, event

INDEX = json.loads((SAMPLES / "index.json").read_text())
UNUSABLE = {
    "otel-k8s-events--raw-message-only.json": "encoding: raw",
    "knative--binary-reference-mode.json": "mode: Resource",
}


def summary(decoded):
    return [
        {
            "cause": n.cause,
            "subject": {"kind": n.subject.kind, "name": n.subject.name},
            "time": timestamp(n.time),
        }
        for n in decoded.notices
    ]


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


def test_tombstones_are_irrelevant():
    assert Decoder().decode(None).notices == Decoder().decode(b"").notices == []
