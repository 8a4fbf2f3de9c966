"""Creates reactor's Events in the background, and never the same account's twice.

An account is first stored as an `UnsentAccount`, with the name that its Event will have. One write
to the Lease posts both that and the workload's state, which now counts the move as reported. Only
then is the Event created.

So if the leader dies, the next one either reports the move anew, or finds the account on the Lease
and creates an Event of the same name, which the API server accepts only once.
Whoever creates the Event also publishes the account to the history topic.
"""

import asyncio
import socket
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import orjson
import structlog
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from reactor.kinds.registry import BY_KIND, EVENT
from reactor.kinds.resource import Json, moment
from reactor.kube.client import Client
from reactor.kube.errors import ApiError, ConflictError, UnavailableError, or_as_asked
from reactor.kube.lease import Lease
from reactor.model import names
from reactor.model.account import Account, in_words
from reactor.model.objects import Key, Object
from reactor.model.reasons import Note
from reactor.model.text import printable, timestamp
from reactor.store.facts import UnsentAccount
from reactor.store.store import Store

log = structlog.get_logger()

_MOST_WAITING = 5000
_TRIES, _TRIES_FOR_AN_ACCOUNT = 4, 20
_LONGEST_WAIT = 1.0  # of an Event, while the controller has writes in flight
# An older account is not sent again. Its Event may have been created, and have expired since.
_RESENT_WITHIN = 1800.0


class _Waiting(NamedTuple):
    queued_at: float  # by the monotonic clock
    event: Json | None  # None if the workload has gone
    account: Account | None


class Recorder:
    """The queue of Events. `publish` gets each account once its Event has been created."""

    def __init__(
        self, client: Client, store: Store, lease: Lease, publish: Callable[[Account], None]
    ) -> None:
        self._client, self._store, self._lease, self._publish = client, store, lease, publish
        self._host = socket.gethostname()
        self._waiting: deque[_Waiting] = deque()
        self._arrived = asyncio.Event()
        self._cut_short = (
            ""  # the name of an Event whose request was cancelled, and may have landed
        )

    def record(self, about: Object | None, note: Note, account: Account | None) -> None:
        """Queue an Event about the object, or only the account if the object has gone."""
        if len(self._waiting) >= _MOST_WAITING and account is None:
            log.warning("dropping an Event: too many are waiting to be sent")
        elif about:
            name = f"{about.name[:200].rstrip('.-')}.{time.time_ns():x}"
            event = self._event(name, about.key, about.uid, note, account)
            if account:
                self._store.put(
                    UnsentAccount(
                        key=_key_of(event),
                        workload_uid=about.uid,
                        reason=note.reason,
                        account=account,
                    )
                )
            self._queue(event, account)
        elif account:
            self._queue(None, account)

    def begin_term(self) -> None:
        """Queue the accounts that are on the Lease, in place of any that this process had left."""
        self._waiting = deque(one for one in self._waiting if one.account is None)
        for unsent in list(self._store.table(UnsentAccount).values()):
            account = unsent.account
            if time.time() - (moment(account["ended"]) or 0.0) > _RESENT_WITHIN:
                self._store.remove(unsent.key, UnsentAccount)
                continue
            about = Key(account["kind"], account["namespace"], account["name"])
            note = Note(unsent.reason, account["message"])
            self._queue(
                self._event(unsent.key.name, about, unsent.workload_uid, note, account), account
            )

    async def run(self, is_busy: Callable[[], bool]) -> None:
        """Send the Events in order, each after a short wait if the controller `is_busy`."""
        while True:
            while not self._waiting:
                self._arrived.clear()
                await self._arrived.wait()
            first = self._waiting[0]
            while is_busy() and time.monotonic() < first.queued_at + _LONGEST_WAIT:
                await asyncio.sleep(0.05)
            if first.account:
                await self._lease.until_renewed_since(first.queued_at)
            await self._send(first)
            self._waiting.popleft()

    async def flush(self, seconds: float) -> None:
        """Send what can be sent in that time, as the process ends."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._waiting:
                    first = self._waiting.popleft()
                    if first.account is None or self._lease.has_renewed_since(first.queued_at):
                        await self._send(first)

    def _queue(self, event: Json | None, account: Account | None) -> None:
        self._waiting.append(_Waiting(time.monotonic(), event, account))
        self._arrived.set()

    async def _send(self, waiting: _Waiting) -> None:
        is_first = waiting.event is None or await self._create(waiting.event, waiting.account)
        if waiting.account and is_first:
            self._publish(waiting.account)
        if waiting.account and waiting.event:
            self._store.remove(_key_of(waiting.event), UnsentAccount)

    async def _create(self, event: Json, account: Account | None) -> bool:
        """Create the Event. Return False if another process has done so already."""
        path = self._client.path(EVENT, event["metadata"]["namespace"])
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(UnavailableError),
            wait=or_as_asked(wait_exponential(max=10)),
            stop=stop_after_attempt(_TRIES_FOR_AN_ACCOUNT if account else _TRIES),
            reraise=True,
        )
        try:
            await retrying(self._client.create, path, event)
        except asyncio.CancelledError:
            self._cut_short = event["metadata"]["name"]
            raise
        except ConflictError:
            # On a retry, the Event is this process's own: an earlier try has landed with no reply.
            is_retry = retrying.statistics["attempt_number"] > 1
            return bool(is_retry or self._cut_short == event["metadata"]["name"])
        except ApiError as error:
            log.warning("cannot record an Event", error=str(error))
        return True

    def _event(self, name: str, about: Key, uid: str, note: Note, account: Account | None) -> Json:
        now = timestamp(time.time())
        event: Json = {
            "metadata": {"name": name, "namespace": about.namespace or "default"},
            "involvedObject": {
                "apiVersion": self._client.api_version(BY_KIND[about.kind]),
                "kind": about.kind,
                "namespace": about.namespace,
                "name": about.name,
                "uid": uid,
            },
            "type": "Warning" if note.reason.is_warning else "Normal",
            "reason": note.reason.value,
            "message": printable(str(note), 1000),
            "source": {"component": "reactor"},
            "reportingComponent": "reactor",
            "reportingInstance": self._host,
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        if account:
            event["message"] = f"{printable(str(note), 700)} {in_words(account)}"
            event["metadata"]["annotations"] = {names.ACCOUNT: orjson.dumps(account).decode()}
        return event


def _key_of(event: Json) -> Key:
    return Key("Event", event["metadata"]["namespace"], event["metadata"]["name"])
