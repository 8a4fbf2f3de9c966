"""POST /evictions/TOKEN: the validating webhook on pods/eviction.

A caller without the token is answered as for a dry run. That starts nothing and writes nothing, yet
still holds the pod while the configuration and the token's file disagree, as during an upgrade.
"""

import asyncio
from collections.abc import Callable

import structlog
from aiohttp import web

from reactor.eviction.rulings import NO_CONCERN, Answer, Ruling
from reactor.model import names
from reactor.model.durations import parse_go_duration
from reactor.server.gate import Gate
from reactor.server.reviews import Review, answer_to, parse_review, refusal, uid_in
from reactor.server.token import CallerToken
from reactor.telemetry import metrics
from reactor.telemetry.logs import Throttle

log = structlog.get_logger()

MOST_BYTES = 256 * 1024  # a real review has about 2 KiB, and more only for a user in many groups
_READ_TIMEOUT = 10.0
_USUAL_TIMEOUT, _LONGEST_RULING = 3.0, 5.0


class Webhook:
    def __init__(
        self, gate: Gate, token: CallerToken, own_user: str, is_stopping: Callable[[], bool]
    ) -> None:
        self._gate, self._token, self._own_user = gate, token, own_user
        self._is_stopping, self._throttle = is_stopping, Throttle(per_minute=120)
        self.app = web.Application()
        self.app.add_routes(
            web.post(path, self._handle) for path in ("/evictions", "/evictions/{token}")
        )

    async def _handle(self, request: web.Request) -> web.Response:
        body = await _read(request)
        if len(body) > MOST_BYTES:
            return _unreadable(body, 413, f"a review may have {MOST_BYTES >> 10} KiB at most")
        try:
            review = parse_review(body)
        except ValueError:
            return _unreadable(
                body, 400, "send an admission.k8s.io/v1 AdmissionReview of an Eviction"
            )
        is_api_server = self._token.accepts(request.match_info.get("token", ""))
        ruling = await self._rule_on(review, is_api_server, _time_for_a_ruling(request))
        response = web.Response(body=answer_to(review, ruling), content_type="application/json")
        if self._is_stopping():
            # The API server would keep using this connection, and fail open at the exit.
            response.force_close()
        return response

    async def _rule_on(self, review: Review, is_api_server: bool, seconds: float) -> Ruling:
        eviction = review.eviction
        if review.purpose == names.PROBE and eviction.is_dry_run and is_api_server:
            return Ruling(Answer.HOLD, names.PROBE_ANSWER)
        if not is_api_server:
            eviction = eviction._replace(is_dry_run=True)
        is_step_of_a_move = review.purpose == names.SENT_BY_MOVE and review.user == self._own_user
        ruling = NO_CONCERN if is_step_of_a_move else await self._gate.rule_on(eviction, seconds)
        if not eviction.is_dry_run:
            self._report(review, ruling)
        return ruling

    def _report(self, review: Review, ruling: Ruling) -> None:
        answer = "held" if ruling.answer is Answer.HOLD else "let_go" if ruling.why else "ignored"
        metrics.EVICTIONS.labels(answer).inc()
        if (ruling.starts_move or answer == "let_go") and self._throttle.allows(answer):
            reason = {"rule": ruling.allow_reason.name.lower()} if ruling.allow_reason else {}
            log.info(
                "eviction", answer=answer, pod=str(review.eviction.pod), why=ruling.why, **reason
            )


async def _read(request: web.Request) -> bytes:
    """The body, or as much of it as came in time. Of a long one, little more than the limit."""
    body = b""
    try:
        async with asyncio.timeout(_READ_TIMEOUT):
            while len(body) <= MOST_BYTES and (chunk := await request.content.readany()):
                body += chunk
    except (TimeoutError, ConnectionError):
        pass
    return body


def _time_for_a_ruling(request: web.Request) -> float:
    """Half the time that the API server says it will wait. The rest is for queueing and TLS."""
    timeout = parse_go_duration(request.query.get("timeout", "")[:20]) or _USUAL_TIMEOUT
    return min(timeout / 2, _LONGEST_RULING)


def _unreadable(body: bytes, status: int, text: str) -> web.Response:
    """An HTTP error would let the pod go, and whoever evicts can make a review as long as they
    like. So one that has a uid is refused in a proper answer."""
    metrics.EVICTIONS.labels("malformed").inc()
    if uid := uid_in(body):
        answer = refusal(uid, status, "BadRequest", f"reactor cannot read this eviction: {text}")
        return web.Response(body=answer, content_type="application/json")
    response = web.Response(status=status, text=f"{text}\n")
    response.force_close()
    return response
