"""POST /evictions: the validating webhook on pods/eviction. If it breaks, it fails open."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import orjson
import structlog
from aiohttp import web

from reactor.hold.rulings import NO_CONCERN, Answer, Ruling
from reactor.kinds.resource import Json
from reactor.model import names
from reactor.model.objects import Key
from reactor.model.text import printable
from reactor.server.gate import Eviction, Gate
from reactor.telemetry import metrics
from reactor.telemetry.logs import Throttle

log = structlog.get_logger()

MOST_BYTES = 256 * 1024  # a real review has about 2 KiB, and more only for a user in many groups
_READ_TIMEOUT = 3.0
_REFUSALS = {Answer.HOLD: (429, "TooManyRequests"), Answer.GONE: (404, "NotFound")}


@dataclass(frozen=True, slots=True)
class Review:
    uid: str
    eviction: Eviction
    sender: str  # what reactor calls its own evictions and probes; empty for anyone else's


class Webhook:
    def __init__(self, gate: Gate, is_stopping: Callable[[], bool]) -> None:
        self._gate, self._is_stopping = gate, is_stopping
        self._throttle = Throttle(per_minute=120)
        self.app = web.Application(client_max_size=MOST_BYTES)
        self.app.add_routes([web.post("/evictions", self._handle)])

    async def _handle(self, request: web.Request) -> web.Response:
        try:
            if (request.content_length or 0) > MOST_BYTES:
                raise web.HTTPRequestEntityTooLarge(MOST_BYTES, request.content_length or 0)
            async with asyncio.timeout(_READ_TIMEOUT):
                review = _parse(await request.read())
        except web.HTTPRequestEntityTooLarge:
            return _bad_request(413, f"a review may have {MOST_BYTES >> 10} KiB at most")
        except (ValueError, KeyError, TypeError, AttributeError, TimeoutError):
            return _bad_request(400, "send an admission.k8s.io/v1 AdmissionReview of an Eviction")
        try:
            ruling = await self._rule_on(review)
        except Exception:
            log.exception("cannot judge an eviction", pod=str(review.eviction.pod))
            ruling = NO_CONCERN
        response = web.Response(body=_reply(review, ruling), content_type="application/json")
        if self._is_stopping():
            # The API server would keep using this connection, and fail open at the exit.
            response.force_close()
        return response

    async def _rule_on(self, review: Review) -> Ruling:
        if review.sender == names.PROBE and review.eviction.is_dry_run:
            return Ruling(Answer.HOLD, names.PROBE_ANSWER)
        ruling = NO_CONCERN if review.sender else await self._gate.rule_on(review.eviction)
        if not review.eviction.is_dry_run:
            self._report(review, ruling)
        return ruling

    def _report(self, review: Review, ruling: Ruling) -> None:
        answer = "held" if ruling.answer is Answer.HOLD else "let_go" if ruling.why else "ignored"
        metrics.EVICTIONS.labels(answer).inc()
        if (ruling.is_signal or answer == "let_go") and self._throttle.allows(answer):
            reason = {"rule": ruling.let_go.name.lower()} if ruling.let_go else {}
            log.info(
                "eviction", answer=answer, pod=str(review.eviction.pod), why=ruling.why, **reason
            )


def _parse(body: bytes) -> Review:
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
        sender=_text((metadata.get("annotations") or {}).get(names.EVICTION_SENDER, "")),
    )


def _text(value: Any) -> str:
    if not isinstance(value, str) or len(value) > 300:
        raise ValueError
    return value


def _reply(review: Review, ruling: Ruling) -> bytes:
    response: Json = {"uid": review.uid, "allowed": ruling.answer is Answer.ALLOW}
    if ruling.answer in _REFUSALS:
        code, reason = _REFUSALS[ruling.answer]
        response["status"] = {"code": code, "reason": reason, "message": printable(ruling.why, 600)}
    elif ruling.why:
        response["warnings"] = [
            printable(f"reactor does not hold {review.eviction.pod.name}: {ruling.why}")
        ]
    envelope = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
    return orjson.dumps(envelope | {"response": response})


def _bad_request(status: int, text: str) -> web.Response:
    metrics.EVICTIONS.labels("malformed").inc()
    response = web.Response(status=status, text=f"{text}\n")
    response.force_close()
    return response
