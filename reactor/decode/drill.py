"""reactor's own message, which `reactor notify` publishes as a drill: a notice for practice."""

from typing import Any

import orjson

from reactor.causes import NOTICE_CAUSES, rules_for
from reactor.decode.result import UnreadableError, subject_of, text_of
from reactor.decode.times import parse_time
from reactor.model.notices import DRILL, SPOT_NOTICE_SECONDS, Cause, Notice
from reactor.model.text import quoted, timestamp

_FORMAT = "reactor/v1"
KINDS = ("Notice", "DrillCancellation")


def encode_notice(
    node: str, cause: Cause, time: float, cluster: str = "", cancels: bool = False
) -> bytes:
    """Return the message that starts a drill on this node, or that cancels one.

    A cancellation has a kind of its own, so that the first release ignores it.
    """
    subject = {"kind": "Node", "name": subject_of("Node", node).name}
    body = {"apiVersion": _FORMAT, "kind": KINDS[cancels], "cause": cause, "subject": subject}
    return orjson.dumps(body | {"time": timestamp(time), "clusterName": cluster, "drill": True})


def read_drill(value: dict[str, Any]) -> Notice:
    """Return the notice in a message of reactor's own format, or raise `UnreadableError`.

    A notice without `drill: true` counts as a real one.
    """
    subject = value.get("subject")
    if value.get("apiVersion") != _FORMAT:
        version = quoted(text_of(value.get("apiVersion")))
        raise UnreadableError("malformed", f"a Notice has the unknown apiVersion {version}")
    if value["cause"] not in NOTICE_CAUSES or not isinstance(subject, dict):
        raise UnreadableError("malformed", "a Notice has an unknown cause or no subject")
    kind = subject.get("kind")
    if kind not in ("Node", "NodeClaim", "Instance"):
        raise UnreadableError("malformed", "a Notice's subject is no Node, NodeClaim or Instance")
    cause, time = Cause(value["cause"]), parse_time(value.get("time"))
    deadline = time + SPOT_NOTICE_SECONDS if time and rules_for(cause).reclaims_node else None
    if value.get("drill") is True:
        deadline = None  # the node's cloud says how long a notice lasts
    cancels, about = value["kind"] != "Notice", subject_of(kind, subject.get("name"))
    source = DRILL if cancels or value.get("drill") is True else "reactor notify"
    return Notice(cause, about, source, time, deadline, warned=deadline and time, withdraws=cancels)
