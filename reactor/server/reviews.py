"""AdmissionReviews of evictions: reading the API server's request, and writing the answer."""

import re
from typing import Any, NamedTuple

import orjson

from reactor.eviction.rulings import Answer, Ruling
from reactor.kinds.resource import Json
from reactor.model import names
from reactor.model.objects import Key
from reactor.model.text import printable

# Some drain scripts try again only if the error has the words "disruption budget".
_TRY_AGAIN = "Like a disruption budget, reactor makes this eviction wait; try again."
_FIRST_UID = re.compile(rb'"request":\s*\{\s*"uid":\s*"([-0-9A-Za-z]{1,64})"')


class Eviction(NamedTuple):
    pod: Key
    pod_uid: str  # empty if it goes by name alone
    is_dry_run: bool


class Review(NamedTuple):
    uid: str
    eviction: Eviction
    user: str  # who asked for the eviction, as the API server has authenticated them
    purpose: object  # the annotation by which reactor marks its own; anybody can set it


def parse_review(body: bytes) -> Review:
    """Raises ValueError if it is not the review of an Eviction."""
    try:
        request = orjson.loads(body)["request"]
        eviction = request["object"]
        options, metadata = eviction.get("deleteOptions") or {}, eviction.get("metadata") or {}
        if eviction.get("kind") != "Eviction":
            raise ValueError
        return Review(
            uid=_text(request["uid"]),
            eviction=Eviction(
                pod=Key("Pod", _text(request["namespace"]), _text(request["name"])),
                pod_uid=_text((options.get("preconditions") or {}).get("uid") or ""),
                # `kubectl drain --dry-run=server` says so only in the second place.
                is_dry_run=bool(request.get("dryRun") or options.get("dryRun")),
            ),
            user=str((request.get("userInfo") or {}).get("username", "")),
            purpose=(metadata.get("annotations") or {}).get(names.EVICTION_SENDER),
        )
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError from error


def uid_in(beginning: bytes) -> str:
    """The uid of a review that cannot be read whole. The API server writes it first."""
    found = _FIRST_UID.search(beginning[:1024])
    return found[1].decode() if found else ""


def answer_to(review: Review, ruling: Ruling) -> bytes:
    why = printable(ruling.why, 600).removesuffix(".")
    if ruling.answer is Answer.HOLD:
        return refusal(review.uid, 429, "TooManyRequests", f"{why}. {_TRY_AGAIN}")
    if ruling.answer is Answer.GONE:
        return refusal(review.uid, 404, "NotFound", why)
    warning = printable(f"reactor does not hold {review.eviction.pod.name}: {ruling.why}")
    return _envelope(
        {"uid": review.uid, "allowed": True} | ({"warnings": [warning]} if why else {})
    )


def refusal(uid: str, code: int, reason: str, message: str) -> bytes:
    status = {"code": code, "reason": reason, "message": message}
    return _envelope({"uid": uid, "allowed": False, "status": status})


def _envelope(response: Json) -> bytes:
    envelope = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
    return orjson.dumps(envelope | {"response": response})


def _text(value: Any) -> str:
    if not isinstance(value, str) or len(value) > 300:
        raise ValueError
    return value
