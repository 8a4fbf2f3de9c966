"""Azure, Google, other programs' logs, and the other spellings of an Event."""

import base64
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reactor.decode import UnreadableError
from reactor.kinds.node import slim_node
from reactor.lab import manifests
from reactor.leaving.accept import Acceptor
from reactor.leaving.node_signals import read_node_signals
from reactor.model.settings import Settings
from reactor.store.store import Store
from reactor.store.view import View
from tests.decode.messages import ENVELOPES, EPOCH, WHEN, decode, event
from tests.fuzz import check_message
from tests.simulation.simulation import at_rest

SOON, LATER = "Sat, 14 Mar 2026 09:27:11 GMT", "Sat, 28 Mar 2026 09:00:00 GMT"
SOON_AT, LATER_AT = EPOCH + 18, 1774688400
QUOTED = "Node condition VMEventScheduled is now: True, reason: VMEventScheduled, message: "
DELETES = "initiating delete from interruption message"
PREEMPTED = {
    "protoPayload": {
        "methodName": "compute.instances.preempted",
        "resourceName": "projects/shop/zones/europe-west4-b/instances/n1",
    },
    "timestamp": WHEN,
}
NEW_LINE = {"time": WHEN, "message": DELETES, "messageKind": "spot_interrupted"}
FLAT = {"kind": "Node", "name": "n1", "reason": "SpotInterrupted", "msg": "", "time": WHEN}
INTERRUPTIONS = {
    "google": PREEMPTED,
    "pub/sub": {
        "attributes": {},
        "message": base64.b64encode(json.dumps(PREEMPTED).encode()).decode(),
    },
    "karpenter": NEW_LINE | {"Node": {"name": "n1"}, "NodeClaim": {"name": "c1"}},
    "karpenter, flattened": NEW_LINE | {"Node.name": "n1"},
    "karpenter v0.32": NEW_LINE | {"messageKind": "SpotInterruptionKind", "node": "n1"},
    "karpenter, as text": {
        "time": WHEN,
        "log": f'INFO\t{DELETES}\t{{"messageKind": "spot_interrupted", "node": "n1"}}',
    },
    "metricbeat": {
        "reason": "SpotInterrupted",
        "involved_object": {"kind": "Node", "name": "n1"},
        "timestamp": {"last_occurrence": WHEN},
    },
    "botkube": {"Kind": "Node", "Name": "n1", "Reason": "SpotInterrupted", "TimeStamp": WHEN},
    "botkube before plugins": {
        "meta": {"kind": "Node", "name": "n1"},
        "status": {"reason": "SpotInterrupted", "messages": ["Spot"]},
        "timestamp": WHEN,
    },
    "data prepper": {
        "reason": "SpotInterrupted",
        "regarding": json.dumps({"kind": "Node", "name": "n1"}),
        "series": json.dumps({"lastObservedTime": WHEN}),
        "metadata": json.dumps({"creationTimestamp": "2026-01-01T00:00:00Z"}),
    },
    "alloy json": FLAT,
    "alloy logfmt": {
        "time": WHEN,
        "body": 'name=n1 kind=Node reason=SpotInterrupted msg="not \\" reason=Pulled name=n2" ',
    },
}


def facts(found):
    return [(one.cause, one.deadline, one.starts) for one in found]


def signals(provider="aws:///a/i-1", condition=None, messages=()):
    raw = manifests.node("n1")
    raw["metadata"] |= {
        "uid": "u",
        "resourceVersion": "1",
        "creationTimestamp": "2026-01-01T00:00:00Z",
    }
    raw["spec"]["providerID"], raw["status"]["conditions"] = provider, [condition] * bool(condition)
    store = Store()
    store.put(slim_node(raw))
    for later, message in enumerate(messages):
        inboxes = {}
        acceptor = Acceptor(View(store, Settings(), EPOCH + later), inboxes)
        for notice in decode(message).notices:
            acceptor.accept(notice, EPOCH, "")
        for inbox in inboxes.values():
            store.put(inbox)
        if departure := read_node_signals(View(store, Settings(), EPOCH + later), "n1"):
            store.put(departure)
    departure = read_node_signals(View(store, Settings(), EPOCH), "n1")
    return facts(departure.signals if departure else ())


@pytest.mark.parametrize("envelope", [None, *ENVELOPES])
@pytest.mark.parametrize("name", INTERRUPTIONS)
def test_each_format_gives_its_notice_in_any_envelope(name, envelope):
    message = INTERRUPTIONS[name]
    [notice] = decode(ENVELOPES[envelope](message) if envelope else message).notices
    assert (notice.cause, notice.subject.name, notice.time) == ("interruption", "n1", EPOCH)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sampled_from(list(INTERRUPTIONS.values())), st.data())
def test_a_format_with_any_value_in_any_field_is_read_or_refused_by_name(message, data):
    scalars = st.none() | st.integers(0, 9) | st.text(max_size=8)
    values = scalars | st.lists(scalars) | st.dictionaries(st.just("name"), scalars)
    changed = message | {data.draw(st.sampled_from(list(message))): data.draw(values)}
    check_message(json.dumps(changed).encode())


@pytest.mark.parametrize(
    ("kind", "text", "expected"),
    [
        (
            "Redeploy",
            f"Scheduled: {LATER}. DurationInSeconds: -1.",
            [("maintenance", None, LATER_AT)],
        ),
        ("Reboot", "Started. DurationInSeconds: -1.", [("maintenance", None, None)]),
        ("Preempt", f"Scheduled: {SOON}.", [("interruption", SOON_AT, None)]),
        ("Preempt", "Started.", [("interruption", EPOCH + 30, None)]),
        ("Terminate", f"Scheduled: {SOON}.", [("drain", SOON_AT, None)]),
        ("Freeze", f"Scheduled: {SOON}.", []),
        ("SpotRebalanceRecommendation", f"Advisory: {SOON}.", [("rebalance", None, None)]),
    ],
)
def test_azures_type_and_time_are_read_from_events_and_conditions(kind, text, expected):
    assert facts(decode(event("VMEventScheduled", f"{QUOTED}{kind} {text}")).notices) == expected
    if kind != "SpotRebalanceRecommendation":
        assert facts(decode(event(f"{kind}Scheduled", text)).notices) == expected
    for name in ("VMEventScheduled", "PreemptionScheduled"):
        condition = {"type": name, "status": "True", "message": f"{kind} {text}"}
        assert signals("azure:///vm/0", condition) == expected


def test_a_google_node_gives_thirty_seconds_by_its_state_or_by_the_log():
    provider, expected = "gce://shop/europe-west4-b/n1", [("interruption", EPOCH + 30, None)]
    condition = {"type": "Ready", "status": "False", "message": "node is shutting down"}
    assert signals(provider, condition) == signals(provider, messages=[PREEMPTED]) == expected
    assert signals(provider, condition | {"message": "PLEG is not healthy"}) == []


def test_aws_health_can_postpone_and_cancel_one_maintenance_and_leave_another():
    def update(arn, start, status="upcoming"):
        detail = {"service": "EC2", "eventTypeCategory": "scheduledChange", "eventArn": arn}
        detail |= {"startTime": start, "statusCode": status}
        detail["affectedEntities"] = [{"entityValue": "i-1"}]
        return {"detail-type": "AWS Health Event", "time": WHEN, "detail": detail}

    postponed = update("a", LATER) | {"time": "2026-03-14T09:26:54Z"}
    later = [("maintenance", None, LATER_AT)]
    assert signals(messages=[update("a", SOON), postponed]) == later
    for starts in ((LATER, SOON), (SOON, LATER)):  # in one second, so neither is the newer
        tied = [update("a", start) for start in starts]
        assert signals(messages=tied) == [("maintenance", None, SOON_AT)]
    both = [update("a", SOON), update("b", LATER)]
    assert signals(messages=[*both, update("a", SOON, "closed")]) == later
    together = [update("a", LATER), update("b", LATER)]  # in one message, and with one start
    assert signals(messages=[together, update("a", LATER, "closed")]) == later


def test_a_condition_that_turns_into_a_preemption_dates_from_then():
    sim, _ = at_rest()
    for kind in ("Reboot", "Preempt"):
        sim.now += 500
        sim.put(sim.truth.node("b"), conditions=(("VMEventScheduled", f"{kind} Started."),))
        sim.settle()

    [signal] = read_node_signals(sim.engine.view(sim.now), "b").signals
    assert (signal.time, signal.deadline) == (sim.now, sim.now + 120)


def test_json_behind_a_schema_id_is_read_and_avro_is_still_refused():
    assert decode(b"\0\0\0\0*" + json.dumps(event()).encode()).notices
    with pytest.raises(UnreadableError, match="Avro"):
        decode(b"\0\0\0\0*\x04n1")


@pytest.mark.parametrize(
    "message",
    [
        event("SQSTermination", "ASG Lifecycle Launch event received. Instance was started"),
        event("VMEventScheduled", "Node condition VMEventScheduled is now: False"),
        NEW_LINE | {"message": "failed to parse", "node": "n1"},
        {"protoPayload": {"methodName": "v1.compute.instances.insert"}},
        INTERRUPTIONS["botkube"] | {"Type": "delete"},
    ],
)
def test_what_only_looks_like_a_notice_is_ignored_with_a_reason(message):
    decoded = decode(message)
    assert (decoded.notices, len(decoded.ignored)) == ([], 1)
