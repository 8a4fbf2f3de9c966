"""POST /evictions: the validating webhook on pods/eviction. Whatever goes wrong, it fails open."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import orjson
import structlog
from aiohttp import web
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from reactor.kinds.resource import Json
from reactor.kube.caches import Caches
from reactor.kube.client import Client
from reactor.kube.errors import ApiError, DeniedError, UnavailableError
from reactor.kube.writes import ask_to_move
from reactor.model import names
from reactor.model.notices import Cause
from reactor.model.objects import Key, Pod
from reactor.model.settings import Settings
from reactor.model.text import printable
from reactor.model.view import View
from reactor.move.rulings import Answer, Ruling, rule_on
from reactor.telemetry import metrics
from reactor.telemetry.logs import Throttle

log = structlog.get_logger()

MOST_BYTES = 256 * 1024  # a real review has about 2 KiB, and more only for a user in many groups
_READ_TIMEOUT = 3.0
_STALE_AFTER = 10.0  # a restart of the API server breaks every watch for a few seconds
_UNNOTED_FOR = 120.0
_REFUSALS = {Answer.HOLD: (429, "TooManyRequests"), Answer.GONE: (404, "NotFound")}


@dataclass(frozen=True, slots=True)
class Review:
    uid: str
    pod: Key
    pod_uid: str
    is_dry_run: bool
    sender: str  # what reactor calls its own evictions and probes; empty for anyone else's


class Webhook:
    def __init__(
        self,
        client: Client,
        caches: Caches,
        settings: Settings,
        why_idle: Callable[[], str],
        is_stopping: Callable[[], bool],
    ) -> None:
        """`why_idle` says why no move would start now, if none would."""
        self._client, self._caches, self._settings = client, caches, settings
        self._why_idle, self._is_stopping = why_idle, is_stopping
        self._throttle = Throttle(per_minute=120)
        self._noting: dict[str, asyncio.Task[None]] = {}  # by the pod's uid
        self._unnoted: set[str] = set()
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
            ruling = self._rule_on(review)
        except Exception:
            log.exception("cannot judge an eviction", pod=str(review.pod))
            ruling = Ruling(Answer.ALLOW)
        response = web.Response(body=_reply(review, ruling), content_type="application/json")
        if self._is_stopping():
            # The API server would keep using this connection, and fail open at the exit.
            response.force_close()
        return response

    def _rule_on(self, review: Review) -> Ruling:
        if review.sender == names.PROBE and review.is_dry_run:
            return Ruling(Answer.HOLD, names.PROBE_ANSWER)
        pod, ruling = self._caches.store.get(review.pod), Ruling(Answer.ALLOW)
        if isinstance(pod, Pod) and review.pod_uid in ("", pod.uid) and not review.sender:
            view = View(self._caches.store, self._settings, time.time())
            ruling = rule_on(view, pod, names_uid=bool(review.pod_uid))
            if ruling.answer is Answer.HOLD and (why := self._why_no_move(pod)):
                ruling = Ruling(Answer.ALLOW, why)
            if ruling.is_signal and not review.is_dry_run and pod.uid not in self._noting:
                self._noting[pod.uid] = asyncio.create_task(self._note(pod))
        if not review.is_dry_run:
            self._report(review, ruling)
        return ruling

    def _why_no_move(self, pod: Pod) -> str:
        if not self._caches.was_usable_within(_STALE_AFTER):
            return "its view of the cluster is not current"
        if pod.uid in self._unnoted:
            return "it cannot write to the pod, and so cannot start a move"
        return self._why_idle()

    async def _note(self, pod: Pod) -> None:
        """The leader may be another process, and learns of the refusal from the pod."""
        try:
            written: Json = await AsyncRetrying(
                # An API server that is starting denies everything for a moment.
                retry=retry_if_exception_type((UnavailableError, DeniedError)),
                wait=wait_exponential(multiplier=0.1),
                stop=stop_after_attempt(6),
                reraise=True,
            )(ask_to_move, self._client, pod, Cause.EVICTION, time.time())
            self._caches.learn(pod.key, written)
        except ApiError as error:
            log.warning("cannot note a refused eviction", pod=str(pod.key), error=str(error))
            self._unnoted.add(pod.uid)
            asyncio.get_running_loop().call_later(_UNNOTED_FOR, self._unnoted.discard, pod.uid)
        finally:
            del self._noting[pod.uid]

    def _report(self, review: Review, ruling: Ruling) -> None:
        answer = "held" if ruling.answer is Answer.HOLD else "let_go" if ruling.why else "ignored"
        metrics.EVICTIONS.labels(answer).inc()
        if (ruling.is_signal or answer == "let_go") and self._throttle.allows(answer):
            log.info("eviction", answer=answer, pod=str(review.pod), why=ruling.why)


def _parse(body: bytes) -> Review:
    request = orjson.loads(body)["request"]
    eviction = request["object"]
    options, metadata = eviction.get("deleteOptions") or {}, eviction.get("metadata") or {}
    if eviction.get("kind") != "Eviction":
        raise ValueError
    return Review(
        uid=_text(request["uid"]),
        pod=Key("Pod", _text(request["namespace"]), _text(request["name"])),
        pod_uid=_text((options.get("preconditions") or {}).get("uid") or ""),
        # `kubectl drain --dry-run=server` says so only in the second place.
        is_dry_run=bool(request.get("dryRun") or options.get("dryRun")),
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
        response["warnings"] = [printable(f"reactor does not hold {review.pod.name}: {ruling.why}")]
    envelope = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
    return orjson.dumps(envelope | {"response": response})


def _bad_request(status: int, text: str) -> web.Response:
    metrics.EVICTIONS.labels("malformed").inc()
    response = web.Response(status=status, text=f"{text}\n")
    response.force_close()
    return response
