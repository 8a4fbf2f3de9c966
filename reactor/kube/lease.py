"""Leader election on a Lease.

A leader may write until `write_window` after it *began* its last successful renewal. A rival waits
the Lease's whole duration after it *saw* that renewal. Both use their own monotonic clock, so the
leader has stopped before the rival starts, whatever their wall clocks say.
"""

import asyncio
import hashlib
import math
import os
import secrets
import socket
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import orjson
import structlog
from tenacity import AsyncRetrying, retry_if_exception_type, wait_random

from reactor.kinds.registry import LEASE
from reactor.kinds.resource import Json, annotations_of, moment
from reactor.kube.client import Client
from reactor.kube.errors import (
    ApiError,
    ConflictError,
    DeniedError,
    NotFoundError,
    UnavailableError,
)
from reactor.telemetry.logs import Throttle

log = structlog.get_logger()

USUAL_DURATION = 15
RELEASE_ROLE = "release_"  # begins the holder's identity while `reactor release` has the Lease
_CALL_TIMEOUT = 3.0
_LARGE_ANNOTATIONS = 16 * 1024
_LEAST_BETWEEN_RENEWALS = 0.1  # so that requests for an early one share it

Annotations = Mapping[str, str | None]  # None removes one


@dataclass(frozen=True)
class LeaseTimes:
    """The times of the election, in seconds. All of them follow from the Lease's duration."""

    duration: int = USUAL_DURATION

    @classmethod
    def of(cls, spec: Json) -> "LeaseTimes":
        """Return the times that the holder of a Lease with this spec goes by."""
        return cls(spec.get("leaseDurationSeconds") or USUAL_DURATION)

    @property
    def write_window(self) -> float:
        """How long a leader may write after it began a renewal that succeeded."""
        return self.duration * 2 / 3

    @property
    def renew_every(self) -> float:
        return min(2.0, self.write_window / 5)

    @property
    def poll_every(self) -> float:
        """How often a standby reads the Lease."""
        return self.renew_every / 4

    @property
    def noticed_within(self) -> float:
        """How soon a working leader sees a change that somebody else has made to the Lease."""
        return self.renew_every + 0.5

    @property
    def takeover(self) -> float:
        """How long it may take from a leader's death until another one acts."""
        return self.duration + 5.0


class Lease:
    """This process's view of the Lease, and its part in the election."""

    def __init__(
        self,
        client: Client,
        namespace: str,
        name: str,
        role: str = "",
        duration: int = USUAL_DURATION,
    ) -> None:
        self._client, self.namespace, self._name = client, namespace, name
        self.path, self.times = client.path(LEASE, namespace, name), LeaseTimes(duration)
        self._prefix = f"{socket.gethostname()}_{_process_table()}_"
        self.identity = f"{role}{self._prefix}{os.getpid()}_{secrets.token_hex(3)}"
        self.last: Json | None = None  # as it was last read or written
        self.on_seen: Callable[[Json | None], None] = lambda _: None  # called after each read
        # Each write sets `annotations()`. If that cannot be done, it sets `fewest_annotations()`.
        self.annotations: Callable[[], Annotations] = dict
        self.fewest_annotations: Callable[[], Annotations] = dict
        self._writable_until, self._led_at = 0.0, time.monotonic()
        self._complaints = Throttle()
        self._failing_since: float | None = None
        self._renewal_began = 0.0  # of the last one that succeeded
        self._is_renewal_wanted, self._has_renewed = asyncio.Event(), asyncio.Event()

    @property
    def is_led(self) -> bool:
        """Whether a leader has renewed the Lease within the last two renewal periods."""
        return time.monotonic() - self._led_at < 2 * self.times.renew_every

    @property
    def held(self) -> bool:
        return time.monotonic() < self._writable_until

    async def acquire(self) -> None:
        """Wait until the Lease is free or has run out, and take it."""
        seen: object = None
        seen_at = 0.0
        while True:
            try:
                spec = await self._read()
                renewal = (spec.get("holderIdentity"), spec.get("renewTime"))
                if renewal != seen:
                    seen, seen_at = renewal, time.monotonic()
                    if renewal[0] and not renewal[0].startswith(RELEASE_ROLE):
                        self._led_at = seen_at
                waited = time.monotonic() - seen_at
                if self._is_free(spec) or waited > LeaseTimes.of(spec).duration:
                    await self._write(self.identity, self.times.duration)
                    return
            except ConflictError:
                pass
            except ApiError as error:
                log.warning("cannot take the lease", error=str(error))
            await asyncio.sleep(self.times.poll_every)

    async def keep(self) -> None:
        """Renew the Lease again and again. Return once it is lost."""
        pause = self.times.renew_every
        while True:
            await asyncio.sleep(_LEAST_BETWEEN_RENEWALS)
            with suppress(TimeoutError):
                left = self._writable_until - time.monotonic()
                async with asyncio.timeout(min(pause - _LEAST_BETWEEN_RENEWALS, left)):
                    await self._is_renewal_wanted.wait()
            if not self.held:
                return
            self._is_renewal_wanted.clear()
            try:
                async with asyncio.timeout(self._writable_until - time.monotonic()):
                    await self._rewrite(self.identity, self.times.duration)
                pause = self.times.renew_every
            except (ApiError, TimeoutError) as error:
                log.warning("cannot renew the lease", error=str(error))
                pause = self.times.poll_every

    def renew_soon(self) -> None:
        """Have the next renewal made at once, since it has something new to post."""
        self._is_renewal_wanted.set()

    def has_renewed_since(self, moment: float) -> bool:
        """Say whether a renewal that began after this `time.monotonic()` has succeeded.

        It counts even if it had to leave the state out, since no move may wait for that.
        """
        return self._renewal_began > moment

    async def until_renewed_since(self, moment: float) -> None:
        """Wait until `has_renewed_since` is true."""
        while not self.has_renewed_since(moment):
            self.renew_soon()
            self._has_renewed.clear()
            await self._has_renewed.wait()

    async def release(self) -> None:
        """Let a rival take over at once. The caller has stopped writing."""
        with suppress(ApiError, TimeoutError):
            if self.held:
                async with asyncio.timeout(1.0):
                    await self._rewrite("", self.times.duration)
        self._writable_until = 0.0

    async def seize(self, duration: int) -> bool:
        """Take it from whoever has it. Says whether there was a leader that may still be alive."""
        return await AsyncRetrying(
            retry=retry_if_exception_type(ConflictError), wait=wait_random(0, self.times.poll_every)
        )(self._seize_once, duration)

    async def _seize_once(self, duration: int) -> bool:
        spec = await self._read()
        await self._write(self.identity, duration)
        return self.has_living_holder(spec, patience=4 * USUAL_DURATION)

    def has_living_holder(self, spec: Json, patience: float) -> bool:
        renewed = moment(spec.get("renewTime")) or 0.0
        return not self._is_free(spec) and time.time() - renewed < patience

    async def leave(self, hold: float, remove: bool) -> None:
        """After `seize`, keep the Lease for `hold` seconds, or free it if that is 0.

        With `remove`, a freed Lease is deleted, unless it has labels as a chart's does.
        """
        with suppress(ApiError):
            await self._rewrite(self.identity if hold else "", int(hold) or self.times.duration)
            installed = self.last and self.last["metadata"].get("labels")  # by a chart
            if remove and not hold and not installed:
                await self._client.call("DELETE", self.path)

    async def _rewrite(self, holder: str, duration: int) -> None:
        try:
            await self._write(holder, duration)
        except (ConflictError, NotFoundError):
            # Our own renewal may have landed without a reply, or someone changed a label.
            if (await self._read()).get("holderIdentity") != self.identity:
                self._writable_until = 0.0
                return
            await self._write(holder, duration)

    async def _read(self) -> Json:
        try:
            self.last = await self._client.call("GET", self.path, seconds=_CALL_TIMEOUT)
        except NotFoundError:
            self.last = None
        self.on_seen(self.last)
        return (self.last or {}).get("spec") or {}

    async def _write(self, holder: str, duration: int) -> None:
        """Write the Lease, and leave its annotations out rather than fail because of them."""
        began = time.monotonic()
        try:
            await self._send(holder, duration, self._annotations_to_try())
        except DeniedError as error:
            await self._send(holder, duration, self.fewest_annotations())
            self._complain(str(error))
        except UnavailableError:
            self._failing_since = self._failing_since or began
            raise
        self._writable_until = began + self.times.write_window if holder else 0.0
        self._led_at = self._renewal_began = began
        self._failing_since = None
        self._has_renewed.set()

    def _annotations_to_try(self) -> Annotations:
        """Return `annotations()`, unless that raises, or its size may be why renewals fail."""
        try:
            annotations = self.annotations()
        except Exception:
            log.exception("cannot work out the state to post on the lease")
            return self.fewest_annotations()
        failing_for = time.monotonic() - (self._failing_since or math.inf)
        size = sum(len(text or "") for text in annotations.values())
        if size > _LARGE_ANNOTATIONS and failing_for > self.times.write_window / 4:
            self._complain("renewals with it have failed")
            self.renew_soon()
            return self.fewest_annotations()
        return annotations

    def _complain(self, why: str) -> None:
        if self._complaints.allows("state"):
            log.warning("the lease was renewed without the leader's state", error=why)

    async def _send(self, holder: str, duration: int, changes: Annotations) -> None:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        lease = self.last or {"metadata": {"name": self._name}}
        before = lease.get("spec") or {}
        spec = before | {"holderIdentity": holder, "renewTime": now}
        spec["leaseDurationSeconds"] = duration
        if holder and before.get("holderIdentity") != holder:
            spec |= {"acquireTime": now, "leaseTransitions": before.get("leaseTransitions", 0) + 1}
        method, path = "PUT", self.path
        if self.last is None:
            method, path = "POST", self._client.path(LEASE, self.namespace)
        merged = {**annotations_of(lease), **changes}
        annotations = {name: text for name, text in merged.items() if text is not None}
        body = lease | {"metadata": lease["metadata"] | {"annotations": annotations}, "spec": spec}
        self.last = await self._client.call(method, path, body, seconds=_CALL_TIMEOUT)

    def _is_free(self, spec: Json) -> bool:
        holder = spec.get("holderIdentity") or ""
        if holder in ("", self.identity):
            return True
        # A process on this machine that no longer exists cannot write, so there is no need to wait.
        pid = holder.removeprefix(self._prefix).partition("_")[0]
        on_this_machine = holder.startswith(self._prefix) and pid.isdecimal()
        return on_this_machine and _HAS_PROC and not Path("/proc", pid).exists()


_HAS_PROC = Path("/proc/1").exists()  # false too where others' processes are hidden


def _process_table() -> str:
    """Equal for two processes only if each can see whether the other is alive."""
    try:
        table = Path("/proc/sys/kernel/random/boot_id").read_text()
        table += os.readlink("/proc/self/ns/pid")
    except OSError:
        table = secrets.token_hex()
    return hashlib.sha256(table.encode()).hexdigest()[:8]


def object_in(annotations: Mapping[str, str], name: str) -> Json:
    """Return the JSON object in one of a Lease's annotations. It is empty if there is none."""
    with suppress(orjson.JSONDecodeError):
        value = orjson.loads(annotations.get(name, ""))
        return value if isinstance(value, dict) else {}
    return {}
