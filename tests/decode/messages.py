"""Messages and envelopes that the tests of decoding share."""

import base64
import json

from reactor.decode import Decoder

WHEN = "2026-03-14T09:26:53Z"
EPOCH = 1773480413


def decode(value, **headers):
    data = value if isinstance(value, bytes) else json.dumps(value).encode()
    return Decoder().decode(data, headers)


def event(reason="FailedDraining", message="", name="n1", **more):
    about = {"kind": "Node", "name": name}
    return {
        "reason": reason,
        "message": message,
        "involvedObject": about,
        "lastTimestamp": WHEN,
        **more,
    }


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
